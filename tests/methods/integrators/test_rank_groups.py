import numpy as np
import pytest
from hypothesis import given, strategies as st
from numpy.testing import assert_array_equal
from scipy import stats

from builders import collection_of
from stepping import applied, transformed
from studyweave.api import matrix
from studyweave_methods.integrators.rank_groups import MinimalEntropy, RankContingency
from studyweave_methods.kernels.contingency.discretize import rank_columns


def groups(step, values, **columns):
    return matrix(transformed(step, collection_of(np.transpose(values), **columns))).T


@given(st.integers(0, 10_000), st.integers(1, 30))
def test_ranks_agree_with_scipy(seed, size):
    values = np.random.default_rng(seed).integers(0, 12, (size, 7)).astype(float)
    assert_array_equal(rank_columns(values), stats.rankdata(values, axis=0).T)


def test_groups_have_each_studys_class_sizes_in_one_order():
    label, study = [0, 1, 1, 1, 1, 0, 0, 1], list("aaaaabbb")
    rises, falls, flips = (
        [1, 2, 3, 4, 5, 10, 20, 30],
        [5, 4, 3, 2, 1, 30, 20, 10],
        [1, 2, 3, 4, 5, 30, 20, 10],
    )
    assert groups(RankContingency(), [rises, falls, flips], label=label, study=study).tolist() == [
        [0, 1, 1, 1, 1, 0, 0, 1],
        [1, 0, 0, 0, 0, 1, 1, 0],
        [0, 1, 1, 1, 1, 1, 0, 0],
    ]


def test_three_classes_equal_groups_and_ties():
    label, values = [0, 1, 1, 2, 2, 2], [[4, 5, 6, 1, 2, 3], [1, 1, 1, 2, 2, 3]]
    assert groups(RankContingency(), values, label=label)[0].tolist() == [1, 2, 2, 0, 0, 0]
    assert groups(RankContingency("equal"), values, label=label).tolist() == [
        [1, 2, 2, 0, 0, 1],
        [0, 0, 0, 1, 1, 2],
    ]


@pytest.mark.parametrize("step", [RankContingency(), MinimalEntropy()])
def test_a_new_cohort_is_cut_at_the_training_shares_on_any_scale(step):
    label = np.repeat([0, 1, 0, 1], [4, 16, 8, 12])
    marker = label + np.linspace(0, 0.5, 40)
    training = collection_of(np.column_stack([marker, -marker]), label=label, study=np.repeat(["a", "b"], 20))
    new = collection_of(np.tile(1e3 + np.arange(10.0)[:, None] ** 2, 2))
    assert matrix(applied(step, training, new)).T.tolist() == [[0] * 3 + [1] * 7, [0] * 7 + [1] * 3]


def plain_entropy_cuts(x, y):
    """Fayyad and Irani's recursion as they state it."""

    def entropy(labels):
        return stats.entropy(np.bincount(labels), base=2)

    def left_over(cut):
        return round(sum(side.mean() * entropy(y[side]) for side in (x <= cut, x > cut)), 11)

    if len(set(x)) < 2:
        return []
    cut = min(np.unique(x)[:-1], key=left_over)
    low, high = x <= cut, x > cut
    whole, lower, upper = (len(set(part)) * entropy(part) for part in (y, y[low], y[high]))
    cost = np.log2(len(y) - 1) + np.log2(3 ** len(set(y)) - 2) - (whole - lower - upper)
    if entropy(y) - left_over(cut) <= cost / len(y):
        return []
    return [*plain_entropy_cuts(x[low], y[low]), cut, *plain_entropy_cuts(x[high], y[high])]


@pytest.mark.parametrize("n_classes", [2, 3, 5])
def test_minimal_entropy_agrees_with_the_plain_recursion(n_classes):
    rng = np.random.default_rng(n_classes)
    label = np.arange(45) % n_classes
    values = np.round(
        label * np.linspace(0, 6, 10)[:, None] + rng.normal(size=(10, 45)) * (1 + 3 * (label == 1))
    )
    expected = [np.searchsorted(plain_entropy_cuts(x, label), x) for x in values]
    assert np.max(expected) >= min(n_classes - 1, 2)
    assert_array_equal(groups(MinimalEntropy(), values, label=label), expected)


def test_minimal_entropy_takes_perfect_splits_and_finds_a_middle_class():
    label = np.repeat([0, 1, 0], 20)
    found = groups(MinimalEntropy(), [label, np.arange(60), np.arange(60) % 2, np.zeros(60)], label=label)
    assert_array_equal(found, [label, np.repeat([0, 1, 2], 20), np.zeros(60), np.zeros(60)])
