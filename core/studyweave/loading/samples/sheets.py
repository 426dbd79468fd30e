"""Join sample sheets to a matrix's samples, and look their columns up."""

import unicodedata
from collections.abc import Sequence

import numpy as np
import pandas as pd
from attrs import Factory, define

from studyweave.data.collection import Array
from studyweave.errors import StudyweaveError, count_of, name_some, suggest
from studyweave.findings import Findings
from studyweave.loading.matching import match_rows, require_match
from studyweave.plugin.reader import Reading
from studyweave.tables.names import find_column
from studyweave.tables.numbers import find_style, is_missing, parse_number


def value_key(text: str) -> str:
    """What stays the same when a class, a patient or a code is typed or saved another way."""
    key = " ".join(unicodedata.normalize("NFKC", text).casefold().split()).removesuffix(".")
    whole, _, decimals = key.replace(",", ".").partition(".")
    return whole if whole.isdecimal() and decimals in ("0", "00") else key


@define
class Sheet:
    """A study's sample annotations as text, a row for each of the matrix's samples."""

    ids: pd.Index
    columns: dict[str, Array] = Factory(dict)
    sources: dict[str, object] = Factory(dict)  # the file that each column came from
    separators: dict[str, str] = Factory(dict)  # and that file's separator
    repeated: set[str] = Factory(set)  # headings that one file uses for different columns

    def add(self, table: pd.DataFrame, rows: Array, source: object) -> None:
        """Take these rows of a table, where -1 is none. Its columns replace earlier ones of the same name."""
        added: dict[str, Array] = {}
        for name, column in table.items():
            cells = np.append(column.to_numpy(object), "")[rows]
            if (added.setdefault(name, cells) != cells).any():
                self.repeated.add(name)
        self.columns |= added
        self.sources |= dict.fromkeys(added, source)
        self.separators |= dict.fromkeys(added, table.attrs.get("separator", "\t"))

    def heading(self, wanted: str) -> str | None:
        found = find_column(self.columns, wanted, name_some(dict.fromkeys(self.sources.values())))
        if found in self.repeated:
            raise StudyweaveError(f"{self.sources[found]} has several columns {found!r}. Rename all but one.")
        return found

    def column(self, wanted: str, key: str) -> pd.Series:
        """The column that a key of the collection file names. The result's name says where it is."""
        heading = self.heading(wanted)
        if heading is not None:
            place = f"{self.sources[heading]}, column {heading!r}"
            column = pd.Series(self.columns[heading], self.ids, object, name=place)
            column.attrs = {"separator": self.separators[heading], "heading": heading}
            return column
        if not self.columns:
            raise StudyweaveError(
                f"`{key}` names the column {wanted!r}, but there is no sample sheet. Add `samples`."
            )
        sources = name_some(dict.fromkeys(self.sources.values()))
        raise StudyweaveError(
            f"{sources} has no column {wanted!r}, which `{key}` names. {suggest(wanted, self.columns)}"
        )

    def frame(self) -> pd.DataFrame:
        columns = {name: without_gaps(cells) for name, cells in self.columns.items()}
        return pd.DataFrame(columns, self.ids, dtype=object)


def without_gaps(cells: Sequence[str] | Array) -> Array:
    """The cells, with every spelling of a missing value as empty text."""
    return np.array(["" if is_missing(cell) else cell for cell in cells], object)


def join_sheets(
    expression: Reading, source: object, sheets: Sequence[tuple[object, Reading]], findings: Findings
) -> Sheet:
    """The matrix's own annotations, then each sheet's."""
    assert expression.values is not None
    sheet = Sheet(expression.values.columns)
    ids = sheet.ids.tolist()
    if expression.samples is not None:
        own = expression.samples[~expression.samples.index.duplicated()]
        sheet.add(own, own.index.get_indexer(sheet.ids), source)
    for place, reading in sheets:
        table = reading.samples
        assert table is not None
        findings.note(*reading.notes)
        if reading.by_position:
            if len(table) != len(ids):
                raise StudyweaveError(
                    f"{place} has {len(table)} labels, but {source} has {len(ids)} samples."
                )
            sheet.add(table, np.arange(len(ids)), place)
            continue
        # A table of patients joins on the column that an earlier sheet gave, as in cBioPortal.
        link = sheet.heading(str(table.index.name))
        is_linked = link is not None and not match_rows(ids, table, place).count
        keys = list(sheet.columns[link]) if link and is_linked else ids
        match = require_match(keys, table, place, "sample", findings)
        rows = _rows_of(keys, match.ids, table, place)
        if table.index.name:
            sheet.add(pd.DataFrame({table.index.name: table.index}, dtype=object), rows, place)
        sheet.add(table, rows, place)
        spare = sorted(table.index[[not name for name in match.ids]])
        if spare and not is_linked:
            findings.note(
                f"{place} has {count_of(len(spare), 'row')} for no sample in the matrix: {name_some(spare, 4)}."
            )
        if (rows < 0).any():
            findings.caution(
                f"{place} lacks {(rows < 0).sum()} of the matrix's samples: "
                f"{name_some(sorted(sheet.ids[rows < 0]))}."
            )
    return sheet


def _rows_of(keys: list[str], row_ids: list[str], table: pd.DataFrame, source: object) -> Array:
    cells = table.to_numpy(object)
    first: dict[str, int] = {}
    for row, name in enumerate(row_ids):
        if name and (cells[first.setdefault(name, row)] != cells[row]).any():
            raise StudyweaveError(f"{source} has several different rows for {name!r}. Keep one.")
    return np.array([first.get(key, -1) for key in keys], np.intp)


def numbers_in(column: pd.Series) -> Array:
    """A column's numbers, with NaN for gaps. A percent sign is ignored."""
    cells = [cell.removesuffix("%") for cell in column]
    style = find_style(cells, column.name, column.attrs.get("separator", "\t"))
    numbers = [parse_number(cell, style) for cell in cells]
    if None in numbers:
        place = numbers.index(None)
        raise StudyweaveError(
            f"{column.name}: sample {column.index[place]} has {column.iloc[place]!r}, which is not a number. "
            "Mend it, or leave the cell empty."
        )
    values = np.array(numbers, float)
    return np.where(np.isinf(values), np.nan, values)
