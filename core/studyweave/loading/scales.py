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
from studyweave.plugin.contracts import Reading
from studyweave.tables.long import CT_HEADINGS, CT_NOTE
from studyweave.tables.names import plain

_CHUNK_VALUES = 2**19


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


def study_scale(
    values: Array, rows: Array, ids: pd.Index, stated: InputScale | None, source: object, findings: Findings
) -> InputScale:
    """The stated scale, or else the one that most of these rows have. `values` is samples by features."""
    if stated not in (None, "log2"):
        return stated
    found = [(infer_scales(chunk), np.isfinite(chunk).any(axis=1)) for _, chunk in _chunks(values, rows)]
    scales, has_values = map(np.concatenate, zip(*found, strict=True))
    scales, ids = scales[has_values], ids[rows[has_values]]
    is_log = scales == "log2"
    if stated:
        if not is_log.any():
            findings.note(
                f"{source} is said to be log2, but its values span too wide a range. Check its scale."
            )
        return stated
    votes = Counter(scales)
    is_log_study = 2 * votes["log2"] > len(scales)
    scale: InputScale = (
        "log2" if is_log_study else "counts" if votes["counts"] > votes["linear"] else "linear"
    )
    odd = ids[is_log != is_log_study]
    if len(odd):
        findings.caution(
            f"{source} is mostly {scale}, but these samples seem to be on another scale: "
            f"{name_some(sorted(odd))}."
        )
    return scale


def store(
    values: Array,
    rows: Array,
    genes: Collapser,
    rule: str,
    scale: InputScale | None,
    dtype: type = np.float64,
) -> tuple[Array, Array]:
    """These rows of a samples-by-features matrix as samples by genes, and each one's stored scale."""
    stored: Array = np.empty((len(rows), len(genes.names)), dtype)
    scales = np.empty(len(rows), object)
    for part, chunk in _chunks(values, rows):
        if scale == "ct":  # wells are averaged while the undetermined ones can still be told apart
            stored[part], scales[part] = stored_by_sample(genes(chunk), scale)
        else:  # counts are scaled by the whole file's total, before any row is left out
            chunk, scales[part] = stored_by_sample(chunk, scale)
            stored[part] = genes(chunk, rule)
    return stored, scales


def _chunks(values: Array, rows: Array) -> Iterator[tuple[slice, Array]]:
    """A few samples at a time, so that a large study is never copied whole."""
    step = max(8, _CHUNK_VALUES // values.shape[1])
    for start in range(0, len(rows), step):
        part = slice(start, start + step)
        yield part, np.ascontiguousarray(values[rows[part]], float)
