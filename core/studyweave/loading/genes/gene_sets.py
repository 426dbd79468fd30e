"""Gene sets from a GMT file."""

from pathlib import Path

import pandas as pd

from studyweave.data.result_tables import result_table
from studyweave.errors import StudyweaveError
from studyweave.tables.delimited import read_rows
from studyweave.tables.opening import open_lines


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
