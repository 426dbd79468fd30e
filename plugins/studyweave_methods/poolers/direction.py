"""The default test of `meta`."""

import numpy as np
from attrs import frozen

from studyweave import api
from studyweave_methods.kernels.significance import two_sided_p
from studyweave_methods.poolers.within_study import ModelsWithinStudies


@frozen
class Direction(ModelsWithinStudies):
    """Test whether a gene's effects lean one way, against a spread between studies that is learnt from all genes.

    The null hypothesis is that the true effect in a study is as likely up as down. The genes whose signs disagree
    show how large such effects get in each study, and how much that differs between genes, as limma's prior does
    for variances. The statistic is the weighted mean effect over its error under that spread. No effect counts for
    more than two standard deviations above all the others, so one study cannot carry a gene. The effect and its
    intervals are by random effects, with each study's learnt variance and, by REML, any more that the gene shows.
    """

    name = "direction"
    is_default = True

    def pool(self, studies: api.StudyEffects) -> api.PooledEffects:
        from studyweave_methods.kernels.differential.direction import NullSpread, leaning, learn_spread
        from studyweave_methods.kernels.differential.pooling import pool_effects

        caution = ""
        if (null := learn_spread(studies.effect, studies.null_variance)) is None:
            null = NullSpread.of_sampling_alone(len(studies.effect))
            caution = (
                "Too few genes disagree between the studies to show how much studies differ. So the p-values test only "
                "that a gene has no effect in any of them."
            )
        spreads = np.sqrt(studies.null_variance + null.tau2[:, None])
        z, least, without = leaning(studies.effect.T.copy(), spreads.T.copy())

        pooled = pool_effects(
            studies.effect, studies.variance + null.tau2[:, None], restricted_likelihood=True
        )
        precision = np.nan_to_num(1 / (studies.variance + null.tau2[:, None]))
        total = precision.sum(axis=0)
        learnt = null.tau2 @ precision / total
        z = null.as_normal(z, pooled.n_studies)
        return api.PooledEffects(
            effect=pooled.effect,
            se=pooled.error,
            tau2=pooled.tau2 + learnt,
            i2=100 * (pooled.tau2 + learnt) / (pooled.tau2 + pooled.n_studies / total),
            statistic=z,
            p_value=two_sided_p(z),
            worst_p_value=two_sided_p(null.as_normal(np.maximum(least, 0), pooled.n_studies - 1)),
            worst_without=without,
            caution=caution,
        )
