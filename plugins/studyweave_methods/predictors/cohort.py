"""A discriminant that learns a new study's offset from its unlabelled samples."""

import numpy as np
from attrs import frozen

from studyweave import api
from studyweave_methods.kernels.columns import column_means
from studyweave_methods.kernels.transfer import format_1
from studyweave_methods.kernels.transfer.cohort import Axes, cohort_scale, discriminant_axes, locate
from studyweave_methods.kernels.transfer.constants import CONSTANTS
from studyweave_methods.kernels.transfer.knowledge import knowledge_of
from studyweave_methods.predictors.transfer import TransferDiscriminant


@frozen
class CohortDiscriminant(TransferDiscriminant):
    """As `transfer-discriminant`, with its boundary moved to fit the new cohort.

    The cohort's scale is measured in the directions that the classes leave alone. Its scores are then read as a
    mixture of the training classes with an unknown offset, gain and class mix, a cohort of one class included, and
    the boundary moves by the posterior mean offset. One sample gets exactly the result of `transfer-discriminant`.
    """

    name = "cohort-discriminant"
    needs = "cohort"
    caution = (
        "A sample's result depends on the samples scored with it. Score each study or platform on its own."
    )

    def for_one_sample(self) -> api.Predictor:
        return TransferDiscriminant()

    def fit(self, training: api.Collection, context: api.Context) -> api.State:
        scatter = knowledge_of(context).scatter(training)
        within, by_class = scatter.covariance(), []
        for code, count in enumerate(np.bincount(scatter.codes)):
            # The common covariance takes the place of the degree of freedom that the class's mean uses up.
            by_class.append(((count - 1) * scatter.covariance(code) + within) / count)
        state = super().fit(training, context)
        return state.assign(
            within=(("class", "gene", "other_gene"), np.array(by_class)),
            cohort_offset=CONSTANTS.cohort_offset,
            cohort_spread=CONSTANTS.cohort_spread,
        )

    def apply(self, state: api.State, new: api.Collection) -> api.Array:
        departures = api.matrix(new) - state["level"].values
        if (~np.isnan(departures).all(axis=1)).sum() < 2:
            return super().apply(state, new)
        listed = ~np.isnan(departures).all(axis=0)
        state, departures = state.isel(gene=listed, other_gene=listed), departures[:, listed]
        axes = discriminant_axes(*(state[name].values for name in ("effects", "covariance", "within")))
        if not len(axes.weights):
            return super().apply(state, new.isel(gene=listed))
        adapt = _adapt_to_cohort if "cohort_spread" in state else format_1.adapt_to_cohort
        return api.softmax(self._log_odds(state, adapt(departures, state, axes)))


def _adapt_to_cohort(departures: api.Array, state: api.State, axes: Axes) -> api.Array:
    """The samples' departures from the training level, less the cohort's offset and on the training scale."""
    unexplained = _filled(departures)
    unexplained -= unexplained @ axes.weights.T @ axes.to_genes
    # No class mix explains the part of the cohort's mean that leaves the scores alone: it is the platform's.
    platform, scale = unexplained.mean(axis=0), cohort_scale(unexplained, axes)
    clip_limit = state["reach"].values
    departures = np.clip(departures - platform, -clip_limit, clip_limit) / scale

    # Offsets as large as those seen are expected along the axes too, where they cannot be seen.
    from_platform = np.square(platform / scale).mean() * np.square(axes.weights).sum()
    from_patients = float(state["cohort_offset"]) ** 2 * 4 * np.square(axes.centres).sum() / len(axes.centres)
    offset_variance = (from_platform + from_patients) / len(axes.weights)
    scores = _filled(departures) @ axes.weights.T
    adapted: api.Array = (
        departures - locate(scores, axes, offset_variance, float(state["cohort_spread"])) @ axes.to_genes
    )
    return adapted


def _filled(departures: api.Array) -> api.Array:
    """The samples that have any value, with the cohort's means in their gaps."""
    is_gap = np.isnan(departures)
    return np.asarray(np.where(is_gap, column_means(departures), departures)[~is_gap.all(axis=1)])
