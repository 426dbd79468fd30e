import numpy as np
import pytest
from scipy.cluster.hierarchy import dendrogram, linkage
from sklearn.decomposition import PCA

from builders import collection_of
from studyweave.diagnostics.overview import before_and_after

STUDY = np.repeat(["a", "b"], [12, 18])


@pytest.fixture
def values():
    rng = np.random.default_rng(0)
    return rng.normal(8, 1, (30, 40)) + (STUDY == "b")[:, None] * rng.normal(2, 2, 40)


def studies_of(values, study=STUDY):
    return collection_of(values, study=study)


def test_components_means_and_quantiles_agree_with_direct_computation(values):
    tables, pca = before_and_after(studies_of(values)), PCA(2).fit(values)
    np.testing.assert_allclose(
        tables["embedding"][["pc1", "pc2"]].abs(), abs(pca.transform(values)), atol=1e-4
    )
    assert tables["embedding"]["explained1"][0] == pytest.approx(pca.explained_variance_ratio_[0], rel=1e-4)
    np.testing.assert_allclose(
        tables["gene_means"].query("study == 'b'")["mean"], values[12:].mean(axis=0), 1e-5
    )
    quantiles = tables["quantiles"].query("study == 'a'")
    np.testing.assert_allclose(quantiles["value"], np.quantile(values[:12], quantiles["level"]), 1e-5)


def test_the_tree_is_scipys_dendrogram(values):
    tables = before_and_after(studies_of(values))
    drawn = dendrogram(linkage(values - values.mean(axis=0), "average", "correlation"), no_plot=True)
    assert list(tables["leaves"]["sample"]) == [f"s{leaf:05}" for leaf in drawn["leaves"]]
    expected = np.column_stack([(np.array(drawn["icoord"]) - 5) / 10, drawn["dcoord"]])
    ours = tables["branches"][
        ["left", "left", "right", "right", "left_height", "height", "height", "right_height"]
    ]
    np.testing.assert_allclose(ours, expected[np.argsort(expected[:, 5])], atol=1e-5)


def test_there_is_an_after_only_if_values_changed(values):
    for after, stages in ((values, {"before"}), (values - 1, {"before", "after"})):
        tables = before_and_after(studies_of(values), studies_of(after))
        assert all(set(table["stage"]) == stages for table in tables.values())


def test_a_large_collection_is_thinned_and_keeps_its_small_study():
    values, study = (
        np.random.default_rng(0).normal(size=(4003, 10)),
        np.repeat(["a", "b", "c"], [2000, 3, 2000]),
    )
    tables = before_and_after(studies_of(values, study))
    for name, most in (("embedding", 1010), ("leaves", 310)):
        assert len(tables[name]) <= most
        assert (tables[name]["study"] == "b").sum() == 3
