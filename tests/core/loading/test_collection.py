import hashlib
import json
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings, strategies as st

from studyweave.data.collection import matrix
from studyweave.errors import StudyweaveError
from studyweave.loading.collection_file import load as loading, one_study
from studyweave.loading.collection_file.load import load_collection
from studyweave.loading.merging import build

LABEL, SURVIVAL = 'label = "class"\n', 'time = "time"\nevent = "event"\n'
MATRIX = "gene s1 s2 s3 s4 | A 1 2 3 4 | B 5 6 7 8"
STUDY = {"expression": MATRIX, "samples": "sample class | s4 y | s3 y | s2 x | s1 x"}


def with_sheet(keys="", **columns):
    rows = zip(
        ["sample", "s1", "s2", "s3", "s4"],
        *([name, *cells.split()] for name, cells in columns.items()),
        strict=True,
    )
    sheet = "|".join(map(" ".join, rows)).replace("label", "class")
    return {"expression": MATRIX, "samples": sheet, "keys": keys}


def values_of(loaded, name):
    return loaded.collection[name].values.tolist()


def test_samples_are_matched_by_id_and_accounted_for(load, tmp_path):
    other = {
        "expression": "gene t1 t2 t3 t4 | b 1 2 3 4 | C 1 NA 1 1 | D NA NA 1 NA",
        "samples": "id Class | t2 x | t1 y | t3 z",
    }
    loaded = load(LABEL + 'classes = ["y", "x"]', STUDY, other)
    assert values_of(loaded, "label") == ["x", "x", "y", "y", "y", "x"]
    assert loaded.collection.attrs["classes"] == ["y", "x"]
    assert values_of(loaded, "gene") == ["A", "B", "C"]
    assert values_of(loaded, "measured") == [[True, True, False], [False, True, True]]
    assert loaded.studies.iloc[1].tolist() == ["b", 3, 4, "log2", True, 2, 2, 1, 1, 1, 0.25, 1]
    path = tmp_path / "a.samples.tsv"
    assert loaded.inputs[str(path)] == hashlib.sha256(path.read_bytes()).hexdigest()
    assert json.loads(json.dumps(loaded.conventions)) == loaded.conventions


@pytest.mark.parametrize(
    "study",
    [
        {"expression": "sample A B | s1 1 5 | s2 2 6 | s3 3 7 | s4 4 8"},
        {"expression": "gene s4 s3 s2 s1 | B 8 7 6 5 | A 4 3 2 1"},
        {"samples": "class sample | x s1 | x s2 | y s3 | y s4"},
        {"samples": "Sample CLASS | S1 x | S2 x | S3 y | S4 y"},
        {"samples": "sample class | s1.CEL x | s2.CEL x | s3.CEL y | s4.CEL y | s4.CEL y"},
    ],
)
def test_layouts_give_the_same_collection(load, study):
    expected, loaded = load(LABEL, STUDY), load(LABEL, STUDY | study)
    for name in ("expression", "sample", "gene", "label"):
        assert values_of(loaded, name) == values_of(expected, name)


@pytest.mark.parametrize(
    "table", ["sample A outcome2 B | s1 1 0 5 | s2 2 1 6", "gene s1 s2 | A 1 2 | outcome2 0 1 | B 5 6"]
)
def test_a_numeric_outcome_inside_the_matrix_is_never_a_gene(load, table):
    loaded = load('label = "outcome2"', {"expression": table})
    assert (values_of(loaded, "gene"), values_of(loaded, "label")) == (["A", "B"], ["0", "1"])


def test_a_sheets_column_named_like_a_gene_leaves_the_gene_alone(load):
    loaded = load('label = "A"', with_sheet(A="mutant mutant wild wild"))
    assert values_of(loaded, "gene") == ["A", "B"]


def test_numbers_that_are_both_gene_and_sample_ids_do_not_turn_the_matrix(load):
    loaded = load(
        LABEL, {"expression": "gene 1 2 | 1 1 2 | 2 3 4 | 9 5 6", "samples": "sample class | 1 x | 2 y"}
    )
    assert values_of(loaded, "gene") == ["1", "2", "9"]


def test_class_names_map_per_study_and_ignore_case(load):
    first = with_sheet('class_map = { tumour = "Tumor", T = "Tumor" }', label="Tumour T normal NORMAL")
    loaded = load(LABEL + 'classes = ["Normal", "Tumor"]', first, with_sheet(label="tumor T Normal NA"))
    assert values_of(loaded, "label") == ["Tumor", "Tumor", "Normal", "Normal", "Tumor", "Normal"]
    assert any("T (1)" in note for note in loaded.notes)
    assert load(LABEL, with_sheet(label="x X x None")).collection.attrs["classes"] == ["None", "x"]


