"""The summarizers against Bioconductor's affy, and a new array against its batch."""

import numpy as np
import pytest
from hypothesis import given, strategies as st

from raw_arrays import simulate_probes, with_blemish
from reference_values import reference
from studyweave import StudyweaveError
from studyweave_methods.kernels.probe_level import invariant_set, li_wong, polish
from studyweave_methods.summarizers.li_wong import LiWong
from studyweave_methods.summarizers.rma import Rma

AFFY = reference("affy")
PROBES = AFFY.probes.astype(float)
SIZES = np.resize([11, 16, 20], 600)


def named(arrays):
    return {f"a{number}": array for number, array in enumerate(arrays)}


@pytest.mark.parametrize("jobs", [1, 3])
def test_rma_equals_affy(jobs):
    np.testing.assert_allclose(Rma().fit(named(PROBES), AFFY.sizes, jobs).values, AFFY.rma, atol=1e-8)


def test_the_model_equals_fit_li_wong():
    fit = li_wong.fit_probe_sets(PROBES.astype(np.float32), AFFY.sizes, 2)
    np.testing.assert_allclose(fit.values, AFFY.theta, rtol=1e-9)
    assert AFFY.is_outlier.any()
    assert (fit.is_outlier == AFFY.is_outlier).all()
    assert (fit.affinities == 0).sum() == AFFY.n_probe_outliers > 0


def test_invariant_sets_equal_affy():
    assert invariant_set.Baseline(PROBES[1]).invariant_set(PROBES[0]).tolist() == AFFY.invariant.tolist()
    normalized, _ = invariant_set.normalize_study(named(PROBES), PROBES.shape[1], 2)
    # R integrates the roughness with 0.333 for a third, and the best smoothness lies in a flat valley.
    np.testing.assert_allclose(normalized[0], AFFY.normalized, rtol=2e-3)
    np.testing.assert_allclose(LiWong().fit(named(PROBES), AFFY.sizes, 1).values, AFFY.li_wong, rtol=5e-3)


@given(
    st.lists(st.lists(st.integers(0, 6) | st.floats(-9, 9), min_size=1, max_size=30), min_size=1, max_size=5)
)
def test_medians_equal_numpy(groups):
    centres, _ = polish.centres_and_spreads(
        np.concatenate(groups, dtype=float), np.array(list(map(len, groups)))
    )
    assert centres.tolist() == [np.median(group) for group in groups]


@pytest.fixture(scope="module")
def arrays():
    arrays = [simulate_probes(SIZES, seed) for seed in range(40)]
    return [*arrays[:-1], with_blemish(arrays[-1], 0.02)]


def test_a_training_array_alone_gets_the_rma_that_it_had(arrays):
    fitted = Rma().fit(named(arrays), SIZES, 2)
    values, share = Rma().apply(fitted.state, arrays[-1], SIZES)
    np.testing.assert_allclose(values, fitted.values[-1], atol=1e-12)
    assert share == fitted.outlier_shares[-1]


@pytest.mark.parametrize(("method", "to_log"), [(Rma(), np.asarray), (LiWong(), np.log2)])
def test_held_out_arrays_agree_with_the_batch(arrays, method, to_log):
    batch, state = method.fit(named(arrays), SIZES, 2), method.fit(named(arrays[:30]), SIZES, 2).state
    values, shares = zip(*(method.apply(state, array, SIZES) for array in arrays[30:]), strict=True)
    gaps = (to_log(values) - to_log(batch.values[30:]))[:-1]
    # Patients differ by 0.4. What all probe sets share is the brightness of the reference.
    assert np.std(gaps) < 0.04
    assert abs(np.mean(gaps)) < 0.1
    for found in (shares, batch.outlier_shares):
        assert max(found[:-1]) < 0.02 < 0.1 < found[-1]


def test_too_few_arrays(arrays):
    assert np.isnan(Rma().fit(named(arrays[:2]), SIZES, 1).outlier_shares).all()
    with pytest.raises(StudyweaveError, match="at least 3 arrays"):
        LiWong().fit(named(arrays[:2]), SIZES, 1)


@pytest.mark.parametrize("method", [Rma(), LiWong()])
def test_an_array_without_detail_is_named(arrays, method):
    with pytest.raises(StudyweaveError, match=r"^a3: "):
        method.fit(named([*arrays[:3], 50.0 + (arrays[3] > 5000)]), SIZES, 1)
