"""The tests of `meta` on simulated studies: python tests/benchmarks/meta_null.py.

A tenth of the genes have a mean effect of 0.8. Every gene's true effects vary between studies as the scenario says.
"""

import sys
from itertools import product

import numpy as np
import pandas as pd
from attrs import astuple
from joblib import Parallel, delayed

from studyweave import api
from studyweave.plugin.registry import registry
from studyweave.stats.intervals import Z

N_GENES, N_TRUE, N_REPEATS = 3000, 300, 100
SCENARIOS = {
    "none": lambda rng, k: 0,
    "alike": lambda rng, k: 0.3,
    "by gene": lambda rng, k: rng.uniform(0, 0.6, N_GENES),
    "by gene, skewed": lambda rng, k: rng.lognormal(np.log(0.2), 0.7, N_GENES),
    "a tenth of genes": lambda rng, k: 0.8 * (rng.random(N_GENES) < 0.1),
    "one odd study": lambda rng, k: np.array([1] + [0.1] * (k - 1))[:, None],
}


def simulated(pooler, scenario, n_studies, seed):
    rng = np.random.default_rng(seed)
    means = np.append(rng.choice([-0.8, 0.8], N_TRUE), np.zeros(N_GENES - N_TRUE))
    effects = means + SCENARIOS[scenario](rng, n_studies) * rng.normal(size=(n_studies, N_GENES))
    estimates = []
    for own in effects:
        is_case = np.arange(size := rng.integers(16, 100)) < size * rng.uniform(0.3, 0.7)
        values = (rng.normal(size=(size, N_GENES)) + np.outer(is_case, own)) * rng.lognormal(0, 0.4, N_GENES)
        estimates.append(
            pooler.estimate(api.StudyDesign(values, False, is_case, np.zeros((size, 0)), np.arange(size)))
        )
    pooled = pooler.pool(
        api.StudyEffects(*np.array([astuple(one, recurse=False) for one in estimates]).swapaxes(0, 1))
    )
    is_found = api.false_discovery_rates(pooled.p_value) < 0.05
    return {
        "pooler": pooler.name,
        "scenario": scenario,
        "studies": n_studies,
        "null under 0.05": (pooled.p_value[N_TRUE:] < 0.05).mean(),
        "false discoveries": is_found[N_TRUE:].sum() / max(is_found.sum(), 1),
        "found": is_found[:N_TRUE].mean(),
        "interval holds": (np.abs(pooled.effect - means) < Z * pooled.se).mean(),
    }


if __name__ == "__main__":
    poolers = [registry().create("pooler", name) for name in sys.argv[1:] or ("direction", "classical")]
    cells = product(poolers, SCENARIOS, (2, 3, 5, 10), range(N_REPEATS))
    table = pd.DataFrame(Parallel(-1)(delayed(simulated)(*cell) for cell in cells))
    means = table.groupby(["pooler", "scenario", "studies"], sort=False).mean().unstack()
    print((100 * means).round(1).to_string())
