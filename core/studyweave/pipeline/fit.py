"""Run a recipe's steps on training samples, up to a ranking of genes from which any panel can be taken."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from attrs import evolve, frozen

from studyweave.data.collection import (
    Array,
    Collection,
    class_codes,
    class_names,
    follow_up,
    gene_names,
    outcome_of,
    study_rows,
)
from studyweave.errors import NoPanelError, UnsuitableDataError, name_some
from studyweave.pipeline.decision import Decision
from studyweave.pipeline.model import Model
from studyweave.pipeline.recipe import Recipe
from studyweave.pipeline.stage import Stage
from studyweave.pipeline.steps import Fitted, Setting, call_step, feed_training, fit_step, transform_training
from studyweave.plugin.contracts import Selection, Transform


def candidate_genes(training: Collection, accepts_gaps: bool, tested: Collection | None = None) -> Array:
    """Positions of the genes that enough training studies list, and the tested platform too."""
    share = training["measured"].values.mean(axis=0)
    usable = share > 0.5 if accepts_gaps else share == 1
    if tested is not None:
        usable &= tested["measured"].values.mean(axis=0) > 0.5
    if not usable.any():
        examples = [
            f"{name} has {name_some(gene_names(part)[listed][:3]) or 'none'}"
            for part in (training, tested)
            if part is not None
            for name, listed in zip(part["platform"].values, part["measured"].values, strict=True)
        ]
        raise UnsuitableDataError(f"The studies share no genes: {'; '.join(examples[:8])}.")
    return np.flatnonzero(usable)


def prepare(
    transforms: Sequence[Transform], training: Stage, setting: Setting
) -> tuple[tuple[Fitted[Transform], ...], Stage]:
    """Fit each transform in turn, and return them with the transformed training samples."""
    fitted = []
    for step in transforms:
        one, training = fit_step(step, training, setting)
        training = transform_training(one, training, setting.jobs)
        fitted.append(one)
    return tuple(fitted), training


@frozen(eq=False)
class Ranking:
    """A recipe fitted as far as its selector."""

    recipe: Recipe
    genes: Array  # what the first step saw
    platform_sizes: list[int]  # how many of those each training study lists
    transforms: tuple[Fitted[Transform], ...]
    prepared: Stage  # the training samples after the transforms
    selection: Selection
    setting: Setting

    @property
    def available(self) -> int:
        """The largest panel that this ranking can give."""
        eligible = self.selection.eligible
        return len(self.selection.genes) if eligible is None else eligible

    def top(self, size: int) -> list[str]:
        return list(self.selection.genes["gene"].iloc[: min(size, self.available)])

    def panel_stage(self, panel: Sequence[str]) -> Stage:
        return self.prepared.take_genes(self.prepared.frame.indexes["gene"].get_indexer(panel))

    def panel_values(self, panel: Sequence[str]) -> Collection:
        """The training samples as the predictor reads them."""
        return feed_training(self.recipe.predictor, self.panel_stage(panel))[0].collection()

    def model(self, panel: Sequence[str]) -> Model:
        """Fit the predictor on these genes, without calibration."""
        step, frame = self.recipe.predictor, self.prepared.frame
        if len(panel) < step.min_genes:
            raise UnsuitableDataError(f"The predictor {step.name} needs at least {step.min_genes} genes.")
        predictor, fed = fit_step(step, self.panel_stage(panel), self.setting, self.prepared)
        if outcome_of(frame) == "classes":
            counts = np.ones(len(class_names(frame))) if step.balanced else np.bincount(class_codes(frame))
            classes, decision = tuple(class_names(frame)), Decision(tuple((counts / counts.sum()).tolist()))
        else:
            seen = fed.blind().collection()
            risks = [
                step.apply(predictor.state, seen.isel(sample=rows)) for rows in study_rows(frame).values()
            ]
            classes, decision = (), Decision(risk_cut=float(np.median(np.concatenate(risks))))
        about = {"platform_sizes": self.platform_sizes}
        return Model(self.genes, self.transforms, tuple(panel), predictor, classes, decision, about)

    def quietly(self) -> Ranking:
        """The same ranking, whose further fits add no notes."""
        return evolve(self, setting=evolve(self.setting, notes=[]))


def rank(recipe: Recipe, training: Stage, setting: Setting, allowed: Array | None = None) -> Ranking:
    """Fit the transforms on all of `training`'s genes, then rank those at the positions `allowed`."""
    _check_outcomes(training.frame)
    genes = gene_names(training.frame)
    transforms, prepared = prepare(recipe.transforms, training, setting)
    offered = prepared
    if allowed is not None and len(allowed) < len(genes):
        offered = prepared.take_genes(np.flatnonzero(prepared.frame.indexes["gene"].isin(genes[allowed])))
    if not offered.frame.sizes["gene"]:
        raise UnsuitableDataError("No gene is left for the selector.")
    selector = recipe.selector
    selection = call_step(selector, selector.select, feed_training(selector, offered)[0], setting, prepared)
    if selection.eligible == 0 or selection.size == 0:
        reasons = " ".join(setting.notes[-1:])
        raise NoPanelError(
            f"No gene passed the selector {selector.name}, so there is no panel. {reasons}".strip()
        )
    platform_sizes = np.count_nonzero(training.frame["measured"].values, axis=1).tolist()
    return Ranking(recipe, genes, platform_sizes, transforms, prepared, selection, setting)


def _check_outcomes(training: Collection) -> None:
    if not training.sizes["sample"]:
        raise UnsuitableDataError("No training samples are left.")
    if outcome_of(training) == "survival":
        if follow_up(training)[1].sum() < 2:
            raise UnsuitableDataError("The training samples have fewer than two events.")
    elif len(class_names(training)) < 2:
        raise UnsuitableDataError(f"The training samples hold only one class, {class_names(training)[0]!r}.")
