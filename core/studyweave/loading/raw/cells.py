"""The tables of cells in text CEL and CDF files."""

import pyarrow as pa
from pyarrow import csv

from studyweave.data.collection import Array


def cell_columns(table: bytes | bytearray, kinds: dict[str, str]) -> list[Array]:
    """These columns of a tab-separated table under its header. Rows may end before their last, empty columns."""
    headings = table[: table.index(b"\n")].decode("latin-1").split()
    types = {f"f{headings.index(name)}": kind for name, kind in kinds.items()}
    read = csv.read_csv(
        pa.BufferReader(table),
        csv.ReadOptions(skip_rows=1, autogenerate_column_names=True, use_threads=False),
        csv.ParseOptions(delimiter="\t", quote_char=False),
        csv.ConvertOptions(column_types=types, include_columns=list(types), null_values=[]),
        memory_pool=pa.system_memory_pool(),  # Arrow's own would hold on to what is freed
    )
    return [column.to_numpy() for column in read.columns]
