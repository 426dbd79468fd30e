"""The one scorer: from predictions to each test's metrics, and to their mean over studies."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from attrs import frozen

from studyweave.data.collection import Tables
from studyweave.data.result_tables import result_table
from studyweave.outcomes import Outcome
from studyweave.stats.intervals import combine_limits

LIMITS = ["value", "low", "high"]
TEST = ["evaluator", "train", "test", "repeat"]


@frozen(eq=False)
class Scores:
    """A row of validation.tsv for each test and metric."""

    table: pd.DataFrame
    outcome: Outcome
    _influences: dict[int, tuple[Any, Any]]  # by row: each sample's influence on the value, and its patient

    @classmethod
    def of(cls, tables: Tables, outcome: Outcome, prevalence: float | None = None) -> Scores:
        """From `predictions`. A test in `skipped` has rows without values."""
        rows, influences = list[dict[str, Any]](), {}
        for test, predictions in _tests(tables["predictions"]) if "predictions" in tables else ():
            for metric, found in outcome.measure(predictions, prevalence).items():
                influences[len(rows)] = found.influence, predictions["patient"].to_numpy()
                limits = {"value": found.value, "low": found.low, "high": found.high}
                rows.append(test | limits | {"metric": metric, "n": found.n})
        made = {tuple(row[key] for key in TEST) for row in rows}
        for test in (
            tables["skipped"][TEST].drop_duplicates().to_dict("records") if "skipped" in tables else ()
        ):
            if tuple(test.values()) not in made and test["test"]:
                blank = test | {"n": 0, "setting": "", "chosen": True, "optimistic": False}
                rows += [blank | {"metric": one.name} for one in outcome.metrics if not one.needs_prevalence]
        types = {"n_genes": "Int64", "value": float, "chosen": bool, "optimistic": bool}
        return cls(result_table("validation", rows).astype(types), outcome, influences)

    def mean(self, evaluator: str, metric: str) -> Mean:
        """The mean over studies in an evaluator's tests of the chosen panel."""
        tests = self.table[self.table["chosen"] & (self.table["evaluator"] == evaluator)]
        rows = tests.index[tests["metric"] == metric]
        # A study of one class has no balanced accuracy, but its one recall must count in the mean: it is where
        # methods that centre a cohort fail.
        if metric == self.outcome.ranking_metrics[0]:
            stand_ins = tests.index[tests["metric"] == self.outcome.ranking_metrics[-1]]
            rows = rows.where(tests.loc[rows, "value"].notna(), stand_ins)
        return Mean(tests.loc[rows].dropna(subset=LIMITS), self._influences)

    def summary(self) -> pd.DataFrame:
        """Each metric's mean over the tested studies. Its interval is for these studies, not for a new one."""
        rows = []
        for key, part in self.table[self.table["chosen"]].groupby(["evaluator", "metric"], sort=False):
            mean = self.mean(*key) if part["value"].notna().any() else Mean(part[:0], {})
            n_skipped, values = (part.groupby("test")["n_genes"].count() == 0).sum(), mean.by_study["value"]
            rows.append(
                (*key, *mean.limits.values(), values.min(), len(values), n_skipped, part["optimistic"].any())
            )
        return result_table("summary", rows)


@frozen(eq=False)
class Mean:
    """One metric over the tested studies, each with the same weight."""

    tests: pd.DataFrame
    _influences: dict[int, tuple[Any, Any]]

    @cached_property
    def by_study(self) -> pd.DataFrame:
        # Repeats and other training sets test the same patients again, so they add no independent evidence.
        return self.tests.groupby("test")[LIMITS].mean()

    @cached_property
    def limits(self) -> dict[str, float]:
        combined = combine_limits(*self.by_study.to_numpy(float).T) if len(self.tests) else (np.nan,) * 3
        return dict(zip(LIMITS, combined, strict=True))

    @cached_property
    def influence(self) -> pd.Series:
        """Each patient's first-order share in the error of the mean."""
        weights = 1 / self.tests.groupby("test")["value"].transform("size") / self.tests["test"].nunique()
        parts = [pd.Series(*self._influences[row]) * weight for row, weight in weights.items()]
        return pd.concat(parts).groupby(level=0).sum()


def _tests(predictions: pd.DataFrame) -> Iterator[tuple[dict[str, Any], pd.DataFrame]]:
    # Folds of one cross-validation are scored together, though each sized its own panel.
    size = predictions["n_genes"].where(~predictions["chosen"], 0)
    keys = ["evaluator", "train", "study", "repeat", "setting", "chosen"]
    for (*key, _), part in predictions.groupby([*keys, size], sort=False):
        test = dict(zip(keys, key, strict=True), n_genes=round(part["n_genes"].median()))
        yield test | {"test": test["study"], "optimistic": part["optimistic"].any()}, part


def main_metric(table: pd.DataFrame, outcome: Outcome) -> str:
    """The one metric to rank by: the outcome's first that has a value in this table."""
    defined = set(table.dropna(subset="value")["metric"])
    return next((name for name in outcome.ranking_metrics if name in defined), outcome.ranking_metrics[-1])
