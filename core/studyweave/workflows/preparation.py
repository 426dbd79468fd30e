"""The one way in which a command gets its studies ready, and records what it did with them."""

import platform
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias, get_args

import pandas as pd
import xarray as xr
from attrs import astuple, evolve, frozen
from joblib import cpu_count

from studyweave.data.collection import Collection, Tables, gene_names, study_rows
from studyweave.data.controls import are_controls
from studyweave.data.result_tables import result_table
from studyweave.diagnostics.checks import examine
from studyweave.errors import StudyweaveError, name_some
from studyweave.evaluation.evaluator import Evaluator
from studyweave.findings import Findings, Severity
from studyweave.loading.collection_file.load import load_collection
from studyweave.loading.merging.ann_data import studies_by_usual_columns
from studyweave.loading.merging.build import check_collection
from studyweave.loading.merging.studies import LoadedStudies
from studyweave.outcomes import Outcome
from studyweave.pipeline.folds import held_out_studies, training_rows
from studyweave.pipeline.model import Model
from studyweave.pipeline.recipe import Recipe, check_outcome, set_options
from studyweave.plugin.registry import registry
from studyweave.results.results import Command, Results
from studyweave.workflows.target import Target, may_reflect_labels

Studies: TypeAlias = "str | Path | LoadedStudies | Collection | Sequence[Any] | Mapping[str, Any]"

DEFAULT_EVALUATOR = "leave-one-study-out"
ONE_STUDY_EVALUATOR = "cross-validation"
_LIBRARIES = ("numpy", "pandas", "xarray", "scipy", "scikit-learn", "numba", "lifelines")


@frozen(eq=False)
class Prepared:
    loaded: LoadedStudies  # with all its genes
    collection: Collection  # with the target's genes
    tables: Tables  # of the checks
    findings: Findings

    @property
    def outcome(self) -> Outcome:
        return Outcome.of(self.collection)

    def evaluators(self, names: Sequence[str], options: Mapping[str, object]) -> list[Evaluator]:
        """The evaluators asked for. With one study, cross-validation stands in for those that need several."""
        chosen, folds = {}, held_out_studies(self.collection)
        # Studies of the same patients leave each other nothing to train on, so they count as one.
        n_studies = len(folds) if any(len(training_rows(self.collection, fold)) for fold in folds) else 1
        for name in names or [DEFAULT_EVALUATOR]:
            if (needed := registry().find("evaluator", name).provided.min_studies) > n_studies:
                self.findings.on("validation").caution(
                    f"{name} needs {needed} studies of different patients, so {ONE_STUDY_EVALUATOR} stands in. It "
                    "tests on patients from the same lab and platform, and says nothing about another."
                )
                name = ONE_STUDY_EVALUATOR
            chosen[name] = set_options(registry().create("evaluator", name), options)
        check_outcome(list(chosen.values()), self.outcome.name)
        return list(chosen.values())

    def mark_if_optimistic(self, found: Tables) -> Tables:
        """The folds' tables. No fold can keep out labels that are already in the values."""
        if not self.loaded.reflects_outcomes or "predictions" not in found:
            return found
        self.findings.on("validation").serious(
            "`integrate` made these values with the outcomes of all studies, so every test of them is optimistic. "
            "Give the original studies and the same methods, which are then refitted in each fold."
        )
        return found | {"predictions": found["predictions"].assign(optimistic=True)}

    def for_folds(self, recipe: Recipe, seed: int, jobs: int) -> Collection:
        """The studies to validate on: with the target's genes, unless those would carry labels into the folds."""
        if not may_reflect_labels(self.collection, self.loaded.collection, recipe, seed, jobs):
            return self.collection
        self.findings.on("validation").caution(
            "The target lists few genes, among them many of those that these studies rank best, so it may have been "
            "chosen with their labels. Validating on it would be optimistic, so the folds chose from all genes."
        )
        return self.loaded.collection

    def results(self, command: Command, tables: Tables, details: dict[str, Any], **more: Any) -> Results:
        """With the checks and findings, and in `about` enough to repeat the work."""
        findings = sorted(
            dict.fromkeys(self.findings.made), key=lambda one: get_args(Severity).index(one.severity)
        )
        about = {
            "outcome": self.outcome.name,
            "classes": list(self.outcome.classes),
            "has_reference": self.outcome.has_reference,
            "simulated": bool(self.collection.attrs.get("simulated")),
            "same_samples": self.loaded.same_samples,
            "time_unit": self.loaded.time_unit,
            "samples": {name: rows.stop - rows.start for name, rows in study_rows(self.collection).items()},
            **details,
            "inputs": dict(self.loaded.inputs),
            "plugins": registry().versions(),
            "versions": versions(),
        }
        tables = {
            name: self._with_own_ids(table) if name in ("panel", "genes") else table
            for name, table in tables.items()
        }
        tables = tables | self.tables | {"findings": result_table("findings", map(astuple, findings))}
        return Results(command, tables, about, **more)

    def _with_own_ids(self, table: pd.DataFrame) -> pd.DataFrame:
        return table.assign(own_id=self.loaded.own_ids(table["gene"])) if len(self.loaded.renamed) else table


