"""Scales of expression values. Every rule reads one sample at a time, so a batch changes nothing."""

from typing import Literal, TypeAlias

import numpy as np

from studyweave.data.collection import Array, Scale

InputScale: TypeAlias = Literal["linear", "log2", "counts", "ct"]

# Log2 values span about 20 units at most. A span, unlike a maximum, ignores an added constant.
_WIDEST_LOG_SPAN = 40.0
_TAIL_SHARE = 0.01
# Rounded intensities rest on a background, and counts do not. Unlike a test for zeros, this holds at any depth.
_SHARE_OF_RAREST_GENES, _RAREST_COUNTS_TO_MEDIAN = 0.002, 0.02
_LIBRARY_SIZE_OF_COUNTS = 1e5
LAST_PCR_CYCLE = 40.0
_MOST_WELLS = 384
_LOWEST_CT, _LOWEST_CT_MEDIAN, _HIGHEST_CT = 5, 18, 50


def infer_scales(values: Array) -> Array:
    """`linear`, `log2` or `counts` for each row of a samples-by-genes matrix. Never `ct`: it looks like log2."""
    return np.array([_infer_scale(row[np.isfinite(row)]) for row in values], object)


def _infer_scale(row: Array) -> InputScale:
    if not len(row):
        return "log2"
    ordered = np.sort(row)
    tail = int(len(row) * _TAIL_SHARE)
    if ordered[-1 - tail] - ordered[tail] <= _WIDEST_LOG_SPAN:
        return "log2"
    lowest, median = ordered[int(len(row) * _SHARE_OF_RAREST_GENES)], ordered[len(row) // 2]
    has_no_background = ordered[0] >= 0 and lowest <= _RAREST_COUNTS_TO_MEDIAN * median
    is_counts = has_no_background and row.sum() >= _LIBRARY_SIZE_OF_COUNTS and (row == np.round(row)).all()
    return "counts" if is_counts else "linear"


def looks_like_ct(values: Array) -> bool:
    """Whether samples by genes could be a PCR plate: few genes, far above any array's usual log2 value."""
    finite = values[np.isfinite(values)] if values.shape[1] <= _MOST_WELLS else values[:0]
    if not finite.size or np.median(finite) <= _LOWEST_CT_MEDIAN:
        return False
    return bool(finite.min() >= _LOWEST_CT and finite.max() <= _HIGHEST_CT)


def to_stored_scale(values: Array, scale: InputScale) -> tuple[Array, Scale]:
    """Bring samples as read to a scale that a collection holds. Infinities become missing.

    Counts become counts per million. Ct is negated, as fewer cycles mean more RNA, and an undetermined
    well, which readers give as +inf, counts as the last cycle.
    """
    finite = np.isfinite(values)
    clean = values if finite.all() else np.where(finite, values, np.nan)
    if scale == "ct":
        last_cycle = np.fmax.reduce(clean, axis=1, keepdims=True, initial=LAST_PCR_CYCLE)
        return -np.where(values == np.inf, last_cycle, clean), "log2"
    if scale == "counts":
        library = np.array([np.nansum(np.sort(row), dtype=float) for row in clean])[:, None]
        return clean * (1e6 / np.where(library > 0, library, 1e6)).astype(clean.dtype), "linear"
    return clean, scale


def stored_by_sample(values: Array, scale: InputScale | Array | None) -> tuple[Array, Array]:
    """New samples on a stored scale, and that scale for each. Unless it is given, each infers its own."""
    stored = values.astype(float)
    scales = infer_scales(values) if scale is None else np.full(len(values), scale, object)
    for kind, rows in {kind: scales == kind for kind in set(scales)}.items():
        stored[rows], scales[rows] = to_stored_scale(stored[rows], kind)
    return stored, scales


def convert(values: Array, scales: Array, wanted: Scale) -> Array:
    """Values on the `wanted` scale: 2^x from log2, and log2(max(x, 0) + 1) from linear."""
    other = scales != wanted
    if not other.any():
        return values
    source = values if other.all() else values[other]
    changed: Array = np.exp2(source) if wanted == "linear" else np.log2(np.maximum(source, 0) + 1)
    if other.all():
        return changed
    mixed = values.copy()
    mixed[other] = changed
    return mixed
