"""Loading 500 files of one sample each, up to a finished collection, beside a loop of read_csv and concat."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from timing import DATA, best_of

from studyweave import load_collection

FILES, DISTINCT = 500, 10
FORMATS = DATA / "formats"


def salmon(rng):
    table = pd.read_csv(FORMATS / "quant.sf", sep="\t")
    table[["TPM", "NumReads"]] *= rng.lognormal(0, 0.3, (len(table), 1))
    return table.to_csv(sep="\t", index=False, float_format="%.6g")


def star(rng, columns=(0, 1, 2, 3)):
    table = pd.read_csv(FORMATS / "ERR458837_subsamp_1ReadsPerGene.out.tab", sep="\t", header=None)
    table[[1, 2, 3]] = rng.poisson(np.random.default_rng(0).lognormal(2, 3, (len(table), 1)) * [2, 1, 1])
    return table[list(columns)].to_csv(sep="\t", index=False, header=False)


def htseq(rng):
    return star(rng, (0, 1))


def timed(pipeline, make, name, column, keys=""):
    with tempfile.TemporaryDirectory() as folder:
        texts = [make(np.random.default_rng(seed)) for seed in range(DISTINCT)]
        paths = [Path(folder, f"s{number}", name) for number in range(FILES)]
        for number, path in enumerate(paths):
            path.parent.mkdir()
            path.write_text(texts[number % DISTINCT])
        studies = Path(folder, "studies.toml")
        studies.write_text(f'[[study]]\nexpression = "*/{name}"\n{keys}')
        header = None if isinstance(column, int) else 0

        def loop():
            return pd.concat(
                [pd.read_csv(path, sep="\t", index_col=0, header=header)[column] for path in paths], axis=1
            )

        return {
            "work": f"{FILES} files from {pipeline}",
            "ours": best_of(lambda: load_collection(studies, need_outcome=False), 2),
            "peer": "pandas' read_csv in a loop, and concat",
            "theirs": best_of(loop, 1),
            "target": 2,
        }


def measure():
    return [
        timed("Salmon", salmon, "quant.sf", "TPM", f'probes = "{FORMATS.as_posix()}/tx2gene.csv"'),
        timed("STAR", star, "ReadsPerGene.out.tab", 1),
        timed("HTSeq", htseq, "counts.txt", 1),
    ]
