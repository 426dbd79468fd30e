"""Each command's time and peak memory, on a real collection and on a simulated one that grows tenfold."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from timing import DATA

SIZES = {
    "6 x 100 x 10,000": (100, 10_000),
    "Ten times the samples": (1000, 10_000),
    "A tenth of the genes": (100, 1000),
}
SIMULATE = """
import sys, studyweave
for name, survival in (("classes", False), ("survival", True)):
    studyweave.simulate(6, *map(int, sys.argv[1:]), effect=0.6, survival=survival, seed=3).write(name)
open("signatures.gmt", "w").write("listed\\t\\t" + "\\t".join(studyweave.simulate(1, 9, int(sys.argv[2])).markers))
"""
IN_PYTHON = """
import sys, time, studyweave
from studyweave.cli.commands import app
def call():
    started = time.perf_counter()
    app(sys.argv[1:], standalone_mode=False)
    return time.perf_counter() - started
call()
print(call(), file=sys.stderr)
"""


def commands(classes, survival, signatures, matrix, files):
    return {
        "`init`": ["init", *files, "--out", "drafted.toml"],
        "`inspect`": ["inspect", classes, "--out", "checks"],
        "`meta`": ["meta", classes, "--out", "pooled"],
        "`meta`, survival": ["meta", survival, "--out", "pooled"],
        "`run --signatures`": [
            "run",
            classes,
            "--recipe",
            "panel-only",
            "--signatures",
            signatures,
            "--out",
            "panel",
        ],
        "`run --horizon`": ["run", survival, "--horizon", "36", "--out", "risk"],
        "`validate`": ["validate", "panel/model.nc", classes, "--out", "tested"],
        "`recalibrate`": ["recalibrate", "panel/model.nc", classes, "--out", "local.nc"],
        "`predict`": ["predict", "panel/model.nc", matrix, "--out", "calls.tsv"],
        "`export`": ["export", "local.nc", "--out", "assay.xlsx"],
    }


def cost(arguments, folder):
    """Seconds in a fresh process, seconds once all is imported, and peak GB."""
    started, quiet = time.perf_counter(), {"cwd": folder, "stdout": subprocess.DEVNULL}
    _, status, usage = os.wait4(
        subprocess.Popen([sys.executable, "-m", "studyweave", *arguments], **quiet).pid, 0
    )
    fresh = time.perf_counter() - started
    assert status == 0
    warm = subprocess.run(
        [sys.executable, "-c", IN_PYTHON, *arguments], stderr=subprocess.PIPE, check=True, **quiet
    )
    return f"{fresh:.1f} s ({float(warm.stderr.split()[-1]):.1f}), {usage.ru_maxrss / 2**20:.1f} GB"


def costs(size):
    with tempfile.TemporaryDirectory() as folder:
        if size is None:
            real = DATA / "tb_control"
            given = (
                real / "studies.toml",
                DATA / "ovarian/survival.toml",
                DATA / "tuberculosis/signatures.tsv",
            )
            listed = commands(*given, real / "GSE42825.expr.tsv.gz", sorted(real.glob("*.tsv*")))
        else:
            subprocess.run([sys.executable, "-c", SIMULATE, *map(str, size)], cwd=folder, check=True)
            given = "classes/studies.toml", "survival/studies.toml", "signatures.gmt", "classes/sim1.expr.tsv"
            listed = commands(*given, sorted(Path(folder).glob("classes/*.tsv")))
        return {name: cost(arguments, folder) for name, arguments in listed.items()}


if __name__ == "__main__":
    columns = {name: costs(size) for name, size in ({"Real": None} | SIZES).items()}
    print(f"| Command | {' | '.join(columns)} |\n|---|{'--:|' * len(columns)}")
    for command in columns["Real"]:
        print(f"| {command} | {' | '.join(column[command] for column in columns.values())} |")
