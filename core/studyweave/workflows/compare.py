"""Evaluate a grid of methods on the same folds."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd
from attrs import evolve, frozen

from studyweave.comparison import nested as picking
from studyweave.comparison.execution import Job, execute
from studyweave.comparison.grid import Cell, Grid
from studyweave.comparison.leaderboard import leaderboard, panel_overlap, score
from studyweave.comparison.store import Store
from studyweave.data.collection import Collection, outcome_of
from studyweave.diagnostics.checks import examine
from studyweave.errors import name_some
from studyweave.evaluation.experiment import Experiment, merge_tables
from studyweave.evaluation.validation import COLUMNS, main_metric, summarize, validation_table
from studyweave.pipeline.cache import fingerprint, state_fingerprint
from studyweave.pipeline.folds import Fold
from studyweave.pipeline.model import strongest_need
from studyweave.pipeline.recipe import Choices, check_options_used, describe_method
from studyweave.pipeline.stage import Stage
from studyweave.plugin.contracts import Evaluator, Tables
from studyweave.progress import track
from studyweave.results.results import Finding, Results, findings_table
from studyweave.workflows.common import (
    DEFAULT_EVALUATOR,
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
from studyweave.workflows.target import CHOSEN_BY_LABELS, may_reflect_labels, restrict_to_target

_STORE = ".studyweave-cells"


def compare(
    studies: Studies,
    out: str | Path | None = None,
    *,
    recipes: Sequence[str | Path] = (),
    normalizers: Sequence[str] = (),
    integrators: Sequence[str] = (),
    selectors: Sequence[str] = (),
    predictors: Sequence[str] = (),
    genes: Sequence[int] = (),
    max_genes: int | None = None,
    evaluators: Sequence[str] = (),
    options: Mapping[str, object] | None = None,
    nested: bool = True,
    target: str | Path | None = None,
    target_probes: str | Path | None = None,
    target_gene: str | None = None,
    seed: int = 0,
    jobs: int | None = None,
    scheduler: str | None = None,
) -> Results:
    """Test every combination of the listed parts, and a baseline without integration.

    The arguments are the options of `studyweave compare`. Finished cells are kept in `out`, and reused as
    long as the data, the options and the versions are the same.
    """
    jobs = check_seed_and_jobs(seed, jobs)
    check_out(out, "compare")
    loaded = open_studies(studies)
    shared = Choices(options=options or {}, max_genes=max_genes)
    grid = Grid(recipes, normalizers, integrators, selectors, predictors, genes)
    cells = grid.cells(shared, outcome_of(loaded.collection))
    findings: list[Finding] = []
    tests = _lead_first(evaluators, shared.options, loaded.collection, findings)
    check_options_used(shared.options, [*(step for cell in cells for step in cell.recipe.steps), *tests])
    examined = examine(loaded)
    loaded = evolve(loaded, collection=examined.collection, same_samples=examined.same_samples)
    targeted = restrict_to_target(loaded, target, target_probes, target_gene)
    first = min(cells, key=lambda cell: bool(cell.problem))
    if not first.problem and may_reflect_labels(
        targeted, Experiment(Stage.of(loaded.collection), first.recipe, seed, jobs)
    ):
        findings.append(CHOSEN_BY_LABELS)
    else:
        loaded = targeted
    about = record(
        loaded,
        pipelines={cell.name: cell.recipe.describe() for cell in cells},
        evaluators=[describe_method(test) for test in tests],
        target=target and str(target),
        seed=seed,
        jobs=jobs,
    )
    collection, workable = loaded.collection, [cell for cell in cells if not cell.problem]
    folds = {test: test.folds(collection, seed) for test in tests}
    inner = {fold: picking.inner_folds(collection, fold, seed) for fold in folds[tests[0]] if nested}
    plan = _Plan(state_fingerprint(collection), seed, about["versions"], tests[0])
    work = [(test, fold) for test in tests for fold in folds[test]]
    work += [(picking.Inner(), fold) for own in inner.values() for fold in own]
    wanted = {
        job.key: job for cell in workable for test, fold in work for job in [plan.job(cell, test, fold)]
    }

    store = Store(None if out is None else Path(out) / _STORE)
    finished = {key: tables for key in wanted if (tables := store.get(key)) is not None}
    about["fits"] = {"reused": len(finished), "computed": len(wanted) - len(finished)}
    waiting = [job for key, job in wanted.items() if key not in finished]
    for done in track(
        execute(waiting, collection, plan.digest, seed, jobs, scheduler), "Comparing", len(waiting)
    ):
        finished[done.key] = done.tables
        if done.is_final:
            store.put(done.key, done.tables)

    found = {
        cell.name: merge_tables(
            [finished[plan.key(cell, test, fold)] for test in tests for fold in folds[test]]
        )
        for cell in workable
    }
    tables = _tabulate(cells, found, tests, about)
    if nested:
        ranked = set(tables["leaderboard"].dropna(subset="rank")["pipeline"])
        tables |= _nested(
            [cell for cell in workable if cell.name in ranked], inner, plan, finished, collection, about
        )
    findings += _findings(tables, found, about) + examined.findings + loading_findings(loaded)
    return save(
        Results("compare", tables | examined.tables | {"findings": findings_table(findings)}, about), out
    )


@frozen(eq=False)
class _Plan:
    """Names each piece of work by all that determines its result."""

    digest: bytes  # of everything in the collection that a fit can read
    seed: int
    versions: dict[str, str]
    lead: Evaluator

    def key(self, cell: Cell, evaluator: Evaluator, fold: Fold) -> str:
        methods = [describe_method(method) for method in (*cell.recipe.steps, evaluator)]
        split = fold.train, fold.test, fold.name, fold.repeat
        return fingerprint(self.digest, self.seed, self.versions, methods, cell.recipe.rules, *split).hex()

    def job(self, cell: Cell, evaluator: Evaluator, fold: Fold) -> Job:
        # Every plain evaluator scores the integration, so that its stored work serves whichever one leads.
        is_plain = _tests_chosen_panel(evaluator) and not isinstance(evaluator, picking.Inner)
        return Job(self.key(cell, evaluator, fold), cell.recipe, evaluator, fold, is_plain)


def _tests_chosen_panel(evaluator: Evaluator) -> bool:
    return type(evaluator).evaluate is Evaluator.evaluate


def _lead_first(
    names: Sequence[str], options: Mapping[str, object], collection: Collection, findings: list[Finding]
) -> list[Evaluator]:
    """The leaderboard needs an evaluator that simply refits and tests."""
    tests = choose_evaluators(names, options, collection, findings)
    if not any(map(_tests_chosen_panel, tests)):
        tests += choose_evaluators([DEFAULT_EVALUATOR], options, collection, findings)
    return sorted(tests, key=lambda test: not _tests_chosen_panel(test))


def _tabulate(
    cells: list[Cell], found: dict[str, Tables], tests: list[Evaluator], about: dict[str, Any]
) -> Tables:
    lead, optimistic = tests[0].name, [test.name for test in tests if test.optimistic]
    per_cell: list[Tables] = []
    for cell in cells:
        own = found.get(cell.name, {})
        rows = _comparison_rows(cell, own, lead, about["classes"], optimistic)
        own = own | {"comparison": rows, "summary": summarize(rows.dropna(subset="metric"))}
        per_cell.append(
            {name: table.assign(pipeline=cell.name)[["pipeline", *table]] for name, table in own.items()}
        )
    merged = merge_tables(per_cell)
    about["metric"] = metric = main_metric(merged["summary"][merged["summary"]["evaluator"] == lead])

    predictions = {name: _of(own, "predictions", lead) for name, own in found.items()}
    most = max(map(len, predictions.values()), default=0)
    scores, reasons = {}, {}
    for cell in cells:
        # Only cells that were tested on every sample that any cell was tested on can be paired.
        is_whole = most and len(predictions.get(cell.name, ())) == most
        if is_whole and (own_score := score(predictions[cell.name], about["classes"], metric)):
            scores[cell.name] = own_score
        else:
            skipped = _of(found.get(cell.name, {}), "skipped", lead)
            reasons[cell.name] = cell.problem or next(iter(skipped.get("reason", ())), f"it has no {metric}")
    needs = {cell.name: strongest_need([*cell.recipe.transforms, cell.recipe.predictor]) for cell in cells}
    board = leaderboard(scores, reasons)
    board.insert(2, "needs", board["pipeline"].map(needs))
    board.insert(3, "metric", metric)
    tables = {"leaderboard": board}
    if "integration" in merged:
        means = merged.pop("integration").groupby("pipeline")[["batch_removal", "biology_kept"]].mean()
        panels = _of(merged, "fold_panels", lead)
        sizes = panels.groupby(["pipeline", "train", "fold", "repeat"]).size().groupby("pipeline").median()
        tables["leaderboard"] = board.join(means.assign(n_genes=sizes), on="pipeline")
        tables["panel_overlap"] = panel_overlap(panels)
    if "predictions" in merged:
        merged["predictions"] = merged["predictions"].query("chosen").drop(columns=["chosen", "setting"])
    if "notes" in merged:
        merged["fold_notes"] = merged.pop("notes")
    merged.pop("twins_kept_out", None)
    return tables | merged


def _of(tables: Tables, name: str, evaluator: str) -> pd.DataFrame:
    return tables[name][tables[name]["evaluator"] == evaluator] if name in tables else pd.DataFrame()


def _comparison_rows(
    cell: Cell, own: Tables, lead: str, classes: list[str], optimistic: list[str]
) -> pd.DataFrame:
    if cell.problem:
        row = {
            "evaluator": lead,
            "n": 0,
            "setting": "",
            "chosen": True,
            "optimistic": False,
            "reason": cell.problem,
        }
        return pd.DataFrame([row], columns=[*COLUMNS, "reason"]).astype({"n_genes": "Int64"})
    rows, keys = validation_table(own, classes, optimistic), ["evaluator", "train", "test", "repeat"]
    if "skipped" not in own:
        return rows.assign(reason=None)
    return rows.merge(own["skipped"].drop_duplicates(keys), "left", keys)


def _nested(
    cells: list[Cell],
    inner: dict[Fold, list[Fold]],
    plan: _Plan,
    finished: dict[str, Tables],
    collection: Collection,
    about: dict[str, Any],
) -> Tables:
    def predictions(cell: Cell, evaluator: Evaluator, folds: list[Fold]) -> list[pd.DataFrame]:
        found = (finished[plan.key(cell, evaluator, fold)] for fold in folds)
        return [tables["predictions"] for tables in found if "predictions" in tables]

    by_name, picked = {cell.name: cell for cell in cells}, []
    for outer, folds in inner.items():
        within = {cell.name: predictions(cell, picking.Inner(), folds) for cell in cells}
        # With nothing to pick by, a user would keep the first.
        name = picking.pick(collection, outer, within, about["classes"], about["metric"]) or next(
            iter(by_name), None
        )
        picked += (
            [part.assign(picked=name) for part in predictions(by_name[name], plan.lead, [outer])]
            if name
            else []
        )
    if not picked:
        return {}
    tested = pd.concat(picked, ignore_index=True)
    overall = score(tested, about["classes"], about["metric"])
    about["nested"] = overall and overall.limits()
    picks = tested.groupby(["train", "study"])["picked"].agg(lambda names: ", ".join(names.unique()))
    return {
        "nested": validation_table({"predictions": tested}, about["classes"]).join(
            picks, on=["train", "test"]
        )
    }


def _findings(tables: Tables, found: dict[str, Tables], about: dict[str, Any]) -> list[Finding]:
    board = tables["leaderboard"]
    failed = board[board["rank"].isna()].groupby("verdict", sort=False)["pipeline"]
    findings = [Finding("caution", "pipelines", f"{name_some(names)} {verdict}") for verdict, names in failed]
    if board["rank"].notna().any():
        best = board.iloc[0]
        findings += fold_findings(found[best["pipeline"]])
        if best["needs"] != "sample":
            text = (
                f"{best['pipeline']} reads the whole new cohort, so its result may not hold for one patient "
                "or another class mix. The evaluator class-mix tests that."
            )
            findings.append(Finding("caution", "method", text))
    if reused := about["fits"]["reused"]:
        text = (
            f"{reused} of {reused + about['fits']['computed']} fits were reused from an earlier comparison."
        )
        findings.append(Finding("note", "resumed", text))
    return findings
