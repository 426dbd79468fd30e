"""Fisher's exact test beside a loop over SciPy's."""

import numpy as np
from scipy.stats import fisher_exact
from timing import best_of

from studyweave_methods.kernels.contingency.discretize import Design
from studyweave_methods.kernels.contingency.fisher import fisher_test

GENES = 20_000


def measure():
    rng = np.random.default_rng(0)
    labels = [np.repeat([0, 1], sizes) for sizes in ([35, 43], [37, 39])]
    values = rng.normal(size=(154, GENES)) + np.outer(np.concatenate(labels), rng.normal(0, 0.5, GENES))
    design = Design([slice(0, 78), slice(78, 154)], labels, 2)
    cases = {
        "rank groups": design.summed_tables(design.groups(design.ranks(values), "class-sizes")),
        "no margins shared": rng.integers(1, 78, (GENES, 2, 2)),
    }
    return [
        {
            "work": f"Fisher's test, {GENES:,} 2 x 2 tables, {name}",
            "ours": best_of(lambda tables=tables: fisher_test(tables)),
            "peer": "SciPy fisher_exact loop",
            "theirs": best_of(lambda tables=tables: [fisher_exact(table) for table in tables], 1),
            "target": 100,
        }
        for name, tables in cases.items()
    ]
