"""The answer in plain words, for the terminal and the top of the report."""

from collections.abc import Iterator

from studyweave.errors import count_of, name_some
from studyweave.evaluation.evaluator import Evaluator
from studyweave.plugin.catalogue import NEED_WORDS
from studyweave.results.results import Results


def answer(results: Results) -> list[str]:
    """A few sentences: what was found, and how it did."""
    write = {"run": _of_run, "validate": _of_validate, "inspect": _of_inspect, "compare": _of_compare}
    return list(write[results.command](results))


def _data(results: Results) -> str:
    samples = results.about["samples"]
    kind = "simulated " if results.about.get("simulated") else ""
    studies = count_of(len(samples), f"{kind}study", f"{kind}studies")
    return f"{count_of(sum(samples.values()), 'sample')} from {studies}"


def _of_run(results: Results) -> Iterator[str]:
    panel, recipe = list(results["panel"]["gene"]), results.about["recipe"]["name"]
    if not panel:
        yield f"No gene passed the recipe {recipe} in {_data(results)}, so there is no panel and no model."
        return
    yield (
        f"From {_data(results)}, the recipe {recipe} chose {count_of(len(panel), 'gene')} to "
        f"{results.outcome.task}: {name_some(panel, 30)}."
    )
    if planted := results.about.get("planted_markers"):
        yield f"The panel holds {len(set(panel) & set(planted))} of the {len(planted)} planted markers."
    yield from _performance(results)
    yield f"The model needs {NEED_WORDS[results.about['needs']]} to score new data."


def _of_validate(results: Results) -> Iterator[str]:
    genes = count_of(len(results["panel"]), "gene")
    yield f"A saved model of {genes} was applied unchanged to {_data(results)}, to {results.outcome.task}."
    yield from _performance(results)


def _performance(results: Results) -> Iterator[str]:
    evaluator, metric, summary = results.lead_evaluator, results.metric, results["summary"]
    rows = summary[(summary["evaluator"] == evaluator) & (summary["metric"] == metric.name)].dropna(
        subset="value"
    )
    if rows.empty:
        yield "No test of the chosen panel was made, so how it does on new data is unknown."
        return
    row = rows.iloc[0]
    phrases = {one.name: one.tested_on for one in results.methods if isinstance(one, Evaluator)}
    where = phrases.get(row["evaluator"]) or f"By {evaluator}"
    if results.about["same_samples"] and results.command == "run":
        where = f"On the training samples themselves, measured anew ({evaluator})"
    if row["optimistic"]:
        where += ", which is optimistic"
    text = (
        f"{where}, {'mean ' if row['n_tests'] > 1 else ''}{metric.words} was {metric.show(row['value'])} "
        f"(95% interval {metric.show_interval(row['low'], row['high'])})"
    )
    if row["n_tests"] > 1:
        text += f", and {metric.show(row['worst'])} in the worst of {row['n_tests']} studies"
    if row["n_skipped"]:
        text += f"; {count_of(row['n_skipped'], 'study', 'studies')} could not be tested"
    yield text + "."
    added = results.tables.get("added_value")
    if added is not None and len(added := added[added["evaluator"] == evaluator].dropna(subset="gain")):
        words = results.outcome.metric(results.outcome.discrimination_metric).words
        yield (
            f"Added to the covariates, the panel changed the held-out {words} by "
            f"{added['gain'].mean():+.2f} on average, a clear gain in {(added['low'] > 0).sum()} of "
            f"{count_of(len(added), 'test')}."
        )


def _of_inspect(results: Results) -> Iterator[str]:
    counts = {
        "serious finding": len(results.findings("serious")),
        "caution": len(results.findings("caution")),
    }
    found = " and ".join(count_of(count, what) for what, count in counts.items() if count)
    yield f"Checked {_data(results)}: {found or 'nothing of concern'}."


def _of_compare(results: Results) -> Iterator[str]:
    board, metric = results["leaderboard"], results.metric
    ranked = board.dropna(subset="rank")
    yield f"Compared {count_of(len(board), 'pipeline')} on the same folds of {_data(results)}."
    if ranked.empty:
        yield "None could be tested; the leaderboard gives the reasons."
        return
    best, tied = ranked.iloc[0], ranked.loc[ranked["verdict"] == "cannot be told from the best", "pipeline"]
    yield (
        f"The best was {best['pipeline']}, with a mean {metric.words} of {metric.show(best['value'])} "
        f"(95% interval {metric.show_interval(best['low'], best['high'])})."
    )
    if len(tied):
        yield f"These data cannot tell it from {name_some(tied)}."
    elif len(ranked) > 1:
        yield "It was clearly better than every other."
    nested = results.about.get("nested")
    if nested:
        yield (
            f"The winner's figure flatters it, since it was picked for it. Picking the best within training and "
            f"then testing gave {metric.show(nested['value'])} "
            f"({metric.show_interval(nested['low'], nested['high'])})."
        )
