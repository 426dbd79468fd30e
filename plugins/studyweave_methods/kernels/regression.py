"""Least squares for every gene at once, with an intercept for each study, from one pass over each study."""

from collections.abc import Sequence

import numpy as np

from studyweave.api import Array, GeneSums

_LEAST_EIGENVALUE = 1e-9  # covariates have values near 1, so a real direction has far more


def common_slopes(studies: Sequence[GeneSums]) -> tuple[Array, Array]:
    """Each gene's slopes within studies, and how many of them its samples determine. The rest are 0."""
    design_squares = sum((study.design_squares for study in studies), np.zeros(()))
    products = sum((study.products for study in studies), np.zeros(()))
    spread, axes = np.linalg.eigh(design_squares)
    is_known = spread > _LEAST_EIGENVALUE
    along = np.einsum("...i,...ij->...j", products, axes) / np.where(is_known, spread, np.inf)
    return np.einsum("...ij,...j->...i", axes, along), np.broadcast_to(is_known.sum(axis=1), len(products))


def class_design(codes: Array, n_classes: int) -> Array:
    """An indicator for each class but the reference."""
    return np.asarray(np.eye(n_classes)[codes, 1:])
