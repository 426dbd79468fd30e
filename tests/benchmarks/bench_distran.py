"""disTran beside qnorm, which is handed the reference profile. It needs `pip install qnorm`."""

import numpy as np
import pandas as pd
import qnorm
from timing import best_of

from studyweave.api import Context, matrix
from studyweave.loading.merging.build import Study, build_collection
from studyweave_methods.integrators.distran import DisTran

SAMPLES, GENES = 2000, 20_000


def measure():
    values = pd.DataFrame(np.random.default_rng(0).normal(8, 2, (SAMPLES, GENES)))
    label = np.resize(["normal", "tumour"], SAMPLES)
    study = build_collection(
        [Study("a", values.add_prefix("g").add_prefix("s", axis=0), outcome={"label": label})]
    )
    step = DisTran()
    profile = step.fit(study, Context(study))["profile"].values
    by_gene = matrix(study).T  # each sample contiguous, which is qnorm's faster layout
    qnorm.quantile_normalize(by_gene[:, :4], target=profile)
    return [
        {
            "work": f"disTran, {GENES:,} genes x {SAMPLES:,} samples",
            "ours": best_of(lambda: step.apply(step.fit(study, Context(study)), study), 2),
            "peer": "qnorm",
            "theirs": best_of(lambda: qnorm.quantile_normalize(by_gene, target=profile), 2),
            "target": 2,
        }
    ]
