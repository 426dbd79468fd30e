"""The main job: validate a recipe across studies, then fit it on all of them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from attrs import evolve

from studyweave.data.collection import Collection, outcome_of, study_rows
from studyweave.diagnostics.checks import examine
from studyweave.diagnostics.novelty import describe_training
from studyweave.diagnostics.overview import before_and_after, panel_expression
from studyweave.diagnostics.profiles import evenly
from studyweave.errors import NoPanelError, UnsuitableDataError
from studyweave.evaluation.experiment import Experiment, merge_tables
from studyweave.evaluation.stability import effects_by_study, selection_frequency
from studyweave.loading.genes.gene_sets import read_gene_sets
from studyweave.loading.merging.studies import LoadedStudies
from studyweave.pipeline.fit import prepare
from studyweave.pipeline.folds import study_fold
from studyweave.pipeline.model import Model, strongest_need
from studyweave.pipeline.recipe import Choices, build_recipe, check_options_used, describe_method
from studyweave.pipeline.stage import Stage
from studyweave.pipeline.steps import Setting
from studyweave.pipeline.train import Trained
from studyweave.plugin.contracts import Tables
from studyweave.progress import track
from studyweave.results.results import Finding, Results, findings_table, note_finding
from studyweave.workflows.common import (
    Studies,
    check_out,
    check_seed_and_jobs,
    choose_evaluators,
    fold_findings,
    loading_findings,
    open_studies,
    record,
    save,
)
from studyweave.workflows.scoring import curve_columns, score_tests
from studyweave.workflows.target import CHOSEN_BY_LABELS, may_reflect_labels, restrict_to_target

_MOST_SAMPLES_DRAWN = 1000


def run(
    studies: Studies,
    out: str | Path | None = None,
    *,
    recipe: str | Path = "default",
    normalizers: Sequence[str] = (),
    integrator: str | None = None,
    selector: str | None = None,
    predictor: str | None = None,
    evaluators: Sequence[str] = (),
    options: Mapping[str, object] | None = None,
    genes: int | None = None,
    max_genes: int | None = None,
    min_sensitivity: float | None = None,
    prevalence: float | None = None,
    target: str | Path | None = None,
    target_probes: str | Path | None = None,
    target_gene: str | None = None,
    curves_by: Sequence[str] = (),
    gene_sets: str | Path | None = None,
    seed: int = 0,
    jobs: int | None = None,
) -> Results:
    """Validate a recipe on `studies`, fit it on all of them, and write everything to the folder `out`.

    The arguments are the options of `studyweave run`; `options` holds those of `--set`. If no gene passes
    the selector, the results say so and hold no model.
    """
    jobs = check_seed_and_jobs(seed, jobs)
    check_out(out, "run")
    choices = Choices(
        recipe,
        normalizers,
        integrator,
        selector,
        predictor,
        options or {},
        genes,
        max_genes,
        min_sensitivity,
        prevalence,
    )
    build_recipe(choices, "classes", check=False)  # a misspelt name should not wait for the files
    sets = None if gene_sets is None else read_gene_sets(Path(gene_sets))
    loaded = open_studies(studies)
    findings: list[Finding] = []
    built = build_recipe(choices, outcome_of(loaded.collection))
    tests = choose_evaluators(evaluators, choices.options, loaded.collection, findings)
    check_options_used(choices.options, [*built.steps, *tests])
    columns = curve_columns(loaded, curves_by)

    examined = examine(loaded)
    loaded = evolve(loaded, collection=examined.collection, same_samples=examined.same_samples)
    loaded = restrict_to_target(loaded, target, target_probes, target_gene)
    findings += examined.findings + loading_findings(loaded)
    findings += [Finding("caution", "method", step.caution) for step in built.steps if step.caution]
    experiment = Experiment(Stage.of(loaded.collection), built, seed, jobs, loaded.covariates)

    trained = _fit_on_all(experiment, findings)
    validated = experiment
    if may_reflect_labels(loaded, unrestricted := evolve(experiment, stage=Stage.of(examined.collection))):
        validated = unrestricted
        findings.append(CHOSEN_BY_LABELS)
    folds = [(test, fold) for test in tests for fold in test.folds(experiment.collection, seed)]
    found = merge_tables([validated.run_fold(test, fold) for test, fold in track(folds, "Validating")])
    findings += fold_findings(found)
    optimistic = [test.name for test in tests if test.optimistic]
    for name in optimistic:
        text = f"{name} is optimistic: the labels that it tests on helped to build the panel."
        findings.append(Finding("caution", "validation", text))

    about = record(
        loaded,
        recipe=built.describe(),
        evaluators=[describe_method(test) for test in tests],
        needs=strongest_need([*built.transforms, built.predictor]),
        target=target and str(target),
        seed=seed,
        jobs=jobs,
    )
    tables = _panel_tables(trained, experiment, found)
    tables |= score_tests(found, loaded, optimistic, built.rules.prevalence, columns, findings)
    tables |= examined.tables | {"findings": findings_table(findings)}
    if trained is None:
        return save(Results("run", tables, about, before_and_after(experiment.stage)), out)
    if sets is not None:
        tables["gene_sets"] = sets[sets["gene"].isin(trained.model.panel)]
    about["n_candidates"] = len(trained.model.genes)
    plot_data = before_and_after(*_as_read_and_merged(trained, experiment))
    plot_data["panel_expression"] = panel_expression(trained.ranking.panel_values(trained.model.panel))
    return save(Results("run", tables, about, plot_data, freeze(trained, experiment, loaded)), out)


def freeze(trained: Trained, experiment: Experiment, loaded: LoadedStudies) -> Model:
    """The model, with what `predict` and `validate` need to know about its training."""
    about = trained.model.about | {
        "recipe": experiment.recipe.describe(),
        "seed": experiment.seed,
        "studies": list(study_rows(experiment.collection)),
        "time_unit": loaded.time_unit,
        "conventions": loaded.conventions,
    }
    return evolve(
        trained.model, about=about, extras={"training": describe_training(trained, experiment.stage)}
    )


def _as_read_and_merged(trained: Trained, experiment: Experiment) -> tuple[Stage, Stage]:
    """The studies as `integrate` would merge them, which for most recipes is as the selector saw them."""
    recipe, stage = experiment.recipe, experiment.stage
    if recipe.merging == recipe.transforms:
        return stage, trained.ranking.prepared
    some = stage.take_samples(evenly(stage.frame.sizes["sample"], _MOST_SAMPLES_DRAWN))
    candidates = some.take_genes(some.frame.indexes["gene"].get_indexer(trained.model.genes))
    return some, prepare(recipe.merging, candidates, Setting(experiment.seed, experiment.jobs))[1]


def _fit_on_all(experiment: Experiment, findings: list[Finding]) -> Trained | None:
    """First, so that a recipe that cannot work fails before the long validation."""
    own = evolve(experiment, notes=[], covariates=())
    try:
        trained = own.train(study_fold(own.collection, list(study_rows(own.collection)), []))
    except NoPanelError as error:
        findings.append(Finding("serious", "panel", str(error)))
        return None
    findings += [note_finding("fit", text) for text in own.notes]
    findings += _lacking_panel_genes(trained.model, own.collection)
    return trained


def _lacking_panel_genes(model: Model, collection: Collection) -> Iterator[Finding]:
    for study, listed in zip(study_rows(collection), collection["measured"].values, strict=True):
        try:
            for text in model.check_genes(collection.indexes["gene"][listed], study):
                yield Finding("note", "panel", text)
        except UnsuitableDataError as error:
            yield Finding("caution", "panel", f"The model cannot score every training study. {error}")


def _panel_tables(trained: Trained | None, experiment: Experiment, found: Tables) -> Tables:
    if trained is None:
        return {"panel": pd.DataFrame(columns=["gene", "rank", "score"])}
    panel, selection = trained.model.panel, trained.ranking.selection
    genes = selection.genes.reset_index(drop=True)
    genes.insert(1, "rank", np.arange(1, len(genes) + 1))
    others = []
    if "fold_panels" in found:
        first = found["fold_panels"][
            found["fold_panels"]["evaluator"] == found["fold_panels"]["evaluator"].iloc[0]
        ]
        others = [list(part["gene"]) for _, part in first.groupby(["train", "fold", "repeat"])]
    stability = selection_frequency(panel, others)
    as_read = experiment.stage.take_genes(experiment.collection.indexes["gene"].get_indexer(panel))
    tables = {
        "panel": genes.iloc[: len(panel)].assign(fold_frequency=stability["frequency"]),
        "genes": genes,
        "stability": stability,
        "effects": effects_by_study(as_read.collection()),
    }
    return tables | selection.tables | ({} if trained.sizing is None else {"sizing": trained.sizing})
