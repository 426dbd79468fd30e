import numpy as np
import pytest
from hypothesis import given, strategies as st
from numpy.testing import assert_allclose

from builders import collection_of
from reference_values import reference
from stepping import by_gene
from studyweave.api import UnsuitableDataError
from studyweave_methods.kernels.differential.pooling import pool_effects
from studyweave_methods.selectors.meta_analysis import MetaAnalysis

R = reference("metafor")


@pytest.mark.parametrize(("estimator", "expected"), [("reml", R.reml), ("dersimonian-laird", R.dl)])
def test_agrees_with_metafor(estimator, expected):
    genes = by_gene(MetaAnalysis(estimator), collection_of(R.values, study=R.study, label=R.label))
    for column, values in vars(expected).items():
        assert_allclose(
            genes["se" if column == "error" else column], values, rtol=1e-7, atol=1e-9, err_msg=column
        )


@given(st.integers(0, 10_000), st.integers(2, 8))
def test_reml_ends_on_a_peak_of_the_likelihood(seed, n_studies):
    rng = np.random.default_rng(seed)
    variances = rng.lognormal(-2, 2, (n_studies, 50))
    effects = rng.normal(size=variances.shape) * np.sqrt(variances + rng.lognormal(-2, 2, 50))

    def deviance(tau2):
        weights = 1 / (variances + tau2)
        misfit = weights * (effects - np.average(effects, 0, weights)) ** 2
        return (misfit - np.log(weights)).sum(axis=0) + np.log(weights.sum(axis=0))

    tau2 = pool_effects(effects, variances, True).tau2
    for nearby in (tau2 * 0.999, tau2 * 1.001 + 1e-6):
        assert (deviance(tau2) <= deviance(nearby) + 1e-10).all()


def test_more_classes_report_the_strongest_pair_and_useless_genes_come_last():
    label, study = np.arange(90) % 3, np.repeat(["a", "b", "c"], 30)
    values = np.random.default_rng(0).normal(size=(90, 4))
    values[:, 0] += np.array([0, -1, 1])[label]
    values[:, 2], values[:, 3] = 0.1, np.inf
    genes = by_gene(MetaAnalysis(), collection_of(values, study=study, label=label))
    pairs = {
        name: by_gene(MetaAnalysis(), collection_of(values[rows], study=study[rows], label=label[rows])).loc[
            0
        ]
        for name, rows in {"1 vs 0": label != 2, "2 vs 0": label != 1, "2 vs 1": label != 0}.items()
    }
    best = min(pairs, key=lambda name: pairs[name]["p_value"])
    assert (genes["contrast"][0], genes["effect"][0]) == (best, pairs[best]["effect"])
    assert_allclose(genes["p_value"][0], 3 * pairs[best]["p_value"])
    assert_allclose(genes["score"][0] ** 2, np.mean([pair["score"] ** 2 for pair in pairs.values()]))
    assert (
        genes.loc[2:, ["score", "effect", "p_value", "n_studies"]].to_numpy().tolist() == [[0, 0, 1, 0]] * 2
    )


def test_survival_pools_hazard_ratios_per_standard_deviation():
    cox = reference("cox")
    genes = by_gene(MetaAnalysis(), collection_of(cox.values, time=cox.time, event=cox.event))
    assert_allclose(genes["effect"], cox.coefficient * np.nanstd(cox.values, axis=0, ddof=1), rtol=1e-7)
    assert_allclose(genes["p_value"], cox.p_value, rtol=1e-7)


def test_refuses_classes_that_never_share_a_study():
    with pytest.raises(UnsuitableDataError, match="confounded"):
        by_gene(MetaAnalysis(), collection_of(R.values, study=R.label, label=R.label))
