"""The tables that follow from predictions, for `run` and `validate` alike."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import pandas as pd

from studyweave.data.collection import outcome_of, sample_sheet
from studyweave.errors import StudyweaveError, name_some, suggest
from studyweave.evaluation.covariates import added_value
from studyweave.evaluation.survival import risk_groups, survival_curves
from studyweave.evaluation.validation import summarize, validation_table
from studyweave.loading.merging.studies import LoadedStudies
from studyweave.plugin.contracts import Tables
from studyweave.results.results import Finding

_USUAL_CURVE_COLUMN = "stage"
_FEW_IN_A_CLASS = 10


def curve_columns(loaded: LoadedStudies, asked: Sequence[str]) -> list[str]:
    """The sample columns to draw survival curves by: those asked for, else the stage if it is recorded."""
    known = {str(column).casefold(): str(column) for column in sample_sheet(loaded.collection).columns}
    if asked and outcome_of(loaded.collection) != "survival":
        raise StudyweaveError("--curves-by draws survival curves, and these studies have no time and event.")
    for column in asked:
        if column.casefold() not in known:
            raise StudyweaveError(
                f"No sample sheet has a column {column!r}. {suggest(column, known.values())}"
            )
    return [known[name.casefold()] for name in asked or [_USUAL_CURVE_COLUMN] if name.casefold() in known]


def score_tests(
    found: Tables,
    loaded: LoadedStudies,
    optimistic: Sequence[str],
    prevalence: float | None,
    curves_by: list[str],
    findings: list[Finding],
    classes: Sequence[str] | None = None,
) -> Tables:
    """Metrics and their companions, beside the evaluators' own tables. It adds to `findings`."""
    collection = loaded.collection
    is_survival = outcome_of(collection) == "survival"
    classes = [] if is_survival else classes or collection.attrs["classes"]
    validation = validation_table(found, classes, optimistic, prevalence)
    tables = {"summary": summarize(validation), "validation": validation}
    own = {name: table for name, table in found.items() if name not in ("predictions", "twins_kept_out")}
    if "notes" in own:
        own["fold_notes"] = own.pop("notes")
    if "predictions" not in found:
        columns = [
            "evaluator",
            "train",
            "study",
            "sample",
            *(["risk"] if is_survival else ["truth", "predicted"]),
        ]
        return tables | {"predictions": pd.DataFrame(columns=columns)} | own
    chosen = found["predictions"][found["predictions"]["chosen"]]
    tables["predictions"] = chosen.drop(columns=["chosen", "setting"])
    honest = chosen[~chosen["evaluator"].isin(optimistic)]
    if "combined_score" in honest:
        tables["added_value"] = added_value(honest, classes)
    findings += _unused_covariates(honest, loaded.covariates)
    if is_survival and len(chosen):
        tables["risk_groups"] = risk_groups(chosen)
        first = honest if len(honest) else chosen
        first = first[first["evaluator"] == first["evaluator"].iloc[0]].drop_duplicates(["study", "sample"])
        ids = pd.MultiIndex.from_arrays([collection["study"].values, collection["sample"].values])
        sheet = sample_sheet(collection).iloc[
            ids.get_indexer(pd.MultiIndex.from_frame(first[["study", "sample"]]))
        ]
        tables["survival_curves"] = survival_curves(first, sheet, curves_by)
    findings += _doubts(tables["summary"], validation, honest)
    return tables | own


def _unused_covariates(predictions: pd.DataFrame, covariates: Sequence[str]) -> Iterator[Finding]:
    used = predictions.reindex(columns=["study", "covariates"]).drop_duplicates()
    for name in covariates:
        lacking = used.loc[
            [name not in str(names).split(", ") for names in used["covariates"]], "study"
        ].unique()
        if len(lacking):
            text = (
                f"The test of what the panel adds leaves out {name} for {name_some(lacking)}: it must be recorded, "
                "and coded alike, there and in the training studies."
            )
            yield Finding("caution", "covariates", text)


def _doubts(summary: pd.DataFrame, validation: pd.DataFrame, predictions: pd.DataFrame) -> list[Finding]:
    """What the figures themselves warn of, in the first evaluator of these predictions."""
    if predictions.empty:
        return []
    evaluator, has_classes = predictions["evaluator"].iloc[0], "truth" in predictions
    metric = "balanced_accuracy" if has_classes else "c_index"
    rows = validation[validation["chosen"] & (validation["evaluator"] == evaluator)]
    # Guessing among only the classes that a study holds is the most that chance can do there.
    chance = 1 / predictions.groupby("study")["truth" if has_classes else "event"].nunique().clip(lower=2)
    lows = rows[rows["metric"] == metric].groupby("test")["low"].mean()
    overall = summary[(summary["evaluator"] == evaluator) & (summary["metric"] == metric)].iloc[0]
    findings = []
    if overall["high"] < 1 / max(predictions.filter(regex="^p_").shape[1], 2):
        text = "The result is worse than chance. Check each study's scale and class names."
        findings.append(Finding("serious", "validation", text))
    elif overall["low"] <= chance.mean():
        text = "The held-out result cannot be told from chance: guessing could do as well."
        findings.append(Finding("serious", "validation", text))
    elif len(doubtful := lows.index[lows <= chance.reindex(lows.index)]):
        text = f"On {name_some(doubtful)} the result cannot be told from chance."
        findings.append(Finding("caution", "validation", text))
    counts = rows[
        rows["metric"].isin(["sensitivity", "specificity"]) & rows["n"].between(1, _FEW_IN_A_CLASS - 1)
    ]
    if len(counts):
        text = (
            f"Fewer than {_FEW_IN_A_CLASS} cases or controls were tested in {name_some(counts['test'].unique())}, "
            "so one sample moves the figures there a long way."
        )
        findings.append(Finding("caution", "validation", text))
    return findings
