"""Files that list genes."""

import re
from itertools import islice
from pathlib import Path

import pandas as pd

from studyweave.data.result_tables import result_table
from studyweave.errors import StudyweaveError
from studyweave.tables.delimited import clean_cell, read_rows
from studyweave.tables.names import ID_HEADINGS, plain
from studyweave.tables.opening import open_lines

_LINES_TO_TELL_A_LIST = 50


def read_gene_list(path: Path) -> list[str] | None:
    """The genes of a file with one on each line, below any heading. None if the file is anything else."""
    if not path.is_file():
        return None
    with open_lines(path, "replace") as lines:
        cells = (clean_cell(line.strip("\t,; ")).strip('"') for line in lines)
        head = list(islice(filter(None, cells), _LINES_TO_TELL_A_LIST))
        if not head or any(re.search(r"[\s,;\0]", cell) for cell in head[1:] or head):
            return None
        genes = [*head, *filter(None, cells)]
    return genes[1:] if plain(genes[0]) in ID_HEADINGS or " " in genes[0] else genes


def read_gene_sets(path: str | Path) -> pd.DataFrame:
    """A row for each `gene_set` and `gene`. Each line of the file has a name, a description and genes."""
    pairs: dict[tuple[str, str], None] = {}
    with open_lines(Path(path)) as lines:
        for number, cells in read_rows(lines, "\t"):
            if len(cells) < 2 or not cells[0]:
                raise StudyweaveError(
                    f"{path}, line {number}: a GMT line has a name, a description and genes, with tabs between."
                )
            pairs.update(dict.fromkeys((cells[0], gene) for gene in cells[2:] if gene))
    if not pairs:
        raise StudyweaveError(f"{path} holds no gene sets. A GMT line has a name, a description and genes.")
    return result_table("gene_sets", pairs)
