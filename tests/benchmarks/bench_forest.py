"""One forest with permutation importance beside ranger, both on two threads; and how GSRF's time grows."""

import tempfile
from pathlib import Path

import numpy as np
from timing import best_of, run_r

from studyweave import PanelSelector
from studyweave_methods.kernels.forest.training import ForestData, tree_seeds

JOBS = 2
RANGER = """
size <- as.integer(args[-1]); table <- matrix(readBin(args[1], "double", size[1] * (size[2] + 1)), size[1])
x <- table[, -1]; colnames(x) <- paste0("g", seq_len(ncol(x))); y <- factor(table[, 1]); library(ranger)
cat(system.time(ranger(x = x, y = y, num.trees = size[3], num.threads = size[4], importance = "permutation",
                       write.forest = FALSE, verbose = FALSE))[["elapsed"]])
"""


def simulate(n, n_genes, n_classes=2, effect=0.7):
    rng, labels = np.random.default_rng(0), np.arange(n) % n_classes
    values = rng.normal(size=(n, n_genes))
    values[:, :50] += effect * rng.normal(size=(n_classes, 50))[labels]
    return values, labels


def beside_ranger(what, values, labels, trees):
    def grow():
        data = ForestData.of(values, labels, labels.max() + 1, JOBS)
        data.importance(tree_seeds(np.random.default_rng(0), trees), JOBS)

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table")
        np.c_[labels, values].T.tofile(path)
        theirs = run_r(RANGER, path, *values.shape, trees, JOBS)
    work = f"{trees:,} trees with importance, {len(values):,} samples x {values.shape[1]:,} genes, {what}"
    return {"work": work, "ours": best_of(grow), "peer": "ranger", "theirs": theirs, "target": 5}


def growth(what, small, large):
    selector = PanelSelector(selector="gsrf", options={"trees": 1000}, n_jobs=JOBS, random_state=0)
    before, after = (best_of(lambda data=data: selector.fit(*data), 1) for data in (small, large))
    work = f"GSRF with 1,000 trees a step, from {what}"
    return {"work": work, "ours": after, "peer": "12x the smaller job", "theirs": 12 * before, "target": 1}


def measure():
    small = simulate(200, 2000)
    return [
        beside_ranger("2 classes", *simulate(2000, 2000), 1000),
        beside_ranger("5 classes", *simulate(300, 2000, 5), 5000),
        beside_ranger("noise labels", *simulate(300, 2000, effect=0), 5000),
        growth("200 to 2,000 samples", small, simulate(2000, 2000)),
        growth("2,000 to 20,000 genes", small, simulate(200, 20_000)),
    ]
