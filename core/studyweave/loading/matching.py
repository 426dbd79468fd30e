"""Match a matrix's ids to the rows of a sample sheet or probe table."""

import re
from collections import Counter
from collections.abc import Sequence

import pandas as pd
from attrs import frozen

from studyweave.errors import StudyweaveError, name_some
from studyweave.findings import Findings
from studyweave.tables.names import ID_HEADINGS, plain

# R puts an X before a digit, a column of numbers gains ".0", and arrays are often named after their files.
_ADDED_BY_TOOLS = re.compile(r"^x(?=\d)|(?<=\d)\.0$|\.cel(\.gz)?$")
_AS_DOTS = str.maketrans("-_ /:", ".....")


def loose(name: str) -> str:
    """An id without the changes that R and spreadsheets make."""
    return _ADDED_BY_TOOLS.sub("", name.casefold()).translate(_AS_DOTS)


@frozen
class Match:
    ids: list[str]  # for each row of the table, the matrix's id that it describes, or ""
    count: int  # of distinct ids found
    heading: str
    respelled: tuple[tuple[str, str], ...] = ()


def match_rows(ids: Sequence[str], table: pd.DataFrame, source: object) -> Match:
    """Match by the first column or, where that does not hold the ids, by the column that does."""
    wanted = set(ids) - {""}
    first = _match(wanted, table.index.tolist(), str(table.index.name or ""))
    if first.count and plain(first.heading) in ID_HEADINGS:
        return first
    others = [_match(wanted, column.tolist(), str(name)) for name, column in table.items()]
    # Numbers in any column can equal ids by chance, but then they repeat.
    others = [m for m in others if plain(m.heading) in ID_HEADINGS or sum(map(bool, m.ids)) == m.count]

    def fit_of(match: Match) -> tuple[int, bool]:
        return match.count, plain(match.heading) in ID_HEADINGS

    best = max([first, *others], key=fit_of)
    rivals = [match.heading for match in others if fit_of(match) == fit_of(best) and match.ids != best.ids]
    if rivals:
        columns = name_some([best.heading or "the unnamed first one", *rivals])
        raise StudyweaveError(
            f"{source}: the matrix's ids fit several columns: {columns}. "
            "Move the right one to the front, and head it 'sample' or 'id'."
        )
    return best


def require_match(
    ids: Sequence[str], table: pd.DataFrame, source: object, what: str, findings: Findings
) -> Match:
    match = match_rows(ids, table, source)
    if not match.count:
        raise StudyweaveError(
            f"{source} has none of the matrix's {what} ids. The matrix has {name_some(ids, 4)}, and this table "
            f"has {name_some(table.index, 4)}. Put the matrix's ids in its first column."
        )
    if match.heading != str(table.index.name or ""):
        findings.note(f"{source}: {what}s were matched by the column {match.heading!r}.")
    if match.respelled:
        theirs, ours = match.respelled[0]
        findings.note(
            f"{source}: {len(match.respelled):,} {what} ids were matched despite their spelling, "
            f"such as {theirs} to {ours}."
        )
    return match


def _match(wanted: set[str], cells: list[str], heading: str) -> Match:
    ids = [cell if cell in wanted else "" for cell in cells]
    unmatched = {name: loose(name) for name in wanted.difference(ids)}
    uses = Counter(unmatched.values())
    spelling = {key: name for name, key in unmatched.items() if uses[key] == 1}
    if spelling:
        ids = [name or spelling.get(loose(cell), "") for name, cell in zip(ids, cells, strict=True)]
    respelled = sorted({(cell, name) for cell, name in zip(cells, ids, strict=True) if name and name != cell})
    return Match(ids, len(set(ids) - {""}), heading, tuple(respelled))
