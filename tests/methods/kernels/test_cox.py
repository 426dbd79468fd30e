import numpy as np
import pandas as pd
from hypothesis import given, settings, strategies as st
from lifelines import CoxPHFitter
from numpy.testing import assert_allclose

from reference_values import reference
from studyweave_methods.kernels.survival.cox import cox_screen


def test_agrees_with_coxph_on_ties_and_gaps():
    r = reference("cox")
    screen = cox_screen(r.values, r.time, r.event)
    assert_allclose(screen.coefficient, r.coefficient, rtol=1e-8)
    assert_allclose(screen.error, r.error, rtol=1e-8)
    assert_allclose(screen.score_z**2, r.score_test, rtol=1e-8)


@settings(max_examples=5)
@given(st.integers(0, 10_000))
def test_agrees_with_lifelines(seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=60)
    frame = pd.DataFrame(
        {"x": x, "time": np.ceil(rng.exponential(5 * np.exp(-x))), "event": rng.random(60) < 0.7}
    )
    fitter = CoxPHFitter().fit(frame, "time", "event", fit_options={"precision": 1e-12, "r_precision": 1e-16})
    screen = cox_screen(x[:, None], frame["time"], frame["event"])
    assert_allclose(screen.z, fitter.summary["z"], atol=1e-6)


def test_marks_genes_without_a_finite_estimate():
    time = np.arange(1.0, 11)
    ordinary = np.array([3.0, 1, 4, 1, 5, 9, 2, 6, 5, 3])
    values = np.column_stack([ordinary, np.full(10, 0.1), -time, time, np.full(10, np.nan)])
    screen = cox_screen(values, time, np.ones(10, bool))
    assert screen.converged.tolist() == [True, False, False, False, False]
    assert np.sign(screen.score_z[1:]).tolist() == [0, 1, -1, 0]
    assert not cox_screen(values, time, np.zeros(10, bool)).converged.any()


@given(st.integers(0, 10_000))
def test_converges_despite_outliers_and_ignores_units_and_order(seed):
    rng = np.random.default_rng(seed)
    values, time, event = rng.standard_cauchy((40, 20)), rng.integers(1, 15, 40), rng.random(40) < 0.7
    screen = cox_screen(values, time, event)
    assert screen.converged.all()
    order = rng.permutation(40)
    assert_allclose(cox_screen(values[order] * 1e3 + 50, time[order], event[order]).z, screen.z, atol=1e-6)