def prepare(
    studies: Studies,
    target: Target | None = None,
    *,
    need_outcome: bool = True,
    checks: bool = True,
    model: Model | None = None,
    guess_scales: bool = False,
) -> Prepared:
    """Open the studies, check them and join shared patients, and keep to the target's genes.

    Files are read as the training studies of `model` were, if one is given.
    """
    if isinstance(studies, xr.Dataset):
        reflects_outcomes = studies.attrs.get("settings", {}).get("reflects_outcomes", False)
        loaded = LoadedStudies(check_collection(studies), reflects_outcomes=reflects_outcomes)
    elif isinstance(studies, LoadedStudies):
        loaded = studies
    elif isinstance(studies, str | PathLike):
        conventions, genes = (model.conventions, model.genes) if model else (None, ())
        loaded = load_collection(
            Path(studies),
            need_outcome=need_outcome,
            conventions=conventions,
            known_genes=genes,
            guess_scales=guess_scales,
        )
    else:
        loaded = studies_by_usual_columns(studies)
    if need_outcome and not Outcome.of(loaded.collection).columns:
        raise StudyweaveError(
            "The studies have no outcome. Give a label, or a time and an event. For AnnData, name the columns in "
            "studies_from_anndata, or call them `label`, or `time` and `event`."
        )
    findings, tables = Findings("fit"), dict[str, Any]()
    if checks:
        collection, tables = examine(loaded, findings)
        loaded = evolve(loaded, collection=collection)
    findings.on("plugins").caution(*registry().problems())
    findings.made.extend(loaded.findings.made)
    if len(controls := (genes := gene_names(loaded.collection))[are_controls(genes)]):
        findings.on("reading").note(f"Control rows are no candidates for a panel: {name_some(controls, 4)}.")
    collection = target.restrict(loaded, findings.on("reading")) if target else loaded.collection
    return Prepared(loaded, collection, tables, findings)


def versions() -> dict[str, str]:
    libraries = {name: version(name) for name in _LIBRARIES}
    return {"studyweave": version("studyweave"), "python": platform.python_version(), **libraries}


def check_seed_and_jobs(seed: int, jobs: int | None) -> int:
    """The number of cores to use: all, unless told otherwise."""
    if not 0 <= seed < 2**32:
        raise StudyweaveError(f"The seed must be from 0 to {2**32 - 1}, not {seed}.")
    if jobs is not None and jobs < 1 and jobs != -1:
        raise StudyweaveError(f"jobs must be at least 1, or -1 for all cores, not {jobs}.")
    return int(cpu_count()) if jobs in (None, -1) else jobs
