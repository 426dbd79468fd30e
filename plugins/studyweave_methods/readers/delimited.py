"""Delimited text, the format of last resort."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from attrs import frozen

from studyweave.api import Reader, Reading, Role

if TYPE_CHECKING:
    from studyweave.tables.matrix import Matrix
    from studyweave.tables.opening import Lines


@frozen
class Delimited(Reader):
    """Tables separated by tabs, commas, semicolons or spaces, plain or gzip.

    This covers R's write.table, cBioPortal's tables, GSEA's chip files, RNA-seq counts, and long tables
    with a row per sample and gene, as PCR instruments export them.
    """

    name = "delimited"
    fallback = True

    def recognizes(self, path: Path, head: bytes) -> bool:
        return True

    def read(self, path: Path, role: Role) -> Reading:
        from studyweave.tables.opening import open_lines

        with open_lines(path) as lines:
            return read_table(lines, role)


def read_table(lines: Lines, role: Role, separator: str | None = None) -> Reading:
    from studyweave.tables.delimited import peek_head, read_text_table
    from studyweave.tables.long import read_long_table
    from studyweave.tables.matrix import read_matrix

    if role != "expression":
        table = read_text_table(lines, separator)
        return Reading(samples=table) if role == "samples" else Reading(features=table)
    head = peek_head(lines, separator)
    return as_reading(read_long_table(lines, head) or read_matrix(lines, head))


def as_reading(matrix: Matrix) -> Reading:
    return Reading(matrix.values, matrix.samples, matrix.features, notes=matrix.notes)
