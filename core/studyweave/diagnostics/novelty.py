"""Which new samples a model may call. Each sample is judged alone."""

import numpy as np
import pandas as pd
from attrs import frozen

from studyweave.data.collection import Array, Collection, matrix
from studyweave.diagnostics.likeness import (
    class_distances,
    coexpression_p_value,
    comparable_panel,
    gene_ranks,
    profile_correlations,
)
from studyweave.pipeline.model import Model
from studyweave.plugin.contracts import make_state

_FEWEST_PROFILE_GENES = 100
# The samples of a study of ratios hardly follow its mean profile.
_LEAST_TYPICAL_CORRELATION = 0.5
# Another platform's samples keep about 0.6 of a study's own correlation; scrambled ids or noise keep none.
_SHARE_OF_TYPICAL_CORRELATION = 0.3
# Ratios to another reference can run against a profile, though not as far as inverted values do.
_INVERTED, _INVERTED_RATIOS = -0.2, -0.5
_WIDEST_RATIOS = 3.0  # log2 units between the lowest and the highest fifth
_CLEAR_LIKENESS, _SHARE_OF_STEADY = 0.4, 0.55
_SMALL_P = 0.005
# In units of the farthest training sample's distance from its class: that of an unusual sample, and that of most
# panel genes in an unfit one. One failed well does not spoil a panel.
_UNUSUAL_DISTANCE, UNFIT_DISTANCE = 1.5, 2.0
# A library of under some 30,000 reads has fewer distinct values than this.
_FEWEST_LEVELS = 100
EARLIEST_LAST_CYCLE = 30
MOST_SHARE_AT_A_FLOOR = 0.8


@frozen(eq=False)
class Judged:
    """What a model makes of new samples."""

    guesses: pd.DataFrame  # a result for every sample, even one that is unfit
    reasons: Array  # why a sample gets no call; empty if it gets one
    n_gaps: Array  # the panel genes without a value
    is_unusual: Array  # its panel values lie well beyond those of the training samples


def judge_samples(model: Model, new: Collection) -> Judged:
    """Score samples that have the model's genes, and find those that are unfit for it."""
    scored, values, summary = model.score(new), matrix(new), model.extras.get("training", make_state())
    as_read = values[:, new.indexes["gene"].get_indexer(model.panel)]
    known = {str(name): variable.values for name, variable in summary.items()}
    reasons: Array = np.full(len(values), "", object)
    for at, (row, scale) in enumerate(zip(values, new["scale"].values, strict=True)):
        reasons[at] = _undetected(row, as_read[at], model) or _unlike_training(row, scale, known)
    guesses, panel, fit = scored.guesses, matrix(scored.panel).copy(), np.flatnonzero(reasons == "")
    if model.needs != "sample" and max(step.min_cohort for step in model.steps) <= len(fit) < len(values):
        # Unfit samples must not move the calls of their cohort.
        again = model.score(new.isel(sample=fit))
        guesses.iloc[fit], panel[fit] = again.guesses, matrix(again.panel)
    is_unusual, is_far = _beyond_training(comparable_panel(model, panel), known)
    reasons[is_far & (reasons == "")] = "most of its panel is far from all training data"
    return Judged(guesses, reasons, np.isnan(as_read).sum(axis=1), is_unusual)


def _beyond_training(panel: Array, known: dict[str, Array]) -> tuple[Array, Array]:
    """Which samples are unusual, and which are unfit, by their distance from the nearest class."""
    if not known.get("farthest"):
        return np.zeros(len(panel), bool), np.zeros(len(panel), bool)
    centres, unit = known["centres"], known["spread"] * known["farthest"]
    is_far = np.abs(panel[:, None] - centres) > UNFIT_DISTANCE * np.where(unit > 0, unit, np.inf)
    return class_distances(panel, centres, unit) > _UNUSUAL_DISTANCE, is_far.mean(axis=2).min(axis=1) > 0.5


