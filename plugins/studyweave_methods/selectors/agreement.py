"""Tell the user how the transfer selectors weighed the training studies."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from studyweave.api import Array, Context, Selection, study_rows
from studyweave_methods.kernels.transfer.weights import StudyWeights

if TYPE_CHECKING:
    import pandas as pd

# These decide only what is said. Unrelated contrasts correlate by up to about this much, since genes move together.
_CLEAR_AGREEMENT = 0.3
_SHARE_OF_USUAL_AGREEMENT = 0.2
_TIMES_USUAL_SPREAD = 5


def weighted_selection(genes: pd.DataFrame, weights: StudyWeights, context: Context) -> Selection:
    """The ranking with the table study_weights.tsv, and a caution for each study that is at odds with the rest."""
    import pandas as pd

    names = list(study_rows(context.training))
    for text in _disagreements(weights, names):
        context.caution(text)
    columns = {"weight": weights.share, "agreement": weights.agreement, "effect_spread": weights.spread}
    table = pd.DataFrame({"study": names, **columns})
    return Selection(
        genes, tables={"study_weights": table}, study_weights=dict(zip(names, weights.share, strict=True))
    )


def _disagreements(weights: StudyWeights, names: list[str]) -> Iterator[str]:
    judged, agreement = np.flatnonzero(weights.spread > 0), weights.agreement
    if len(judged) == 2 and agreement[judged[0]] < -_CLEAR_AGREEMENT:
        yield (
            f"{names[judged[0]]} and {names[judged[1]]} disagree: their genes move in opposite directions "
            f"(agreement {agreement[judged[0]]:.2f}). Check whether the labels of one are reversed."
        )
    for study in judged if len(judged) > 1 else ():
        others = judged[judged != study]
        usual = _usual_correlation(weights.correlation[np.ix_(others, others)])
        times = weights.spread[study] / np.median(weights.spread[others])
        causes = []
        if usual >= _CLEAR_AGREEMENT and agreement[study] < _SHARE_OF_USUAL_AGREEMENT * usual:
            causes.append(f"its agreement with them is {agreement[study]:.2f}, where theirs is {usual:.2f}")
        if times > _TIMES_USUAL_SPREAD:
            causes.append(f"its effects over all genes are {times:.0f} times as large as theirs")
        if causes:
            is_reversed = agreement[study] < -max(usual / 2, _CLEAR_AGREEMENT)
            check = (
                "whether its labels are reversed"
                if is_reversed
                else "its labels, and whether they follow a batch"
            )
            yield (
                f"{names[study]} disagrees with the other studies: {', and '.join(causes)}. It has "
                f"{weights.share[study]:.0%} of the weight. Check {check}."
            )


def _usual_correlation(correlation: Array) -> float:
    known = correlation[~np.isnan(correlation)]
    return float(np.median(known)) if len(known) else 0.0
