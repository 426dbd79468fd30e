"""The pipeline holds plugins to their names and to what they declare."""

import numpy as np
import pytest
from attrs import frozen

from studyweave import StudyweaveError, api, compare, run
from toy_plugins import installed


def selector_by(registered_name, sign):
    @frozen
    class ByDifference(api.Selector):
        """The difference of class means, in either order."""

        name = registered_name

        def select(self, training, context):
            values, is_case = api.matrix(training), api.class_codes(training) > 0
            difference = np.abs(values[is_case].mean(axis=0) - values[~is_case].mean(axis=0))
            return api.Selection(api.rank_genes(training, sign * difference))

    return ByDifference


def test_selectors_from_one_factory_share_no_results(simulation):
    with installed(selector_by("best", 1), selector_by("worst", -1)):
        results = compare(simulation.collection, selectors=["best", "worst"], genes=[5], nested=False, jobs=1)
    overlap = results["panel_overlap"].set_index(["pipeline_a", "pipeline_b"])["jaccard"]
    assert overlap["best+5 genes", "worst+5 genes"] == 0


class _Centring(api.Integrator):
    def apply(self, state, new):
        return api.with_values(new, api.matrix(new) - api.matrix(new).mean(axis=0))


@frozen
class Secretive(_Centring):
    """Centres the cohort, and does not say so."""

    name = "secretive"


@frozen
class Open(_Centring):
    """Centres the cohort."""

    name = "open"
    needs = "cohort"


@frozen
class RanksTheCohort(api.Predictor):
    """Scores samples by their place among the others."""

    name = "ranks-the-cohort"

    def fit(self, training, context):
        return api.make_state()

    def apply(self, state, new):
        place = (api.matrix(new)[:, 0].argsort().argsort() + 0.5) / new.sizes["sample"]
        return np.column_stack([1 - place, place])


@pytest.mark.parametrize("choice", [{"integrator": "secretive"}, {"predictor": "ranks-the-cohort"}])
def test_a_step_that_reads_the_cohort_must_declare_it(simulation, choice):
    with installed(Secretive, RanksTheCohort), pytest.raises(StudyweaveError, match="needs one sample, but"):
        run(simulation.collection, genes=3, **choice)


def test_a_step_that_declares_the_cohort_runs(simulation):
    with installed(Open):
        assert run(simulation.collection, genes=3, integrator="open").about["needs"] == "cohort"
