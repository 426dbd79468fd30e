import numpy as np
import pandas as pd
import pytest

from studyweave import run, simulate
from toy_plugins import quick_options


@pytest.fixture(scope="module")
def studies():
    return simulate(3, 50, 300, effect=1.3, platform_effect=0.3, disease_share=(0.5, 0.6, 0.4)).collection


def rows_of(results, metric="balanced_accuracy"):
    return results["validation"][results["validation"]["metric"] == metric]


def test_cross_study_tests_every_ordered_pair(studies):
    rows = rows_of(run(studies, evaluators=["cross-study"], genes=5))
    assert len(rows[["train", "test"]].drop_duplicates()) == 6
    assert (rows["train"] != rows["test"]).all()


def test_cross_validation_tests_each_sample_once_per_repeat(studies):
    results = run(studies, evaluators=["cross-validation"], options={"cross-validation.repeats": 2}, genes=5)
    assert (results["predictions"].groupby(["sample", "repeat"]).size() == 1).all()
    assert rows_of(results)["n"].tolist() == [50] * 6


def test_as_published_has_the_papers_layout_and_flatters_noise():
    noise = simulate(2, 30, 1500, 0, platform_effect=0, coverage=1).collection
    evaluators = ["as-published", "leave-one-study-out"]
    results = run(noise, recipe="jiang2004", options=quick_options("jiang2004"), evaluators=evaluators)
    table = results["as_published"].set_index("n_genes")
    assert list(table.index) == [*range(1, 14), 15]
    assert ", ".join(table["genes_added"]) == ", ".join(results["panel"]["gene"])
    assert {"errors within sim1", "errors within combined", "errors sim1 to sim2"} <= set(table)
    published = results["predictions"].query("evaluator == 'as-published' and study == 'sim2'")
    assert table.loc[15, "errors sim1 to sim2"] == (published["truth"] != published["predicted"]).sum()
    summary = results["summary"].query("metric == 'accuracy'").set_index("evaluator")
    assert summary["optimistic"].tolist() == [True, False]
    assert summary.loc["as-published", "value"] > summary.loc["leave-one-study-out", "value"] + 0.15


def test_selected_genes_beat_random_ones_and_more_beat_one(studies):
    sizes = {"panel-size.sizes": [1, 10], "random-genes.sizes": [1, 10], "random-genes.repeats": 3}
    results = run(
        studies, evaluators=["panel-size", "random-genes", "leave-one-study-out"], options=sizes, genes=10
    )
    held_out = rows_of(results).query("setting == ''")
    mean = held_out.groupby(["evaluator", "n_genes"])["value"].mean()
    assert mean["panel-size", 10] > mean["panel-size", 1] > mean["random-genes", 10]
    assert mean["panel-size", 10] == pytest.approx(mean["leave-one-study-out", 10], abs=0.02)
    assert set(results["predictions"]["evaluator"]) == {"leave-one-study-out"}


def test_combining_studies_helps_and_finds_genes_that_none_finds_alone():
    weak = simulate(4, 40, 1000, 15, effect=0.6, platform_effect=0.3, coverage=1)
    results = run(weak.collection, evaluators=["single-vs-combined"], genes=15)
    mean = rows_of(results).groupby("setting")["value"].mean()
    assert mean["combined"] > mean["single"]
    genes = results["combination_genes"]
    assert genes["only_in_combination"].any()
    np.testing.assert_array_equal(genes["only_in_combination"], genes.filter(like="rank in").min(axis=1) > 15)


def test_class_mix_exposes_a_method_that_centres_the_cohort(studies):
    def accuracy(**choices):
        results = run(studies, evaluators=["class-mix"], genes=10, **choices)
        return rows_of(results, "accuracy").groupby("setting")["value"].mean()

    found = pd.DataFrame({"alone": accuracy(), "centred": accuracy(integrator="centre")})
    assert found.loc["disease share 0.5"].min() > 0.85
    assert found.loc["disease share 1", "centred"] < 0.7 < 0.85 < found.loc["disease share 1", "alone"]


def test_a_one_class_study_cannot_train_and_has_empty_metrics():
    results = run(simulate(2, 30, 200, disease_share=(0.5, 1)).collection, genes=3)
    values = results["validation"].set_index(["test", "metric"])["value"]
    assert values["sim1"].isna().all()
    assert values["sim2"].isna().to_dict() == {
        "accuracy": False,
        "balanced_accuracy": True,
        "sensitivity": False,
        "specificity": True,
        "auc": True,
    }
    assert "only one class" in " ".join(results.findings("serious"))


def test_only_the_rows_whose_labels_chose_the_genes_are_optimistic(simulation):
    options = {"panel-size.sizes": [2, 4]}
    rows = run(simulation.collection, recipe="jiang2004-fld", evaluators=["panel-size"], options=options)[
        "validation"
    ]
    assert rows.groupby("setting")["optimistic"].agg(set).to_dict() == {"": {False}, "left out": {True}}
