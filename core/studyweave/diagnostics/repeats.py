"""Find samples of one patient within a study, by their partial correlation given its other samples."""

import numpy as np

from studyweave.data.collection import Array, evenly
from studyweave.diagnostics.profiles import robust_spread, standardized, unit_rows
from studyweave.diagnostics.twins import FEWEST_GENES, NO_PAIRS, Pairs, usual_eigenvalue
from studyweave.stats.components import principal_components

_FEWEST_SAMPLES_FOR_REPEATS = 8
_SAMPLES_AT_A_TIME = 300, 1000  # within these bounds, half as many as there are genes
_SURE_REPEAT = 0.6  # a partial correlation
_SAME_VALUES, _NEARLY_SAME_VALUES = 0.97, 0.85  # plain correlations
_Z_OF_A_REPEAT = 5.0
_SHARE_WITH_REPEATS, _SHARE_OF_USUAL_REPEAT = 2 / 3, 0.6
_LEAST_CORRELATION_OF_REPEATS = 0.1
_MOST_SHARE_OF_ONE_PATIENT = 0.25


def twins_within(profile: Array) -> Pairs:
    z = standardized(profile)
    z = z[:, z.any(axis=0)]
    if len(z) < _FEWEST_SAMPLES_FOR_REPEATS or z.shape[1] < FEWEST_GENES:
        return NO_PAIRS
    unit, size = unit_rows(z), int(np.clip(z.shape[1] // 2, *_SAMPLES_AT_A_TIME))
    if len(unit) <= size:
        return _twins_among(unit)
    # Twins lie close on the first component, so a large study is searched in overlapping stretches of it.
    some = unit[evenly(len(unit), _SAMPLES_AT_A_TIME[0])]
    order, found = np.argsort(unit @ (principal_components(some)[0][:, 0] @ some), kind="stable"), []
    for start in np.linspace(0, len(order) - size, 2 * len(order) // size, dtype=int):
        rows = np.sort(order[start : start + size])
        first, second, *measures = _twins_among(unit[rows])
        found.append((rows[first], rows[second], *measures))
    first, second, partial, z = map(np.concatenate, zip(*found, strict=True))
    kept = np.unique(first * len(order) + second, return_index=True)[1]
    return first[kept], second[kept], partial[kept], z[kept]


def _twins_among(unit: Array) -> Pairs:
    correlation = (unit @ unit.T).astype(float)
    partial = _partial_correlations(correlation)
    usual, spread = robust_spread(partial[np.triu_indices(len(unit), 1)])
    is_far_out = (partial > usual + _Z_OF_A_REPEAT * spread) & (correlation > _LEAST_CORRELATION_OF_REPEATS)
    is_twin = (is_far_out & (partial > _SURE_REPEAT)) | (correlation > _SAME_VALUES)
    # Among many samples on few genes, the others explain much of any pair, and its partial correlation shrinks.
    is_twin |= (partial > usual + 2 * _Z_OF_A_REPEAT * spread) & (correlation > _NEARLY_SAME_VALUES)
    # Alone, three arrays of a patient look like a rare subtype. A design with repeats shows in most samples.
    if is_far_out.any(axis=1).mean() > _SHARE_WITH_REPEATS:
        is_twin |= is_far_out & (partial > _SHARE_OF_USUAL_REPEAT * np.median(partial.max(axis=1)))
    is_twin &= is_twin.sum(axis=1) <= max(_MOST_SHARE_OF_ONE_PATIENT * len(unit), 2)
    first, second = np.nonzero(np.triu(is_twin & is_twin.T, 1))
    return first, second, partial[first, second], (partial[first, second] - usual) / spread


def _partial_correlations(correlation: Array) -> Array:
    """With 0 on the diagonal. A ridge steadies the inverse, and the direction lost by centring is taken out of it."""
    ridge = usual_eigenvalue(np.linalg.eigvalsh(correlation)) / 2
    precision = np.linalg.inv(correlation + ridge * np.eye(len(correlation)))
    precision -= np.outer(precision.sum(axis=0), precision.sum(axis=0)) / precision.sum()
    scale = np.sqrt(np.diag(precision))
    return np.asarray(np.eye(len(scale)) - precision / np.outer(scale, scale))
