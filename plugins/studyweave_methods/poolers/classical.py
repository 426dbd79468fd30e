"""Each gene pooled by itself."""

from typing import Literal

import numpy as np
from attrs import frozen

from studyweave import api
from studyweave_methods.kernels.significance import two_sided_p
from studyweave_methods.poolers.within_study import ModelsWithinStudies


@frozen
class Classical(ModelsWithinStudies):
    """Pool each gene by itself with random effects and a z-test, as metafor's `rma` does.

    The null hypothesis is that the mean true effect is 0. The variance between studies is taken as known, though a
    few studies hardly show it.
    """

    name = "classical"

    estimator: Literal["reml", "dersimonian-laird"] = api.option(
        "reml", "How the variance between studies is estimated"
    )

    def pool(self, studies: api.StudyEffects) -> api.PooledEffects:
        from studyweave_methods.kernels.differential.pooling import pool_effects

        pooled, is_seen = (
            pool_effects(studies.effect, studies.variance, self.estimator == "reml"),
            np.isfinite(studies.effect),
        )
        z, left_out = pooled.effect / pooled.error, np.full(studies.effect.shape, np.inf)
        for study, seen in enumerate(is_seen & (pooled.n_studies > 1)):
            effects = np.where(np.arange(len(is_seen))[:, None] == study, np.nan, studies.effect)
            rest = pool_effects(effects, studies.variance, self.estimator == "reml")
            left_out[study, seen] = (np.sign(z) * rest.effect / rest.error)[seen]
        return api.PooledEffects(
            effect=pooled.effect,
            se=pooled.error,
            tau2=pooled.tau2,
            i2=pooled.i2,
            statistic=z,
            p_value=two_sided_p(z),
            worst_p_value=np.where(pooled.n_studies > 1, two_sided_p(left_out.min(axis=0).clip(0)), np.nan),
            worst_without=np.where(pooled.n_studies > 1, left_out.argmin(axis=0), -1),
            caution=(
                "Where studies differ, the classical z-test gives too many small p-values, the more so the "
                "fewer they are."
            ),
        )
