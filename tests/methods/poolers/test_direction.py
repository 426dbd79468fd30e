"""The default test, on effects that are simulated directly."""

import numpy as np
import pytest
from hypothesis import given, strategies as st

from studyweave import api
from studyweave_methods.poolers.direction import Direction

N_GENES = 4000
SPREADS = {
    "none": lambda rng, k: 0,
    "alike": lambda rng, k: 0.3,
    "by gene": lambda rng, k: rng.lognormal(np.log(0.2), 0.7, N_GENES),
    "by study": lambda rng, k: np.array([1] + [0.1] * (k - 1))[:, None],
}


def null_genes(n_studies, spread, seed=0):
    rng = np.random.default_rng(seed)
    variances = rng.uniform(0.04, 0.2, (n_studies, 1)) * np.ones(N_GENES)
    spreads = np.sqrt(variances + np.square(SPREADS[spread](rng, n_studies)))
    return rng.normal(0, spreads), variances


def pool(effects, variances):
    variances = np.where(np.isnan(effects), np.nan, variances)
    return Direction().pool(api.StudyEffects(effects, variances, variances, *[effects] * 3))


@pytest.mark.parametrize("spread", SPREADS)
@pytest.mark.parametrize("n_studies", [2, 3, 5, 10])
def test_few_null_genes_pass_and_the_false_discovery_rate_holds(n_studies, spread):
    small, false = [], []
    for seed in range(5):
        effects, variances = null_genes(n_studies, spread, seed)
        effects[:, :800] += 2.5
        effects[1:, -600:-300] = np.nan
        p = pool(effects, variances).p_value
        is_found = api.false_discovery_rates(p) < 0.05
        small.append((p[800:] < 0.05).mean())
        false.append(is_found[800:].sum() / is_found.sum())
    assert 0.025 < np.mean(small) < 0.07
    assert np.mean(false) < 0.06


@pytest.mark.parametrize("planted", [[1.5, 3, 20], [-2, -2, -2], [1, 1.5, 2, 5, 8]])
def test_a_large_effect_one_way_leads_however_it_varies_and_one_study_is_not_enough(planted):
    effects, variances = null_genes(len(planted), "alike")
    effects[:, 0], effects[:, 1] = planted, 30 * np.eye(len(planted))[0]
    found = pool(effects, variances)
    rates = api.false_discovery_rates(found.p_value)
    assert np.abs(found.statistic).argmax() == 0
    assert rates[0] < 0.01 < 0.2 < rates[1]


@given(st.lists(st.floats(0.1, 5), min_size=4, max_size=4), st.floats(0, 50), st.sampled_from([1, -1]))
def test_a_larger_effect_never_weakens_a_gene_and_signs_are_symmetric(planted, more, sign):
    effects, variances = null_genes(4, "alike")
    effects[:, 0] = sign * np.array(planted)
    effects[:, 1], effects[:, 2] = effects[:, 0] + [sign * more, 0, 0, 0], -effects[:, 0]
    plain, larger, mirrored = sign * pool(effects, variances).statistic[:3]
    assert larger >= plain - 1e-9
    assert mirrored == pytest.approx(-plain)


def test_a_short_list_of_true_genes_is_tested_with_a_caution():
    found = pool(np.ones((3, 8)), np.full((3, 8), 0.12))
    np.testing.assert_allclose(found.statistic, 5)
    assert "no effect in any" in found.caution
