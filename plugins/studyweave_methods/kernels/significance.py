"""The columns that selectors report about significance."""

import numpy as np

from studyweave.api import Array


def with_fdr(p_values: Array) -> dict[str, Array]:
    """`p_value`, and `fdr` by Benjamini and Hochberg. A gene that could not be tested counts with p = 1."""
    p_values = np.fmin(p_values, 1.0)
    # scipy.stats has this too, but importing it takes longer than the selectors that need it.
    order = np.argsort(-p_values)
    fdr = np.empty(len(order))
    fdr[order] = np.minimum.accumulate(p_values[order] * len(order) / np.arange(len(order), 0, -1))
    return {"p_value": p_values, "fdr": fdr}


def two_sided_p(z: Array) -> Array:
    from scipy.special import ndtr

    return np.asarray(2 * ndtr(-np.abs(z)))
