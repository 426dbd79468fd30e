"""Genes in the order that a lasso takes them up."""

import numpy as np
from attrs import frozen

from studyweave import api

# glmnet's path for more genes than samples.
_PENALTY_SHARES = np.geomspace(1, 0.01, 100)
_GENES_FOLLOWED = 50


@frozen
class Lasso(api.Selector):
    """Rank genes by when they enter the path of an L1-penalized logistic regression, as glmnet fits it.

    Genes are standardized, and more than two classes make the model multinomial. The score is the largest
    penalty at which a gene has a coefficient. The path stops once 50 genes, or the panel's number if that is
    more, have entered; the rest follow by how near they were to entering.
    """

    name = "lasso"
    score_meaning = "the largest penalty at which a gene enters the lasso"

    balanced: bool = api.option(True, "Give each class the same total weight")

    def select(self, training: api.Collection, context: api.Context) -> api.Selection:
        from studyweave_methods.selectors.lasso.path import lasso_path

        values, codes = api.matrix(training), api.class_codes(training)
        counts = np.bincount(codes)
        entry, first_size = np.zeros(values.shape[1]), np.zeros(values.shape[1])
        for step in lasso_path(
            values, codes, 1 / counts if self.balanced else np.ones(len(counts)), _PENALTY_SHARES[1:]
        ):
            size = np.abs(step.coefficients).max(axis=1)
            enters = (size > 0) & (entry == 0)
            entry[enters], first_size[enters] = step.penalty, size[enters]
            if np.count_nonzero(entry) >= max(context.panel_size or 0, _GENES_FOLLOWED):
                break
        score = np.where(entry > 0, entry, np.minimum(step.pull, step.penalty))
        genes = api.rank_genes(training, score, entered=entry > 0, first_coefficient=first_size)
        # Of genes that enter in the same step, the one that has grown most came first.
        order = ["score", "first_coefficient"]
        return api.Selection(genes.sort_values(order, ascending=False, kind="stable", ignore_index=True))
