"""The Cox screen beside a loop over R's coxph.fit."""

import tempfile
from pathlib import Path

import numpy as np
from timing import best_of, run_r

from studyweave_methods.kernels.survival.cox import cox_screen

SAMPLES, GENES = 200, 20_000
LOOP = """
library(survival)
x <- matrix(readBin(args[1], "double", file.size(args[1]) / 8), as.integer(args[2]))
y <- Surv(x[, 1], x[, 2]); control <- coxph.control()
cat(system.time(for (gene in 3:ncol(x)) {
  coxph.fit(x[, gene, drop = FALSE], y, NULL, NULL, NULL, control, NULL, "efron", NULL, resid = FALSE)
})[["elapsed"]])
"""


def measure():
    rng = np.random.default_rng(0)
    risk = rng.normal(size=SAMPLES)
    values = rng.normal(8, 1, (SAMPLES, GENES)) + np.outer(risk, rng.normal(0, 0.2, GENES))
    time, event = np.ceil(rng.exponential(40 * np.exp(-risk))), rng.random(SAMPLES) < 0.6
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "values")
        np.vstack([time, event, values.T]).tofile(path)
        theirs = run_r(LOOP, path, SAMPLES)
    ours = best_of(lambda: cox_screen(values, time, event))
    work = f"Cox screen, {GENES:,} genes x {SAMPLES} samples"
    return [{"work": work, "ours": ours, "peer": "R coxph.fit loop", "theirs": theirs, "target": 10}]
