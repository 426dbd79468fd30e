"""Write a command's results to its folder."""

import json
from collections.abc import Callable
from pathlib import Path

from studyweave.pipeline.model_file import write_model
from studyweave.results.files import check_writable, publish
from studyweave.results.results import Results
from studyweave.tables.write import write_table, write_workbook

_USUAL_FILES = ("report.html", "run.json", "results.xlsx", "findings.tsv", "studies.tsv")
_FILES = {
    "run": ("model.nc", "panel.tsv", "genes.tsv", "validation.tsv", "predictions.tsv"),
    "validate": ("validation.tsv", "predictions.tsv"),
    "inspect": ("duplicates.tsv",),
    "compare": ("comparison.tsv", "leaderboard.tsv"),
    "meta": ("genes.tsv", "effects.tsv", "ranks.rnk"),
}
# Longer tables are slow to write and to open as worksheets; each has its TSV file.
_MOST_WORKSHEET_CELLS = 250_000


def check_out(out: str | Path | None, command: str) -> None:
    if out is not None:
        check_writable(Path(out), command, [*_USUAL_FILES, *_FILES[command]])


def save(
    results: Results, out: str | Path | None, write_more: Callable[[Path], None] | None = None
) -> Results:
    """Write the tables, the report and any model to a folder, whole or not at all.

    Parameters
    ----------
    results : Results
        What a command returned.
    out : path, optional
        The folder for the results. Without it nothing is written.
    write_more : callable, optional
        Called with the folder that is being filled, to add files of its own.

    Returns
    -------
    Results
        The same results.

    Examples
    --------
    >>> from pathlib import Path
    >>> import studyweave
    >>> studies = studyweave.simulate(3, 30, 200).collection
    >>> _ = studyweave.save(studyweave.inspect(studies), "checks")
    >>> Path("checks/report.html").is_file()
    True
    """
    if out is None:
        return results
    from studyweave.report.page import write_report

    check_out(out, results.command)
    with publish(Path(out), results.command) as folder:
        for name, table in results.tables.items():
            write_table(table, folder / f"{name}.tsv")
        sheets = {
            name: table for name, table in results.tables.items() if table.size <= _MOST_WORKSHEET_CELLS
        }
        if results.command == "meta":
            # Its genes are the answer, and a spreadsheet would make dates of some names in the TSV file.
            sheets = {"genes": results["genes"]} | sheets
            ranks = results["genes"].sort_values("statistic", ascending=False, kind="stable")
            write_table(ranks[["gene", "statistic"]], folder / "ranks.rnk", header=False)
        write_workbook(sheets, folder / "results.xlsx")
        (folder / "run.json").write_text(json.dumps(results.about, indent=2, default=str) + "\n", "utf-8")
        if results.model is not None:
            write_model(results.model, folder / "model.nc")
        write_report(results, folder)
        if write_more:
            write_more(folder)
    return results
