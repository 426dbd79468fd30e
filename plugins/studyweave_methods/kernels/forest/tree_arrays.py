"""The arrays that trees.py works on. Indices are unsigned, which spares numba's test for negative ones.

numba's cache names these classes and knows their fields by position: delete it after changing either.
"""

from typing import NamedTuple

import numpy as np

from studyweave.api import Array
from studyweave_methods.kernels.forest.lanes import LANES, lane_rows

MOST_SAMPLES = 2**16 - 1  # ranks and counts are uint16


class Ranked(NamedTuple):
    """Training data whose samples are sorted by class.

    Impurity is concave along a run of neighbouring values that all have one class, so no cut inside a run
    can beat both its ends. The search therefore reads runs, which are far fewer than ranks.
    """

    ranks: Array  # genes by samples, padded to whole lanes; ties share a rank and leave no hole after it
    runs: Array  # the same, with each run counted as a tie
    run_ends: Array  # genes by runs: the run's highest rank
    levels: Array  # levels[first_level[gene] + rank] is the value
    first_level: Array
    class_edges: Array


class Tree(NamedTuple):
    """A row for each node, breadth first."""

    gene: Array
    child: Array  # the left child, which the right one follows; 0 in a leaf
    vote: Array
    cut: Array  # ranks up to this one go left
    next_rank: Array  # the lowest rank that a drawn sample took to the right
    low: Array  # the ranks of the node's gene that its ancestors let through
    high: Array
    threshold: Array  # the cut as a value
    start: Array  # nodes by classes: the node's samples of a class are `bag[start:stop]`
    stop: Array
    weight: Array  # nodes by classes: their draws
    splits: Array  # the nodes that are not leaves; `splits[k]` is the parent of 2k + 1 and 2k + 2


class Search(NamedTuple):
    """Working memory for growing a tree."""

    random: Array
    noise: Array  # random 32-bit numbers, made in bulk
    draws: Array  # how often the bootstrap drew each sample
    bag: Array  # the samples drawn, each once
    searches: Array  # how many nodes have been searched
    last_search: Array  # for each gene, the last search in which it was a candidate
    present: Array  # the node's classes, the one with most samples last
    pivots: Array  # its samples of the other classes
    best_left: Array  # each class's draws on the left of the best cut so far
    candidates: Array  # from here on, a lane for each candidate gene
    run_rows: Array  # where the gene starts in `runs`, counted in rows of lanes
    sample_runs: Array  # a row for each sample
    left: Array  # for each present class, a row for each possible cut: its draws on the left
    best_score: Array
    best_row: Array


class OutOfBag(NamedTuple):
    """Working memory for the samples that a tree did not draw."""

    samples: Array
    donor: Array  # whose value each one takes when a gene is permuted
    reached: Array  # the node that each one has come to
    start: Array  # each node's share of `samples`
    stop: Array
    stray_sample: Array  # from here on, a row for each path that a permutation changed
    stray_gene: Array
    stray_node: Array
    moving: Array  # the strays that have not reached a leaf


def allocate(n_genes: int, n: int, n_classes: int) -> tuple[Tree, Search, OutOfBag]:
    """What one thread needs for any number of trees."""

    def zeros(count: int, *shape: int, dtype: type = np.uint32) -> list[Array]:
        return [np.zeros(shape, dtype) for _ in range(count)]

    nodes = 2 * n
    tree = Tree._make(
        zeros(3, nodes)
        + zeros(4, nodes, dtype=np.uint16)
        + zeros(1, nodes, dtype=float)
        + zeros(3, nodes, n_classes)
        + zeros(1, n)
    )
    # The smallest arrays take a cache line each, so that threads do not write to the same one.
    search = Search(
        random=lane_rows(1, np.uint64),
        noise=np.zeros(n + n % 2, np.uint32),
        draws=np.zeros(n, np.uint16),
        bag=np.zeros(n, np.uint32),
        searches=lane_rows(1, np.int64),
        last_search=np.zeros(n_genes, np.int64),
        present=lane_rows(n_classes // LANES + 1, np.uint32),
        pivots=np.zeros(n, np.uint32),
        best_left=lane_rows(n_classes // LANES + 1, np.uint32),
        candidates=lane_rows(1, np.uint32),
        run_rows=lane_rows(1, np.intp),
        sample_runs=lane_rows(n + LANES, np.uint16),
        left=lane_rows(2 * n * n_classes + 2, np.uint16),
        best_score=lane_rows(1, np.float32),
        best_row=lane_rows(1, np.int32),
    )
    return tree, search, OutOfBag._make(zeros(3, n) + zeros(2, nodes) + zeros(4, 4 * n))
