"""Merge studies into a collection, and account for what each one lost."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from attrs import Factory, asdict, frozen

from studyweave.data.collection import Collection, gene_names
from studyweave.data.result_tables import result_table
from studyweave.errors import StudyweaveError, name_some
from studyweave.findings import Findings
from studyweave.loading.merging.build import Study, build_collection
from studyweave.loading.merging.studies import LoadedStudies

_SUSPICIOUSLY_FEW_SHARED = 0.02


@frozen(eq=False)
class Part:
    """One study as it was read."""

    name: str
    n_features: int
    n_samples: int
    scale: str
    scale_inferred: bool
    n_without_outcome: int = 0
    n_filtered: int = 0
    study: Study | None = None  # None if no sample is left
    dropped: Mapping[str, str] = Factory(dict)
    other_labels: tuple[str, ...] = ()
    numbered_by: str | None = None  # the platform whose feature numbers stand in for gene names


def measured_genes(values: pd.DataFrame, study: str, findings: Findings) -> pd.DataFrame:
    """Without the genes that have no value at all: a training study does not measure those."""
    is_empty = np.isnan(np.fmax.reduce(values.to_numpy(), axis=0))
    if is_empty.all():
        raise StudyweaveError(f"Study {study!r} has no values for any gene.")
    if not is_empty.any():
        return values
    findings.note(f"{study}: {is_empty.sum():,} genes have no value and count as not measured.")
    return values.loc[:, ~is_empty]


def merge_parts(
    parts: Sequence[Part], classes: Sequence[str] | None, findings: Findings, **more: Any
) -> LoadedStudies:
    parts = sorted(parts, key=lambda part: part.name)
    studies = [part.study for part in parts if part.study is not None]
    _check_feature_numbers(parts)
    collection = build_collection(studies, classes)
    _check_overlap(collection, findings)
    as_read = pd.DataFrame([asdict(part, recurse=False) | {"study": part.name} for part in parts])
    dropped = [(part.name, name, reason) for part in parts for name, reason in part.dropped.items()]
    return LoadedStudies(
        collection, as_read, findings, dropped=result_table("dropped_features", dropped), **more
    )


def _check_feature_numbers(parts: Sequence[Part]) -> None:
    """Feature 12 of one platform is neither feature 12 of another nor Entrez gene 12."""
    numbered = next((part for part in parts if part.numbered_by and part.study), None)
    if numbered and any(part.numbered_by != numbered.numbered_by for part in parts if part.study):
        raise StudyweaveError(
            f"Study {numbered.name!r} has only the feature numbers of {numbered.numbered_by}, which mean nothing "
            f'on other platforms. Add probes = "{numbered.numbered_by}", or the path of its table. '
            'If the numbers are Entrez ids, add gene = "ID_REF".'
        )


def _check_overlap(collection: Collection, findings: Findings) -> None:
    measured = collection["measured"].values
    n_shared = int(measured.all(axis=0).sum())
    if n_shared > _SUSPICIOUSLY_FEW_SHARED * measured.sum(axis=1).min():
        return
    examples = "; ".join(
        f"{study} has {', '.join(genes[:: max(len(genes) // 3, 1)][:3])}"
        for study, listed in zip(collection["platform"].values, measured, strict=True)
        for genes in [gene_names(collection)[listed]]
    )
    mend = "If these are different kinds of id, give `probes` or a `gene_table`, or choose another `gene` column."
    # Among many platforms no gene need be on all, but every two studies must have some in common.
    apart = np.argwhere(measured.astype(np.float32) @ measured.T.astype(np.float32) == 0)
    if len(apart):
        pair = name_some(collection["platform"].values[apart[0]])
        raise StudyweaveError(
            f"No genes are shared between the studies {pair}. For example, {examples}. {mend}"
        )
    findings.note(f"Only {n_shared} genes are in every study. For example, {examples}. {mend}")
