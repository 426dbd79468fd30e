import numpy as np
import pytest

from reference_values import reference
from studyweave.api import UnsuitableDataError
from studyweave_methods.kernels.forest import training as forest_module
from studyweave_methods.kernels.forest.training import ForestData, tree_seeds
from studyweave_methods.kernels.forest.tree_arrays import MOST_SAMPLES
from studyweave_methods.kernels.forest.votes import count_votes

# As many trees as R grew. Two vote shares then differ with a standard error of at most 0.0035 on new
# samples and 0.006 out of bag, and the tolerances are four of those.
SEEDS = tree_seeds(np.random.default_rng(0), 40_000)


@pytest.fixture(scope="module", params=["two", "two_tied", "four", "three_tied"])
def case(request):
    return getattr(reference("forest"), request.param)


def prepare(case):
    return ForestData.of(case.values, case.label, case.label.max() + 1)


def test_votes_error_and_tree_size_agree_with_r(case):
    forest, votes = prepare(case).grow(SEEDS, 2)
    np.testing.assert_allclose(votes / votes.sum(axis=1, keepdims=True), case.out_of_bag, atol=0.024)
    assert (votes.argmax(axis=1) != case.label).mean() == pytest.approx(case.error, abs=0.02)
    shares = count_votes(forest, case.new, votes.shape[1]) / len(SEEDS)
    np.testing.assert_allclose(shares, case.votes, atol=0.014)
    assert forest.sizes.mean() == pytest.approx(case.nodes, abs=0.15)


def test_importance_agrees_with_r_and_with_its_definition(case):
    data = prepare(case)
    importance, votes = data.importance(SEEDS, 2)
    shifts = np.zeros((len(importance), *votes.shape), np.int16)
    before, _ = data._grow(SEEDS, shifts)
    is_own = data.labels[:, None] == np.arange(votes.shape[1])

    def shares(votes):
        return votes / before.sum(axis=1, keepdims=True)

    def margin(votes):
        return (shares(votes)[..., is_own] - np.where(is_own, 0, shares(votes)).max(axis=-1)).mean(axis=-1)

    # R reports the fall in accuracy, which is the fall in the own class's share.
    np.testing.assert_allclose(-shares(shifts)[:, is_own].mean(axis=1), case.accuracy_loss, atol=0.003)
    np.testing.assert_allclose(importance, margin(before) - margin(before + shifts), atol=1e-12)


def test_threads_and_batches_change_nothing(case, monkeypatch):
    def results(jobs):
        data = ForestData.of(case.values, case.label, case.label.max() + 1, jobs)
        forest, votes = data.grow(SEEDS[:500], jobs)
        return [*forest, votes, *data.importance(SEEDS[:500], jobs)]

    alone = results(1)
    monkeypatch.setattr(forest_module, "_SAMPLES_TIMES_TREES_IN_A_CALL", 5000)
    for jobs in (2, 7):
        for ours, theirs in zip(results(jobs), alone, strict=True):
            np.testing.assert_array_equal(ours, theirs)


def test_a_subset_of_genes_equals_ranking_them_anew(case):
    genes = np.array([1, 2, 5, 9])
    anew = ForestData.of(case.values[:, genes], case.label, case.label.max() + 1)
    subset = prepare(case).on_genes(genes)
    np.testing.assert_array_equal(subset.importance(SEEDS[:300], 1)[0], anew.importance(SEEDS[:300], 1)[0])


def test_more_votes_than_a_shift_can_count():
    labels = np.arange(40) % 2
    data = ForestData.of(labels[:, None].astype(float), labels, 2)
    importance, _ = data.importance(tree_seeds(np.random.default_rng(0), 250_000), 1)
    # The margin falls from 1 to about 1 in 15, the chance that a sample keeps its own value.
    assert importance[0] == pytest.approx(0.95, abs=0.03)


def test_the_most_samples_and_one_more():
    labels = np.arange(MOST_SAMPLES + 1) % 2
    values = (np.random.default_rng(0).random(len(labels)) + labels * 0.99)[:, None]
    _, votes = ForestData.of(values[1:], labels[1:], 2).grow(SEEDS[:3], 1)
    clear = (np.abs(values[1:, 0] - 0.995) > 0.006) & votes.any(axis=1)
    np.testing.assert_array_equal(votes.argmax(axis=1)[clear], labels[1:][clear])
    with pytest.raises(UnsuitableDataError, match="up to 65,535"):
        ForestData.of(values, labels, 2)
