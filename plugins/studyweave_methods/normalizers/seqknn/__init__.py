"""The imputation that Kim et al. 2008 use."""

import numpy as np
from attrs import frozen
from attrs.validators import ge

from studyweave import api


@frozen
class SeqKnn(api.Normalizer):
    """Fill each study's missing values from the most similar genes, genes with the fewest gaps first.

    Similarity is the squared distance over the samples that the gene has. A gap gets the mean of the nearest
    complete genes, weighted by the inverse of that distance, and each filled gene becomes a donor. If no gene
    is complete, the fullest are first filled with their own means. A gene that the study lacks stays missing.
    """

    name = "seqknn"
    needs = "cohort"
    accepts_gaps = True

    neighbours: int = api.option(10, "How many donor genes fill a gap", ge(1))

    def apply(self, state: api.State, new: api.Collection) -> api.Collection:
        gaps = np.isnan(api.matrix(new))
        if (gaps.any(axis=0) == gaps.all(axis=0)).all():
            return new
        from studyweave_methods.normalizers.seqknn.imputation import impute_sequentially

        return api.with_values(new, impute_sequentially(api.matrix(new), self.neighbours))
