"""SeqKNN beside a plain loop, and beside R's impute.knn, which is not sequential and searches only clusters."""

import tempfile
from pathlib import Path

import numpy as np
from timing import best_of, run_r

from studyweave_methods.normalizers.seqknn.imputation import impute_sequentially

SAMPLES, GENES, MISSING = 60, 10_000, 0.02
IMPUTE = """
x <- t(matrix(readBin(args[1], "double", file.size(args[1]) / 8), as.integer(args[2])))
x[is.na(x)] <- NA
cat("", system.time(impute::impute.knn(x, 10))[["elapsed"]])
"""


def plain_loop(genes):
    """For each gene in turn, one NumPy expression for its distance to every donor."""
    genes = genes[np.argsort(np.isnan(genes).sum(axis=1), kind="stable")]
    for place in np.flatnonzero(np.isnan(genes).any(axis=1)):
        gaps = np.isnan(genes[place])
        distance = np.square(genes[:place] - np.nan_to_num(genes[place])) @ ~gaps
        nearest = np.argpartition(distance, 10)[:10]
        genes[place, gaps] = np.average(genes[nearest], 0, 1 / distance[nearest])[gaps]


def measure():
    rng = np.random.default_rng(0)
    genes = rng.normal(size=(GENES, 5)) @ rng.normal(size=(5, SAMPLES)) / 2 + rng.normal(
        8, 1, (GENES, SAMPLES)
    )
    genes[rng.random(genes.shape) < MISSING] = np.nan
    values = np.ascontiguousarray(genes.T)
    with tempfile.TemporaryDirectory() as folder:
        genes.tofile(Path(folder, "genes"))
        impute = run_r(IMPUTE, Path(folder, "genes"), SAMPLES)
    work = f"SeqKNN, {GENES:,} genes x {SAMPLES} samples, {MISSING:.0%} missing"
    ours = best_of(lambda: impute_sequentially(values, 10))
    return [
        {
            "work": work,
            "ours": ours,
            "peer": "NumPy loop",
            "theirs": best_of(lambda: plain_loop(genes), 1),
            "target": 10,
        },
        {"work": work, "ours": ours, "peer": "R impute.knn", "theirs": impute, "target": 2},
    ]
