import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, strategies as st

from builders import collection_of
from studyweave.api import Context, StudyweaveError
from studyweave_methods.kernels.forest import votes
from studyweave_methods.predictors.forest import RandomForest

LABELS = np.arange(45) % 3
TRAINING = collection_of(np.random.default_rng(0).normal(size=(45, 3)) + 4 * np.eye(3)[LABELS], label=LABELS)
FOREST = RandomForest(trees=30)


@pytest.fixture(scope="module")
def state():
    return FOREST.fit(TRAINING, Context(TRAINING))


def test_it_calls_new_and_left_out_samples(state):
    shares = FOREST.apply(state, collection_of(4 * np.eye(3)))
    np.testing.assert_array_equal(shares.argmax(axis=1), [0, 1, 2])
    np.testing.assert_allclose(shares.sum(axis=1), 1)
    assert (FOREST.apply_left_out(TRAINING, Context(TRAINING)).argmax(axis=1) == LABELS).mean() > 0.9


def test_left_out_votes_know_nothing_of_their_own_label():
    noise = collection_of(np.random.default_rng(0).normal(size=(200, 9)), label=np.arange(200) % 2)
    called = RandomForest(trees=200).apply_left_out(noise, Context(noise)).argmax(axis=1)
    assert (called == np.arange(200) % 2).mean() < 0.6


def test_a_sample_in_every_bag_gets_the_class_shares():
    shares = RandomForest(trees=1).apply_left_out(TRAINING, Context(TRAINING))
    assert set(shares.ravel()) == {0, 1 / 3, 1}


def test_numpy_and_numba_count_the_same_votes(state, monkeypatch):
    on_thresholds = collection_of(np.random.default_rng(0).choice(state["thresholds"].values, (200, 3)))
    in_numpy = FOREST.apply(state, on_thresholds)
    monkeypatch.setattr(votes, "_MOST_WALKS_IN_NUMPY", 0)
    np.testing.assert_array_equal(FOREST.apply(state, on_thresholds), in_numpy)


@given(st.integers(0, 2**32))
def test_nodes_in_any_order_cannot_hang_or_crash(state, seed):
    rng = np.random.default_rng(seed)
    trees = np.split(state["codes"].values, np.cumsum(state["sizes"].values)[:-1])
    scrambled = state.assign(codes=("node", np.concatenate([rng.permutation(tree) for tree in trees])))
    np.testing.assert_allclose(FOREST.apply(scrambled, TRAINING).sum(axis=1), 1)


@pytest.mark.parametrize(
    "damage",
    [
        lambda s: s.drop_vars("codes"),
        lambda s: s.drop_vars("class_sizes"),
        lambda s: s.isel(node=slice(-1)),
        lambda s: s.isel(split=slice(-1)),
        lambda s: s.isel(tree=slice(0)),
        lambda s: s.isel(tree=slice(None, None, -1)),
        lambda s: s.assign(sizes=-s["sizes"]),
        lambda s: s.assign(codes=s["codes"].astype(float)),
        lambda s: s.assign(codes=s["codes"].where(s["codes"] < 0, 3)),
        lambda s: s.assign(codes=s["codes"].where(s["codes"] >= 0, -4)),
        lambda s: s.assign(codes=abs(s["codes"]) % 3),
        lambda s: s.assign(thresholds=s["thresholds"] * np.nan),
    ],
)
def test_a_damaged_state_is_refused(state, damage):
    with pytest.raises(StudyweaveError, match="damaged"):
        FOREST.apply(damage(state), TRAINING)


def test_one_sample_needs_no_numba():
    script = """
import sys, numpy as np, xarray as xr
from studyweave.api import make_state
from studyweave_methods.predictors.forest import RandomForest
stumps = make_state(
    sizes=("tree", [3] * 10_000), codes=("node", [0, -1, -2] * 10_000),
    thresholds=("split", np.arange(10_000.0)), class_sizes=("class", [1, 1]),
)
shares = RandomForest().apply(stumps, xr.Dataset({"expression": (("sample", "gene"), [[2500.0]])}))
print(shares.tolist(), "numba" in sys.modules)
"""
    assert (
        subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[[0.75, 0.25]] False"
    )