@pytest.mark.parametrize(
    "events",
    [
        "1 0 NA 1.0",
        "dead Alive unknown DEAD",
        "TRUE FALSE _ T",
        "1:DECEASED 0:LIVING _ 1:DECEASED",
        "yes no ? event",
    ],
)
def test_event_spellings(load, events):
    loaded = load(SURVIVAL, with_sheet(time="1 2,5 3 4", event=events))
    assert (values_of(loaded, "time"), values_of(loaded, "event")) == ([1, 2.5, 4], [True, False, True])
    assert loaded.studies["n_without_outcome"].tolist() == [1]


def test_ambiguous_events_ask_for_a_mapping(load):
    study = with_sheet(time="1 2 3 4", event="1 2 2 1")
    for top in (SURVIVAL, SURVIVAL + "event_map = { 2 = 1 }"):
        with pytest.raises(StudyweaveError, match="event_map"):
            load(top, study)
    assert values_of(load(SURVIVAL + "event_map = { 1 = 0, 2 = true }", study), "event") == [
        False,
        True,
        True,
        False,
    ]
    with pytest.raises(StudyweaveError, match="event_map"):
        load('time = "time"\nevent = "censored"', with_sheet(time="1 2 3 4", censored="1 0 0 1"))


def test_a_semicolon_sheet_does_not_pass_off_thousands_as_decimals(load, tmp_path):
    study = {"expression": MATRIX, "keys": 'samples = "s.csv"'}
    (tmp_path / "s.csv").write_text("sample;time;event\ns1;1,526;1\ns2;567;0\n")
    assert values_of(load(SURVIVAL, study), "time") == [1.526, 567]
    (tmp_path / "s.csv").write_text("sample;time;event\ns1;1.526;1\ns2;567;0\n")
    with pytest.raises(StudyweaveError, match="thousands separator"):
        load(SURVIVAL, study)


def test_times_come_to_one_unit(load):
    days, years = (
        with_sheet(f'time_unit = "{unit}"', time="1 2 3 4", event="1 0 0 1") for unit in ("days", "years")
    )
    loaded = load(SURVIVAL, days, years)
    assert (loaded.time_unit, values_of(loaded, "time")[3:5]) == ("days", [4, 365.25])
    later = load("", years, conventions=loaded.conventions | {"time_unit": "months"})
    assert values_of(later, "time") == [12, 24, 36, 48]
    with pytest.raises(StudyweaveError, match="not for b"):
        load(SURVIVAL, days, years | {"keys": ""})


@pytest.mark.parametrize(
    ("keep", "kept"),
    [
        ('{ column = "purity", above = 40 }', ["s2", "s3", "s4"]),
        ('{ column = "purity", at_least = 40, below = 90, missing = "drop" }', ["s1", "s2"]),
        ('{ column = "purity", at_most = 10, classes = ["y"] }', ["s1", "s2", "s4"]),
        ('{ column = "site", one_of = ["lung"] }, { column = "class", none_of = "y" }', ["s1"]),
    ],
)
def test_filters(load, keep, kept):
    study = with_sheet(label="x x y y", purity="40 55% 90 NA", site="Lung liver lung lung")
    loaded = load(LABEL + f"keep = [{keep}]", study)
    assert (values_of(loaded, "sample"), loaded.studies["n_filtered"][0]) == (kept, 4 - len(kept))


def test_replicates_are_averaged_after_the_filters(load):
    study = with_sheet(label="x x x y", tumor="p p p _", outliers="1 2 9 1")
    loaded = load(LABEL + 'replicates = "tumor"\nkeep = { column = "outliers", below = 5 }', study)
    assert (values_of(loaded, "sample"), values_of(loaded, "expression")) == (
        ["p", "s4"],
        [[1.5, 5.5], [4, 8]],
    )
    with pytest.raises(StudyweaveError, match="differ in their label"):
        load(LABEL + 'replicates = "tumor"', with_sheet(label="x y x y", tumor="p p q r"))


def test_patients_and_covariates(load):
    study = with_sheet(label="x y x y", patient="7 7.0 NA NA", AGE="50,5 61 NA 70")
    loaded = load(LABEL + 'group = "patient"\ncovariates = ["age"]\nsame_samples = true', study)
    assert values_of(loaded, "group") == [0, 0, 1, 2]
    assert loaded.collection["annotation"].sel(column="age").values.tolist() == ["50.5", "61", "", "70"]
    assert (loaded.covariates, loaded.same_samples) == (("age",), True)


def test_counts_add_up_and_are_scaled_by_the_whole_file(load):
    study = {"expression": "id s1 | p1 10 | p2 30 | p3 60", "probes": "id symbol | p1 A | p2 A"}
    loaded = load('scale = "counts"', study, need_outcome=False)
    assert (values_of(loaded, "expression"), values_of(loaded, "scale")) == ([[4e5]], ["linear"])


