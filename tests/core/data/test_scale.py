import numpy as np
from hypothesis import given, strategies as st

from studyweave.data.scale import convert, infer_scales, stored_by_sample, to_stored_scale

LOG = np.random.default_rng(0).normal(7, 2.5, (4, 3000))


def test_tells_the_scales_apart():
    counts = np.random.default_rng(1).poisson(2**LOG).astype(float)
    assert set(infer_scales(LOG)) == {"log2"}
    assert set(infer_scales(2**LOG)) == {"linear"}
    assert set(infer_scales(counts)) == {"counts"}
    assert set(infer_scales(np.round(2**LOG - 50))) == {"linear"}


@given(st.floats(-1000, 1000))
def test_an_added_constant_leaves_log_values_log(constant):
    assert set(infer_scales(LOG + constant)) == {"log2"}


def test_a_sample_is_stored_alike_alone_and_in_a_mixed_batch():
    batch = np.vstack([LOG[0], 2 ** LOG[1], np.random.default_rng(1).poisson(2 ** LOG[2])])
    stored, scales = stored_by_sample(batch, None)
    assert list(scales) == ["log2", "linear", "linear"]
    assert np.isclose(stored[2].sum(), 1e6)
    for row in range(3):
        np.testing.assert_array_equal(stored_by_sample(batch[[row]], None)[0][0], stored[row])


def test_ct_runs_backwards_and_an_undetermined_well_is_the_last_cycle():
    stored, scale = to_stored_scale(np.array([[20, np.inf, np.nan], [20, np.inf, 43]]), "ct")
    np.testing.assert_array_equal(stored, [[-20, -40, np.nan], [-20, -43, -43]])
    assert scale == "log2"


def test_converts_only_the_samples_that_need_it():
    values, scales = np.array([[3.0, -1], [3, -1]]), np.array(["linear", "log2"])
    assert convert(values, scales, "log2").tolist() == [[2, 0], [3, -1]]
    assert convert(values, scales, "linear").tolist() == [[3, -1], [8, 0.5]]
