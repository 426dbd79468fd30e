"""The collection's variables, and plain NumPy views of them.

A collection is an `xarray.Dataset`. Samples are sorted by study and id, and genes by name, so nothing
depends on the order of the input. This module imports only NumPy, to keep start-up short.
"""

from __future__ import annotations

from collections.abc import Iterable
from itertools import pairwise
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

Collection: TypeAlias = "xr.Dataset"
Array: TypeAlias = NDArray[Any]
Scale: TypeAlias = Literal["linear", "log2"]
Tables: TypeAlias = "dict[str, pd.DataFrame]"

VARIABLES: dict[str, tuple[tuple[str, ...], str]] = {
    "expression": (("sample", "gene"), "Values; NaN where missing or not measured"),
    "measured": (("platform", "gene"), "Whether a study lists a gene; `platform` holds the study names"),
    "annotation": (("sample", "column"), "The sample sheets as text; empty where missing"),
    "sample": (("sample",), "Sample id, unique within its study"),
    "gene": (("gene",), "Gene name"),
    "study": (("sample",), "Study name"),
    "scale": (("sample",), "linear or log2"),
    "group": (("sample",), "Patient number; samples that share one stay on one side of every fold"),
    "label": (("sample",), "Class name; the attribute `classes` gives their order, reference first"),
    "time": (("sample",), "Follow-up time"),
    "event": (("sample",), "Whether follow-up ended in the event"),
}
REQUIRED = ("expression", "measured", "sample", "gene", "study", "scale", "group")


def matrix(collection: Collection) -> Array:
    """Values as samples by genes: float64, or float32 in a very large collection. Never write to it."""
    return collection.variables["expression"].values


def gene_names(collection: Collection) -> Array:
    return collection.variables["gene"].values


def take_genes(collection: Collection, genes: Iterable[str]) -> Collection:
    return collection.isel(gene=collection.indexes["gene"].get_indexer(genes))


def evenly(count: int, most: int) -> Array:
    """At most `most` positions spread over `count`."""
    return np.unique(np.linspace(0, count - 1, min(count, most)).round().astype(np.intp))


def class_names(collection: Collection) -> list[str]:
    """The classes, reference first. There are none if the outcome is of another kind."""
    return list(collection.attrs.get("classes", ())) if "label" in collection.variables else []


def class_codes(collection: Collection) -> Array:
    """Each sample's position in `class_names`, or 0 if there are no classes."""
    codes = np.zeros(collection.sizes["sample"], np.intp)
    for code, name in enumerate(class_names(collection)):
        codes[collection.variables["label"].values == name] = code
    return codes


def follow_up(collection: Collection) -> tuple[Array, Array]:
    """Survival times, and whether each ended in the event."""
    return collection.variables["time"].values, collection.variables["event"].values


def study_rows(collection: Collection) -> dict[str, slice]:
    """Each study's run of samples."""
    study = collection.variables["study"].values
    edges = [0, *(np.flatnonzero(study[1:] != study[:-1]) + 1).tolist(), len(study)]
    return {study[start]: slice(start, stop) for start, stop in pairwise(edges) if stop}


def study_codes(collection: Collection) -> Array:
    """Each sample's position in `study_rows`."""
    sizes = [rows.stop - rows.start for rows in study_rows(collection).values()]
    return np.repeat(np.arange(len(sizes)), sizes)


def sample_sheet(collection: Collection) -> pd.DataFrame:
    """The sample sheets' columns as text, a row per sample, empty where missing."""
    import pandas as pd

    if "annotation" not in collection.variables:
        return pd.DataFrame(index=range(collection.sizes["sample"]))
    return pd.DataFrame(collection["annotation"].values, columns=collection["column"].values)


def with_values(collection: Collection, values: Array, scale: Scale | None = None) -> Collection:
    """The same samples and genes with other values. Give `scale` if theirs differs."""
    changed = collection.assign(expression=(("sample", "gene"), values))
    if scale is None:
        return changed
    return changed.assign_coords(scale=("sample", np.full(len(values), scale, object)))


def without_outcomes(collection: Collection) -> Collection:
    """Only what a new patient brings: ids, values and their scale."""
    kept = ("expression", "sample", "gene", "study", "scale")
    blind = collection.drop_vars([name for name in collection.variables if name not in kept])
    blind.attrs = {}
    return blind


def take_samples(collection: Collection, rows: Array) -> Collection:
    """Some samples, with only their studies in `measured` and only their classes listed."""
    part = collection.isel(sample=rows)
    if "measured" in part.variables:
        studies = study_rows(part)
        part = part.isel(platform=np.array([name in studies for name in part["platform"].values]))
    if "label" in part.variables:
        present = set(part.variables["label"].values)
        part.attrs = part.attrs | {"classes": [name for name in class_names(part) if name in present]}
    return part
