"""The report's tables. Each is a view of a result table, and names the file that has it whole."""

from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import PurePath
from typing import Any

import pandas as pd

from studyweave.errors import name_some
from studyweave.evaluation.scoring import LIMITS
from studyweave.outcomes import Metric
from studyweave.plugin.catalogue import NEED_WORDS
from studyweave.report import views
from studyweave.report.parts import NothingToDrawError
from studyweave.report.table import ABSENT, Table, differences, estimates, formatted, make_table, named
from studyweave.report.views import capital
from studyweave.results.results import Results

_MOST_SKIPPED_UNFOLDED = 10


def _metrics(results: Results, summary: pd.DataFrame) -> list[Metric]:
    """Those that have a value, the main one first."""
    names = [results.metric.name, *views.some(summary.dropna(subset="value"))["metric"]]
    return list(map(results.outcome.metric, dict.fromkeys(names)))


def _of_lead(results: Results, heading: str, columns: dict[str, Any], note: str, **more: Any) -> Table:
    return make_table(heading, columns, note, optimistic=views.lead_is_optimistic(results), **more)


def evaluators(results: Results) -> Table:
    summary = views.table_of(results, "summary")
    about = summary.groupby("evaluator", sort=False).agg({"optimistic": "any", "n_tests": "max"})
    names = [
        f"{name}\noptimistic" if optimistic else name for name, optimistic in about["optimistic"].items()
    ]
    columns = {"Evaluator": names, "Studies": about["n_tests"]}
    for metric in _metrics(results, summary):
        part = summary[summary["metric"] == metric.name]
        columns[capital(metric.words)] = estimates(
            metric, part.set_index("evaluator").reindex(about.index)[LIMITS]
        )
    note = "Means over the tested studies, with 95% intervals that count patients, not samples (summary.tsv)."
    if about["optimistic"].any():
        note += " In an optimistic row the tested labels helped to choose the genes: it is no estimate for new data."
    return make_table("Mean results", columns, note)


def by_study(results: Results) -> Table:
    tests = views.lead_by_study(results)
    studies = tests.index.unique("test")
    if len(studies) < 2:
        raise NothingToDrawError
    columns: dict[str, Iterable[Any]] = {"Study": studies, "Samples": studies.map(results.about["samples"])}
    for metric in _metrics(results, views.lead_rows(results, "summary")):
        columns[capital(metric.words)] = estimates(metric, tests.loc[metric.name].reindex(studies)[LIMITS])
    note = f"{views.how_tested(results)} Intervals are 95% (validation.tsv)."
    return _of_lead(results, "Results in each study", columns, note)


def confusion(results: Results) -> Table:
    if not (classes := results.outcome.classes):
        raise NothingToDrawError
    calls = views.lead_predictions(results)
    counts = calls.groupby(["truth", "predicted"]).size().unstack(fill_value=0)
    counts = counts.reindex(index=classes, columns=classes, fill_value=0)
    columns = {"True class": classes} | {f"Called {name}": counts[name] for name in classes}
    note = f"Calls in all tests together (predictions.tsv). {views.how_tested(results)}"
    return _of_lead(results, "Calls against the truth", columns, note, fold=len(classes) == 2)


def risk_groups(results: Results) -> Table:
    rows = views.lead_rows(results, "risk_groups").sort_values("test", kind="stable")
    columns = named(
        rows if rows["test"].duplicated().any() else rows[["test"]], test="Study", train="Trained on"
    )
    columns |= named(rows, cut="Parted at", n_low="Low risk", events_low="Events, low")
    columns |= named(rows, n_high="High risk", events_high="Events, high", p_value="Log-rank p")
    note = f"{views.how_tested(results)} From risk_groups.tsv."
    return _of_lead(results, "Risk groups", columns, note, text=["Trained on", "Parted at"])


def skipped(results: Results) -> Table:
    rows = views.table_of(results, "skipped").drop(columns="repeat").drop_duplicates()
    columns = named(rows, pipeline="Pipeline", evaluator="Evaluator")
    columns |= named(rows, train="Trained on", test="Tested on", reason="Reason")
    fold = results.command == "compare" or len(rows) > _MOST_SKIPPED_UNFOLDED
    return make_table("Tests that could not be made", columns, "From skipped.tsv.", text=columns, fold=fold)


