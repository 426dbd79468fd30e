"""The outcome that is read is the one that the user meant."""

import tomllib

import numpy as np
import pandas as pd
import pytest

from studyweave import (
    PanelClassifier,
    StudyweaveError,
    api,
    load_collection,
    load_model,
    run,
    studies_from_frames,
    validate,
)

IDS = [f"s{at:02}" for at in range(20)]
DIED = np.arange(20) % 3 > 0


@pytest.fixture
def load(tmp_path):
    def of(keys, ids=IDS, **columns):
        values = np.random.default_rng(0).normal(8, 1, (30, 20))
        pd.DataFrame(values, [f"G{at}" for at in range(30)], ids).to_csv(
            tmp_path / "a.csv", index_label="gene"
        )
        sheet = pd.DataFrame(columns if "" in columns else {"sample": ids} | columns)
        sheet.to_csv(tmp_path / "s.csv", index=False)
        (tmp_path / "s.toml").write_text(f'{keys}\n[[study]]\nexpression = "a.csv"\nsamples = "s.csv"')
        return load_collection(tmp_path / "s.toml").collection

    return of


def studies_of(*classes):
    values = np.random.default_rng(0).normal(8, 1, (60, 50))
    values[1::2, :5] += 2
    return studies_from_frames(values, np.resize(classes, 60), study=np.arange(60) // 30)


@pytest.mark.parametrize(
    "classes",
    [
        ("Normal", "Cancer"),
        ("healthy control", "Active TB"),
        ("non-tumor", "HCC"),
        ("Solid Tissue Normal", "Primary Tumor"),
        ("normal", "abnormal"),
        ("healthy", "adjacent normal", "benign"),
        ("uninfected", "infected"),
        ("N", "T"),
    ],
)
def test_the_control_is_the_reference(classes):
    outcome = api.Outcome.of(studies_of(*classes).collection)
    assert (outcome.classes[0], outcome.has_reference) == (classes[0], True)


@pytest.mark.parametrize(
    "classes", [("ER+", "ER-"), ("Basal", "Normal-like"), ("small cell", "non-small cell"), ("1", "2")]
)
def test_without_a_control_there_is_no_reference(classes):
    assert not api.Outcome.of(studies_of(*classes).collection).has_reference


def test_without_a_reference_results_go_by_class_name(tmp_path):
    studies = studies_of("AML", "ALL")
    results = run(studies, tmp_path, genes=5)
    calls, metrics = results["predictions"], results["summary"].set_index("metric")["value"]
    assert set(metrics.index) == {"accuracy", "balanced_accuracy", "auc", "recall_ALL", "recall_AML"}
    assert metrics["recall_AML"] == pytest.approx(
        (calls.query("truth == 'AML'")["predicted"] == "AML").mean()
    )
    assert "higher in ALL" in (tmp_path / "report.html").read_text()
    for ask in (
        lambda: run(studies, min_sensitivity=0.9),
        lambda: run(studies, prevalence=0.1),
        lambda: validate(load_model(tmp_path / "model.nc"), studies, prevalence=0.1),
        lambda: PanelClassifier(min_sensitivity=0.9).fit(api.matrix(studies.collection), ["a", "b"] * 30),
    ):
        with pytest.raises(StudyweaveError, match="needs to know the reference class"):
            ask()


def test_sensitivity_is_about_the_disease():
    results = run(studies_of("Normal", "Cancer"), genes=5, min_sensitivity=0.95)
    found = (results["predictions"].query("truth == 'Cancer'")["predicted"] == "Cancer").mean()
    assert results["summary"].set_index("metric")["value"]["sensitivity"] == pytest.approx(found)


@pytest.mark.parametrize("stray", ["tumro", "?", "Not Reported", "class", "see notes"])
def test_a_stray_value_is_no_class(load, stray):
    collection = load('label = "class"', **{"class": [stray, *np.resize(["tumor", "normal"], 19)]})
    assert (collection.attrs["classes"], collection.sizes["sample"]) == (["normal", "tumor"], 19)


@pytest.mark.parametrize(
    ("heading", "event", "censored"),
    [
        ("CNSR", 0, 1),
        ("survived", "no", "yes"),
        ("disease_free", 0, 1),
        ("Event-free", "false", "true"),
        ("survival", 0, 1),
        ("relapse_free_status", "no", "yes"),
        ("status", 2, 1),
        ("outcome", "Dead of disease", "No evidence of disease"),
    ],
)
def test_an_unclear_event_is_refused_with_no_mapping_to_paste(load, heading, event, censored):
    keys, columns = f'time = "t"\nevent = "{heading}"', {"t": 5, heading: np.where(DIED, event, censored)}
    with pytest.raises(StudyweaveError, match="not clear which mean an event") as refusal:
        load(keys, **columns)
    with pytest.raises(tomllib.TOMLDecodeError):
        tomllib.loads("event_map" + str(refusal.value).split("event_map")[1].split("}")[0] + "}")
    mapped = load(f'{keys}\nevent_map = {{ "{event}" = 1, "{censored}" = 0 }}', **columns)
    assert mapped["event"].values.tolist() == DIED.tolist()


@pytest.mark.parametrize(
    "heading", ["event", "OS", "vital_status", "Disease Free Status", "relapse_free_survival_event"]
)
def test_one_is_an_event_under_a_usual_heading(load, heading):
    assert (
        load(f'time = "t"\nevent = "{heading}"', t=5, **{heading: 1 * DIED})["event"].values.tolist()
        == DIED.tolist()
    )


def test_a_series_is_judged_by_its_name():
    with pytest.raises(StudyweaveError, match="not clear"):
        studies_from_frames(np.ones((20, 3)), time=np.ones(20), event=pd.Series(1 * DIED, name="censored"))


@pytest.mark.parametrize(
    ("cell", "key"),
    [
        ("Not Reported", ""),
        ("lost", 'event_map = { lost = "missing" }'),
        ("lost", 'keep = [{ column = "e", none_of = ["lost"] }]'),
    ],
)
def test_an_unknown_status_leaves_the_sample_out(load, cell, key):
    status = [cell, *np.where(DIED, "Dead", "Alive")[1:]]
    assert (
        load(f'time = "t"\nevent = "e"\n{key}', t=5, e=status)["event"].values.tolist() == DIED[1:].tolist()
    )


def test_survivors_whose_time_is_in_a_second_column(load):
    days = np.arange(20.0) + 10
    columns = {"e": 1 * DIED, "death": np.where(DIED, days, np.nan), "seen": np.where(DIED, days - 5, days)}
    with pytest.raises(StudyweaveError, match="no time for 7 of the 7 censored patients"):
        load('time = "death"\nevent = "e"', **columns)
    assert load('time = ["seen", "death"]\nevent = "e"', **columns)["time"].values.tolist() == days.tolist()


def test_row_numbers_do_not_win_over_a_column_that_fits_too(load):
    numbers = np.arange(1, 21)
    with pytest.raises(StudyweaveError, match=r"fit several columns: .*array"):
        load('label = "class"', numbers, **{"": numbers, "array": numbers[::-1], "class": np.sort(1 * DIED)})


def test_a_covariate_in_days_is_brought_to_years():
    years, study = np.tile([50.0, 60, 70], 3), np.repeat(["a", "b", "c"], 3)
    for days in (365.25, -365.25):
        cells = pd.Series(np.where(study == "c", years * days, years).astype(str), name="age")
        np.testing.assert_allclose(api.code_covariate(cells, study != "c", study)["age"], years)


@pytest.mark.parametrize(
    "heading",
    ["necrosis_score", "Tumor purity", "PERCENT_NECROSIS", "BMI", "ki67.index", "creatinine_clearance"],
)
def test_a_clinical_column_among_symbols_is_no_gene(tmp_path, heading):
    genes = [
        "TP53",
        "GAPDH",
        "ESR1",
        "C1orf112",
        "HLA-A",
        "AGER",
        "Y_RNA",
        "hsa-mir-21",
        "Actb",
        "AFFX-hum_alu_at",
    ]
    table = pd.DataFrame(np.random.default_rng(0).normal(8, 1, (20, 11)), IDS, [*genes, heading])
    table.assign(**{"class": 1 * DIED}).to_csv(tmp_path / "a.csv", index_label="sample")
    (tmp_path / "s.toml").write_text('label = "class"\ngene_table = ""\n[[study]]\nexpression = "a.csv"')
    collection = load_collection(tmp_path / "s.toml").collection
    assert sorted(api.gene_names(collection)) == sorted(genes)
    assert heading in api.sample_sheet(collection)


@pytest.mark.parametrize("n_linear", [2, 18])
def test_samples_on_another_scale_than_their_study_are_read_on_their_own(n_linear):
    values = np.random.default_rng(0).normal(8, 2, (20, 300))
    values[:n_linear] = 2 ** values[:n_linear]
    scales = studies_from_frames(pd.DataFrame(values, IDS)).collection["scale"].values
    assert scales.tolist() == ["linear"] * n_linear + ["log2"] * (20 - n_linear)
