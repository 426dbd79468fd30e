import numpy as np
import pytest
from hypothesis import given, strategies as st
from scipy.special import softmax
from sklearn.covariance import ledoit_wolf_shrinkage

from builders import collection_of
from reference_values import reference
from studyweave.api import Context
from studyweave_methods.kernels.discriminant import Standardized
from studyweave_methods.predictors.fld import FisherDiscriminant


def fitted_and_left_out(values, labels, shrinkage=None, new=None):
    step, training = FisherDiscriminant(shrinkage), collection_of(values, label=labels)
    state = step.fit(training, Context(training))
    new = training if new is None else collection_of(new)
    return step.apply(state, new), step.apply_left_out(training, Context(training))


def simulate(seed, n, n_genes, n_classes):
    rng, labels = np.random.default_rng(seed), np.arange(n) % n_classes
    values = (
        rng.normal(size=(n, n_genes))
        + rng.normal(size=(n, 1))
        + rng.normal(size=(n_classes, n_genes))[labels] / 3
    )
    return values * rng.uniform(0.1, 9, n_genes) + 8, labels


def residuals_and_means(values, labels):
    means = np.stack([values[labels == label].mean(axis=0) for label in np.unique(labels)])
    return values - means[labels], means


def posterior(sample, means, covariance):
    return softmax([-(sample - mean) @ np.linalg.solve(covariance, sample - mean) / 2 for mean in means])


def test_probabilities_and_leave_one_out_agree_with_mass():
    r = reference("jiang")
    fitted, left_out = fitted_and_left_out(r.logs, r.label)
    np.testing.assert_allclose(fitted, r.posterior, atol=1e-7)
    np.testing.assert_allclose(left_out, r.left_out, atol=1e-7)


@given(st.integers(0, 999), st.integers(8, 20), st.integers(1, 40), st.integers(2, 4), st.floats(0.01, 1))
def test_shrunken_results_equal_refits_in_gene_space(seed, n, n_genes, n_classes, shrinkage):
    values, labels = simulate(seed, n, n_genes, n_classes)
    fitted, left_out = fitted_and_left_out(values, labels, shrinkage)
    residuals, means = residuals_and_means(values, labels)
    target = shrinkage * np.diag((residuals**2).sum(axis=0))
    covariance = ((1 - shrinkage) * residuals.T @ residuals + target) / (n - n_classes)
    for i, sample in enumerate(values):
        np.testing.assert_allclose(fitted[i], posterior(sample, means, covariance), atol=1e-8)
        others, other_means = residuals_and_means(np.delete(values, i, 0), np.delete(labels, i))
        without = ((1 - shrinkage) * others.T @ others + target) / (n - 1 - n_classes)
        np.testing.assert_allclose(left_out[i], posterior(sample, other_means, without), atol=1e-8)


@pytest.mark.parametrize("n_genes", [15, 60])
def test_automatic_shrinkage_is_ledoit_and_wolfs(n_genes):
    values, labels = simulate(0, 20, n_genes, 2)
    residuals, _ = residuals_and_means(values, labels)
    expected = ledoit_wolf_shrinkage(residuals / residuals.std(axis=0))
    assert 0 < expected < 1
    np.testing.assert_allclose(
        fitted_and_left_out(values, labels), fitted_and_left_out(values, labels, expected)
    )


def test_the_threshold_is_the_midpoint_whatever_the_class_sizes():
    values, labels = simulate(0, 40, 3, 2)[0], np.repeat([0, 1], [5, 35])
    midpoint = residuals_and_means(values, labels)[1].mean(axis=0, keepdims=True)
    np.testing.assert_allclose(fitted_and_left_out(values, labels, new=midpoint)[0], 0.5)


@pytest.mark.parametrize(("n_genes", "n_classes"), [(4, 2), (50, 2), (6, 4), (50, 3)])
def test_importance_is_the_correlation_with_the_scores(n_genes, n_classes):
    values, labels = simulate(0, 30, n_genes, n_classes)
    fitted = Standardized.of(values, labels, n_classes).solve(None)
    slopes, _ = fitted.coefficients()
    scores = np.c_[values @ (slopes[:, 1:] - slopes[:, :1]), np.ones(30)]
    explained = scores @ np.linalg.lstsq(scores, values)[0]
    np.testing.assert_allclose(fitted.correlations(), explained.std(axis=0) / values.std(axis=0))


def test_constant_and_repeated_genes_change_nothing():
    values, labels = simulate(0, 40, 3, 2)
    padded = np.c_[values, values[:, 0], np.full(40, 0.1)]
    np.testing.assert_allclose(
        fitted_and_left_out(padded, labels), fitted_and_left_out(values, labels), atol=1e-5
    )


@pytest.mark.parametrize("labels", [[0, 1], [0, 0, 1], [0, 0, 1, 1], [0, 1, 2], [0] * 7 + [1] * 6])
@pytest.mark.parametrize("n_genes", [1, 3, 20])
def test_tiny_studies_without_spread_in_their_classes(labels, n_genes):
    fitted, left_out = fitted_and_left_out(np.outer(labels, np.ones(n_genes)), labels)
    np.testing.assert_array_equal(fitted.argmax(axis=1), labels)
    has_company = np.bincount(labels)[labels] > 1
    np.testing.assert_array_equal(left_out.argmax(axis=1) == labels, has_company)
    np.testing.assert_allclose(left_out.sum(axis=1), 1)
