import numpy as np
import pytest
from hypothesis import given, strategies as st

from builders import collection_of
from stepping import transformed
from studyweave.api import matrix
from studyweave_methods.normalizers.started_log import StartedLog


def started(values):
    return matrix(transformed(StartedLog(0.1), collection_of(values)))


@given(st.integers(0, 999), st.floats(-30, 30))
def test_it_follows_its_formula_on_the_genes_that_a_sample_has_in_any_unit(seed, constant):
    values = np.random.default_rng(seed).normal(8, 4, (6, 30))
    values[2, :9] = np.nan
    expected = np.log2(2 ** (values - np.nanmedian(values, axis=1, keepdims=True)) + 0.1)
    expected -= np.nanmean(expected, axis=1, keepdims=True)
    np.testing.assert_allclose(started(values + constant), expected, atol=1e-12)


def test_a_pipelines_floor_hardly_matters_and_huge_values_stay_finite():
    low, lower, huge = started([[zero, 3, 4, 5, top] for zero, top in [(-6, 9), (-20, 9), (0, 5000)]])
    np.testing.assert_allclose(low, lower, atol=0.02)
    assert huge[-1] - huge[2] == pytest.approx(4996 - np.log2(1.1))
