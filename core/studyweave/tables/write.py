"""Write result tables that are safe to open in a spreadsheet."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

from studyweave.errors import StudyweaveError

if TYPE_CHECKING:
    import pandas as pd

_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_HARMLESS = re.compile(r"[+-]?(\d+(\.\d*)?|\.\d+)([eE][+-]?\d+)?|[+-]+", re.ASCII)
_SHEET_SHAPE = (1_048_576, 16_384)
_LONGEST_SHEET_NAME = 31


def neutralize(cell: Any) -> Any:
    """Put an apostrophe before text that a spreadsheet would run. Numbers, even as text, stay as they are."""
    if isinstance(cell, str) and _FORMULA.match(cell) and not _HARMLESS.fullmatch(cell):
        return f"'{cell}"
    return cell


def restore(text: str) -> str:
    """Undo `neutralize`."""
    return text[1:] if text.startswith("'") and neutralize(text[1:]) == text else text


def write_table(frame: pd.DataFrame, path: Path, separator: str = "\t", *, header: bool = True) -> None:
    """Write the columns as UTF-8 text, without the index. A missing value is an empty cell."""
    import csv

    with Path(path).open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, delimiter=separator, lineterminator="\n")
        if header:
            writer.writerow(map(_as_cell, frame.columns))
        writer.writerows(zip(*(_cells(column) for _, column in frame.items()), strict=True))


def _as_cell(value: Any) -> Any:
    # A lone carriage return would start a new row, and the csv module leaves it unquoted.
    return neutralize(value).replace("\r", " ") if isinstance(value, str) else value


def _cells(column: pd.Series) -> list[Any]:
    cells: list[Any] = column.astype(str).tolist() if column.dtype == "float32" else column.tolist()
    if column.dtype.kind not in "biuf":
        safe = {text: _as_cell(text) for text in {cell for cell in cells if isinstance(cell, str)}}
        cells = [safe[cell] if isinstance(cell, str) else cell for cell in cells]
    for row in column.isna().to_numpy().nonzero()[0]:
        cells[row] = ""
    return cells


def write_workbook(sheets: Mapping[str, pd.DataFrame], path: Path) -> None:
    """Write a sheet per table. Text is stored as text, so SEPT2 is no date and =A1 no formula."""
    from io import BytesIO

    from xlsxwriter import Workbook

    content = BytesIO()
    with Workbook(content, {"in_memory": True}) as book:
        book.set_properties({"created": datetime(2000, 1, 1)})  # equal results give equal files
        text, heading = book.add_format({"num_format": "@"}), book.add_format({"bold": True})
        for name, frame in sheets.items():
            if len(frame) >= _SHEET_SHAPE[0] or frame.shape[1] > _SHEET_SHAPE[1]:
                raise StudyweaveError(f"The table {name!r} is too large for a worksheet. Use its TSV file.")
            sheet = book.add_worksheet(re.sub(r"[\[\]:*?/\\']", "_", name)[:_LONGEST_SHEET_NAME])
            sheet.freeze_panes(1, 0)
            for place, (title, column) in enumerate(frame.items()):
                sheet.set_column(place, place, max(12, len(str(title)) + 2))
                sheet.write_string(0, place, str(title), heading)
                for row, (cell, gap) in enumerate(zip(column.tolist(), column.isna(), strict=True), 1):
                    if isinstance(cell, bool):
                        sheet.write_boolean(row, place, cell)
                    elif isinstance(cell, (int, float)) and math.isfinite(cell):
                        sheet.write_number(row, place, cell)
                    elif not gap:
                        sheet.write_string(row, place, str(cell), text)
    Path(path).write_bytes(content.getvalue())
