"""Time to an event, with right censoring. A raw score is a log hazard ratio."""

from collections.abc import Callable, Iterator
from typing import ClassVar

import numpy as np
import pandas as pd

from studyweave.data.collection import Array, Collection, Tables, follow_up, study_codes
from studyweave.errors import StudyweaveError, UnsuitableDataError, count_of, name_some
from studyweave.findings import Findings
from studyweave.outcomes.base import Decision, Metric, Outcome
from studyweave.stats.effects import one_step_hazard
from studyweave.stats.intervals import Estimate
from studyweave.stats.risk_groups import risk_groups, survival_curves
from studyweave.stats.survival import concordance, partial_log_losses

_FEW_EVENTS = 10
_COX_PENALTY = 0.01


class Survival(Outcome):
    name = "survival"
    columns: ClassVar = {"time": float, "event": bool}
    call_columns = ("risk", "risk_group")
    ranking_metrics = ("c_index",)
    discrimination_metric = "c_index"
    effect_unit = "Log hazard ratio per SD"
    statistics_text = (
        "Discrimination is Harrell's C-index, with a 95% Wilson interval from the infinitesimal jackknife's "
        "variance by patient."
    )
    strata = ("censored", "event")
    metrics = (Metric("c_index", "C-index", ".2f", chance=0.5, error_words="1 \N{MINUS SIGN} C-index"),)

    def stratum_codes(self, collection: Collection) -> Array:
        return follow_up(collection)[1].astype(np.intp)

    def check(self, collection: Collection) -> None:
        time = follow_up(collection)[0]
        if not (np.isfinite(time) & (time >= 0)).all():
            raise StudyweaveError(
                "A survival outcome needs an event and a time of 0 or more for each sample."
            )

    def check_training(self, training: Collection) -> None:
        if follow_up(training)[1].sum() < 2:
            raise UnsuitableDataError("The training samples have fewer than two events.")

    def can_judge(self, samples: Collection) -> bool:
        return bool(follow_up(samples)[1].any())

    def review(self, counts: pd.DataFrame, findings: Findings) -> None:
        if len(few := counts.index[counts["event"] < _FEW_EVENTS]):
            findings.on("events").caution(f"There are fewer than {_FEW_EVENTS} events in {name_some(few)}.")

    def effects(self, study: Collection, values: Array) -> Iterator[tuple[str, Array, Array]]:
        yield "log hazard ratio per SD", *one_step_hazard(values, *follow_up(study))

    def decision(self, training: Collection, balanced: bool, scores: Callable[[], Array]) -> Decision:
        return Decision(risk_cut=float(np.median(scores())))

    def inner_losses(
        self, samples: Collection, raw: Array, unit: Array, inverse_temperatures: Array
    ) -> Array:
        return partial_log_losses(raw, *follow_up(samples), unit, inverse_temperatures)

    def calls(self, raw: Array, decision: Decision) -> pd.DataFrame:
        groups = np.where(raw > decision.risk_cut, "high", "low")
        return pd.DataFrame({"risk": raw * decision.inverse_temperature, "risk_group": groups})

    def truth(self, tested: Collection) -> dict[str, object]:
        return {"time": tested["time"].values, "event": tested["event"].values.astype(int)}

    def linear_score(self, calls: pd.DataFrame) -> Array:
        return np.asarray(calls["risk"], float)

    def discrimination(self, predictions: pd.DataFrame, score: Array) -> Estimate:
        time, event, patient = (predictions[name].to_numpy() for name in ("time", "event", "patient"))
        return concordance(time, event.astype(bool), score, patient)

    def regress(self, training: Collection, design: Array) -> Array:
        from lifelines import CoxPHFitter

        (time, event), varying = follow_up(training), np.flatnonzero(design.std(axis=0) > 0)
        table = pd.DataFrame(design[:, varying]).rename(columns=str)
        table = table.assign(time=time, event=event, study=study_codes(training))
        slopes = np.zeros(design.shape[1] + 1)
        slopes[varying] = (
            CoxPHFitter(penalizer=_COX_PENALTY).fit(table, "time", "event", strata="study").params_
        )
        return slopes

    def further_tables(self, tests: pd.DataFrame, lead: pd.DataFrame, groups: pd.DataFrame) -> Tables:
        return {"risk_groups": risk_groups(tests), "survival_curves": survival_curves(lead, groups)}

    def describe(self, totals: pd.Series) -> str:
        return f"The outcome was survival, with {count_of(totals['event'], 'event')}."

    def name_call(self, call: str) -> str:
        return f"{call} risk"
