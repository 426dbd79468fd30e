"""A frozen model: fitted transforms, a panel, a predictor and a decision rule."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from attrs import field, frozen

from studyweave.data.collection import Array, Outcome, matrix
from studyweave.data.scale import LAST_PCR_CYCLE
from studyweave.errors import UnsuitableDataError, name_some
from studyweave.pipeline.decision import Decision
from studyweave.pipeline.stage import Stage
from studyweave.pipeline.steps import Fitted, feed_new, transform_studies
from studyweave.plugin.contracts import NEEDS, Need, Predictor, State, Step, Transform

# A whole-array normalizer needs this many genes, or half of those it was fitted on, to see a distribution.
_ENOUGH_BACKGROUND_GENES = 300
# Half of the squared distance between the classes. It takes an AUC of 0.95 to 0.88.
_LEAST_SEPARATION_KEPT = 0.5**0.5
_MOST_PLATE_GENES = 96
_FAILED_SHARE_OF_WELLS = 0.8


def probability_column(class_name: str) -> str:
    return f"p_{class_name}"


@frozen(eq=False)
class Model:
    genes: Array  # what the first step was fitted on
    transforms: tuple[Fitted[Transform], ...]
    panel: tuple[str, ...]  # what the predictor reads, best first
    predictor: Fitted[Predictor]
    classes: tuple[str, ...]  # empty for survival
    decision: Decision
    about: dict[str, Any] = field(factory=dict)  # JSON: recipe, training studies, how files were read
    extras: dict[str, State] = field(factory=dict)  # summaries of the training data

    @property
    def outcome(self) -> Outcome:
        return "classes" if self.classes else "survival"

    @property
    def steps(self) -> list[Step]:
        return [*(fitted.step for fitted in self.transforms), self.predictor.step]

    @property
    def needs(self) -> Need:
        return strongest_need(self.steps)

    @property
    def reads_array(self) -> bool:
        """Whether genes outside the panel affect the result."""
        return any(fitted.step.reads_array for fitted in self.transforms)

    @cached_property
    def _gene_index(self) -> pd.Index:
        return pd.Index(self.genes, dtype=object)

    def is_panel_sized(self, n_genes: int) -> bool:
        """Whether so few genes are a plate rather than an array, too few to infer their scale."""
        return n_genes <= len(self.panel) or (n_genes <= _MOST_PLATE_GENES and n_genes < len(self.genes) / 2)

    def separation_kept(self, is_listed: Array) -> float | None:
        """The expected share of the separation that the panel genes in this mask keep; None if it is too little."""
        if is_listed.all():
            return 1.0
        if is_listed.mean() < 0.5:
            return None
        kept = self.predictor.step.separation_kept(self.predictor.state, is_listed)
        return kept if kept is not None and kept >= _LEAST_SEPARATION_KEPT else None

    def can_normalize(self, n_genes: int) -> bool:
        """Whether new data with this many of the model's genes give its transforms enough to go on.

        As many as a training platform had are enough, unless that was a mere plate.
        """
        arrays = [size for size in self.about.get("platform_sizes", ()) if size > _MOST_PLATE_GENES]
        return not self.reads_array or n_genes >= min(_ENOUGH_BACKGROUND_GENES, len(self.genes) / 2, *arrays)

    def check_genes(self, listed: Sequence[str] | pd.Index, source: str) -> list[str]:
        """Refuse new data whose list of genes cannot serve this model, or say what its lacking panel genes cost."""
        known = self._gene_index.isin(listed)
        is_listed = known[self._gene_index.get_indexer(self.panel)]
        kept, lacking = self.separation_kept(is_listed), np.array(self.panel, object)[~is_listed]
        lacks = (
            f"{source} lacks {len(lacking)} of the {len(self.panel)} panel genes: {name_some(lacking, 200)}."
        )
        if not known.any():
            raise UnsuitableDataError(
                f"{lacks} None of its ids ({name_some(listed[:3])}, ...) is a gene of the model. "
                "If they are probes, give a probe table with --probes."
            )
        if kept is None:
            mend = "Refit with --target and this file, so that the panel uses only genes it has."
            if self.is_panel_sized(len(listed)):
                mend = "Measure those too."
            raise UnsuitableDataError(f"{lacks} The model cannot do without them. {mend}")
        if not self.can_normalize(known.sum()):
            raise UnsuitableDataError(
                f"{source} has only {known.sum():,} of the {len(known):,} genes that this model normalizes "
                "with. Give the whole array, or fit the recipe 'panel-only', whose model reads only its panel."
            )
        if not len(lacking):
            return []
        return [
            f"{lacks} The rest are weighed afresh, and keep an expected {kept:.0%} of the panel's separation."
        ]

    def stage_of(self, values: pd.DataFrame, scales: Array, source: str) -> Stage:
        """New samples of one study, as samples by genes on a stored scale, laid out on the model's genes."""
        self.check_genes(values.columns, source)
        columns = values.columns.get_indexer(self._gene_index)
        expression = values.to_numpy(float).take(columns, axis=1)
        expression[np.isinf(expression) | (columns < 0)] = np.nan
        per_sample = {"sample": np.arange(len(values)), "study": np.full(len(values), source, object)}
        coordinates = {name: ("sample", column) for name, column in (per_sample | {"scale": scales}).items()}
        new = xr.Dataset(
            {"expression": (("sample", "gene"), expression)}, coordinates | {"gene": self._gene_index}
        )
        return Stage.of(new)

    def panel_gaps(self, new: Stage) -> Array:
        """How many panel genes have no value in each sample."""
        gaps: Array = np.isnan(self._panel_as_read(new)).sum(axis=1)
        return gaps

    def cannot_call(self, new: Stage) -> Array:
        """Samples whose result would be the training average rather than their own: most of the panel is
        missing or, as on a failed plate, nearly all of it sits at the limit of detection."""
        values = self._panel_as_read(new)
        gaps, lowest = np.isnan(values).sum(axis=1), np.fmin.reduce(values, axis=1)
        at_limit = (values == lowest[:, None]).sum(axis=1) * (not self.reads_array)
        # Two equal values may be chance, unless they are undetermined wells.
        is_floor = (at_limit > 2) | ((at_limit > 1) & (lowest <= -LAST_PCR_CYCLE))
        has_failed = is_floor & (at_limit + gaps >= _FAILED_SHARE_OF_WELLS * len(self.panel))
        return np.asarray((gaps > len(self.panel) / 2) | has_failed)

    def _panel_as_read(self, new: Stage) -> Array:
        return matrix(new.take_genes(new.frame.indexes["gene"].get_indexer(self.panel)).collection())

    def transformed(self, new: Stage, jobs: int = 1) -> Stage:
        return transform_new(self.transforms, new, jobs)

    def panel_of(self, transformed: Stage) -> Stage:
        """Transformed samples as the predictor reads them."""
        columns = transformed.frame.indexes["gene"].get_indexer(self.panel)
        return feed_new(self.predictor, transformed.take_genes(columns))

    def raw_scores(self, transformed: Stage) -> Array:
        step, panel = self.predictor.step, self.panel_of(transformed)
        new = panel.collection()
        cohorts = [new] if step.needs == "sample" else [new.isel(sample=rows) for rows in panel.rows.values()]
        scores = np.concatenate([step.apply(self.predictor.state, cohort) for cohort in cohorts], dtype=float)
        expected = (new.sizes["sample"], len(self.classes)) if self.classes else (new.sizes["sample"],)
        if scores.shape != expected or not np.isfinite(scores).all():
            raise TypeError(f"{step.name}.apply must return finite values of shape {expected}")
        return scores

    def call(self, transformed: Stage) -> pd.DataFrame:
        return tabulate_calls(self.raw_scores(transformed), self.classes, self.decision)

    def predict(self, values: pd.DataFrame, scales: Array, source: str = "The new data") -> pd.DataFrame:
        """`predicted` and a probability per class, or `risk` and `risk_group`, indexed like `values`."""
        return self.call(self.transformed(self.stage_of(values, scales, source))).set_axis(values.index)


def transform_new(transforms: Sequence[Fitted[Transform]], new: Stage, jobs: int = 1) -> Stage:
    """New samples, stripped of their outcomes, through every transform."""
    new = new.blind()
    for fitted in transforms:
        new = transform_studies(fitted, feed_new(fitted, new), jobs, is_new=True)
    return new


def tabulate_calls(raw: Array, classes: Sequence[str], decision: Decision) -> pd.DataFrame:
    calibrated = decision.calibrated(raw)
    if not classes:
        return pd.DataFrame(
            {"risk": calibrated, "risk_group": np.where(raw > decision.risk_cut, "high", "low")}
        )
    probabilities = dict(
        zip(map(probability_column, classes), decision.at_prevalence(calibrated).T, strict=True)
    )
    return pd.DataFrame({"predicted": np.array(classes, object)[decision.calls(calibrated)], **probabilities})


def strongest_need(steps: Sequence[Step]) -> Need:
    return max((step.needs for step in steps), key=NEEDS.index)
