"""ComBat beside sva and inmoose, with class as a covariate. It needs `pip install inmoose`."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from inmoose.pycombat import pycombat_norm
from timing import best_of, run_r

from studyweave.api import Context, matrix
from studyweave.loading.merging.build import Study, build_collection
from studyweave_methods.integrators.combat import Combat

SAMPLES, GENES, STUDIES = 2000, 20_000, 10
SVA = """
suppressMessages(library(sva))
size <- as.integer(args[-1])
x <- matrix(readBin(args[1], "double", size[1] * size[2]), size[2])
batch <- rep(seq_len(size[3]), each = size[1] / size[3]); mod <- model.matrix(~ rep(0:1, size[1] / 2))
cat(system.time(suppressMessages(ComBat(x, batch, mod)))[["elapsed"]])
"""


def measure():
    rng, size = np.random.default_rng(0), SAMPLES // STUDIES
    label, ids = np.tile(["a", "b"], size // 2), [f"s{i:04}" for i in range(size)]
    blocks = (
        rng.normal(rng.normal(8, 1, GENES), rng.lognormal(0, 0.3, GENES), (size, GENES))
        for _ in range(STUDIES)
    )
    training = build_collection(
        [
            Study(str(i), pd.DataFrame(block, ids).add_prefix("g"), outcome={"label": label})
            for i, block in enumerate(blocks)
        ]
    )
    step, values = Combat(), matrix(training)
    ours = best_of(lambda: step.apply_training(step.fit(training, Context(training)), training))
    batch, covariates = np.repeat(np.arange(STUDIES), size), pd.DataFrame({"label": np.tile(label, STUDIES)})
    by_gene = np.ascontiguousarray(values.T)
    inmoose = best_of(lambda: pycombat_norm(by_gene, batch, covariates), 1)
    with tempfile.TemporaryDirectory() as folder:
        values.tofile(Path(folder, "values"))
        sva = run_r(SVA, Path(folder, "values"), SAMPLES, GENES, STUDIES)
    work = f"ComBat, {GENES:,} genes x {SAMPLES:,} samples"
    return [
        {"work": work, "ours": ours, "peer": "sva", "theirs": sva, "target": 10},
        {"work": work, "ours": ours, "peer": "inmoose", "theirs": inmoose, "target": 2},
    ]
