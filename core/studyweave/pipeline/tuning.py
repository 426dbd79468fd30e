"""Choose a panel's size and calibration from inner folds."""

from __future__ import annotations

from typing import Literal

import numpy as np
import pandas as pd
from attrs import frozen

from studyweave.data.collection import Array, class_codes, follow_up, outcome_of, study_codes
from studyweave.pipeline.decision import sharpen
from studyweave.pipeline.inner_folds import InnerScores

_SIZES = (1, 2, 3, 5, 7, 10, 15, 20, 30, 50, 70, 100, 150, 200, 300, 500)
_SHARPNESSES = 2 ** np.arange(-6, 3.1, 0.25)
# A smaller panel must lower the loss by this much, and significantly by Student's t, to displace the largest.
_CLEAR_GAIN = 0.02


@frozen(eq=False)
class Tuning:
    size: int
    sharpness: float
    losses: pd.DataFrame  # n_genes, loss, standard_error


def sizes_to_try(most: int) -> list[int]:
    return [size for size in _SIZES if size < most] + [most]


def tune(inner: InnerScores, sizing: Literal["smallest", "largest"]) -> Tuning:
    """Each size is judged by its log loss once calibrated, in each held-out study or fold.

    `smallest` takes the smallest panel within one standard error of the best. `largest` takes the largest that is
    not clearly worse than the best: a few held-out studies cannot show how much spare genes help on a platform
    unlike any of them.
    """
    sizes = list(inner.scores)
    unit = np.unique(study_codes(inner.samples) if inner.across_studies else inner.fold, return_inverse=True)[
        1
    ]
    judge = _survival_losses if outcome_of(inner.samples) == "survival" else _class_losses
    by_sharpness = np.array([judge(inner, inner.scores[size], unit) for size in sizes])
    best_sharpness = by_sharpness.mean(axis=2).argmin(axis=1)
    losses = by_sharpness[np.arange(len(sizes)), best_sharpness]
    mean = losses.mean(axis=1)
    excess = mean - mean.min()
    error = (losses - losses[mean.argmin()]).std(axis=1) / np.sqrt(max(losses.shape[1] - 1, 1))
    if sizing == "smallest":
        chosen = np.flatnonzero(excess <= error)[0]
    else:
        from scipy.special import stdtrit

        # One size's error, from a few studies, is often tiny by luck, so the sizes share theirs.
        margin = stdtrit(max(losses.shape[1] - 1, 1), 0.975) * np.sqrt(np.square(error).mean())
        chosen = np.flatnonzero(excess <= max(margin, _CLEAR_GAIN))[-1]
    table = pd.DataFrame({"n_genes": sizes, "loss": mean, "standard_error": error})
    sharpness, n_folds = _SHARPNESSES[best_sharpness[chosen]], inner.fold.max() + 1
    if inner.across_studies and n_folds > 1:
        # Each inner fit lacked a share of the studies, so the final fit has earned more confidence than they.
        sharpness *= np.sqrt(n_folds / (n_folds - 1))
    return Tuning(sizes[chosen], float(sharpness), table)


def _class_losses(inner: InnerScores, probabilities: Array, unit: Array) -> Array:
    """Sharpnesses by units: the log loss with each unit's classes weighted equally."""
    truth, n_classes = class_codes(inner.samples), probabilities.shape[1]
    _, cell, cell_size = np.unique(unit * n_classes + truth, return_inverse=True, return_counts=True)
    weight = 1 / cell_size[cell]
    weight /= np.bincount(unit, weight)[unit]
    # Platt's targets: a class that was always called right is still allowed one miss, or certainty would follow.
    doubt = 1 / (np.bincount(truth)[truth] + 2)[:, None]
    targets = np.where(truth[:, None] == np.arange(n_classes), 1 - doubt, doubt / (n_classes - 1))
    logs = np.log(sharpen(probabilities, 1))
    scaled = _SHARPNESSES[:, None, None] * (logs - logs.max(axis=1, keepdims=True)).T
    losses = np.log(np.exp(scaled).sum(axis=1)) - (scaled * targets.T).sum(axis=1)
    return np.array([np.bincount(unit, weight * loss) for loss in losses])


def _survival_losses(inner: InnerScores, risk: Array, unit: Array) -> Array:
    """Sharpnesses by units: Breslow's partial log loss, above that of equal risks, per event in the mean unit."""
    time, event = follow_up(inner.samples)
    losses = np.empty((len(_SHARPNESSES), unit.max() + 1))
    for own in range(losses.shape[1]):
        rows = np.flatnonzero(unit == own)
        rows = rows[np.argsort(-time[rows])]
        at_risk = np.searchsorted(-time[rows], -time[rows], "right")
        scaled = np.outer(_SHARPNESSES, risk[rows])
        rivals = np.logaddexp.accumulate(scaled, axis=1)[:, at_risk - 1] - np.log(at_risk)
        losses[:, own] = (rivals - scaled)[:, event[rows]].sum(axis=1)
    per_event: Array = losses * losses.shape[1] / event.sum()
    return per_event
