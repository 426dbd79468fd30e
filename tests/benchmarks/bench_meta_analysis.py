"""Random-effects pooling beside PyMARE, which also takes all genes at once. It needs `pip install pymare`."""

import numpy as np
from pymare.estimators import DerSimonianLaird, VarianceBasedLikelihoodEstimator
from timing import best_of

from studyweave_methods.kernels.differential.pooling import pool_effects

STUDIES, GENES = 10, 20_000


def measure():
    rng = np.random.default_rng(0)
    variances = rng.uniform(0.02, 0.3, (STUDIES, GENES))
    effects = rng.normal(rng.normal(0, 0.5, GENES), np.sqrt(variances + rng.exponential(0.1, GENES)))
    peers = {"REML": VarianceBasedLikelihoodEstimator(method="reml"), "DerSimonian-Laird": DerSimonianLaird()}
    return [
        {
            "work": f"Meta-analysis, {name}, {GENES:,} genes x {STUDIES} studies",
            "ours": best_of(lambda name=name: pool_effects(effects, variances, name == "REML")),
            "peer": "PyMARE",
            "theirs": best_of(lambda peer=peer: peer.fit(y=effects, v=variances, X=np.ones((STUDIES, 1))), 2),
            "target": 2,
        }
        for name, peer in peers.items()
    ]