def panel(results: Results) -> Table:
    rows = views.table_of(results, "panel")
    columns = named(rows, gene="Gene", rank="Rank", score="Score", p_value="p", fdr="FDR")
    if rows.get("own_id", pd.Series()).astype(bool).any():
        columns["In your files"] = rows["own_id"]
    notes = ["Best first (panel.tsv)."]
    if "p" in columns:
        notes.append("The p-values are those of genes picked from many.")
    if rows.get("fold_frequency", pd.Series()).notna().any():
        columns["Folds that chose it"] = formatted(rows["fold_frequency"], "{:.0%}".format)
    effects = results.tables.get("effects")
    if effects is not None and effects["contrast"].nunique() == 1:
        signs = effects.assign(up=effects["effect"] > 0, down=effects["effect"] < 0)
        counts = signs.groupby("gene")[["up", "down"]].sum().reindex(rows["gene"])
        senses = (
            ("up", "down")
            if results.outcome.has_reference
            else [f"higher in {name}," for name in results.outcome.classes[::-1]]
        )
        columns["Direction"] = list(map(partial(_direction, senses), counts["up"], counts["down"]))
        sense = effects["contrast"].iloc[0] if results.outcome.classes else "higher against lower risk"
        notes.append(f"Direction counts the studies, for {sense}.")
    if "gene_sets" in results.tables:
        sets = results["gene_sets"].groupby("gene")["gene_set"].agg(lambda names: name_some(names, 4))
        columns["Gene sets"] = sets.reindex(rows["gene"])
    columns |= named(rows, planted="Planted")
    return make_table("The panel", columns, " ".join(notes), text=["In your files", "Direction", "Gene sets"])


def _direction(senses: Sequence[str], up: int, down: int) -> str:
    if up == down:
        return "mixed" if up else ABSENT
    return f"{senses[up < down]} in {max(up, down)} of {up + down}"


def studies(results: Results) -> Table:
    rows = views.table_of(results, "studies")
    columns = named(rows, study="Study", n_samples="Samples read", n_used="Used")
    columns |= named(rows, n_features="Features", n_genes="Genes", n_genes_lost="Genes not shared")
    columns["Scale"] = rows["scale"].mask(rows["scale_inferred"], rows["scale"] + " (inferred)")
    columns["Missing"] = formatted(rows["missing_share"], "{:.1%}".format)
    return make_table("The studies", columns, "From studies.tsv.", text=["Scale"])


def duplicates(results: Results) -> Table:
    rows = views.table_of(results, "duplicates")
    columns = named(rows, study_a="Study", sample_a="Sample", study_b="Other study", sample_b="Other sample")
    note, fold = "Pairs that seem to be from one patient (duplicates.tsv).", results.command != "inspect"
    return make_table(
        "Shared patients", columns | named(rows, correlation="Correlation"), note, text=columns, fold=fold
    )


def suspects(results: Results) -> Table:
    rows, fold = views.table_of(results, "suspects"), results.command != "inspect"
    columns = named(rows, study="Study", sample="Sample", problem="Problem", detail="Detail")
    return make_table("Suspect samples", columns, "None is left out (suspects.tsv).", text=columns, fold=fold)


def leaderboard(results: Results) -> Table:
    board, metric = views.ranked_pipelines(results), results.metric
    columns: dict[str, Iterable[Any]] = {"Pipeline": board["label"] + "\n" + board["verdict"]}
    columns[capital(metric.words)] = estimates(metric, board[LIMITS])
    columns["Worst study"] = formatted(board["worst"], metric.show)
    for name, heading in {"vs_best": "Minus the best", "vs_baseline": "Minus the baseline"}.items():
        columns[heading] = differences(metric, board[[name, f"{name}_low", f"{name}_high"]])
    columns |= named(board, n_genes="Genes")
    columns["Needs"] = board["needs"]
    needs = ", or ".join(words for need, words in NEED_WORDS.items() if need in set(board["needs"]))
    unit = ", in percentage points" if metric.is_percentage else ""
    note = f"Intervals are 95%, and differences are paired{unit} (leaderboard.tsv). "
    note += f"To score new data, a pipeline needs {needs}."
    return make_table("Ranked pipelines", columns, note, text=["Needs"], fold=False)


def failed(results: Results) -> Table:
    board = views.table_of(results, "leaderboard")
    rows = views.some(board[board["rank"].isna()])
    names = rows.groupby("verdict", sort=False)["pipeline"].agg(", ".join)
    columns = {"Pipelines": names, "Reason": names.index.str.removeprefix("failed: ")}
    return make_table("Pipelines that could not be ranked", columns, text=columns)


def nested(results: Results) -> Table:
    rows, metric = views.table_of(results, "nested"), results.metric
    rows = rows[rows["metric"] == metric.name]
    columns = named(rows, test="Tested study", picked="Picked without it")
    columns[capital(metric.words)] = estimates(metric, rows[LIMITS])
    note = "In each fold the best pipeline was picked within training and then tested (nested.tsv)."
    return make_table("The nested estimate of picking the best", columns, note, text=["Picked without it"])


def inputs(results: Results) -> Table:
    if not (files := results.about["inputs"]):
        raise NothingToDrawError
    columns = {"File": [PurePath(path).name for path in files], "Checksum": files.values()}
    return make_table("Input files", columns, "run.json has their paths.", text=columns, fold=True)
