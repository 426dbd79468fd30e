"""What is said of held-out figures."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest

from studyweave import api, compare, run, simulate
from studyweave.evaluation.scoring import Scores
from studyweave.evaluation.verdicts import review_figures, review_sensitivity
from studyweave.findings import Findings
from studyweave.results.answer import answer

OUTCOME = api.Outcome.named("classes", ["normal", "tumor"])


def predictions(*studies, n=40):
    """Each study is its separation and the shift of its scores."""
    parts, rng = [], np.random.default_rng(0)
    for at, (separation, shift) in enumerate(studies):
        is_case = np.arange(n) % 2
        p_tumor = 1 / (1 + np.exp(-(separation * (is_case - 0.5) + shift + rng.normal(size=n))))
        names = np.array(OUTCOME.classes)
        calls = {"truth": names[is_case], "predicted": names[1 * (p_tumor > 0.5)], "p_tumor": p_tumor}
        parts.append(
            pd.DataFrame(calls).assign(study=f"s{at}", patient=at * n + np.arange(n), p_normal=1 - p_tumor)
        )
    test = {
        "evaluator": "e",
        "train": "",
        "repeat": 0,
        "n_genes": 1,
        "setting": "",
        "chosen": True,
        "optimistic": False,
    }
    return pd.concat(parts, ignore_index=True).assign(**test)


def verdict(*studies, n=40):
    tested, findings = predictions(*studies, n=n), Findings()
    review_figures(Scores.of({"predictions": tested}, OUTCOME), tested, findings)
    return " ".join(findings.texts)


def test_no_signal_a_bad_threshold_and_reversed_labels_are_told_apart():
    assert verdict((3, 0), (3, 0)) == ""
    assert (
        verdict((0, 0), (0, 0))
        == "The held-out result cannot be told from chance: guessing could do as well."
    )
    shifted, backwards = verdict((2.5, 5), (2.5, -5)), verdict((4, 0), (4, 0), (4, 0), (-9, 0), n=20)
    assert "threshold does not carry to s0" in shifted
    assert "significantly worse than chance in s3 (AUC 0.00)" in backwards
    assert "cannot be told" not in shifted + backwards


@pytest.mark.parametrize(("refitted", "n_independent"), [(False, 120), (True, 60)])
def test_the_interval_of_the_mean_is_wilsons_at_the_effective_size(refitted, n_independent):
    tested = predictions((0, 0), (0, 0), (0, 0))
    tested["predicted"] = tested["truth"].where(tested.index % 40 >= 8, tested["truth"][::-1].to_numpy())
    limits = (
        Scores.of({"predictions": tested}, OUTCOME, refitted=refitted).mean("e", "balanced_accuracy").limits
    )
    wilson = binomtest(round(0.8 * n_independent), n_independent).proportion_ci(method="wilson")
    assert (limits["low"], limits["high"]) == pytest.approx(tuple(wilson))


def test_a_missed_sensitivity_is_named():
    findings, tested = Findings(), predictions((9, 0), (2, -2))
    review_sensitivity(Scores.of({"predictions": tested}, OUTCOME), "e", 0.95, findings)
    ((severity, text),) = [(one.severity, one.text) for one in findings.made]
    assert (severity, "in s1" in text, "s0" in text) == ("serious", True, False)


def test_the_summary_of_added_value_shows_a_loss():
    results = run(simulate(2, 30, 100, survival=True).collection, genes=3)
    rows = {
        "test": ["a", "b"],
        "gain": [0.2, -0.2],
        "low": [0.1, -0.3],
        "high": [0.3, -0.1],
        "with_panel": [0.7, 0.43],
    }
    results.tables["added_value"] = pd.DataFrame(rows).assign(evaluator=results.lead_evaluator)
    text = " ".join(answer(results))
    assert "a clear loss in 1 (b)" in text
    assert "0.43 in b" in text


@pytest.mark.parametrize("seed", range(3))
def test_a_comparison_on_noise_has_no_winner(seed):
    noise = simulate(3, 30, 200, 0, seed=seed).collection
    results = compare(noise, selectors=["moderated-t", "transfer"], genes=[1, 3, 9], nested=False, jobs=1)
    assert set(results["leaderboard"]["verdict"]) == {"cannot be told from chance"}
    assert "there is no winner" in " ".join(answer(results))
