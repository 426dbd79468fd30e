"""Run an evaluator on one fold, and gather the folds' tables."""

from collections.abc import Sequence

import pandas as pd
from attrs import evolve

from studyweave.data.collection import Collection, Tables
from studyweave.data.result_tables import result_table
from studyweave.errors import UnsuitableDataError, name_some
from studyweave.evaluation.evaluator import Evaluator
from studyweave.evaluation.experiment import Experiment
from studyweave.findings import Findings
from studyweave.pipeline.folds import Fold, training_rows

_TWINS_KEPT_OUT = "twins_kept_out"


def run_fold(evaluator: Evaluator, experiment: Experiment, fold: Fold) -> Tables:
    """One fold's tables. A fold that cannot be fitted is a row of `skipped`."""
    own, collection = evolve(experiment, findings=Findings()), experiment.collection
    try:
        tables = evaluator.evaluate(own, fold)
    except UnsuitableDataError as error:
        tables = skipped(evaluator, collection, fold, str(error))
    if (predictions := tables.get("predictions")) is not None:
        tables["predictions"] = predictions.assign(
            optimistic=evaluator.optimistic | predictions.get("optimistic", False)
        )
    if own.findings.made:
        tables["fold_notes"] = pd.DataFrame({"train": fold.name, "note": own.findings.texts})
    if not evaluator.optimistic and (kept_out := len(fold.train) - len(training_rows(collection, fold))):
        tables[_TWINS_KEPT_OUT] = pd.DataFrame(
            {"test": ["+".join(_tested(collection, fold))], "n_samples": kept_out}
        )
    return with_first_column(tables, "evaluator", evaluator.name)


def skipped(evaluator: Evaluator, collection: Collection, fold: Fold, reason: str) -> Tables:
    tests = _tested(collection, fold) or [""]
    rows = [(evaluator.name, fold.name, test, fold.repeat, reason) for test in tests]
    return {"skipped": result_table("skipped", rows)}


def _tested(collection: Collection, fold: Fold) -> list[str]:
    return list(dict.fromkeys(collection["study"].values[fold.test]))


def with_first_column(tables: Tables, name: str, value: str) -> Tables:
    return {
        key: table.assign(**{name: value})[list(dict.fromkeys([name, *table]))]
        for key, table in tables.items()
    }


def merge_tables(parts: Sequence[Tables]) -> Tables:
    names = dict.fromkeys(name for part in parts for name in part)
    return {name: _stacked([part[name] for part in parts if name in part]) for name in names}


def _stacked(tables: list[pd.DataFrame]) -> pd.DataFrame:
    """A column with no value in one table must not change its type in the whole."""
    columns = list(dict.fromkeys(column for table in tables for column in table))
    filled = [table.dropna(axis=1, how="all") for table in tables]
    return pd.concat(filled, ignore_index=True).reindex(columns=columns)


def review_folds(tables: Tables, findings: Findings) -> None:
    """Say which folds could not be tested, and which lost training samples to twins."""
    if "skipped" in tables:
        for (evaluator, reason), part in tables["skipped"].groupby(["evaluator", "reason"], sort=False):
            tested = name_some(test for test in part["test"].unique() if test)
            findings.on("validation").serious(
                f"{evaluator} could not test {tested or 'the recipe'}: {reason}"
            )
    if _TWINS_KEPT_OUT in tables:
        counts = tables[_TWINS_KEPT_OUT].groupby("test", sort=False)["n_samples"].max()
        listed = name_some(f"{count} when testing {test}" for test, count in counts.items())
        findings.on("shared patients").caution(
            f"Samples from the tested patients were kept out of training: {listed}."
        )


def for_users(tables: Tables) -> Tables:
    """The tables as they are written: without the bookkeeping, and with the chosen panel's calls only."""
    shown = {name: table for name, table in tables.items() if name != _TWINS_KEPT_OUT}
    if "predictions" in shown:
        chosen = shown["predictions"].query("chosen")
        shown["predictions"] = chosen.drop(columns=["chosen", "setting", "optimistic"])
    return shown
