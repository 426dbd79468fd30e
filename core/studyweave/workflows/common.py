"""What the commands share: opening studies, choosing evaluators, recording a run and saving it."""

from __future__ import annotations

import json
import platform
from collections.abc import Callable, Mapping, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any, TypeAlias

import xarray as xr
from joblib import cpu_count

from studyweave.data.collection import Collection, outcome_of, study_rows
from studyweave.errors import StudyweaveError, name_some
from studyweave.loading.collection import load_collection
from studyweave.loading.merging.build import check_collection
from studyweave.loading.merging.studies import LoadedStudies
from studyweave.pipeline.model import Model
from studyweave.pipeline.recipe import check_outcome, set_options
from studyweave.plugin.contracts import Evaluator, Tables
from studyweave.plugin.registry import registry
from studyweave.results.files import check_writable, publish
from studyweave.results.results import Finding, Results, note_finding
from studyweave.tables.write import write_table, write_workbook

Studies: TypeAlias = "str | Path | LoadedStudies | Collection"
DEFAULT_EVALUATOR = "leave-one-study-out"
ONE_STUDY_EVALUATOR = "cross-validation"
_LIBRARIES = ("numpy", "pandas", "xarray", "scipy", "scikit-learn", "numba", "lifelines")
_USUAL_FILES = ("report.html", "run.json", "results.xlsx", "findings.tsv", "studies.tsv")
_FILES = {
    "run": ("model.nc", "panel.tsv", "genes.tsv", "validation.tsv", "predictions.tsv"),
    "validate": ("validation.tsv", "predictions.tsv"),
    "inspect": ("duplicates.tsv",),
    "compare": ("comparison.tsv", "leaderboard.tsv"),
}
# Longer tables are slow to write and to open as worksheets; each has its TSV file.
_MOST_WORKSHEET_CELLS = 250_000


def open_studies(studies: Studies, *, need_outcome: bool = True, model: Model | None = None) -> LoadedStudies:
    """Files are read as the training studies of `model` were, if one is given."""
    if isinstance(studies, xr.Dataset):
        loaded = LoadedStudies(check_collection(studies))
    elif isinstance(studies, LoadedStudies):
        loaded = studies
    else:
        conventions, genes = (model.about.get("conventions"), model.genes) if model else (None, ())
        loaded = load_collection(
            Path(studies), need_outcome=need_outcome, conventions=conventions, known_genes=genes
        )
    if need_outcome and outcome_of(loaded.collection) == "none":
        raise StudyweaveError("The studies have no outcome. Give a label, or a time and an event.")
    return loaded


def choose_evaluators(
    names: Sequence[str], options: Mapping[str, object], collection: Collection, findings: list[Finding]
) -> list[Evaluator]:
    """The evaluators asked for. With one study, cross-validation stands in for those that need several."""
    n_studies = len(study_rows(collection))
    chosen = []
    for name in names or [DEFAULT_EVALUATOR]:
        needed = registry().find("evaluator", name).provided.min_studies
        if needed > n_studies:
            text = (
                f"{name} needs {needed} studies, so {ONE_STUDY_EVALUATOR} stands in. It tests on patients "
                "from the same lab and platform, and says nothing about another."
            )
            findings.append(Finding("caution", "validation", text))
        chosen.append(ONE_STUDY_EVALUATOR if needed > n_studies else name)
    evaluators = [
        set_options(registry().create("evaluator", name), options) for name in dict.fromkeys(chosen)
    ]
    check_outcome(evaluators, outcome_of(collection))
    return evaluators


def fold_findings(tables: Tables) -> list[Finding]:
    """Say which folds could not be tested, and which lost training samples to twins."""
    findings = []
    if "skipped" in tables:
        for (evaluator, reason), part in tables["skipped"].groupby(["evaluator", "reason"], sort=False):
            tested = name_some(test for test in part["test"].unique() if test)
            text = f"{evaluator} could not test {tested or 'the recipe'}: {reason}"
            findings.append(Finding("serious", "validation", text))
    if "twins_kept_out" in tables:
        counts = tables["twins_kept_out"].groupby("test", sort=False)["n_samples"].max()
        listed = name_some(f"{count} when testing {test}" for test, count in counts.items())
        text = f"Samples from the tested patients were kept out of training: {listed}."
        findings.append(Finding("caution", "shared patients", text))
    return findings


def loading_findings(loaded: LoadedStudies) -> list[Finding]:
    problems = [Finding("caution", "plugins", text) for text in registry().problems()]
    return problems + [note_finding("reading", text) for text in loaded.notes]


def check_seed_and_jobs(seed: int, jobs: int | None) -> int:
    """The number of cores to use: all, unless told otherwise."""
    if not 0 <= seed < 2**32:
        raise StudyweaveError(f"The seed must be from 0 to {2**32 - 1}, not {seed}.")
    if jobs is not None and jobs < 1 and jobs != -1:
        raise StudyweaveError(f"jobs must be at least 1, or -1 for all cores, not {jobs}.")
    return int(cpu_count()) if jobs in (None, -1) else jobs


def record(loaded: LoadedStudies, **details: Any) -> dict[str, Any]:
    """What run.json holds: enough to repeat the work and to tell whether the inputs have changed."""
    collection = loaded.collection
    libraries = {name: version(name) for name in _LIBRARIES}
    return {
        "outcome": outcome_of(collection),
        "classes": list(collection.attrs.get("classes", [])) if outcome_of(collection) == "classes" else [],
        "simulated": bool(collection.attrs.get("simulated")),
        "same_samples": loaded.same_samples,
        "time_unit": loaded.time_unit,
        "samples": {name: rows.stop - rows.start for name, rows in study_rows(collection).items()},
        **details,
        "inputs": {str(path): digest for path, digest in loaded.inputs.items()},
        "plugins": registry().versions(),
        "versions": {"studyweave": version("studyweave"), "python": platform.python_version(), **libraries},
    }


def check_out(out: str | Path | None, command: str) -> None:
    if out is not None:
        check_writable(Path(out), command, [*_USUAL_FILES, *_FILES[command]])


def save(
    results: Results, out: str | Path | None, write_more: Callable[[Path], None] | None = None
) -> Results:
    """Write the tables, the report and any model to the folder `out`, whole or not at all."""
    if out is None:
        return results
    from studyweave.pipeline.model_file import write_model
    from studyweave.report.page import write_report

    check_out(out, results.command)
    with publish(Path(out), results.command) as folder:
        for name, table in results.tables.items():
            write_table(table, folder / f"{name}.tsv")
        sheets = {
            name: table for name, table in results.tables.items() if table.size <= _MOST_WORKSHEET_CELLS
        }
        write_workbook(sheets, folder / "results.xlsx")
        (folder / "run.json").write_text(json.dumps(results.about, indent=2, default=str) + "\n", "utf-8")
        if results.model is not None:
            write_model(results.model, folder / "model.nc")
        write_report(results, folder)
        if write_more:
            write_more(folder)
    return results
