import numpy as np
import pytest
from hypothesis import given, strategies as st

from studyweave.data.scale import convert, library_size, to_stored_scale
from studyweave.data.scale_inference import looks_of

LOG = np.random.default_rng(0).normal(7, 2.5, (4, 3000))


def test_tells_the_scales_apart():
    counts = np.random.default_rng(1).poisson(2**LOG).astype(float)
    assert set(looks_of(LOG)) == {"log2"}
    assert set(looks_of(2**LOG)) == {"linear"}
    assert set(looks_of(counts)) == {"counts"}
    assert set(looks_of(np.round(2**LOG - 50))) == {"linear"}


@given(st.floats(-1000, 1000))
def test_an_added_constant_leaves_log_values_log(constant):
    assert set(looks_of(LOG + constant)) == {"log2"}


@given(st.integers(0, 2**32 - 1), st.integers(1, 15), st.floats(0.5, 0.9))
def test_library_size_withstands_a_few_genes_that_take_most_reads(seed, n_genes, share):
    rng = np.random.default_rng(seed)
    counts = rng.poisson(2 ** rng.normal(7, 2, 5000)).astype(float)
    globins = np.full(n_genes, counts.sum() * share / (1 - share) / n_genes)
    assert library_size(np.r_[counts, globins]) == pytest.approx(library_size(counts), rel=0.03)


def test_library_size_is_the_total_where_no_gene_dominates():
    assert library_size(np.r_[np.arange(1000.0), np.nan]) == 499_500
    assert library_size(np.r_[np.zeros(2000), 1, 1, 5]) == 7


def test_other_logarithms_become_log2():
    for scale, logs in (("ln", np.log([[8, 32]])), ("log10", np.log10([[8, 32]]))):
        assert to_stored_scale(logs, scale) == (pytest.approx(np.array([[3, 5]])), "log2")


def test_an_undetermined_difference_of_ct_is_the_largest():
    assert to_stored_scale(np.array([[-2, 7, np.inf]]), "ct")[0].tolist() == [[2, -7, -7]]


def test_ct_runs_backwards_and_an_undetermined_well_is_the_last_cycle():
    stored, scale = to_stored_scale(np.array([[20, np.inf, np.nan], [20, np.inf, 43]]), "ct")
    np.testing.assert_array_equal(stored, [[-20, -40, np.nan], [-20, -43, -43]])
    assert scale == "log2"


def test_converts_only_the_samples_that_need_it():
    values, scales = np.array([[3.0, -1], [3, -1]]), np.array(["linear", "log2"])
    assert convert(values, scales, "log2").tolist() == [[2, 0], [3, -1]]
    assert convert(values, scales, "linear").tolist() == [[3, -1], [8, 0.5]]
