import numpy as np
import pytest
from hypothesis import given, strategies as st
from numpy.testing import assert_allclose
from scipy import stats

from reference_values import reference
from studyweave_methods.kernels.contingency.fisher import fisher_test
from studyweave_methods.kernels.contingency.tests import chi_square, mantel_haenszel

R = reference("contingency")


@pytest.mark.parametrize("case", R.tests)
def test_statistics_agree_with_r_and_ignore_empty_rows(case):
    for counts in (case.counts, case.counts.T, np.pad(case.counts, ((1, 0), (0, 1)))):
        test = fisher_test(counts[None])
        assert test.exact.all()
        assert_allclose(np.exp(test.log_p), case.fisher, rtol=1e-6)
        assert_allclose(chi_square(counts[None]), case.chi_square, rtol=1e-9)


@pytest.mark.parametrize("case", R.stratified)
def test_mantel_haenszel_agrees_with_r(case):
    statistic, p_value = mantel_haenszel(case.strata[:, None])
    assert_allclose([statistic[0], p_value[0]], [case.statistic, case.p_value], rtol=1e-9)


@given(st.integers(0, 10_000))
def test_fisher_agrees_with_scipy_when_margins_are_shared_and_when_not(seed):
    rng = np.random.default_rng(seed)
    shared = stats.random_table.rvs([9, 14], [11, 12], size=8, random_state=rng).astype(int)
    tables = np.concatenate([shared, rng.integers(0, 9, (8, 2, 2)) + np.eye(2, dtype=int)])
    expected = [stats.fisher_exact(table).pvalue for table in tables]
    assert_allclose(np.exp(fisher_test(tables).log_p), expected, rtol=1e-9)


def test_fisher_orders_tables_whose_p_values_underflow():
    score = fisher_test(
        np.array([[[2000 - wrong, wrong], [wrong, 2000 - wrong]] for wrong in (0, 1, 50)])
    ).score
    assert np.isfinite(score).all()
    assert score[0] > score[1] > score[2] > 400


def test_fisher_labels_an_estimate_and_keeps_the_order_past_its_resolution():
    tables = np.array(
        [np.full((3, 3), 30 - extra) + 3 * extra * np.eye(3, dtype=int) for extra in (2, 3, 20, 25)]
    )
    exact, estimate = fisher_test(tables), fisher_test(tables, most_tables=1_000_000)
    assert exact.exact.all()
    assert not estimate.exact.any()
    assert_allclose(np.exp(estimate.log_p), np.exp(exact.log_p), atol=0.02)
    assert (np.diff(estimate.score) > 0).all()
