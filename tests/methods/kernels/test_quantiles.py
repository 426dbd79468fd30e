import numpy as np
from hypothesis import given, strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from scipy.stats import rankdata

from studyweave.api import gene_sums
from studyweave_methods.kernels.columns import column_means, column_medians
from studyweave_methods.kernels.distributions.quantiles import map_to_reference, mean_quantiles, rank_rows

with_ties_and_gaps = arrays(
    st.sampled_from([np.float32, np.float64]),
    array_shapes(min_dims=2, max_dims=2, max_side=12),
    elements=st.sampled_from([np.nan, -1.5, -0.0, 0, 1, 2, 3, 50]),
    fill=st.nothing(),
)


@given(with_ties_and_gaps, st.integers(1, 3))
def test_ranks_agree_with_scipy(values, jobs):
    ranks = rank_rows(values, jobs)
    assert ranks.dtype == values.dtype
    np.testing.assert_array_equal(ranks, rankdata(values, axis=1, nan_policy="omit"))


@given(with_ties_and_gaps, st.lists(st.floats(-9, 9), min_size=1, max_size=20))
def test_mapping_takes_the_reference_at_each_quantile(values, reference):
    for row, mapped in zip(values, map_to_reference(values, np.sort(reference)), strict=True):
        seen = ~np.isnan(row)
        quantiles = (rankdata(row[seen]).astype(float) - 1) / (seen.sum() - 1) if seen.sum() > 1 else 0.5
        np.testing.assert_allclose(mapped[seen], np.quantile(reference, quantiles), atol=1e-5)
        assert np.isnan(mapped[~seen]).all()


@given(st.permutations([-np.inf, -0.1 - 0.2, -0.3, -5e-324, 0, 0.3, 0.1 + 0.2, np.inf]))
def test_values_that_differ_in_the_last_bit_keep_their_order(row):
    np.testing.assert_array_equal(rank_rows(np.array([row]))[0], rankdata(row))


def test_mean_quantiles_stretch_short_rows_and_skip_empty_ones():
    values = np.array([[5, 1, 3], [30, np.nan, 10], [np.nan] * 3])
    np.testing.assert_array_equal(mean_quantiles(values), [5.5, 11.5, 17.5])


@given(with_ties_and_gaps)
def test_column_summaries_agree_with_masked_arrays(values):
    masked = np.ma.masked_invalid(values.astype(float))
    sums = gene_sums(values)
    np.testing.assert_array_equal(sums.count, masked.count(axis=0))
    np.testing.assert_allclose(sums.variance, masked.var(axis=0, ddof=1).filled(0))
    np.testing.assert_allclose(column_means(values), masked.mean(axis=0).filled(np.nan))
    np.testing.assert_allclose(column_medians(values), np.ma.median(masked, axis=0).filled(np.nan))
