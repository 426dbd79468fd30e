"""`meta` as users run it."""

import numpy as np
import openpyxl
import pandas as pd
import pytest

import studyweave
from builders import collection_of
from studyweave import StudyweaveError
from studyweave.data.result_tables import core_tables

LABEL, STUDY = np.tile([0, 1], 45), np.repeat(list("abc"), 30)
VALUES = np.random.default_rng(0).normal(8, 1, (90, 300)) + np.outer(LABEL, np.arange(300) < 10) * 2


def test_the_command_writes_the_promised_files(cli, studies_file, simulation, tmp_path):
    done = cli("meta", studies_file, "--out", "out", "--show", simulation.markers[0].lower())
    assert done.status == 0, done.err
    tables = {name: pd.read_csv(f"out/{name}.tsv", sep="\t") for name in ("genes", "effects")}
    for name, table in tables.items():
        assert list(table) == list(core_tables()[f"meta_{name}"].columns)
    genes = tables["genes"].set_index("gene")
    assert set(genes.index[:8]) == set(simulation.markers)
    assert genes["n_studies"].equals(
        tables["effects"]["gene"].value_counts()[genes.index].rename("n_studies")
    )
    ranks = pd.read_csv("out/ranks.rnk", sep="\t", header=None, index_col=0)[1]
    assert ranks.is_monotonic_decreasing
    assert ranks.to_dict() == genes["statistic"].to_dict()
    assert openpyxl.load_workbook("out/results.xlsx", read_only=True)["genes"].max_row == len(genes) + 1
    assert (tmp_path / "out/figures/named_forests.svg").is_file()
    assert cli("meta", studies_file, "--out", "out", "--pooler", "classical", "--jobs", 1).status == 0


@pytest.mark.parametrize(
    ("label", "batch", "reason"),
    [
        ([1] * 30, [0] * 30, "it has no 0 sample"),
        (LABEL[:30], LABEL[:30], "its class follows from its covariates or batches"),
    ],
)
def test_a_study_that_cannot_be_estimated_is_named_with_the_reason(label, batch, reason):
    sheet = {"batch": np.append(batch, np.arange(60) // 10)}
    results = studyweave.meta(
        collection_of(VALUES, study=STUDY, label=np.append(label, LABEL[30:]), sheet=sheet), batches="batch"
    )
    assert any(f"a is left out, since {reason}" in text for text in results.findings("caution"))
    assert set(results["effects"]["study"]) == {"b", "c"}


def test_twins_and_repeats_count_once():
    plain = studyweave.meta(collection_of(VALUES, study=STUDY, label=LABEL))
    rows = np.concatenate([np.arange(90), np.arange(60, 70), np.arange(20)])
    study = np.concatenate([STUDY, ["c"] * 10, ["d"] * 20])
    again = studyweave.meta(collection_of(VALUES[rows], study=study, label=LABEL[rows], group=rows))
    pd.testing.assert_frame_equal(plain["genes"], again["genes"])
    assert again["designs"]["reason"].iloc[-1] == "all its patients are counted in another study"


def test_repeats_in_one_class_do_not_shrink_p_values():
    group = np.append(np.arange(10), np.repeat(np.arange(10, 40), 6))
    rng = np.random.default_rng(3)
    values = 8 + 0.3 * rng.normal(size=(40, 2000))[group] + rng.normal(size=(len(group), 2000))
    results = studyweave.meta(collection_of(values, label=(group >= 10).astype(int), group=group))
    assert (results["effects"]["p_value"] < 0.05).mean() < 0.07


def test_any_two_classes_are_the_contrast():
    studies = collection_of(
        VALUES, study=STUDY, label=np.where(np.arange(90) % 6 == 0, "z", np.where(LABEL, "y", "x"))
    )
    one, other = (studyweave.meta(studies, contrast=own)["genes"] for own in ("y, x", ["X", "Y"]))
    assert one["effect"][0] > 1
    np.testing.assert_allclose(one["effect"], -other["effect"], atol=1e-9)
    with pytest.raises(StudyweaveError, match="Name two, as in --contrast"):
        studyweave.meta(studies)


def test_a_shift_of_whole_arrays_is_named_and_can_be_removed():
    values = np.random.default_rng(1).normal(8, 1, (90, 600)) + (LABEL * (STUDY == "a"))[:, None]
    studies = collection_of(values, study=STUDY, label=LABEL)
    assert any("--centre-samples" in text for text in studyweave.meta(studies).findings("caution"))
    assert abs(studyweave.meta(studies, centre_samples=True)["effects"]["effect"].mean()) < 0.02


def test_a_study_under_other_gene_ids_is_named():
    studies = collection_of(VALUES, study=STUDY, label=LABEL)
    studies["measured"].values[:] = (np.arange(300) < 100) == np.array([[True], [False], [False]])
    assert any(
        text.startswith("No other study has any gene of a.")
        for text in studyweave.meta(studies).findings("serious")
    )


def test_a_study_with_reversed_labels_is_named():
    values = np.random.default_rng(2).normal(8, 1, (90, 300)) + np.outer(LABEL, np.resize([1, -1, 0], 300))
    results = studyweave.meta(
        collection_of(values, study=STUDY, label=np.where(STUDY == "b", 1 - LABEL, LABEL))
    )
    assert "The effects of b run against the others'. Check the labels." in results.findings("caution")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"covariates": ["age"]}, "No sample sheet has a column 'age'"),
        ({"show": "nothing"}, "No study has nothing"),
        ({"contrast": "1,2"}, "no class '2'"),
        ({"pooler": "clasical"}, "classical"),
        ({"options": {"classical.estimator": "reml"}}, "No method in use"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(StudyweaveError, match=message):
        studyweave.meta(collection_of(VALUES, study=STUDY, label=LABEL), **options)


@pytest.mark.parametrize(
    ("name", "known"),
    [("lupus", {"IFI27", "IFI44L", "RSAD2", "IFIT1"}), ("tuberculosis", {"BATF2", "GBP5", "FCGR1A", "GBP1"})],
)
def test_interferon_genes_lead(data, name, known):
    best = studyweave.meta(data / name / "studies.toml")["genes"].head(20)
    assert known <= set(best["gene"])
    assert best["fdr"].max() < 0.01
