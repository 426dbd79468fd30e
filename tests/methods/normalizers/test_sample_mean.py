import numpy as np
from sklearn.preprocessing import scale

from builders import collection_of
from stepping import transformed
from studyweave.api import matrix
from studyweave_methods.normalizers.sample_mean import SampleMean


def test_it_centres_each_sample_on_the_genes_that_it_has():
    values = np.random.default_rng(0).normal(8, 2, (6, 30))
    values[2, :9] = np.nan
    centred = matrix(transformed(SampleMean(), collection_of(values)))
    np.testing.assert_allclose(centred, scale(values, axis=1, with_std=False), atol=1e-12)
