import numpy as np
import pytest

from builders import collection_of
from reference_values import reference
from studyweave.api import Context, UnsuitableDataError, gene_names, gene_sums
from studyweave_methods.normalizers.welch import WelchFilter
from studyweave_methods.normalizers.welch.anova import welch_p_values

R = reference("jiang")


def p_values(*groups):
    sums = [gene_sums(np.array(group, float)) for group in groups]
    return welch_p_values(*np.stack([(own.count, own.mean, own.variance) for own in sums], axis=1))


def test_p_values_agree_with_r():
    a, b, c = (R.values[R.study == name] for name in "abc")
    np.testing.assert_allclose(p_values(a, b), R.t_test, rtol=1e-9)
    np.testing.assert_allclose(p_values(a, b, c), R.anova, rtol=1e-9)
    np.testing.assert_allclose(p_values(a, b, c[:1]), R.t_test, rtol=1e-9)
    np.testing.assert_allclose(p_values(np.full((9, 1), 7), b[:, [3]]), R.t_test_first_constant, rtol=1e-6)


def test_constant_groups_differ_only_if_their_values_do():
    same, zero, different = p_values([[0.01, 0, 0.01]] * 7, [[0.01, 0, 0.02]] * 30)
    assert min(same, zero) > 0.9
    assert different < 1e-20


def studies(**outcome):
    """Gene 0 marks the class, whose mix differs; gene 1 differs between the studies in one class."""
    study, label = np.repeat(["a", "b"], 60), np.repeat(["x", "y", "x", "y"], [50, 10, 10, 50])
    values = np.random.default_rng(0).normal(20, 1, (120, 4))
    values[label == "y", 0] += 10
    values[(label == "y") & (study == "b"), 1] += 10
    values[study == "b", 3] = np.nan
    return collection_of(values, study=study, scale="linear", **(outcome or {"label": label}))


def kept(training, context=None):
    step = WelchFilter()
    return list(gene_names(step.apply(step.fit(training, context or Context(training)), training)))


def test_classes_are_tested_apart_and_the_loss_is_noted():
    context = Context(studies())
    assert kept(context.training, context) == ["g00000", "g00002", "g00003"]
    assert "kept 3 of 4 genes" in context.notes[0]


def test_without_classes_whole_studies_are_compared():
    assert kept(studies(time=np.ones(120), event=np.ones(120))) == ["g00002", "g00003"]


def test_one_study_keeps_everything():
    assert len(kept(studies().isel(sample=slice(60)))) == 4


def test_too_few_genes_for_the_panel_are_refused():
    with pytest.raises(UnsuitableDataError, match=r"kept 3 of 4 .* panel of 4"):
        kept(studies(), Context(studies(), panel_size=4))
