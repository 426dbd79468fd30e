"""The columns that selectors report about significance."""

import numpy as np

from studyweave.api import Array, false_discovery_rates


def with_fdr(p_values: Array) -> dict[str, Array]:
    """`p_value`, and `fdr` by Benjamini and Hochberg. A gene that could not be tested counts with p = 1."""
    p_values = np.fmin(p_values, 1.0)
    return {"p_value": p_values, "fdr": false_discovery_rates(p_values)}


def two_sided_p(z: Array) -> Array:
    from scipy.special import ndtr

    return np.asarray(2 * ndtr(-np.abs(z)))
