"""Bring values as read to genes on a stored scale."""

from collections import Counter
from collections.abc import Iterator
from typing import get_args

import numpy as np
import pandas as pd
from attrs import evolve

from studyweave.data.collection import Array
from studyweave.data.scale import InputScale, infer_scales, looks_like_ct, stored_by_sample
from studyweave.errors import StudyweaveError, name_some, suggest
from studyweave.findings import Findings
from studyweave.loading.collapse import Collapser
from studyweave.plugin.reader import Reading
from studyweave.tables.long import CT_HEADINGS, CT_NOTE
from studyweave.tables.names import plain

_CHUNK_VALUES = 2**19
_ENOUGH_GENES, _LEAST_MEDIAN_OF_LOGS = 100, 3


def check_samples(reading: Reading, scale: InputScale | None, source: object) -> Reading:
    """The reading with one column for each sample id, if its values suit the scale."""
    frame = reading.values
    assert frame is not None
    values, ids = frame.to_numpy(), frame.columns
    is_headed_ct = CT_NOTE in reading.notes or all(plain(name) in CT_HEADINGS for name in ids)
    has_undetermined = np.fmax.reduce(values, axis=None) == np.inf
    # Undetermined wells give a plate away, however many genes it has.
    if scale is None and (
        is_headed_ct or looks_like_ct(values.reshape(-1, 1) if has_undetermined else values.T)
    ):
        raise StudyweaveError(
            f"{source} seems to hold Ct values, which look like log2 but run backwards, so their scale is never "
            'inferred. State it: --scale ct, or scale = "ct" in a collection file (or "log2", if they are not).'
        )
    check_scale(values, scale, source)
    if "" in ids:
        if not np.isnan(values[:, ids == ""]).all() or set(ids) == {""}:
            raise StudyweaveError(
                f"{source}: sample number {list(ids).index('') + 1} has no id. Give it one."
            )
        return check_samples(evolve(reading, values=frame.loc[:, ids != ""]), scale, source)
    if not ids.has_duplicates:
        return reading
    if scale != "ct":
        raise StudyweaveError(
            f"{source} repeats the sample ids {name_some(ids[ids.duplicated()].unique())}. Give each its own. "
            "The key `replicates` averages replicate arrays, and the scale ct averages repeated wells."
        )
    wells = Collapser(range(len(ids)), ids.tolist())
    return evolve(reading, values=pd.DataFrame(wells(values), frame.index, wells.names))


def check_scale(values: Array, scale: InputScale | None, source: object) -> None:
    if scale is not None and scale not in get_args(InputScale):
        raise StudyweaveError(f"There is no scale {scale!r}. {suggest(str(scale), get_args(InputScale))}")
    if scale == "counts" and np.fmin.reduce(values, axis=None) < 0:
        raise StudyweaveError(f"{source} has negative values, so they are not counts. Correct the scale.")


def study_scales(
    values: Array, rows: Array, ids: pd.Index, stated: InputScale | None, source: object, findings: Findings
) -> tuple[InputScale, Array]:
    """The stated scale or else that of most of these rows, and the one on which each of all rows is read.

    `values` is samples by features.
    """
    if stated not in (None, "log2"):
        return stated, np.full(len(values), stated, object)
    found = [(infer_scales(chunk), np.isfinite(chunk).any(axis=1)) for _, chunk in _chunks(values, rows)]
    own, has_values = map(np.concatenate, zip(*found, strict=True))
    own, rows = own[has_values], rows[has_values]
    votes, is_log = Counter(own), own == "log2"
    if stated and not is_log.any():
        findings.note(f"{source} is said to be log2, but its values span too wide a range. Check its scale.")
    is_log_study = bool(stated) or 2 * votes["log2"] > len(own)
    scale: InputScale = (
        "log2" if is_log_study else "counts" if votes["counts"] > votes["linear"] else "linear"
    )
    scales = np.full(len(values), scale, object)
    if not stated and (is_odd := is_log != is_log_study).any():
        for row, other in zip(rows[is_odd], own[is_odd], strict=True):
            scales[row] = other if is_log_study or _are_logs(values[row]) else scale
        findings.caution(
            f"{source} is mostly {scale}, but these samples seem to be on another scale: "
            f"{name_some(sorted(ids[rows[is_odd]]))}. Each was read on its own, unless it may just be a weak sample."
        )
    return scale, scales


def _are_logs(row: Array) -> bool:
    """A weak array or a thin library spans as little as logs do, but its median is near 0 or its values are whole."""
    row = row[np.isfinite(row)]
    return bool(
        len(row) >= _ENOUGH_GENES and np.median(row) > _LEAST_MEDIAN_OF_LOGS and (row != row.round()).any()
    )


def store(
    values: Array,
    rows: Array,
    genes: Collapser,
    rule: str,
    scale: InputScale | Array | None,
    dtype: type = np.float64,
) -> tuple[Array, Array]:
    """These rows of a samples-by-features matrix as samples by genes, and each one's stored scale.

    `scale` is one for all rows, or one for each.
    """
    stored: Array = np.empty((len(rows), len(genes.names)), dtype)
    scales = np.empty(len(rows), object)
    for part, chunk in _chunks(values, rows):
        own = scale[rows[part]] if isinstance(scale, np.ndarray) else scale
        if np.all(own == "ct"):  # wells are averaged while the undetermined ones can still be told apart
            stored[part], scales[part] = stored_by_sample(genes(chunk), own)
        else:  # counts are scaled by the whole file's total, before any row is left out
            chunk, scales[part] = stored_by_sample(chunk, own)
            stored[part] = genes(chunk, rule)
    return stored, scales


def _chunks(values: Array, rows: Array) -> Iterator[tuple[slice, Array]]:
    """A few samples at a time, so that a large study is never copied whole."""
    step = max(8, _CHUNK_VALUES // values.shape[1])
    for start in range(0, len(rows), step):
        part = slice(start, start + step)
        yield part, np.ascontiguousarray(values[rows[part]], float)
