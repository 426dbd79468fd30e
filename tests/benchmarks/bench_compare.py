"""One `compare` of a grid beside a `run` of each cell, through the command line. It checks the numbers too."""

import subprocess
import sys
import tempfile
from itertools import product
from pathlib import Path

import pandas as pd
from timing import DATA, best_of

INTEGRATORS = ["none", "distran", "combat", "rank-contingency"]
GRIDS = [["gsfld", "moderated-t", "meta-analysis"], ["gsrf", "gsfld", "chi-square"]]


def seconds(command, out, *options):
    line = [
        sys.executable,
        "-m",
        "studyweave",
        command,
        DATA / "bladder/studies.toml",
        "--out",
        out,
        *options,
    ]
    return best_of(lambda: subprocess.run([*line, "--genes", "15"], check=True, capture_output=True), 1)


def measure_grid(selectors, folder):
    grid = "--integrator", ",".join(INTEGRATORS), "--selector", ",".join(selectors)
    plain = seconds("compare", folder / "plain", *grid, "--no-nested")
    nested = seconds("compare", folder / "nested", *grid)
    tables = [pd.read_csv(folder / out / "comparison.tsv", sep="\t") for out in ("nested", "plain")]
    assert tables[0]["value"].equals(tables[1]["value"])
    cells = tables[0].groupby("pipeline")["value"]
    runs = 0
    for integrator, selector in product(INTEGRATORS, selectors):
        runs += seconds("run", folder / "run", "--integrator", integrator, "--selector", selector)
        alone = pd.read_csv(folder / "run/validation.tsv", sep="\t")["value"]
        assert list(cells.get_group(f"{integrator}+{selector}+15 genes")) == list(alone)
    work = f"`compare` on the bladder studies, 4 integrators by {', '.join(selectors)}"
    return [
        {"work": name, "ours": ours, "peer": "12 `run`s", "theirs": runs, "target": target}
        for name, ours, target in ((work, nested, 1), ("The same with `--no-nested`", plain, 1.5))
    ]


def measure():
    for selectors in GRIDS:
        with tempfile.TemporaryDirectory() as folder:
            yield from measure_grid(selectors, Path(folder))
