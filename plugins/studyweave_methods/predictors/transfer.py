"""Discriminants for samples from a study that they have not seen."""

from typing import ClassVar

import numpy as np
from attrs import frozen

from studyweave import api
from studyweave_methods.kernels.columns import column_medians
from studyweave_methods.kernels.linear import gap_patterns, weighted_sums
from studyweave_methods.kernels.transfer.constants import CONSTANTS
from studyweave_methods.kernels.transfer.discriminant import (
    discriminant_weights,
    heavy_tailed,
    noise_covariance,
    separation,
    unanchored_covariance,
)
from studyweave_methods.kernels.transfer.knowledge import knowledge_of


@frozen
class TransferDiscriminant(api.Predictor):
    """A linear discriminant that expects every gene to be shifted a little by the new platform.

    Class effects are pooled as `transfer` pools them, and all classes count as equally common. A value far
    outside a gene's range is capped, so one failed probe cannot decide a call. A missing value or gene is left out,
    and the other genes are weighed afresh.
    """

    name = "transfer-discriminant"
    accepts_gaps = True
    balanced = True
    anchored: ClassVar[bool] = True  # the whole array has normalized the sample

    def fit(self, training: api.Collection, context: api.Context) -> api.State:
        known = knowledge_of(context, level_samples=not self.anchored)
        panel, platform_variance = known.columns(training), known.platform_variance
        effects, level = known.pooled.effects[:, panel], known.baselines.level[panel]
        variance = known.pooled.variance[panel] + platform_variance
        covariance = noise_covariance(known.scatter(training).covariance(), variance, platform_variance)
        if not self.anchored:
            covariance += unanchored_covariance(level, platform_variance)
        return api.make_state(
            level=("gene", level),
            effects=(("class", "gene"), effects),
            covariance=(("gene", "other_gene"), covariance),
            tail_start=separation(effects, covariance, not self.anchored),
            # Model files store the clip limit under this name.
            reach=("gene", CONSTANTS.clip_limit * np.sqrt(variance + np.square(effects).mean(axis=0))),
        )

    def separation_kept(self, state: api.State, is_listed: api.Array) -> float:
        effects, covariance = state["effects"].values, state["covariance"].values
        whole = separation(effects, covariance, not self.anchored)
        part = separation(effects[:, is_listed], covariance[np.ix_(is_listed, is_listed)], not self.anchored)
        return part / whole if whole else 1.0

    def apply(self, state: api.State, new: api.Collection) -> api.Array:
        return api.softmax(self._log_odds(state, self._departures(state, new)))

    def _departures(self, state: api.State, new: api.Collection) -> api.Array:
        departures: api.Array = api.matrix(new) - state["level"].values
        return np.clip(departures, -state["reach"].values, state["reach"].values)

    def _log_odds(self, state: api.State, departures: api.Array) -> api.Array:
        effects, covariance = state["effects"].values, state["covariance"].values
        log_odds = np.zeros((len(departures), len(effects)))
        for rows, genes in gap_patterns(departures):
            own = effects[:, genes]
            weights = discriminant_weights(own, covariance[np.ix_(genes, genes)], not self.anchored)
            log_odds[rows] = weighted_sums(departures[np.ix_(rows, genes)], weights)
            log_odds[rows] -= (weights * own).sum(axis=1) / 2
        # Models of file format 1 have no `tail_start`, and normal tails.
        return heavy_tailed(log_odds, float(state["tail_start"])) if state.get("tail_start") else log_odds


@frozen
class ContrastDiscriminant(TransferDiscriminant):
    """As `transfer-discriminant`, with weights that sum to zero, so it needs no normalization.

    A constant added to a sample's log values, such as the amount of RNA in a PCR, changes nothing, whichever
    wells are missing. Values are capped around the sample's median departure, so an undetermined well counts as
    a low value and no more.
    """

    name = "contrast-discriminant"
    min_genes = 2
    anchored = False

    def _departures(self, state: api.State, new: api.Collection) -> api.Array:
        departures, clip_limit = api.matrix(new) - state["level"].values, state["reach"].values
        capped: api.Array = np.clip(
            departures - column_medians(departures.T)[:, None], -clip_limit, clip_limit
        )
        return capped
