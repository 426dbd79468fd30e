"""Which genes differ, across all studies."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from studyweave.data.collection import gene_names
from studyweave.differential.designs import adjusting_columns, studies_of, with_contrast
from studyweave.differential.pooling import pooled_tables
from studyweave.errors import StudyweaveError, name_some
from studyweave.findings import SHARED_GENES
from studyweave.loading.genes.gene_sets import genes_given
from studyweave.outcomes import Outcome
from studyweave.pipeline.recipe import check_options_used, check_outcome, describe_method, set_options
from studyweave.plugin.registry import registry
from studyweave.results.results import Results
from studyweave.workflows.preparation import Studies, check_seed_and_jobs, prepare
from studyweave.workflows.saving import check_out, save
from studyweave.workflows.target import GenesGiven


def meta(
    studies: Studies,
    out: str | Path | None = None,
    *,
    contrast: str | Sequence[str] = (),
    covariates: Sequence[str] = (),
    batches: Sequence[str] = (),
    centre_samples: bool = False,
    show: GenesGiven = (),
    pooler: str | None = None,
    options: Mapping[str, object] | None = None,
    jobs: int | None = None,
) -> Results:
    """Estimate every gene's effect within each study, and pool it over the studies that measure it.

    Parameters
    ----------
    studies : path, LoadedStudies, Collection or list of AnnData
        A collection file, or studies in memory.
    out : path, optional
        The folder for the results. Without it nothing is written.
    contrast : str or sequence of str
        Two classes, the case before the control. It is needed if there are more than two.
    covariates : sequence of str
        Sample columns to adjust for, in place of the collection's `covariates`.
    batches : sequence of str
        More such columns, whose values are names even if they are numbers.
    centre_samples : bool
        Subtract each sample's median from its log values, for arrays that were deposited without normalization.
    show : str, path or sequence of str
        Genes to draw forest plots for, beside the best: a list, a text with commas, or a file.
    pooler : str, optional
        The method, if not the default one.
    options : mapping, optional
        Values for its options, under keys of the form ``"METHOD.OPTION"``.
    jobs : int, optional
        The cores to use, all by default. The results do not depend on it.

    Returns
    -------
    Results
        Its table `genes` has the pooled effects, best first, and `effects` has each study's.

    Examples
    --------
    >>> import studyweave
    >>> simulated = studyweave.simulate(4, 60, 500)
    >>> studyweave.meta(simulated.collection)["genes"]["gene"][0] in simulated.markers
    True
    """
    jobs = check_seed_and_jobs(0, jobs)
    check_out(out, "meta")
    method = set_options(registry().create("pooler", pooler or registry().default("pooler")), options or {})
    check_options_used(options or {}, [method])
    wanted, prepared = genes_given(show), prepare(studies)
    # Each study is analysed on its own scale and genes, so the cautions on merging them do not apply.
    made = prepared.findings.made
    made[:] = [
        one for one in made if one.topic != SHARED_GENES and (one.topic, one.severity) != ("scale", "caution")
    ]
    if prepared.loaded.reflects_outcomes:
        raise StudyweaveError(
            "`integrate` made these values with the outcomes of all studies, so their p-values would be too small. "
            "Give the original studies."
        )
    check_outcome([method], prepared.outcome.name)
    shown = prepared.loaded.genes_named(wanted) if wanted else {}
    if unknown := [gene for gene in wanted if gene not in shown]:
        raise StudyweaveError(f"No study has {name_some(unknown)}, which --show names.")

    names = [name.strip() for name in contrast.split(",")] if isinstance(contrast, str) else contrast
    collection = with_contrast(prepared.collection, names)
    columns = adjusting_columns(
        collection, _listed(covariates) or prepared.loaded.covariates, _listed(batches)
    )
    tables = pooled_tables(
        list(studies_of(collection, columns, centre_samples)),
        gene_names(collection),
        method,
        jobs,
        prepared.findings,
    )
    if untested := set(shown.values()) - set(tables["genes"]["gene"]):
        prepared.findings.on("genes").caution(f"No study has an estimate for {name_some(sorted(untested))}.")
    details: dict[str, Any] = {"pooler": describe_method(method), "show": list(dict.fromkeys(shown.values()))}
    details |= {"contrast": list(Outcome.of(collection).classes[::-1]), "adjusted_for": list(columns)}
    details["centre_samples"] = centre_samples
    results = prepared.results("meta", tables, details, methods=(method,))
    return save(results, out)


def _listed(names: Sequence[str]) -> Sequence[str]:
    return [names] if isinstance(names, str) else names
