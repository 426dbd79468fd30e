"""Write result tables that are safe to open in a spreadsheet."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime
from io import BytesIO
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
    import pyarrow.compute as compute

    with Path(path).open("w", encoding="utf-8", newline="") as file:
        if header:
            file.write(separator.join(_as_cell(name, separator) for name in frame.columns) + "\n")
        if frame.size:
            columns = [_cells(column, separator) for _, column in frame.items()]
            lines = compute.binary_join_element_wise(*columns, separator, null_handling="replace")
            # A row of one empty cell must not pass for a blank line.
            file.writelines((line or '""') + "\n" for line in lines.to_pylist())


def _as_cell(value: Any, separator: str) -> str:
    # A lone carriage return would start a new row.
    text = str(neutralize(value)).replace("\r", " ")
    return '"' + text.replace('"', '""') + '"' if re.search(f'["\n{re.escape(separator)}]', text) else text


def _cells(column: pd.Series, separator: str) -> Any:
    """Arrow writes numbers several times as fast as Python, and each distinct text is made safe once."""
    import pyarrow as arrow

    if column.dtype.kind in "iuf":
        return arrow.array(column, from_pandas=True).cast(arrow.string())
    codes, texts = column.factorize()
    safe = arrow.array([*(_as_cell(text, separator) for text in texts), ""], arrow.string())
    return safe.take(codes % len(safe))


@contextmanager
def new_workbook(path: Path) -> Iterator[Any]:
    """An XlsxWriter workbook that is saved through Python, so that a full disk is an ordinary OSError."""
    from xlsxwriter import Workbook

    content = BytesIO()
    with Workbook(content, {"in_memory": True}) as book:
        book.set_properties({"created": datetime(2000, 1, 1)})  # equal contents give equal files
        yield book
    Path(path).write_bytes(content.getvalue())


def write_workbook(sheets: Mapping[str, pd.DataFrame], path: Path) -> None:
    """Write a sheet per table. Text is stored as text, so SEPT2 is no date and =A1 no formula."""
    with new_workbook(path) as book:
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
