"""Principal components."""

import numpy as np

from studyweave.data.collection import Array


def principal_components(centred: Array) -> tuple[Array, Array]:
    """Scores, and each component's sum of squares, largest first. Components without variance are left out."""
    is_wide = len(centred) <= centred.shape[1]
    squares, vectors = np.linalg.eigh(centred @ centred.T if is_wide else centred.T @ centred)
    kept = np.flatnonzero(squares > np.finfo(float).eps * max(centred.shape) * squares.max(initial=0))[::-1]
    scores = vectors[:, kept] * np.sqrt(squares[kept]) if is_wide else centred @ vectors[:, kept]
    scores *= np.sign(scores[np.abs(scores).argmax(axis=0), np.arange(len(kept))])
    return scores, squares[kept]
