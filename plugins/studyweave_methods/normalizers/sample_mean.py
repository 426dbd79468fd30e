"""The least that a sample needs before it is compared with another."""

import numpy as np
from attrs import frozen

from studyweave.api import Collection, Normalizer, State, matrix, with_values


@frozen
class SampleMean(Normalizer):
    """Subtract each sample's mean log value.

    This removes the amount of RNA and the unit of the values. It leaves fold changes as they are, and those carry
    between platforms better than ranks do. The mean is over the genes that the sample has.
    """

    name = "sample-mean"
    accepts_gaps = True

    def apply(self, state: State, new: Collection) -> Collection:
        values = matrix(new)
        observed = (row[~np.isnan(row)] for row in values)
        means = np.array([row.mean(dtype=float) if len(row) else 0 for row in observed], values.dtype)
        return with_values(new, values - means[:, None])