def test_a_study_takes_its_samples_majority_scale(load):
    loaded = load("", {"expression": "gene s1 s2 s3 | A 1 2 3 | B 500 600 7"}, need_outcome=False)
    assert values_of(loaded, "scale") == ["linear"] * 3
    assert any("another scale: s3" in note for note in loaded.notes)


def test_inspection_needs_no_sheet_and_skips_a_study_without_the_classes(load):
    assert "label" not in load(LABEL, STUDY, {"expression": MATRIX}, need_outcome=False).collection
    loaded = load(LABEL + 'classes = ["x", "y"]', STUDY, with_sheet(label="z z z z"))
    assert (values_of(loaded, "platform"), loaded.studies["n_used"].tolist()) == (["a"], [4, 0])


def test_a_large_collection_is_held_as_float32(load, monkeypatch):
    for module in (build, loading, one_study):
        monkeypatch.setattr(module, "MOST_FLOAT64_VALUES", 10)
    loaded = load(LABEL, STUDY, STUDY, STUDY)
    assert matrix(loaded.collection).dtype == np.float32
    assert values_of(loaded, "expression") == [[1, 5], [2, 6], [3, 7], [4, 8]] * 3


@pytest.mark.parametrize(
    ("top", "study", "message"),
    [
        ('lable = "class"', {}, "unknown key 'lable'. Did you mean 'label'"),
        (LABEL, {"keys": 'classes = ["x"]'}, "study 1: 'classes' belongs at the top"),
        (LABEL + 'scale = "log"', {}, "scale must be one of linear, log2, ln, log10, counts, ct"),
        (LABEL + 'same_samples = "yes"', {}, "true or false"),
        (LABEL + "label = ", {}, "line 2"),
        ("", {}, "names no outcome"),
        ('time = "t"', {}, "both `time` and `event`"),
        ('label = "clas"', {}, "a.samples.tsv has no column 'clas'.*Did you mean 'class'"),
        (LABEL + 'classes = ["x", "yy"]', {}, "no sample has the class 'yy'. Did you mean 'y'"),
        (LABEL + 'covariates = ["age"]', {}, "no sheet has the covariate 'age'"),
        (LABEL + 'keep = ["age > 40"]', {}, "is not a filter"),
        (LABEL + 'probes = "none.tsv"', {}, "none.tsv does not exist"),
        (LABEL, {"samples": "sample class | t1 x"}, "The matrix has s1.*this table has t1"),
        (LABEL, {"samples": "sample class | s1 x | s1 y"}, "several different rows for 's1'"),
        (LABEL, {"samples": "sample class class | s1 x y"}, "several columns 'class'"),
        (LABEL, {"expression": "gene s1 s1 | A 1 2"}, "repeats the sample ids s1"),
        (LABEL, {"expression": "gene s1 s2 | A 25 Undetermined"}, "Ct values"),
        (LABEL, {"probes": "probe title | A kinase"}, "no column 'symbol'"),
        (LABEL + 'scale = "counts"', {"expression": "gene s1 s2 | A -1 2"}, "negative"),
        (SURVIVAL, {"samples": "sample time event | s1 -1 1"}, "negative times"),
    ],
)
def test_mistakes_name_their_place_and_mend(load, top, study, message):
    with pytest.raises(StudyweaveError, match=message):
        load(top, STUDY | study)


KEYS = (
    "label time event group replicates samples probes gene scale time_unit class_map event_map keep classes"
)
VALUES = ['"class"', '"sample"', '""', "1", "true", "[]", '["x"]', "[[1]]", "{}", "{ x = 1 }", '{ x = "y" }']


@settings(max_examples=150, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.dictionaries(st.sampled_from(KEYS.split()), st.sampled_from(VALUES), max_size=2),
    st.booleans(),
    st.booleans(),
)
def test_any_keys_give_a_collection_or_a_clear_error(load, keys, is_at_top, need_outcome):
    text = "".join(f"{key} = {value}\n" for key, value in ({"label": '"class"'} | keys).items())
    with suppress(StudyweaveError):
        loaded = load(text * is_at_top, STUDY | {"keys": text * (not is_at_top)}, need_outcome=need_outcome)
        assert loaded.collection.sizes["sample"] == loaded.studies["n_used"].sum()


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.binary() | st.text().map(str.encode))
def test_bytes_that_are_no_collection_file_are_refused(tmp_path, content):
    (tmp_path / "c.toml").write_bytes(content)
    with pytest.raises(StudyweaveError, match=r"c\.toml"):
        load_collection(tmp_path / "c.toml")


def test_the_lung_studies(data):
    studies = load_collection(data / "lung" / "studies.toml").studies.set_index("study")
    assert studies["scale"].to_dict() == {"harvard": "linear", "michigan": "linear", "tcga_luad": "counts"}
    assert studies.loc["harvard", ["n_features", "n_samples", "n_used"]].tolist() == [3312, 203, 156]
