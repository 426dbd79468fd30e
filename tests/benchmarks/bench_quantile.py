"""Quantile normalization beside qnorm. It needs `pip install qnorm`."""

import numpy as np
import pandas as pd
import qnorm
from timing import best_of

from studyweave.api import make_state, matrix
from studyweave.loading.merging.build import Study, build_collection
from studyweave_methods.normalizers.between_arrays import Quantile

SAMPLES, GENES = 2000, 20_000


def measure():
    values = pd.DataFrame(np.random.default_rng(0).normal(8, 2, (SAMPLES, GENES)))
    study = build_collection([Study("a", values.add_prefix("g").add_prefix("s", axis=0))])
    by_gene = matrix(study).T  # each sample contiguous, which is qnorm's faster layout
    qnorm.quantile_normalize(by_gene[:, :4])
    return [
        {
            "work": f"Quantile normalization, {GENES:,} genes x {SAMPLES:,} samples",
            "ours": best_of(lambda: Quantile().apply(make_state(), study), 5),
            "peer": "qnorm",
            "theirs": best_of(lambda: qnorm.quantile_normalize(by_gene), 5),
            "target": 2,
        }
    ]
