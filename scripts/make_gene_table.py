"""Remake the bundled gene table from HGNC's complete set, which is CC0.

Download hgnc_complete_set.txt from https://www.genenames.org/download/ and run:

    python scripts/make_gene_table.py hgnc_complete_set.txt
"""

import gzip
import sys
from pathlib import Path

import pandas as pd

TABLE = Path(__file__).parents[1] / "core/studyweave/loading/genes/hgnc.tsv.gz"
COLUMNS = ["symbol", "entrez_id", "ensembl_gene_id", "hgnc_id", "prev_symbol", "alias_symbol"]


def slim_table(complete_set):
    genes = pd.read_csv(complete_set, sep="\t", dtype=str, keep_default_na=False)
    genes = genes[genes["status"] == "Approved"].sort_values("symbol")
    date = max(genes["date_modified"])
    rows = "".join("\t".join(row) + "\n" for row in [COLUMNS, *genes[COLUMNS].to_numpy()])
    return f"# HGNC complete set (CC0), {date}\n{rows}"


if __name__ == "__main__":
    TABLE.write_bytes(gzip.compress(slim_table(sys.argv[1]).encode(), mtime=0))
