"""Genes whose co-expression disagrees between studies, as a wrongly annotated or dead probe's does.

This is the integrative correlation of Parmigiani et al. 2004: a gene's correlations with other genes in one
study, correlated with the same in the other studies.
"""

import numpy as np
import pandas as pd

from studyweave.data.collection import Array, Collection, gene_names, study_rows
from studyweave.data.result_tables import result_table
from studyweave.diagnostics.profiles import (
    informative_genes,
    log_values,
    row_medians,
    standardized,
    unit_rows,
)

_ANCHOR_GENES = 300
_FEWEST_SAMPLES = 10


def gene_agreement(collection: Collection) -> pd.DataFrame:
    """Each gene's mean agreement, and the study that agrees least. Worst first; below 0 it disagrees."""
    studies = {name: r for name, r in study_rows(collection).items() if r.stop - r.start >= _FEWEST_SAMPLES}
    anchors = informative_genes(collection, _ANCHOR_GENES)

    def correlations(rows: slice) -> Array:
        values = log_values(collection, rows, slice(None))
        z = standardized(values - row_medians(values[:, anchors]))
        with_anchors: Array = z.T @ z[:, anchors] / len(z)
        with_anchors[anchors, np.arange(len(anchors))] = 0
        return with_anchors

    total = sum(map(correlations, studies.values()))
    agreement = {}
    for name, rows in studies.items():
        own = correlations(rows)
        others = total - own
        is_shared = own.any(axis=1) & (np.abs(others).max(axis=1) > 1e-4)
        usable = own.any(axis=0)
        if is_shared.any():
            products = unit_rows(own[:, usable]) * unit_rows(others[:, usable])
            agreement[name] = np.where(is_shared, products.sum(axis=1, dtype=float), np.nan)
    by_study = pd.DataFrame(agreement, pd.Index(gene_names(collection), name="gene")).dropna(how="all")
    if by_study.empty:
        return result_table("gene_agreement")
    table = pd.DataFrame({"agreement": by_study.mean(axis=1), "n_studies": by_study.count(axis=1)})
    table = table.assign(worst_study=by_study.idxmin(axis=1), worst_agreement=by_study.min(axis=1))
    return table.sort_values("agreement", kind="stable").reset_index()
