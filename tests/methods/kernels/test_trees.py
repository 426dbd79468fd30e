"""Single trees, checked node by node against brute force in exact arithmetic."""

from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, strategies as st

from studyweave_methods.kernels.forest.training import ForestData
from studyweave_methods.kernels.forest.tree_arrays import allocate
from studyweave_methods.kernels.forest.trees import grow_trees
from studyweave_methods.kernels.forest.votes import Forest


def simulate(seed, n, n_genes, n_classes, step):
    rng = np.random.default_rng(seed)
    labels = np.sort(rng.choice(n_classes, n, p=rng.dirichlet(np.full(n_classes, 3))))
    values = rng.normal(size=(n, n_genes)) + rng.normal(size=(n_classes, n_genes))[labels] * rng.random()
    return np.round(values / step) * step, labels


def grow_one(values, labels, n_classes, seed):
    n, n_genes = values.shape
    memory = allocate(n_genes, n, n_classes)
    votes, shifts = np.zeros((n, n_classes), np.intp), np.zeros((n_genes, n, n_classes), np.int16)
    nothing = Forest(np.empty(0, np.int32), np.empty(0, np.int32), np.empty(0))
    ranked = ForestData.of(values, labels, n_classes).ranked
    grow_trees(ranked, memory, np.array([seed], np.uint64), votes, shifts, nothing)
    return *memory, votes, shifts


def purity(counts):
    return Fraction(int(counts @ counts), int(counts.sum()))


def best_purity(column, counts):
    """The highest purity of any cut, or 0 if there is none. `counts` is samples by classes."""
    cuts = np.unique(column[counts.any(axis=1)])[:-1]
    lefts = (column <= cuts[:, None]) @ counts
    return max((purity(left) + purity(counts.sum(axis=0) - left) for left in lefts), default=0)


def check_splits(values, labels, n_classes, tree, search):
    nodes, searches = [np.eye(n_classes, dtype=int)[labels] * search.draws[:, None]], 0
    assert nodes[0].sum() == len(labels)
    for node, counts in enumerate(nodes):
        totals = counts.sum(axis=0)
        is_mixed = (totals > 0).sum() > 1
        searches += is_mixed
        # Later nodes overwrite some of the marks, so these may not be all of the node's candidates.
        candidates = np.flatnonzero(search.last_search == searches) if is_mixed else []
        rival = max((best_purity(values[:, gene], counts) for gene in candidates), default=0)
        assert len(candidates) <= int(np.sqrt(values.shape[1]))
        if not tree.child[node]:
            assert totals[tree.vote[node]] == totals.max()
            assert rival == 0
            continue
        assert is_mixed
        column, inside = values[:, tree.gene[node]], counts.any(axis=1)
        left = column <= tree.threshold[node]
        assert tree.threshold[node] == (column[inside & left].max() + column[inside & ~left].min()) / 2
        achieved = purity(counts[left].sum(axis=0)) + purity(counts[~left].sum(axis=0))
        assert achieved == best_purity(column, counts) >= rival
        assert tree.child[node] == len(nodes)
        nodes += [counts * left[:, None], counts * ~left[:, None]]


def calls(tree, values):
    nodes = np.zeros(len(values), np.intp)
    while tree.child[nodes].any():
        goes_right = values[np.arange(len(values)), tree.gene[nodes]] > tree.threshold[nodes]
        nodes = np.where(tree.child[nodes], tree.child[nodes] + goes_right, nodes)
    return tree.vote[nodes]


def check_tree(values, labels, n_classes, seed):
    tree, search, out, votes, shifts = grow_one(values, labels, n_classes, seed)
    check_splits(values, labels, n_classes, tree, search)

    left_out, one_vote = np.flatnonzero(search.draws == 0), np.eye(n_classes, dtype=int)
    assert sorted(out.donor[left_out]) == list(left_out)
    assert votes.sum() == len(left_out)
    np.testing.assert_array_equal(votes[left_out], one_vote[calls(tree, values[left_out])])
    expected = np.zeros_like(shifts)
    for gene in set(tree.gene[tree.child > 0]):
        permuted = values[left_out]
        permuted[:, gene] = values[out.donor[left_out], gene]
        expected[gene, left_out] = one_vote[calls(tree, permuted)] - votes[left_out]
    np.testing.assert_array_equal(shifts, expected)


@given(
    seed=st.integers(0, 2**32),
    n=st.integers(1, 90),
    n_genes=st.sampled_from([1, 2, 5, 30, 300]),
    n_classes=st.integers(2, 5),
    step=st.sampled_from([2**-20, 0.25, 2, 64]),
)
def test_small_trees_equal_brute_force(seed, n, n_genes, n_classes, step):
    check_tree(*simulate(seed, n, n_genes, n_classes, step), n_classes, seed)


@pytest.mark.parametrize(
    ("n", "n_genes", "n_classes", "step"),
    [
        (300, 1200, 2, 2**-20),
        (250, 400, 4, 2**-20),
        (400, 300, 3, 1),
        (900, 2, 2, 2**-20),
        (120, 9, 20, 0.125),
    ],
)
def test_large_trees_equal_brute_force(n, n_genes, n_classes, step):
    check_tree(*simulate(1, n, n_genes, n_classes, step), n_classes, 1)


def test_a_tree_as_deep_as_its_samples():
    labels = np.repeat([0, 1], 150)
    alternating = np.r_[0:300:2, 1:300:2].astype(float)
    check_tree(alternating[:, None], labels, 2, 3)


def test_neighbouring_floats_are_parted():
    low = np.nextafter(1.0, 2)
    values, labels = np.repeat([low, np.nextafter(low, 2)], 10)[:, None], np.repeat([0, 1], 10)
    tree, *_ = grow_one(values, labels, 2, 0)
    np.testing.assert_array_equal(calls(tree, values), labels)
