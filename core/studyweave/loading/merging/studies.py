"""What loading gives: a collection, and an account of how it was read."""

from __future__ import annotations

from typing import Any

import pandas as pd
from attrs import field, frozen

from studyweave.data.collection import Collection

STUDY_COLUMNS = (
    "study",
    "n_features",
    "n_samples",
    "scale",
    "scale_inferred",
    "n_genes",
    "n_used",
    "n_without_outcome",
    "n_filtered",
    "n_genes_lost",
)
DROPPED_COLUMNS = ("study", "feature", "reason")


SETTINGS = ("conventions", "covariates", "time_unit", "same_samples")


@frozen(eq=False)
class LoadedStudies:
    collection: Collection
    studies: pd.DataFrame = field(factory=lambda: pd.DataFrame(columns=STUDY_COLUMNS))
    notes: tuple[str, ...] = ()
    inputs: dict[str, str] = field(factory=dict)  # each file read, and its SHA-256
    conventions: dict[str, Any] = field(factory=dict)  # saved in a model, so that new files are read alike
    covariates: tuple[str, ...] = ()
    time_unit: str | None = None
    same_samples: bool = False  # the studies measure the same samples, on purpose
    dropped: pd.DataFrame = field(factory=lambda: pd.DataFrame(columns=DROPPED_COLUMNS))