def _undetected(row: Array, panel: Array, model: Model) -> str:
    """Why too little was measured, if so."""
    lowest, measured = np.fmin.reduce(row), row[np.isfinite(row)]
    n_gaps, n_at_floor = np.isnan(panel).sum(), (panel == lowest).sum()
    # Ct is stored negated, so undetermined wells tie at the lowest value.
    is_plate = lowest <= -EARLIEST_LAST_CYCLE and measured.max() < 0 and (measured == lowest).sum() > 1
    if n_gaps + is_plate * n_at_floor > len(panel) / 2:
        return "too little of the panel was detected"
    if is_plate and (measured == lowest).mean() > 0.5:
        return "most of its wells are undetermined"
    is_flat = n_at_floor > 2 and n_gaps + n_at_floor >= MOST_SHARE_AT_A_FLOOR * len(panel)
    if is_flat and not model.reads_array:
        return "too little of the panel was detected"
    n_detected, n_levels = (measured > lowest).sum(), len(np.unique(measured))
    is_thin = 2 * n_detected < len(measured) and n_levels <= min(_FEWEST_LEVELS, n_detected / 2 + 2)
    if is_thin and len(measured) >= _FEWEST_PROFILE_GENES:
        return f"only {n_detected:,} of {len(measured):,} genes were detected, as in a library with too few reads"
    return ""


def _unlike_training(row: Array, scale: str, known: dict[str, Array]) -> str:
    """A sample must have the gene levels of a training study or, as ratios have none, its co-expression."""
    if not known or np.isfinite(row[known["profile_genes"]]).sum() < _FEWEST_PROFILE_GENES:
        return ""
    has_profile, measured = known["typical"] >= _LEAST_TYPICAL_CORRELATION, row[np.isfinite(row)]
    is_ratio, ranks = _are_ratios(measured, scale), gene_ranks(row[known["profile_genes"]])
    profiles = known["profiles"][has_profile]
    likeness = profile_correlations(ranks, profiles)
    lowest, highest = likeness.min(initial=0), likeness.max(initial=0)
    if lowest < min(_INVERTED_RATIOS if is_ratio else _INVERTED, -highest):
        return f"its values run against the training data (correlation {lowest:.2f}), as Ct read as log2 does"
    if "variability" in known and _is_other_tissue(ranks, profiles, known["variability"]):
        return "its variable genes are unlike those of the training data, as in another tissue"
    if (likeness >= _SHARE_OF_TYPICAL_CORRELATION * known["typical"][has_profile]).any():
        return ""
    if len(known.get("modules", ())):
        is_like = coexpression_p_value(gene_ranks(row[known["module_genes"]]), known["modules"]) < _SMALL_P
    elif is_ratio and has_profile.any():
        is_like = _has_heavy_tails(measured) or ("modules" in known and not has_profile.all())
    else:
        is_like = not has_profile.any()
    return "" if is_like else "it is unlike all training data, as noise or scrambled ids would be"


def _are_ratios(values: Array, scale: str) -> bool:
    """Whether most of the values lie around no change, and within a few-fold of it."""
    low, high = np.quantile(values, [0.2, 0.8])
    if scale == "linear" and low > 0:
        low, high = np.log2([low, high])
    return bool(low < 0 < high < low + _WIDEST_RATIOS)


def _is_other_tissue(ranks: Array, profiles: Array, variability: Array) -> bool:
    """Another platform disturbs the levels of all genes alike. Another tissue leaves the steady ones in place."""
    variable, steady = (
        profile_correlations(ranks[genes], profiles[:, genes]).max(initial=0)
        for genes in (variability > 0.8, variability < 0.5)
    )
    has_genes = np.isfinite(ranks[variability > 0.8]).sum() >= _FEWEST_PROFILE_GENES
    return bool(
        has_genes and steady > _CLEAR_LIKENESS and variable < min(_SHARE_OF_STEADY * steady, _CLEAR_LIKENESS)
    )


def _has_heavy_tails(values: Array) -> bool:
    """Whether the excess kurtosis is two standard errors above 0. That of real ratios is, and that of noise is not."""
    squares = np.square(values - values.mean())
    return bool(np.square(squares).mean() > (3 + 2 * np.sqrt(24 / len(values))) * squares.mean() ** 2)
