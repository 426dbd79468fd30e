import numpy as np
import pytest
from numpy.testing import assert_allclose

from builders import collection_of
from reference_values import reference
from stepping import by_gene
from studyweave_methods.selectors.lasso import Lasso
from studyweave_methods.selectors.lasso.path import lasso_path

R = reference("glmnet")


@pytest.mark.parametrize("case", [R.two, R.three])
def test_genes_enter_where_glmnet_takes_them_up(case):
    genes = by_gene(Lasso(), collection_of(R.values, label=case.label))
    assert_allclose(genes["score"].where(genes["entered"], 0), case.entry, rtol=1e-8)


@pytest.mark.parametrize("case", [R.two, R.three])
def test_coefficients_agree_with_glmnet(case):
    class_weights = 1 / np.bincount(case.label)
    *_, step = lasso_path(R.values, case.label, class_weights, np.geomspace(1, 0.01, 100)[1:30])
    spread = np.sqrt(np.diag(np.cov(R.values.T, aweights=class_weights[case.label], ddof=0)))
    assert_allclose(np.abs(step.coefficients).max(axis=1) / spread, case.size_at_30, atol=1e-5)


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_constant_repeated_and_separating_genes_give_a_finite_ranking():
    label = R.two.label
    values = np.column_stack([np.full(40, 0.1), label, label, R.values])
    score = by_gene(Lasso(), collection_of(values, label=label))["score"]
    assert np.isfinite(score).all()
    assert (score.argmin(), score.argmax()) == (0, 1)
    assert (by_gene(Lasso(), collection_of(np.ones((40, 3)), label=label))["score"] == 0).all()
