"""One Cox regression for each gene, with Efron's handling of tied times."""

import numpy as np
from attrs import frozen

from studyweave.api import Array
from studyweave_methods.kernels.jit import kernel

_VALUES_AT_ONCE = 2**15
_MOST_STEPS = 50
_TOLERANCE = 1e-5  # of a Newton step in standard errors; the error left after the step is about its square


@frozen(eq=False)
class CoxScreen:
    """Each array has a value per gene. `coefficient` and `error` are NaN where the fit did not converge."""

    coefficient: Array  # log hazard ratio per unit of expression
    error: Array  # its standard error
    score_z: Array  # the score test's signed statistic, which needs no convergence; 0 for a constant gene

    @property
    def converged(self) -> Array:
        converged: Array = np.isfinite(self.coefficient)
        return converged

    @property
    def z(self) -> Array:
        """Wald's statistic."""
        z: Array = self.coefficient / self.error
        return z


def cox_screen(values: Array, time: Array, event: Array) -> CoxScreen:
    """Fit each column of a samples-by-genes matrix alone, on the samples where it is finite.

    A gene has no fit if it is constant among those at risk, or if it orders the events perfectly, so that the
    likelihood has no maximum.
    """
    order = np.argsort(-np.asarray(time, float), kind="stable")
    time, event = np.asarray(time, float)[order], np.asarray(event, bool)[order]
    # Latest first, so each risk set is a prefix. This is where each sample's ends.
    risk_end = np.searchsorted(-time, -time, "right") - 1
    fits, step = np.empty((3, values.shape[1])), max(32, _VALUES_AT_ONCE // max(len(time), 1))
    with np.errstate(all="ignore"):
        for genes in (slice(start, start + step) for start in range(0, values.shape[1], step)):
            fits[:, genes] = _fit_genes(np.ascontiguousarray(values[order, genes], float), risk_end, event)
    return CoxScreen(*fits)


def _fit_genes(x: Array, risk_end: Array, event: Array) -> tuple[Array, Array, Array]:
    observed = np.isfinite(x)
    gaps = None if observed.all() else ~observed
    if gaps is not None:
        x[gaps] = np.nan
    has_lower, has_higher = _rivals(x, risk_end, event)
    if gaps is not None:
        x[gaps] = 0
    x -= x.sum(axis=0) / np.maximum(observed.sum(axis=0), 1)
    weights = observed.astype(float)
    score, information = _derivatives(x, weights, observed, risk_end, event)
    score_z = np.where(has_lower | has_higher, score / np.sqrt(information), 0)

    (fitted, error), coefficient = np.full((2, len(score)), np.nan), np.zeros(len(score))
    low, high, is_open = coefficient - np.inf, coefficient + np.inf, has_lower & has_higher
    for _ in range(_MOST_STEPS):
        if not is_open.any():
            break
        # The score falls as the coefficient grows, so its sign brackets the root and tames Newton's overshoots.
        is_below = np.where(np.isnan(score), coefficient < 0, score > 0)
        low, high = np.where(is_below, coefficient, low), np.where(is_below, high, coefficient)
        is_last = is_open & (np.abs(score) < _TOLERANCE * np.sqrt(information))
        aim = coefficient + score / information
        coefficient = np.where(is_last | ((low < aim) & (aim < high)), aim, (low + high) / 2)
        coefficient[~is_open] = 0
        np.exp(np.multiply(x, coefficient, out=weights), out=weights)
        if gaps is not None:
            weights[gaps] = 0
        score, information = _derivatives(x, weights, observed, risk_end, event)
        is_open &= ~is_last
        is_last &= information > 0
        fitted[is_last], error[is_last] = coefficient[is_last], 1 / np.sqrt(information[is_last])
    return fitted, error, score_z


@kernel
def _rivals(x: Array, risk_end: Array, event: Array) -> tuple[Array, Array]:
    """For each gene, whether any event had a lower value at risk beside it, and whether any had a higher."""
    n_genes, at_risk = x.shape[1], 0
    lowest, highest = np.full(n_genes, np.inf), np.full(n_genes, -np.inf)
    has_lower, has_higher = np.zeros(n_genes, np.bool_), np.zeros(n_genes, np.bool_)
    for sample in range(len(x)):
        if event[sample]:
            while at_risk <= risk_end[sample]:
                for gene in range(n_genes):
                    value = x[at_risk, gene]
                    lowest[gene] = value if value < lowest[gene] else lowest[gene]
                    highest[gene] = value if value > highest[gene] else highest[gene]
                at_risk += 1
            for gene in range(n_genes):
                has_lower[gene] |= lowest[gene] < x[sample, gene]
                has_higher[gene] |= highest[gene] > x[sample, gene]
    return has_lower, has_higher


@kernel
def _derivatives(
    x: Array, weights: Array, observed: Array, risk_end: Array, event: Array
) -> tuple[Array, Array]:
    """The score and information of each gene's partial likelihood. Inner loops run over genes, to vectorize."""
    n = x.shape[1]
    score, information, n_tied = np.zeros(n), np.zeros(n), np.zeros(n)
    risk0, risk1, risk2 = np.zeros(n), np.zeros(n), np.zeros(n)  # sums of weight * x**k over those at risk
    tied0, tied1, tied2 = np.zeros(n), np.zeros(n), np.zeros(n)  # the same over the events at this time
    n_events = 0
    for sample in range(len(x)):
        _add_moments(x[sample], weights[sample], risk0, risk1, risk2)
        if event[sample]:
            n_events += 1
            _add_moments(x[sample], weights[sample], tied0, tied1, tied2)
            for gene in range(n):
                n_tied[gene] += observed[sample, gene]
                score[gene] += observed[sample, gene] * x[sample, gene]
        if n_events and sample == risk_end[sample]:
            for earlier in range(n_events):
                for gene in range(n):
                    gone = earlier / n_tied[gene]
                    inverse = 1 / (risk0[gene] - gone * tied0[gene])
                    mean = (risk1[gene] - gone * tied1[gene]) * inverse
                    spread = (risk2[gene] - gone * tied2[gene]) * inverse - mean * mean
                    score[gene] -= mean if earlier < n_tied[gene] else 0.0
                    information[gene] += spread if earlier < n_tied[gene] else 0.0
            for gene in range(n):
                tied0[gene] = tied1[gene] = tied2[gene] = n_tied[gene] = 0.0
            n_events = 0
    return score, information


@kernel
def _add_moments(x: Array, weights: Array, sum0: Array, sum1: Array, sum2: Array) -> None:
    for gene in range(len(x)):
        sum0[gene] += weights[gene]
        sum1[gene] += weights[gene] * x[gene]
        sum2[gene] += weights[gene] * x[gene] * x[gene]
