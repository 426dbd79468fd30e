"""What held-out figures mean: no signal, a threshold that does not carry, reversed labels, or a missed aim."""

import pandas as pd

from studyweave.errors import name_some
from studyweave.evaluation.scoring import Mean, Scores
from studyweave.findings import VERDICT, Findings
from studyweave.outcomes import Outcome
from studyweave.stats.intervals import NO_DISCRIMINATION, Z, wilson_limits, z_for

# Of a pipeline in a comparison.
BEST, TIED, WORSE = "best", "cannot be told from the best", "worse than the best"
AT_CHANCE, SAME_AS = "cannot be told from chance", "the same as "
_FEW_IN_A_CLASS = 10


def chance_by_study(outcome: Outcome, predictions: pd.DataFrame) -> pd.Series:
    return pd.Series(
        {study: outcome.chance(part) for study, part in predictions.groupby("study")}, dtype=float
    )


def review_figures(scores: Scores, predictions: pd.DataFrame, findings: Findings) -> None:
    """Judge one evaluator's predictions. The order of the scores shows signal, whatever the threshold."""
    evaluator, outcome, findings = predictions["evaluator"].iloc[0], scores.outcome, findings.on(VERDICT)
    order_words = outcome.metric(outcome.discrimination_metric).words
    order, calls = (
        scores.mean(evaluator, name) for name in (outcome.discrimination_metric, outcome.ranking_metrics[0])
    )
    chance, studies = chance_by_study(outcome, predictions), order.by_study
    if studies.empty:
        return
    if reversed_studies := _worse_than_chance(order):
        listed = name_some(
            f"{study} ({order_words} {studies['value'][study]:.2f})" for study in reversed_studies
        )
        findings.serious(
            f"The result is significantly worse than chance in {listed}. The labels or events may be reversed there, "
            "or the values run backwards, as Ct does."
        )
    studies = studies.drop(reversed_studies)
    has_order = studies["low"] > NO_DISCRIMINATION
    has_calls = (calls.by_study["low"] - chance)[studies.index] > 0
    has_signal = order.limits["low"] > NO_DISCRIMINATION
    if not reversed_studies and not has_signal and calls.limits["low"] <= chance.mean():
        findings.serious("The held-out result cannot be told from chance: guessing could do as well.")
        return
    # A small study can show signal in its order alone, so the threshold is blamed only for lopsided calls.
    is_lopsided = pd.Series(
        {study: outcome.has_lopsided_calls(part) for study, part in predictions.groupby("study")}
    )
    if len(shifted := studies.index[has_order & ~has_calls & is_lopsided[studies.index]]):
        listed = name_some(f"{study} ({order_words} {studies['value'][study]:.2f})" for study in shifted)
        findings.add(
            "serious" if calls.limits["low"] <= chance.mean() else "caution",
            f"The threshold does not carry to {listed}: the scores order the samples, but most fall on one side. "
            "`recalibrate` can move it with a few of a lab's samples.",
        )
    is_below = studies["high"] < NO_DISCRIMINATION
    if is_below.any():
        findings.caution(
            f"On {name_some(studies.index[is_below])} the result seems worse than chance. Check the labels."
        )
    if len(doubtful := studies.index[~has_order & ~has_calls & ~is_below]):
        findings.caution(f"On {name_some(doubtful)} the result cannot be told from chance.")


def _worse_than_chance(order: Mean) -> list[str]:
    """Each study is one more chance of a false alarm, so the limits hold for all of them together."""
    studies = order.by_study
    # A held-out study is tested by one fit. A lone study was cross-validated, by folds that share samples.
    z = z_for(len(studies)) if len(studies) > 1 else Z * order.variance_factor**0.5
    highs = (
        wilson_limits(value, size, z)[1]
        for value, size in zip(studies["value"], studies["size"], strict=True)
    )
    return [study for study, high in zip(studies.index, highs, strict=True) if high < NO_DISCRIMINATION]


def review_sensitivity(scores: Scores, evaluator: str, aim: float, findings: Findings) -> None:
    studies = scores.mean(evaluator, "sensitivity").by_study
    if len(missed := studies[studies["value"] < aim - 1e-9]):
        listed = name_some(f"{value:.1%} in {study}" for study, value in missed["value"].items())
        findings.on(VERDICT).add(
            "serious" if (missed["high"] < aim).any() else "caution",
            f"The minimum sensitivity of {aim:.1%} was missed in held-out tests: {listed}.",
        )


def review_sizes(scores: Scores, evaluator: str, findings: Findings) -> None:
    rows = scores.table[scores.table["chosen"] & (scores.table["evaluator"] == evaluator)]
    rates = {"sensitivity", "specificity", *scores.outcome.side_metrics} - {
        scores.outcome.discrimination_metric
    }
    if len(few := rows[rows["metric"].isin(rates) & rows["n"].between(1, _FEW_IN_A_CLASS - 1)]):
        findings.on("validation").caution(
            f"Fewer than {_FEW_IN_A_CLASS} samples of a class were tested in {name_some(few['test'].unique())}, "
            "so one sample moves the figures there a long way."
        )
