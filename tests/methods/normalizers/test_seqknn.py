import numpy as np
from hypothesis import given, settings, strategies as st
from numpy.testing import assert_allclose

from builders import collection_of
from stepping import transformed
from studyweave.api import matrix
from studyweave_methods.normalizers.seqknn import SeqKnn


def imputed(genes, neighbours):
    return matrix(transformed(SeqKnn(neighbours), collection_of(np.transpose(genes)))).T


def plain_seqknn(genes, neighbours):
    genes, gaps = genes.copy(), np.isnan(genes)
    order = np.argsort(gaps.sum(axis=1), kind="stable")
    for place, gene in enumerate(order):
        if gaps[gene].any():
            donors = genes[order[:place]]
            distance = np.nansum((donors - genes[gene]) ** 2, axis=1) + 1e-15
            nearest = np.argsort(distance, kind="stable")[:neighbours]
            genes[gene, gaps[gene]] = np.average(donors[nearest], 0, 1 / distance[nearest])[gaps[gene]]
    return genes


def test_a_worked_example_in_which_a_filled_gene_donates():
    genes = [[0, 0, 10], [3, 0, 20], [50, 50, 50], [1, 0, np.nan], [np.nan, np.nan, 13]]
    # Distances 1 and 4 give (10 + 20 / 4) / 1.25 = 12. Then that gene is at 1, and the first at 9.
    assert_allclose(imputed(genes, 2)[3:], [[1, 0, 12], [0.9, 0, 13]])


@settings(max_examples=10)
@given(st.integers(0, 10_000), st.integers(1, 12), st.sampled_from([1e-3, 1, 1e4]))
def test_agrees_with_the_plain_loop(seed, neighbours, unit):
    rng = np.random.default_rng(seed)
    genes = unit * (rng.normal(size=(600, 9)) + 300 * rng.integers(0, 3, (600, 1)))
    genes[5:, 2:][rng.random((595, 7)) < 0.2] = np.nan
    assert_allclose(imputed(genes, neighbours), plain_seqknn(genes, neighbours), rtol=1e-9, atol=1e-9 * unit)


def test_fills_without_a_complete_gene_and_leaves_what_was_never_measured():
    genes = np.where(np.eye(6, 5), np.nan, np.arange(30.0).reshape(6, 5))
    genes[5], genes[:, 4] = np.nan, np.nan
    genes[4, 0] = np.nan
    result = imputed(genes, 2)
    assert np.isfinite(result[:5, :4]).all()
    assert np.isnan(result[5]).all()
    assert np.isnan(result[:, 4]).all()
    assert (result == genes)[np.isfinite(genes)].all()


def test_equal_donors_give_exactly_their_value_so_that_floored_values_stay_tied():
    genes = np.column_stack([np.random.default_rng(0).normal(size=40), np.full(40, 0.1)])
    genes[20:, 1] = np.nan
    assert (imputed(genes, 7)[:, 1] == 0.1).all()
