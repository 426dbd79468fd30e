"""Reading a large matrix beside data.table, and the memory that a compendium takes to load."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
from timing import run_r

GENES = 20_000
FREAD = """library(data.table)
cat(system.time(fread(args[1], nThread = as.integer(args[2])))[["elapsed"]])"""
READ = """import sys, time
from pathlib import Path
from studyweave.loading.files import read_file
started = time.perf_counter()
read_file(Path(sys.argv[1]), "expression")
print(time.perf_counter() - started)"""
PEAK = """import sys
from studyweave.loading.collection_file.load import load_collection
load_collection(sys.argv[1], need_outcome=False)
print(next(line for line in open("/proc/self/status") if line.startswith("VmHWM")).split()[1])"""


def write_tsv(path, n_samples):
    values = np.random.default_rng(0).normal(8, 2, (n_samples, GENES)).round(5)
    columns = {"gene": [f"G{row}" for row in range(GENES)]} | {
        f"s{n}": column for n, column in enumerate(values)
    }
    pa.csv.write_csv(pa.table(columns), path, pa.csv.WriteOptions(delimiter="\t", quoting_style="none"))


def reading_speed(folder):
    path = folder / "large.tsv"
    write_tsv(path, 2_000)
    return {
        "work": "Read a TSV of 20,000 genes x 2,000 samples in a fresh process",
        "ours": min(float(subprocess.check_output([sys.executable, "-c", READ, path])) for _ in range(3)),
        "peer": "data.table's fread, all cores",
        "theirs": min(run_r(FREAD, path, os.cpu_count()) for _ in range(3)),
        "target": 1,
    }


def loading_memory(folder):
    write_tsv(folder / "study.tsv", 200)
    studies = "".join(f'[[study]]\nname = "study{n}"\nexpression = "study.tsv"\n' for n in range(50))
    (folder / "studies.toml").write_text(studies)
    kibibytes = int(subprocess.check_output([sys.executable, "-c", PEAK, folder / "studies.toml"]))
    return {
        "work": "Peak memory to load 50 studies of 200 x 20,000",
        "ours": kibibytes * 1024 / 1e9,
        "peer": "3 times the float32 matrix",
        "theirs": 3 * 4 * 50 * 200 * GENES / 1e9,
        "unit": "GB",
        "target": 1,
    }


def measure():
    with tempfile.TemporaryDirectory() as folder:
        return [reading_speed(Path(folder)), loading_memory(Path(folder))]
