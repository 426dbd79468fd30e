"""Delimited text, the format of last resort."""

from __future__ import annotations

from pathlib import Path

from attrs import frozen

from studyweave import api, tables


@frozen
class Delimited(api.Reader):
    """Tables separated by tabs, commas, semicolons or spaces, plain or gzip.

    This covers R's write.table, cBioPortal's tables, GSEA's chip files, RNA-seq counts, and long tables
    with a row per sample and gene, as PCR instruments export them.
    """

    name = "delimited"
    fallback = True

    def recognizes(self, path: Path, head: bytes) -> bool:
        return True

    def read(self, path: Path, role: api.Role) -> api.Reading:

        with tables.open_lines(path) as lines:
            return read_table(lines, role)


def read_table(lines: tables.Lines, role: api.Role, separator: str | None = None) -> api.Reading:

    if role != "expression":
        table = tables.read_text_table(lines, separator)
        return api.Reading(samples=table) if role == "samples" else api.Reading(features=table)
    head = tables.peek_head(lines, separator)
    return as_reading(tables.read_long_table(lines, head) or tables.read_matrix(lines, head))


def as_reading(matrix: tables.Matrix) -> api.Reading:
    return api.Reading(matrix.values, matrix.samples, matrix.features, notes=matrix.notes)
