"""A sample that cannot be scored gets no call."""

import numpy as np
import pandas as pd
import pytest
from attrs import evolve

from studyweave import (
    PanelClassifier,
    api,
    load_collection,
    load_model,
    predict,
    run,
    simulate,
    studies_from_frames,
    to_frame,
    validate,
)
from studyweave.results.answer import answer


@pytest.fixture(scope="module")
def frames():
    """Log values and classes: two studies to train on, of which the first has ratios, and a third."""
    studies = simulate(3, 60, 800, effect=2, coverage=1).collection
    values = to_frame(studies)
    values[60:120] = np.log2(values[60:120])
    values[:60] -= values[:60].mean()
    return values, studies["label"].values, studies["study"].values


@pytest.fixture(scope="module")
def classifier(frames):
    values, label, study = frames
    return PanelClassifier(genes=10).fit(values[:120], label[:120], study=study[:120])


def spoilt(kind, new):
    rng = np.random.default_rng(0)
    shares = 2 ** new.to_numpy() / (2 ** new.to_numpy()).sum(axis=1, keepdims=True)
    values = {
        "noise": rng.normal(8, 2, new.shape),
        "centred noise": rng.normal(0, 1, new.shape),
        "scrambled": rng.permuted(new, axis=1),
        "inverted": 35 - new.to_numpy(),
        "100 reads": rng.poisson(100 * shares),
        "empty": np.zeros(new.shape),
    }
    return pd.DataFrame(values[kind], new.index, new.columns)


def calls_of(model, new, folder, scale=None):
    new.T.to_csv(folder / "new.tsv", sep="\t", index_label="gene")
    return predict(model, folder / "new.tsv", scale=scale)


@pytest.mark.parametrize("is_old", [False, True], ids=["new model", "old model"])
@pytest.mark.parametrize("kind", ["noise", "centred noise", "scrambled", "inverted", "100 reads", "empty"])
def test_unfit_samples_get_no_call_though_a_training_study_has_ratios(
    classifier, frames, kind, is_old, tmp_path
):
    model = classifier.model_
    if is_old:
        model = evolve(
            model, extras={"training": model.extras["training"].drop_vars(["modules", "variability"])}
        )
    calls = calls_of(model, spoilt(kind, frames[0][120:]), tmp_path, "log2" if kind == "inverted" else None)
    assert calls["predicted"].count() <= 3
    assert calls["warning"].str.startswith("no call: ").equals(calls["p_disease"].isna())


def test_real_samples_are_called_as_levels_and_as_ratios(classifier, frames, tmp_path):
    new = frames[0][120:]
    for values in (new, new - new.mean()):
        assert calls_of(classifier.model_, values, tmp_path)["predicted"].count() >= 59


def test_the_estimator_returns_a_class_warns_and_gives_the_reasons(classifier, frames):
    new = pd.concat([frames[0][120:122], spoilt("inverted", frames[0][122:123])])
    with pytest.warns(UserWarning, match="rows 2 of X are mere guesses"):
        assert set(classifier.predict(new)) <= {"control", "disease"}
    assert [reason[:22] for reason in classifier.no_call_reasons(new)] == ["", "", "its values run against"]


def test_validate_counts_them_beside_its_figures(classifier, frames):
    values, label, _ = frames
    new = pd.concat([values[120:170], spoilt("inverted", values[170:])])
    results = validate(classifier.model_, studies_from_frames(new, label[120:]))
    assert (len(results["predictions"]), len(results["no_calls"])) == (50, 10)
    assert "leaves out 10 samples that got no call" in " ".join(answer(results))


def test_validate_leaves_out_training_samples(classifier, frames, tmp_path):
    values, label, study = frames
    results = validate(
        classifier.model_, studies_from_frames(values[90:], label[90:], study=study[90:]), tmp_path
    )
    assert "which failed" not in (tmp_path / "report.html").read_text()
    assert len(results["predictions"]) == 60
    assert "recalibrated it: 30 in sim2" in " ".join(answer(results))
    assert not results["validation"]["optimistic"].any()


def test_unfit_samples_do_not_move_their_cohort(frames, tmp_path):
    values, label, study = frames
    model = PanelClassifier("adaptive", genes=10).fit(values[:120], label[:120], study=study[:120]).model_
    alone = calls_of(model, values[120:150], tmp_path)
    beside = calls_of(model, pd.concat([values[120:150], spoilt("inverted", values[150:])]), tmp_path)
    np.testing.assert_allclose(beside["p_disease"][:30], alone["p_disease"])


def test_a_plate_with_three_of_four_wells_undetermined(frames, tmp_path):
    values, label, _ = frames
    model = PanelClassifier("panel-only", genes=4).fit(values[60:120], label[60:120]).model_
    cycles = 35 - values[120:123][list(model.panel)]
    cycles.iloc[0, :3] = np.inf
    assert calls_of(model, cycles, tmp_path, "ct")["predicted"].notna().tolist() == [False, True, True]


def test_real_two_colour_arrays_are_called_and_noise_is_not(data, tmp_path):
    studies = load_collection(data / "prostate/studies.toml").collection
    is_new = studies["study"].values == "tomlins"
    run(api.take_samples(studies, np.flatnonzero(~is_new)), tmp_path, genes=15)
    model, new = load_model(tmp_path / "model.nc"), to_frame(studies)[is_new]
    assert calls_of(model, new, tmp_path)["predicted"].count() == len(new)
    assert calls_of(model, spoilt("centred noise", new), tmp_path)["predicted"].count() <= 2
