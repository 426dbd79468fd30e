"""What loading gives: a collection, and an account of how it was read."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from attrs import Factory, frozen

from studyweave.data.collection import Collection, matrix, study_rows
from studyweave.data.result_tables import core_tables
from studyweave.findings import Findings

SETTINGS = ("conventions", "covariates", "time_unit", "same_samples", "reflects_outcomes")


@frozen(eq=False)
class LoadedStudies:
    collection: Collection
    _as_read: pd.DataFrame | None = None  # what each study's file held, if it came from one
    findings: Findings = Factory(Findings)
    inputs: dict[str, str] = Factory(dict)  # each file read, and its SHA-256
    conventions: dict[str, Any] = Factory(dict)  # saved in a model, so that new files are read alike
    covariates: tuple[str, ...] = ()
    time_unit: str | None = None
    same_samples: bool = False  # the studies measure the same samples, on purpose
    reflects_outcomes: bool = False  # `integrate` made the values with a step that read the outcomes
    dropped: pd.DataFrame = Factory(pd.DataFrame)  # the table `dropped_features`

    @property
    def notes(self) -> list[str]:
        return self.findings.texts

    @cached_property
    def studies(self) -> pd.DataFrame:
        """The table `studies`."""
        rows, measured = study_rows(self.collection), self.collection["measured"].values
        sizes, n_genes = np.array([span.stop - span.start for span in rows.values()]), measured.sum(axis=1)
        observed = np.array(
            [np.count_nonzero(np.isfinite(matrix(self.collection)[span])) for span in rows.values()]
        )
        counts = {"n_genes": n_genes, "n_used": sizes, "n_genes_lost": n_genes - measured.all(axis=0).sum()}
        table = pd.DataFrame({"study": list(rows), **counts}).assign(
            missing_share=1 - observed / np.maximum(sizes * n_genes, 1),
            n_genes_cost=(~measured & (measured.sum(axis=0) == len(measured) - 1)).sum(axis=1),
        )
        if self._as_read is None:
            scales = [self.collection["scale"].values[span.start] for span in rows.values()]
            table = table.assign(n_features=n_genes, n_samples=sizes, scale=scales, scale_inferred=False)
        else:
            table = self._as_read.merge(table, "left", "study")
            table[list(counts)] = table[list(counts)].fillna(0).astype(int)
        return table.reindex(columns=core_tables()["studies"].columns, fill_value=0)
