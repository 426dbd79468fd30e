"""Keep to the genes that the platform of future samples measures."""

from pathlib import Path

from attrs import frozen

from studyweave.data.collection import Collection
from studyweave.errors import StudyweaveError, UnsuitableDataError, name_some
from studyweave.evaluation.experiment import Experiment
from studyweave.findings import Findings
from studyweave.loading.merging.studies import LoadedStudies
from studyweave.loading.new_samples import load_new_samples
from studyweave.pipeline.folds import all_studies
from studyweave.pipeline.recipe import Recipe
from studyweave.pipeline.workspace import Workspace

# A list this short that holds this much of the studies' own best genes is no platform's catalogue.
_MOST_GENES_OF_A_SHORTLIST = 1000
_MOST_SHARE_OF_A_SHORTLIST = 0.25
_BEST_GENES = 15
_TELLING_SHARE_OF_THE_BEST = 0.5


@frozen
class Target:
    file: str | Path | None
    probes: str | Path | None
    gene: str | None

    def restrict(self, loaded: LoadedStudies, findings: Findings) -> Collection:
        """Keep only the genes that the file lists. Its values, and so its scale, do not matter."""
        if self.file is None:
            return loaded.collection
        genes = loaded.collection.indexes["gene"]
        new = load_new_samples(self.file, self.probes, self.gene, "linear", loaded.conventions, genes).values
        if not genes.isin(new.columns).any():
            raise StudyweaveError(
                f"{self.file} shares no genes with the studies: it has {name_some(new.columns[:3])}, and they "
                f"have {name_some(genes[:3])}. If its rows are probes, give a probe table with --target-probes."
            )
        has_values = genes.isin(new.columns[new.notna().any()])
        kept = has_values if has_values.any() else genes.isin(new.columns)
        name = Path(self.file).name
        findings.note(f"Only the {kept.sum():,} of {len(genes):,} genes that {name} also measures are used.")
        return loaded.collection.isel(gene=kept)


def may_reflect_labels(targeted: Collection, whole: Collection, recipe: Recipe, seed: int, jobs: int) -> bool:
    """Whether the target looks like an earlier panel from these studies, which would carry their labels into folds."""
    kept = targeted.indexes["gene"]
    if len(kept) > min(_MOST_GENES_OF_A_SHORTLIST, _MOST_SHARE_OF_A_SHORTLIST * whole.sizes["gene"]):
        return False
    size = min(_BEST_GENES, len(kept))
    try:
        best = Experiment(Workspace(whole), recipe, seed, jobs).rank(all_studies(whole), size).top(size)
    except UnsuitableDataError:
        return False
    return bool(kept.isin(best).sum() >= _TELLING_SHARE_OF_THE_BEST * len(best))
