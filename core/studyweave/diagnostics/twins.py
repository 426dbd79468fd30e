"""Find samples of one patient by their values, without labels.

Within a study, genes are standardized and the samples whitened. That removes the platform, and shrinks
tissue type and subtype to the weight of any other direction, so what is left of a correlation between
samples of two studies is individual. Twins stand far outside the other pairs. Within one study, the partial
correlation given all its other samples does the same job.
"""

from typing import TypeAlias

import numpy as np
from attrs import frozen

from studyweave.data.collection import Array, evenly
from studyweave.diagnostics.profiles import robust_spread, standardized, unit_rows
from studyweave.stats.components import principal_components

Pairs: TypeAlias = tuple[Array, Array, Array, Array]
"""Each pair's two positions, its correlation, and that in robust standard deviations of all pairs."""

PROFILE_GENES = 2000
_FEWEST_SHARED_GENES = 50
_FEWEST_SAMPLES = 4
# (least correlation, least robust z-score among the two studies' pairs). Few genes or samples widen the
# spread of unrelated pairs, so a high correlation needs less distance from them.
_SURE_TWINS = ((0.3, 15.0), (0.65, 6.0), (0.98, 0.0))
# Two patients with one rare subtype can reach this, so such pairs count only in numbers, or beside a sure one.
_LIKELY_TWINS, _FEWEST_LIKELY = (0.3, 11.0), 3
# Where half of a study has a mutual best match this far out, the overlap is beyond doubt and each match counts.
_Z_IN_AN_OVERLAP = 4.0
_PAIRS_TO_JUDGE_SPREAD = 5000
_Z_OF_SHARED_IDS = 3.0
_NEIGHBOURS_IN_ORDER = (-2, -1, 1, 2)

_FEWEST_SAMPLES_FOR_REPEATS = 8
_SAMPLES_AT_A_TIME = 300, 1000  # within these bounds, half as many as there are genes
_SURE_REPEAT = 0.6  # a partial correlation
_SAME_VALUES, _NEARLY_SAME_VALUES = 0.97, 0.85  # plain correlations
_Z_OF_A_REPEAT = 5.0
_SHARE_WITH_REPEATS, _SHARE_OF_USUAL_REPEAT = 2 / 3, 0.6
_LEAST_CORRELATION_OF_REPEATS = 0.1
_MOST_SHARE_OF_ONE_PATIENT = 0.25
_NO_PAIRS: Pairs = np.arange(0), np.arange(0), np.zeros(0), np.zeros(0)


@frozen(eq=False)
class Signatures:
    """One study's whitened samples."""

    values: Array
    squares: Array
    varies: Array

    @classmethod
    def of(cls, profile: Array) -> "Signatures":
        z = standardized(profile)
        varies = z.any(axis=0) & (len(z) >= _FEWEST_SAMPLES)
        if varies.any():
            is_wide = len(z) <= z.shape[1]
            variance, vectors = np.linalg.eigh(z @ z.T if is_wide else z.T @ z)
            # The weakest directions are noise, or differences between replicates: do not blow them up.
            floor = np.median(variance[variance > 1e-4 * variance[-1]])
            whiten = (vectors / np.sqrt(np.maximum(variance, floor))) @ vectors.T
            z = whiten @ z if is_wide else z @ whiten
        return cls(z, z * z, np.asarray(varies, np.float32))

    def correlate(self, other: "Signatures") -> Array | None:
        """Each sample with each of another study's. None if they share too few genes."""
        if self.varies @ other.varies < _FEWEST_SHARED_GENES:
            return None
        lengths = np.sqrt(np.outer(self.squares @ other.varies, other.squares @ self.varies))
        return np.asarray(self.values @ other.values.T / np.maximum(lengths, 1e-12))


def twins_between(correlation: Array | None) -> Pairs:
    if correlation is None:
        return _NO_PAIRS
    spread = _spread(correlation)
    is_twin = correlation >= min(max(least, least_z * spread) for least, least_z in _SURE_TWINS)
    is_likely = correlation >= max(_LIKELY_TWINS[0], _LIKELY_TWINS[1] * spread)
    if is_twin.any() or is_likely.sum() >= _FEWEST_LIKELY:
        is_twin |= is_likely
    best = correlation.argmax(axis=1)
    mutual = np.flatnonzero(correlation.argmax(axis=0)[best] == np.arange(len(best)))
    clear = mutual[correlation[mutual, best[mutual]] >= max(_Z_IN_AN_OVERLAP * spread, _LIKELY_TWINS[0])]
    if len(clear) >= max(min(correlation.shape) / 2, _FEWEST_SAMPLES):
        is_twin[clear, best[clear]] = True
    first, second = np.nonzero(is_twin)
    return first, second, correlation[is_twin].astype(float), correlation[is_twin].astype(float) / spread


def are_alike(correlation: Array | None, first: Array, second: Array) -> bool:
    """Whether these pairs, taken together, are more alike than each sample and the partners of its neighbours.

    Two labs that number their controls first have like samples at like numbers, and so have the neighbours.
    """
    if correlation is None:
        return False
    shifts = (by for by in _NEIGHBOURS_IN_ORDER if by % len(first))
    usual = max([0, *(correlation[first, np.roll(second, by)].mean() for by in shifts)])
    excess = correlation[first, second].mean() - usual
    return bool(excess * np.sqrt(len(first)) > _Z_OF_SHARED_IDS * _spread(correlation))


def twins_within(profile: Array) -> Pairs:
    z = standardized(profile)
    z = z[:, z.any(axis=0)]
    if len(z) < _FEWEST_SAMPLES_FOR_REPEATS or z.shape[1] < _FEWEST_SHARED_GENES:
        return _NO_PAIRS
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
    variance = np.linalg.eigvalsh(correlation)
    ridge = np.median(variance[variance > 1e-4 * variance[-1]]) / 2
    precision = np.linalg.inv(correlation + ridge * np.eye(len(correlation)))
    precision -= np.outer(precision.sum(axis=0), precision.sum(axis=0)) / precision.sum()
    scale = np.sqrt(np.diag(precision))
    return np.asarray(np.eye(len(scale)) - precision / np.outer(scale, scale))


def _spread(correlation: Array) -> float:
    return robust_spread(correlation.flat[evenly(correlation.size, _PAIRS_TO_JUDGE_SPREAD)])[1]
