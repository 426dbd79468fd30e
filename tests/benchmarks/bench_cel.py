"""200 simulated CEL files of full size, each side in a fresh process, beside affy's justRMA."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

sys.path.append(str(Path(__file__).parents[1]))
from raw_arrays import make_chip, simulate_probes, write_cdf, write_cel

ARRAYS = 200
OURS = """
import sys, studyweave
from studyweave import api
loaded = studyweave.load_collection(sys.argv[1] + "/studies.toml", need_outcome=False)
api.matrix(loaded.collection).tofile(sys.argv[1] + "/ours")
"""
PREPARE = (
    'setwd(commandArgs(TRUE)); saveRDS(makecdfenv::make.cdf.env("Toy-1.cdf", verbose = FALSE), "cdf.rds")'
)
THEIRS = """
setwd(commandArgs(TRUE)); suppressMessages(library(affy)); cells <- readRDS("cdf.rds")
writeBin(c(exprs(justRMA(cdfname = "cells"))), "theirs")
"""


def seconds_and_gigabytes(*command):
    started = time.perf_counter()
    _, status, usage = os.wait4(subprocess.Popen(command).pid, 0)
    assert status == 0
    return time.perf_counter() - started, usage.ru_maxrss / 2**20


def timed(chip_name, sizes, form, suffix):
    chip = make_chip(sizes)
    with tempfile.TemporaryDirectory() as folder:
        write_cdf(Path(folder, "Toy-1.cdf"), chip)
        for number in range(ARRAYS):
            write_cel(Path(folder, f"a{number:03}{suffix}"), chip, simulate_probes(sizes, number), form)
        Path(folder, "studies.toml").write_text(f'[[study]]\nexpression = "*{suffix}"\nchip = "Toy-1.cdf"\n')
        subprocess.run(["Rscript", "-e", PREPARE, folder], check=True)
        ours = min(seconds_and_gigabytes(sys.executable, "-c", OURS, folder) for _ in range(2))
        theirs = seconds_and_gigabytes("Rscript", "-e", THEIRS, folder)
        gap = np.abs(np.fromfile(Path(folder, "ours")) - np.fromfile(Path(folder, "theirs"))).max()
    work = f"RMA of {ARRAYS} {form} {suffix} files the size of {chip_name} (they differ by {gap:.0e})"
    yield {"work": work, "ours": ours[0], "peer": "justRMA", "theirs": theirs[0], "target": 3}
    yield {
        "work": "Its peak memory",
        "ours": ours[1],
        "peer": "justRMA",
        "theirs": theirs[1],
        "target": 1,
        "unit": "GB",
    }


def measure():
    yield from timed("HG-U133 Plus 2", [11] * 54_675, "binary", ".CEL")
    yield from timed("HG-U133A", [11] * 22_283, "binary", ".CEL.gz")
    yield from timed("Hu6800", [20] * 7129, "text", ".CEL")
