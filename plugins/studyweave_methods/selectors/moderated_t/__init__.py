"""Differential expression as limma tests it."""

import numpy as np
from attrs import frozen

from studyweave import api
from studyweave_methods.kernels.regression import class_design, common_slopes
from studyweave_methods.kernels.significance import with_fdr


@frozen
class ModeratedT(api.Selector):
    """Rank genes by limma's moderated t, or its moderated F with more than two classes.

    The model is class plus an intercept for each study, so shifts between studies do not count as markers.
    The score is |t|, or the square root of F. Each `log_fold_change` is against the reference class.
    """

    name = "moderated-t"
    accepts_gaps = True

    by_study: bool = api.option(True, "Compare classes within studies; if not, the studies are pooled as one")

    def select(self, training: api.Collection, context: api.Context) -> api.Selection:
        from scipy.special import fdtrc

        from studyweave_methods.selectors.moderated_t.moderation import moderate_variances

        studies = list(context.per_study(_sums).values()) if self.by_study else [_sums(training)]
        slopes, n_slopes = common_slopes(studies)
        if not n_slopes.any():
            raise api.UnsuitableDataError(
                "moderated-t compares classes within studies, and class is confounded with study: none has "
                "two classes. Add a study that has, or set moderated-t.by_study=false and accept that "
                "differences between the studies will pass for markers."
            )
        explained = np.sum([study.explained_squares(slopes) for study in studies], axis=0)
        residual = np.sum([study.residual_squares(slopes) for study in studies], axis=0)
        freedom = np.sum([np.maximum(study.count - 1, 0) for study in studies], axis=0) - n_slopes
        variance, freedom = moderate_variances(residual, freedom)
        f = np.maximum(explained, 0) / np.where((variance > 0) & (n_slopes > 0), n_slopes * variance, np.inf)

        cases = api.class_names(training)[1:]
        if len(cases) == 1:
            columns = {"t": np.sign(slopes[:, 0]) * np.sqrt(f), "log_fold_change": slopes[:, 0]}
        else:
            columns = {"f": f} | {
                f"log_fold_change_{name}": own for name, own in zip(cases, slopes.T, strict=True)
            }
        return api.Selection(
            api.rank_genes(training, np.sqrt(f), **with_fdr(fdtrc(n_slopes, freedom, f)), **columns)
        )


def _sums(study: api.Collection) -> api.GeneSums:
    return api.gene_sums(api.matrix(study), class_design(api.class_codes(study), len(api.class_names(study))))
