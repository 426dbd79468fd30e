"""Keep to the genes that the platform of future samples measures."""

from __future__ import annotations

from pathlib import Path

import numpy as np
from attrs import evolve

from studyweave.data.collection import gene_names, study_rows
from studyweave.errors import StudyweaveError, UnsuitableDataError, name_some
from studyweave.evaluation.experiment import Experiment
from studyweave.loading.merging.studies import LoadedStudies
from studyweave.loading.new_samples import load_new_samples
from studyweave.pipeline.folds import study_fold
from studyweave.results.results import Finding

# A list this short that holds this much of the studies' own best genes is no platform's catalogue.
_MOST_GENES_OF_A_SHORTLIST = 1000
_MOST_SHARE_OF_A_SHORTLIST = 0.25
_BEST_GENES = 15
_TELLING_SHARE_OF_THE_BEST = 0.5

CHOSEN_BY_LABELS = Finding(
    "caution",
    "validation",
    "The target lists few genes, among them many of those that these studies rank best, so it may have been "
    "chosen with their labels. Validating on it would be optimistic, so the folds chose from all genes.",
)


def restrict_to_target(
    loaded: LoadedStudies, target: str | Path | None, probes: str | Path | None, gene: str | None
) -> LoadedStudies:
    """Keep only the genes that the target file lists. Its values, and so its scale, do not matter."""
    if target is None:
        return loaded
    genes = gene_names(loaded.collection)
    new = load_new_samples(
        target, probes=probes, gene=gene, scale="linear", conventions=loaded.conventions, known_genes=genes
    )
    kept = loaded.collection.indexes["gene"].isin(new.values.columns)
    if not kept.any():
        raise StudyweaveError(
            f"{target} shares no genes with the studies: it has {name_some(new.values.columns[:3])}, and they "
            f"have {name_some(genes[:3])}. If its rows are probes, give a probe table with --target-probes."
        )
    has_values = loaded.collection.indexes["gene"].isin(new.values.columns[new.values.notna().any()])
    kept = has_values if has_values.any() else kept
    note = f"Only the {kept.sum():,} of {len(genes):,} genes that {Path(target).name} also measures are used."
    return evolve(
        loaded, collection=loaded.collection.isel(gene=np.flatnonzero(kept)), notes=(*loaded.notes, note)
    )


def may_reflect_labels(targeted: LoadedStudies, unrestricted: Experiment) -> bool:
    """Whether the target looks like an earlier panel from these studies, which would carry their labels into folds."""
    kept, everything = targeted.collection.indexes["gene"], unrestricted.collection
    if len(kept) > min(_MOST_GENES_OF_A_SHORTLIST, _MOST_SHARE_OF_A_SHORTLIST * everything.sizes["gene"]):
        return False
    size = min(_BEST_GENES, len(kept))
    try:
        ranking = evolve(unrestricted, notes=[]).rank(
            study_fold(everything, list(study_rows(everything)), []), size
        )
    except UnsuitableDataError:
        return False
    best = ranking.top(size)
    return bool(kept.isin(best).sum() >= _TELLING_SHARE_OF_THE_BEST * len(best))
