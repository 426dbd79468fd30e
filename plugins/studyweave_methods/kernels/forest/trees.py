"""Breiman's trees, grown on ranks. These functions compile into one kernel, and allocate nothing.

A node's candidate genes are searched sixteen at a time, one to a lane. Loops over samples avoid branches:
they write every item and advance by a comparison, since the processor cannot guess which way a sample goes.
"""

from typing import Any

import numpy as np

from studyweave.api import Array
from studyweave_methods.kernels.forest.lanes import (
    LANES,
    join,
    load,
    short_range,
    spread,
    store,
    transpose,
    where,
    widen,
)
from studyweave_methods.kernels.forest.tree_arrays import MOST_SAMPLES, OutOfBag, Ranked, Search, Tree
from studyweave_methods.kernels.forest.votes import Forest
from studyweave_methods.kernels.jit import bare_kernel, inlined

_STRIDE = np.uint64(0x9E3779B97F4A7C15)


@inlined
def _mix(bits: Any) -> Any:
    """The output of SplitMix64, whose state only counts in steps of `_STRIDE`."""
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@inlined
def _random_bits(work: Search) -> Any:
    work.random[0] += _STRIDE
    return _mix(work.random[0])


@inlined
def _make_noise(work: Search, count: int) -> None:
    state = work.random[0]
    for pair in range((count + 1) // 2):
        state += _STRIDE
        bits = _mix(state)
        work.noise[2 * pair], work.noise[2 * pair + 1] = bits, bits >> np.uint64(32)
    work.random[0] = state


@inlined
def _below(bits: Any, limit: int) -> Any:
    """A uniform whole number from the low 32 random bits."""
    return np.uint32(np.uint32(bits) * np.uint64(limit) >> np.uint64(32))


@inlined
def _bootstrap(data: Ranked, tree: Tree, work: Search, left_out: Array) -> int:
    """Fill the root and `left_out`, and return the number of those."""
    n = len(work.draws)
    for sample in range(n):
        work.draws[sample] = 0
    _make_noise(work, n)
    for drawn in range(n):
        work.draws[_below(work.noise[drawn], n)] += 1
    inside = outside = 0
    for label in range(len(data.class_edges) - 1):
        tree.start[0, label], weight = inside, 0
        for sample in range(data.class_edges[label], data.class_edges[label + 1]):
            draws = work.draws[sample]
            work.bag[np.uintp(inside)] = left_out[np.uintp(outside)] = sample
            inside, weight = inside + (draws > 0), weight + draws
            outside = sample + 1 - inside
        tree.stop[0, label], tree.weight[0, label] = inside, weight
    return outside


@inlined
def _gather(
    data: Ranked, tree: Tree, work: Search, node: int, classes: int, lanes: int, members: int
) -> None:
    """Fill `sample_runs` for the node's samples, or for all if that is quicker."""
    width = data.ranks.shape[1]
    if members * lanes > width:
        for offset in short_range(0, width // LANES):
            transpose(data.runs, work.run_rows, offset, work.sample_runs)
        return
    for slot in short_range(0, classes):
        label = work.present[slot]
        for place in short_range(tree.start[node, label], tree.stop[node, label]):
            sample = work.bag[place]
            for lane in short_range(0, lanes):
                work.sample_runs[sample * LANES + lane] = data.runs[work.candidates[lane], sample]


@inlined
def _tally(tree: Tree, work: Search, node: int, classes: int, lanes: int, rows: int) -> None:
    """Fill `left` for a cut after every run. Best for large nodes."""
    left = work.left
    for row in range(classes * rows):
        store(left, row, spread(0, np.uint16))
    for slot in range(classes):
        label, table = work.present[slot], left[slot * rows * LANES :]
        for place in range(tree.start[node, label], tree.stop[node, label]):
            sample = work.bag[place]
            draws = work.draws[sample]
            # Whole fours unroll well. A spare lane holds some other gene's runs, and its score is not read.
            for four in range((lanes + 3) >> 2):
                for offset in range(4):
                    lane = np.uint32(4 * four + offset)
                    table[work.sample_runs[sample * LANES + lane] * LANES + lane] += draws
    for slot in range(classes):
        total = spread(0, np.uint16)
        for row in range(slot * rows, (slot + 1) * rows):
            total = total + load(left, row)
            store(left, row, total)


@inlined
def _fourfold(lanes: Any) -> Any:
    return join(join(lanes, lanes), join(lanes, lanes))


@inlined
def _compare(tree: Tree, work: Search, node: int, classes: int) -> None:
    """Fill `left` for the cuts just below and above each pivot: a sample outside the node's largest class.

    All other cuts lie inside the node's own runs. Best for small or lopsided nodes.
    """
    pivots, runs = 0, work.sample_runs
    for slot in short_range(0, classes - 1):
        label = work.present[slot]
        for place in short_range(tree.start[node, label], tree.stop[node, label]):
            work.pivots[pivots] = work.bag[place]
            pivots += 1
    # Two pivots share each pass. If their number is odd, the last pass spills rows that nothing reads.
    one = spread(1, np.uint16)
    for slot in short_range(0, classes):
        label = work.present[slot]
        for pivot in range(0, pivots, 2):
            first, second = load(runs, work.pivots[pivot]), load(runs, work.pivots[pivot + 1])
            limits, total = join(join(first, first + one), join(second, second + one)), _fourfold(one - one)
            for place in short_range(tree.start[node, label], tree.stop[node, label]):
                sample = work.bag[place]
                draws = _fourfold(spread(work.draws[sample], np.uint16))
                total = where(_fourfold(load(runs, sample)) < limits, total + draws, total)
            store(work.left, 2 * (slot * pivots + pivot), total)


@inlined
def _score_cuts(tree: Tree, work: Search, node: int, classes: int, rows: int, total: int) -> None:
    """Find each lane's best row of `left`.

    Gini impurity falls in proportion to the sum over classes of excess^2 / (left size * right size), where
    excess = the class's draws on the left * total - its draws in the node * left size, an exact integer.
    A cut with an empty side scores NaN, which never wins.
    """
    size, best, best_row = spread(total, np.int32), spread(-1, np.float32), spread(0, np.int32)
    first_weight = spread(tree.weight[node, work.present[0]], np.int32)
    for row in short_range(0, rows):
        first = widen(load(work.left, row))
        on_left = first + widen(load(work.left, rows + row))
        for slot in range(2, classes):
            on_left = on_left + widen(load(work.left, slot * rows + row))
        excess = widen(first * size - first_weight * on_left)
        squares = excess * excess
        # The excesses of two classes differ only in sign.
        for slot in range(1, classes if classes > 2 else 0):
            weight = spread(tree.weight[node, work.present[slot]], np.int32)
            excess = widen(widen(load(work.left, slot * rows + row)) * size - weight * on_left)
            squares = squares + excess * excess
        score = squares / widen(on_left * (size - on_left))
        better = best < score
        best, best_row = where(better, score, best), where(better, spread(row, np.int32), best_row)
    store(work.best_score, 0, best)
    store(work.best_row, 0, best_row)


@inlined
def _find_split(data: Ranked, tree: Tree, work: Search, node: int, classes: int) -> tuple[int, int]:
    """The best gene and rank to cut at; the gene is -1 if every candidate is constant in the node."""
    members = total = most = largest = 0
    for slot in short_range(0, classes):
        label = work.present[slot]
        count = int(np.intp(tree.stop[node, label] - tree.start[node, label]))
        members, total = members + count, total + tree.weight[node, label]
        most, largest = max(most, count), slot if count > most else largest
    work.present[largest], work.present[classes - 1] = work.present[classes - 1], work.present[largest]
    n_genes, pivots, most_runs = len(data.runs), members - most, data.run_ends.shape[1]
    untried = int(np.sqrt(n_genes))
    # Both sides are about in processor cycles. Either way gives the same best score.
    tallying = 6 * classes * most_runs + members * min(LANES, untried) < pivots * (members + 16 * classes)
    first_weight = np.intp(tree.weight[node, work.present[0]])
    perfect = first_weight * (total - first_weight) * (1 - 1e-6) if classes == 2 else np.inf

    work.searches[0] = search = work.searches[0] + 1
    best, gene, cut = np.float32(-1), -1, 0
    # Candidates come in random order, so it is fair to keep the first of equals, or stop at a perfect one.
    while untried and best < perfect:
        lanes = min(untried, LANES)
        untried -= lanes
        lane = 0
        while lane < lanes:
            work.candidates[lane] = candidate = _below(_random_bits(work), n_genes)
            work.run_rows[lane] = candidate * (data.ranks.shape[1] // LANES)
            lane += work.last_search[candidate] != search
            work.last_search[candidate] = search
        _gather(data, tree, work, node, classes, lanes, members)
        rows = most_runs if tallying else 2 * pivots
        if tallying:
            _tally(tree, work, node, classes, lanes, rows)
        else:
            _compare(tree, work, node, classes)
        _score_cuts(tree, work, node, classes, rows, total)
        winner = -1
        for lane in short_range(0, lanes):
            score = work.best_score[lane]
            best, winner = max(best, score), lane if score > best else winner
        if winner >= 0:
            gene, row = work.candidates[winner], work.best_row[winner]
            for slot in short_range(0, classes):
                work.best_left[work.present[slot]] = work.left[(slot * rows + row) * LANES + winner]
            cut = row if tallying else work.sample_runs[work.pivots[row // 2] * LANES + winner] - 1 + row % 2
    return gene, int(np.intp(data.run_ends[gene, cut]))


@inlined
def _split(data: Ranked, tree: Tree, work: Search, node: int, gene: int, cut: int, child: int) -> None:
    """Share the node's samples between two new children."""
    ranks, bag = data.ranks[gene], work.bag
    below = above = np.uint32(MOST_SAMPLES)
    for label in short_range(0, tree.start.shape[1]):
        start, stop, weight = tree.start[node, label], tree.stop[node, label], tree.weight[node, label]
        middle = np.intp(start)
        for place in short_range(start, stop):
            sample = bag[place]
            rank = np.intp(ranks[sample])
            bag[place], bag[middle] = bag[middle], sample
            middle += rank <= cut
            # The distances to the nearest rank on each side; from the other side they wrap around.
            below, above = min(below, np.uint32(cut - rank)), min(above, np.uint32(rank - cut - 1))
        on_left = work.best_left[label] if weight else 0
        tree.start[child, label], tree.stop[child, label], tree.weight[child, label] = start, middle, on_left
        tree.start[child + 1, label], tree.stop[child + 1, label] = middle, stop
        tree.weight[child + 1, label] = weight - on_left
    tree.gene[node], tree.child[node] = gene, child
    tree.cut[node], tree.next_rank[node] = cut - below, cut + 1 + above
    tree.splits[child // 2] = node


@inlined
def _centre_cuts(data: Ranked, tree: Tree, splits: Array) -> None:
    """Move each cut midway between the values that it parts. A loop of its own lets cache misses overlap."""
    for node in splits:
        first = data.first_level[tree.gene[node]]
        low, high = data.levels[first + tree.cut[node]], data.levels[first + tree.next_rank[node]]
        midpoint = low / 2 + high / 2
        tree.threshold[node] = midpoint if midpoint < high else low
    for node in splits:
        first, cut = data.first_level[tree.gene[node]], np.intp(tree.cut[node])
        span = tree.next_rank[node] - cut
        while span > 1:
            half = span // 2
            cut, span = cut + half * (data.levels[first + cut + half] <= tree.threshold[node]), span - half
        tree.cut[node] = cut


@inlined
def _grow(data: Ranked, tree: Tree, work: Search) -> int:
    """Split until each leaf is pure or its candidates cannot part it. Return the number of nodes."""
    node, nodes = 0, 1
    while node < nodes:
        classes = 0
        for label in short_range(0, tree.weight.shape[1]):
            work.present[classes] = label
            classes += tree.weight[node, label] > 0
        gene, cut = _find_split(data, tree, work, node, classes) if classes > 1 else (-1, 0)
        if gene >= 0:
            _split(data, tree, work, node, gene, cut, nodes)
            nodes += 2
        else:
            vote, ties = work.present[0], 1
            for slot in range(1, classes):
                label = work.present[slot]
                lead = np.intp(tree.weight[node, label]) - np.intp(tree.weight[node, vote])
                ties = 1 if lead > 0 else ties + (lead == 0)
                if lead >= 0 and _below(_random_bits(work), ties) == 0:
                    vote = label
            tree.child[node], tree.vote[node] = 0, vote
        node += 1
    return nodes


@inlined
def _bound_genes(tree: Tree, splits: Array) -> int:
    """Fill `low` and `high`, and return the most splits on a path."""
    depth = 0
    for node in splits:
        low, high, below, depth = 0, MOST_SAMPLES, node, 1
        while below:
            above = tree.splits[np.uint32((below - 1) >> 1)]
            same, went_left = tree.gene[above] == tree.gene[node], below & 1 == 1
            high = min(high, tree.cut[above] if same & went_left else MOST_SAMPLES)
            low = max(low, tree.cut[above] + 1 if same & ~went_left else 0)
            below, depth = above, depth + 1
        tree.low[node], tree.high[node] = low, high
    return depth


@inlined
def _route(data: Ranked, tree: Tree, out: OutOfBag, splits: Array, samples: Array) -> int:
    """Take out-of-bag samples to their leaves, and return how many strays they leave.

    A stray starts at a node where a gene's donated value would go the other way than the sample's.
    """
    out.start[0], out.stop[0], strays = 0, len(samples), 0
    for node in splits:
        ranks, cut, child = data.ranks[tree.gene[node]], tree.cut[node], tree.child[node]
        middle = np.intp(out.start[node])
        for place in short_range(out.start[node], out.stop[node]):
            sample, stray = samples[place], np.uintp(strays)
            donated, goes_left = ranks[out.donor[sample]], ranks[sample] <= cut
            samples[place], samples[middle] = samples[middle], sample
            middle += goes_left
            out.reached[sample] = child + 1 - goes_left
            out.stray_sample[stray], out.stray_node[stray] = sample, node
            strays += (donated <= cut) != goes_left
        out.start[child], out.stop[child] = out.start[node], middle
        out.start[child + 1], out.stop[child + 1] = middle, out.stop[node]
    return strays


@inlined
def _follow_strays(data: Ranked, tree: Tree, out: OutOfBag, count: int, shifts: Array) -> None:
    """Take the strays to their leaves, a level at a time, and move their votes in `shifts`."""
    samples, genes, nodes = out.stray_sample, out.stray_gene, out.stray_node
    listed, count, moving = count, 0, 0
    for stray in short_range(0, listed):
        sample, node, slot = samples[stray], nodes[stray], np.uintp(count)
        donated = data.ranks[tree.gene[node], out.donor[sample]]
        child = tree.child[node] + (donated > tree.cut[node])
        samples[slot], genes[slot], nodes[slot] = sample, tree.gene[node], child
        out.moving[np.uintp(moving)] = slot
        # Outside these bounds it has already strayed, at an ancestor that reads the same gene.
        is_first = (tree.low[node] <= donated) & (donated <= tree.high[node])
        count, moving = count + is_first, moving + (is_first & (tree.child[child] != 0))
    while moving:
        listed, moving = moving, 0
        for stray in out.moving[:listed]:
            sample, node = samples[stray], nodes[stray]
            gene, donor = tree.gene[node], out.donor[sample]
            rank = data.ranks[gene, donor if gene == genes[stray] else sample]
            nodes[stray] = tree.child[node] + (rank > tree.cut[node])
            out.moving[np.uintp(moving)] = stray
            moving += tree.child[nodes[stray]] != 0
    for stray in short_range(0, count):
        shift = shifts[genes[stray], samples[stray]]
        shift[tree.vote[nodes[stray]]] += 1
        shift[tree.vote[out.reached[samples[stray]]]] -= 1


@bare_kernel
def grow_trees(
    data: Ranked,
    memory: tuple[Tree, Search, OutOfBag],
    seeds: Array,
    votes: Array,
    shifts: Array,
    kept: Forest,
) -> None:
    """Grow a tree from each seed, and add up the out-of-bag `votes[sample, class]`.

    Unless they are empty, `shifts[gene, sample, class]` takes the change in those votes when the gene is
    permuted, and `kept`, a `Forest`, takes the trees. A tree's genes share one permutation: each is tried alone.
    """
    tree, work, out = memory
    written = 0
    for index in short_range(0, len(seeds)):
        work.random[0] = seeds[index]
        left_out = out.samples[: _bootstrap(data, tree, work, out.samples)]
        nodes = _grow(data, tree, work)
        splits = tree.splits[: nodes // 2]
        _centre_cuts(data, tree, splits)
        _make_noise(work, len(left_out))
        for place in short_range(0, len(left_out)):
            sample, other = left_out[place], left_out[_below(work.noise[place], place + 1)]
            out.reached[sample], out.donor[sample] = 0, out.donor[other]
            out.donor[other] = sample
        # A sample may stray at every level, so in a deep tree they go in groups.
        group = len(out.moving) // (1 + _bound_genes(tree, splits))
        for start in range(0, len(left_out), group):
            strays = _route(data, tree, out, splits, left_out[start : start + group])
            _follow_strays(data, tree, out, strays if len(shifts) else 0, shifts)
        for sample in left_out:
            votes[sample, tree.vote[out.reached[sample]]] += 1
        if len(kept.sizes):
            for node in short_range(0, nodes):
                kept.codes[written + node] = tree.gene[node] if tree.child[node] else -1 - tree.vote[node]
            for split in short_range(0, len(splits)):
                kept.thresholds[(written - index) // 2 + split] = tree.threshold[splits[split]]
            kept.sizes[index], written = nodes, written + nodes
