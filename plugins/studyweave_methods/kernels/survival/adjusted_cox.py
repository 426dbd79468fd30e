"""One Cox regression for each gene beside the same covariates, with Efron's handling of tied times."""

import numpy as np

from studyweave.api import Array
from studyweave_methods.kernels.jit import kernel

_MOST_STEPS, _LONGEST_STEP, _TOLERANCE = 60, 1.0, 1e-14
_STEEPEST_SLOPE = 8  # per standard deviation; beyond this a gene's slope has run off
_RIDGE = 1e-10  # keeps a redundant covariate, or a level without events, from making the information singular


def adjusted_cox(standardized: Array, covariates: Array, time: Array, event: Array) -> tuple[Array, Array]:
    """Each gene's slope and its standard error, on the samples where it is finite. NaN where there is no maximum."""
    order = np.argsort(-time, kind="stable")
    genes, covariates, time, event = (
        standardized[order].T.copy(),
        covariates[order],
        time[order],
        event[order],
    )
    ends_a_time = np.append(time[1:] != time[:-1], True)
    # The fit without any gene is a good start for each.
    start = np.zeros((1, covariates.shape[1] + 1))
    start = _climb(np.zeros((1, len(time))), covariates, event, ends_a_time, start)[0]
    slopes, variances = _climb(genes, covariates, event, ends_a_time, start.repeat(len(genes), axis=0))
    is_fitted = (np.abs(slopes[:, -1]) < _STEEPEST_SLOPE) & (variances > 0) & (variances < _STEEPEST_SLOPE**2)
    return np.where(is_fitted, slopes[:, -1], np.nan), np.sqrt(np.where(is_fitted, variances, np.nan))


def _climb(
    genes: Array, covariates: Array, event: Array, ends_a_time: Array, slopes: Array
) -> tuple[Array, Array]:
    variances, rows, identity = np.full(len(genes), np.nan), np.arange(len(genes)), np.eye(slopes.shape[1])
    for _ in range(_MOST_STEPS):
        score, information = _derivatives(genes[rows], covariates, event, ends_a_time, slopes[rows])
        inverse = np.linalg.inv(np.nan_to_num(information) + _RIDGE * identity)
        steps = np.einsum("gij,gj->gi", inverse, score - _RIDGE * slopes[rows])
        slopes[rows] += steps / np.maximum(np.abs(steps).max(axis=1, keepdims=True) / _LONGEST_STEP, 1)
        is_done = np.square(steps[:, -1]) < _TOLERANCE * inverse[:, -1, -1]
        is_done &= np.abs(score).max(axis=1) < np.sqrt(_TOLERANCE) * len(event)
        variances[rows[is_done]] = inverse[is_done, -1, -1]
        if not len(rows := rows[~is_done]):
            break
    return slopes, variances


@kernel
def _derivatives(
    genes: Array, covariates: Array, event: Array, ends_a_time: Array, slopes: Array
) -> tuple[Array, Array]:
    """Samples come latest first, so each risk set is a prefix. A leading 1 puts all moments into one triangle."""
    n_genes, size = slopes.shape
    score, information = np.zeros((n_genes, size)), np.zeros((n_genes, size, size))
    row, means = np.ones(size + 1), np.empty(size)
    at_risk, tied = np.empty((size + 1, size + 1)), np.empty((size + 1, size + 1))
    for gene in range(n_genes):
        at_risk[:], tied[:], n_tied = 0, 0, 0
        for sample in range(len(event)):
            if np.isfinite(genes[gene, sample]):
                risk = 0.0
                for i in range(size):
                    row[1 + i] = covariates[sample, i] if i < size - 1 else genes[gene, sample]
                    risk += row[1 + i] * slopes[gene, i]
                    score[gene, i] += event[sample] * row[1 + i]
                weight, n_tied = np.exp(risk), n_tied + event[sample]
                for i in range(size + 1):
                    for j in range(i + 1):
                        at_risk[i, j] += weight * row[i] * row[j]
                        if event[sample]:
                            tied[i, j] += weight * row[i] * row[j]
            if ends_a_time[sample] and n_tied:
                for earlier in range(n_tied):
                    gone = earlier / n_tied
                    inverse = 1 / (at_risk[0, 0] - gone * tied[0, 0])
                    for i in range(size):
                        means[i] = (at_risk[1 + i, 0] - gone * tied[1 + i, 0]) * inverse
                        score[gene, i] -= means[i]
                        for j in range(i + 1):
                            moment = (at_risk[1 + i, 1 + j] - gone * tied[1 + i, 1 + j]) * inverse
                            information[gene, i, j] += moment - means[i] * means[j]
                            information[gene, j, i] = information[gene, i, j]
                tied[:], n_tied = 0, 0
    return score, information
