"""Survival genes that should carry to a new study."""

import numpy as np
from attrs import frozen
from attrs.validators import ge, le

from studyweave import api
from studyweave_methods.kernels.significance import two_sided_p, with_fdr
from studyweave_methods.kernels.transfer.constants import CONSTANTS
from studyweave_methods.kernels.transfer.hazard import hazards_of
from studyweave_methods.kernels.transfer.knowledge import knowledge_of
from studyweave_methods.selectors.agreement import WeighingSelector, weighted_selection


@frozen
class TransferHazard(WeighingSelector):
    """Choose the genes that best stand for a broad risk signature.

    Cox score tests are pooled over studies, each weighed as in `transfer`. With the few events of most studies, the
    top of that list is largely luck, while a signature of the best hundred genes is far steadier. So those genes are
    scored mainly by their correlation, within studies, with that signature. `z`, `p_value` and `fdr` weigh studies
    by their events alone, since weights that follow the outcomes would make p-values too small.
    """

    name = "transfer-hazard"
    score_meaning = (
        "a gene's pooled Cox statistic, mixed with how closely it follows the broad risk signature"
    )
    outcomes = ("survival",)

    signature: int = api.option(
        CONSTANTS.shortlist, "Genes in the broad signature; at most a tenth of all genes", ge(1)
    )
    borrowed: float = api.option(
        CONSTANTS.borrowed, "The share of a gene's score that comes from the signature", ge(0), le(1)
    )

    def select(self, training: api.Collection, context: api.Context) -> api.Selection:
        known, hazards = knowledge_of(context), hazards_of(context)
        offered = known.columns(training)
        own = hazards.weighted_z[offered] * np.sqrt(training["measured"].values.mean(axis=0))
        best = np.argsort(-np.abs(own), kind="stable")[: max(self.signature, context.panel_size or 0)]
        deviations = np.sqrt(known.pooled.variance[offered[best]])
        values = known.scatter(training.isel(gene=best)).residuals / deviations
        broad = slice(min(self.signature, -(-len(own) // 10)))
        # A gene whose own trend opposes the signature's gets nothing from it.
        from_signature = np.maximum(values.T @ (values[:, broad] @ own[best][broad]) * np.sign(own[best]), 0)
        from_signature *= np.abs(own[best][broad]).sum() / max(from_signature[broad].sum(), 1e-12)
        score = (1 - self.borrowed) * np.abs(own)
        score[best] += self.borrowed * from_signature
        z = hazards.z[offered]
        genes = api.rank_genes(training, score, z=z, **with_fdr(two_sided_p(z)))
        return weighted_selection(genes, hazards.weights, context)
