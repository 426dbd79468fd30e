"""The report's tables. Each is a view of a result table, and names the file that has it whole."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import PurePath
from typing import Any

import pandas as pd

from studyweave.errors import name_some
from studyweave.evaluation.validation import main_metric
from studyweave.plugin.catalogue import NEED_WORDS
from studyweave.report import views
from studyweave.report.sheet import NothingToDrawError
from studyweave.report.table import ABSENT, Table, differences, estimates, formatted, make_table, named
from studyweave.report.views import LIMITS, capital, metric_name
from studyweave.results.answer import show_value
from studyweave.results.results import Results

_MOST_COLUMNS = 25
_MOST_SKIPPED_UNFOLDED = 10


def _metrics(summary: pd.DataFrame) -> list[str]:
    """Those that have a value, the main one first."""
    return list(dict.fromkeys([main_metric(summary), *views.some(summary.dropna(subset="value"))["metric"]]))


def evaluators(results: Results) -> Table:
    summary = views.table_of(results, "summary")
    about = summary.groupby("evaluator", sort=False).agg({"optimistic": "any", "n_tests": "max"})
    names = [name + "\noptimistic" * bool(optimistic) for name, optimistic in about["optimistic"].items()]
    columns = {"Evaluator": names, "Studies": about["n_tests"]}
    for metric in _metrics(summary):
        part = summary[summary["metric"] == metric]
        columns[capital(metric_name(metric))] = estimates(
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
    for metric in _metrics(views.lead_rows(results, "summary")):
        columns[capital(metric_name(metric))] = estimates(metric, tests.loc[metric].reindex(studies)[LIMITS])
    note = f"{views.how_tested(results)} Intervals are 95% (validation.tsv)."
    return make_table("Results in each study", columns, note, optimistic=views.lead_is_optimistic(results))


def confusion(results: Results) -> Table:
    if not (classes := results.about["classes"]):
        raise NothingToDrawError
    calls = views.lead_predictions(results)
    counts = calls.groupby(["truth", "predicted"]).size().unstack(fill_value=0)
    counts = counts.reindex(index=classes, columns=classes, fill_value=0)
    columns = {"True class": classes} | {f"Called {name}": counts[name] for name in classes}
    note = f"Calls in all tests together (predictions.tsv). {views.how_tested(results)}"
    return make_table(
        "Calls against the truth",
        columns,
        note,
        fold=len(classes) == 2,
        optimistic=views.lead_is_optimistic(results),
    )


def risk_groups(results: Results) -> Table:
    rows = views.lead_rows(results, "risk_groups").sort_values("test", kind="stable")
    columns = (
        named(rows, test="Study", train="Trained on")
        if rows["test"].duplicated().any()
        else named(rows, test="Study")
    )
    columns |= named(rows, cut="Parted at", n_low="Low risk", events_low="Events, low")
    columns |= named(rows, n_high="High risk", events_high="Events, high", p_value="Log-rank p")
    note = f"{views.how_tested(results)} From risk_groups.tsv."
    return make_table(
        "Risk groups",
        columns,
        note,
        text=["Trained on", "Parted at"],
        optimistic=views.lead_is_optimistic(results),
    )


def skipped(results: Results) -> Table:
    rows = views.table_of(results, "skipped").drop(columns="repeat").drop_duplicates()
    columns = named(
        rows,
        pipeline="Pipeline",
        evaluator="Evaluator",
        train="Trained on",
        test="Tested on",
        reason="Reason",
    )
    return make_table(
        "Tests that could not be made",
        columns,
        "From skipped.tsv.",
        text=columns,
        fold=results.command == "compare" or len(rows) > _MOST_SKIPPED_UNFOLDED,
    )


def paper_layout(results: Results) -> Table:
    rows = views.table_of(results, "as_published").drop(columns="evaluator")
    rows = rows.rename(columns={"n_genes": "Genes", "genes_added": "Genes added"})
    if is_cut := rows.shape[1] > _MOST_COLUMNS:
        rows = rows.iloc[:, [*range(_MOST_COLUMNS - 1), -1]]
    note = (
        "The layout of Jiang's Tables 1 and 2. All labels helped to choose the genes, so these counts flatter the "
        f"panel (as_published.tsv{', which has further columns' * is_cut})."
    )
    columns = {capital(name): column for name, column in rows.items()}
    return make_table(
        "Errors of the nested panels, as published", columns, note, text=["Genes added"], optimistic=True
    )


def combination_genes(results: Results) -> Table:
    rows = views.table_of(results, "combination_genes")
    columns = named(rows, gene="Gene", rank="Rank", only_in_combination="Only in the combination")
    columns |= {capital(name): rows[name] for name in rows if name.startswith("rank in ")}
    note = (
        f"{rows['only_in_combination'].sum()} of the {len(rows)} genes are in no single study's panel of this size "
        "(combination_genes.tsv)."
    )
    return make_table("The panel's genes in single studies", columns, note, fold=True)


def panel(results: Results) -> Table:
    rows = views.table_of(results, "panel")
    columns: dict[str, Iterable[Any]] = dict(
        named(rows, gene="Gene", rank="Rank", score="Score", p_value="p", fdr="FDR")
    )
    notes = ["Best first (panel.tsv)."]
    if "p" in columns:
        notes.append("The p-values are those of genes picked from many.")
    if rows.get("fold_frequency", pd.Series()).notna().any():
        columns["Folds that chose it"] = formatted(rows["fold_frequency"], "{:.0%}".format)
    effects = results.tables.get("effects")
    if effects is not None and effects["contrast"].nunique() == 1:
        signs = effects.assign(up=effects["effect"] > 0, down=effects["effect"] < 0).groupby("gene")[
            ["up", "down"]
        ]
        columns["Direction"] = [
            _direction(*counts) for counts in signs.sum().reindex(rows["gene"]).to_numpy()
        ]
        sense = effects["contrast"].iloc[0] if results.about["classes"] else "higher against lower risk"
        notes.append(f"Direction counts the studies, for {sense}.")
    if "gene_sets" in results.tables:
        sets = results["gene_sets"].groupby("gene")["gene_set"].agg(lambda names: name_some(names, 4))
        columns["Gene sets"] = sets.reindex(rows["gene"])
    columns |= named(rows, planted="Planted")
    return make_table("The panel", columns, " ".join(notes), text=["Direction", "Gene sets"])


def _direction(up: int, down: int) -> str:
    if up == down:
        return "mixed" if up else ABSENT
    return f"{'up' if up > down else 'down'} in {max(up, down)} of {up + down}"


def studies(results: Results) -> Table:
    rows = views.table_of(results, "studies")
    columns: dict[str, Iterable[Any]] = dict(
        named(rows, study="Study", n_samples="Samples read", n_used="Used")
    )
    columns |= named(rows, n_features="Features", n_genes="Genes", n_genes_lost="Genes not shared")
    inferred = rows.get("scale_inferred", [False] * len(rows))
    columns["Scale"] = [
        f"{scale}{' (inferred)' * bool(guess)}" for scale, guess in zip(rows["scale"], inferred, strict=True)
    ]
    columns["Missing"] = formatted(rows["missing_share"], "{:.1%}".format)
    return make_table("The studies", columns, "From studies.tsv.", text=["Scale"])


def study_weights(results: Results) -> Table:
    rows = views.table_of(results, "study_weights")
    if len(rows) < 2:
        raise NothingToDrawError
    columns = {
        "Study": rows["study"],
        "Weight": formatted(rows["weight"], "{:.0%}".format),
        "Agreement with the rest": formatted(rows["agreement"], "{:z.2f}".format),
        "Spread of effects": formatted(rows["effect_spread"], "{:.2f}".format),
    }
    note = (
        "Weight is a study's part in the pooled effects that chose the genes. Agreement is the correlation of its "
        "effects with the other studies', from -1 to 1. A spread far above the others' means that its contrast moves "
        "most genes, as a batch does (study_weights.tsv)."
    )
    return make_table("The weight of each study", columns, note)


def duplicates(results: Results) -> Table:
    rows = views.table_of(results, "duplicates")
    columns = named(rows, study_a="Study", sample_a="Sample", study_b="Other study", sample_b="Other sample")
    note = "Pairs that seem to be from one patient (duplicates.tsv)."
    return make_table(
        "Shared patients",
        columns | named(rows, correlation="Correlation"),
        note,
        text=columns,
        fold=results.command != "inspect",
    )


def suspects(results: Results) -> Table:
    columns = named(
        views.table_of(results, "suspects"),
        study="Study",
        sample="Sample",
        problem="Problem",
        detail="Detail",
    )
    return make_table(
        "Suspect samples",
        columns,
        "None is left out (suspects.tsv).",
        text=columns,
        fold=results.command != "inspect",
    )


def leaderboard(results: Results) -> Table:
    board, metric = views.ranked_pipelines(results), results.about["metric"]
    columns: dict[str, Iterable[Any]] = {"Pipeline": board["label"] + "\n" + board["verdict"]}
    columns[capital(metric_name(metric))] = estimates(metric, board[LIMITS])
    columns["Worst study"] = formatted(board["worst"], lambda value: show_value(metric, value))
    for name, heading in {"vs_best": "Minus the best", "vs_baseline": "Minus the baseline"}.items():
        columns[heading] = differences(metric, board[[name, f"{name}_low", f"{name}_high"]])
    columns |= named(board, n_genes="Genes")
    columns["Needs"] = board["needs"]
    needs = ", or ".join(words for need, words in NEED_WORDS.items() if need in set(board["needs"]))
    unit = "" if metric == "c_index" else ", in percentage points"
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
    rows, metric = views.table_of(results, "nested"), results.about["metric"]
    rows = rows[rows["metric"] == metric]
    columns = named(rows, test="Tested study", picked="Picked without it")
    columns[capital(metric_name(metric))] = estimates(metric, rows[LIMITS])
    note = "In each fold the best pipeline was picked within training and then tested (nested.tsv)."
    return make_table("The nested estimate of picking the best", columns, note, text=["Picked without it"])


def inputs(results: Results) -> Table:
    if not (files := results.about["inputs"]):
        raise NothingToDrawError
    columns = {"File": [PurePath(path).name for path in files], "Checksum": files.values()}
    return make_table("Input files", columns, "run.json has their paths.", text=columns, fold=True)
