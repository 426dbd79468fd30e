import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st

from builders import collection_of
from studyweave.api import Context
from studyweave_methods.predictors.fld import FisherDiscriminant
from studyweave_methods.selectors.shaving import DiscriminantShaving, ForestShaving, set_sizes, shave

both = pytest.mark.parametrize(
    "selector", [ForestShaving(trees=300), DiscriminantShaving()], ids=["gsrf", "gsfld"]
)
MARKERS = {"g00117", "g00118", "g00119"}


def planted(n=60, n_classes=2, effect=3):
    labels = np.arange(n) % n_classes
    values = np.random.default_rng(0).normal(size=(n, 120))
    values[:, -3:] += effect * (labels[:, None] == np.arange(3) % n_classes)
    values[:, 0] = 0.1
    return collection_of(values, label=labels)


def test_the_papers_set_sizes():
    sizes = set_sizes(4557)
    assert len(sizes) == 68
    assert sizes[-15:] == [17, 15, 13, *range(12, 0, -1)]


@given(st.integers(1, 3000), st.integers(1, 3000))
def test_the_path_stops_at_the_panel_size(n_genes, panel_size):
    sizes = set_sizes(n_genes, panel_size)
    assert (sizes[0], sizes[-1]) == (n_genes, 1)
    assert min(panel_size, n_genes) in sizes
    assert (np.diff(sizes) < 0).all()


@both
@pytest.mark.parametrize("n_classes", [2, 3])
def test_planted_markers_come_first_and_the_path_is_nested(selector, n_classes):
    training = planted(n_classes=n_classes)
    selection = selector.select(training, Context(training, panel_size=50))
    genes, path = list(selection.genes["gene"]), selection.tables["path"]
    assert set(genes[:3]) == MARKERS
    assert sorted(genes) == list(training["gene"].values)
    assert selection.genes["score"].is_monotonic_decreasing
    assert list(path["n_genes"]) == set_sizes(120, 50)[::-1]
    assert ", ".join(path["added"]).split(", ") == genes
    assert list(path["added"].str.count(", ").add(1).cumsum()) == list(path["n_genes"])
    assert path["optimistic"].all()
    assert path["error"][2] == path["errors"][2] / 60 < 0.1


@both
def test_jobs_change_nothing(selector):
    training = planted(effect=1)
    alone, shared = (selector.select(training, Context(training, jobs=jobs)) for jobs in (1, 2))
    pd.testing.assert_frame_equal(alone.genes, shared.genes, check_exact=True)
    pd.testing.assert_frame_equal(alone.tables["path"], shared.tables["path"], check_exact=True)


@both
def test_rank_groups_of_a_tiny_study(selector):
    training = planted(n=13, effect=9)
    groups = training.assign(
        expression=(training["expression"] > training["expression"].mean("sample")) * 1.0
    )
    assert set(selector.select(groups, Context(groups)).genes["gene"][:3]) == MARKERS


def test_gsflds_errors_are_those_of_its_predictor():
    training = planted(effect=1)
    selection = DiscriminantShaving().select(training, Context(training))
    for size, errors in selection.tables["path"][["n_genes", "errors"]].to_numpy()[::6]:
        panel = training.sel(gene=list(selection.genes["gene"][:size]))
        called = FisherDiscriminant().apply_left_out(panel, Context(panel)).argmax(axis=1)
        assert (called != np.arange(60) % 2).sum() == errors


def test_equal_importances_go_by_class_separation():
    selection = shave(planted(), lambda genes: (np.zeros(len(genes)), np.zeros((60, 2))), "none", None)
    assert set(selection.genes["gene"][:3]) == MARKERS
    assert selection.genes["gene"].iloc[-1] == "g00000"
    assert selection.tables["path"]["error"].isna().all()
