"""Minimal-entropy cuts beside fimdlp's C++ core. It needs `pip install fimdlp`."""

import numpy as np
from fimdlp.cppfimdlp import CFImdlp
from timing import best_of

from studyweave_methods.kernels.contingency.discretize import Design

SAMPLES, GENES = 200, 20_000


def measure():
    rng = np.random.default_rng(0)
    label = np.arange(SAMPLES) % 3
    values = rng.normal(size=(SAMPLES, GENES)) + np.outer(label, rng.normal(0, 0.7, GENES))
    design = Design([slice(0, SAMPLES)], [label], 3)
    # Lists are what its binding reads fastest, and making them is not counted.
    genes, labels = values.T.tolist(), label.tolist()

    def ours():
        return [design.cuts(design.ranks(values[:, block]), "entropy") for block in design.blocks(GENES)]

    def theirs():
        cutter = CFImdlp()
        return [cutter.fit(gene, labels).get_cut_points() for gene in genes]

    work = f"Minimal entropy, {GENES:,} genes x {SAMPLES} samples"
    return [
        {"work": work, "ours": best_of(ours), "peer": "fimdlp", "theirs": best_of(theirs, 2), "target": 2}
    ]
