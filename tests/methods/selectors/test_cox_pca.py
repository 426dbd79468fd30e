import numpy as np
from numpy.testing import assert_allclose

from builders import collection_of
from reference_values import reference
from stepping import by_gene
from studyweave.api import Context
from studyweave_methods.kernels.survival.components import leading_components
from studyweave_methods.selectors.cox_pca import CoxPca

R = reference("cox")


def two_studies(effects_a, effects_b, event=None):
    rng = np.random.default_rng(0)
    risk, study = rng.normal(size=200), np.repeat(["a", "b"], 100)
    values = risk[:, None] * np.repeat([effects_a, effects_b], 100, axis=0) + rng.normal(
        size=(200, len(effects_a))
    )
    event = np.ones(200, bool) if event is None else event
    return values, {"study": study, "time": rng.exponential(np.exp(-2 * risk)), "event": event}


def select(values, columns, selector=None, **options):
    context = Context(collection_of(values, **columns), **options)
    return (selector or CoxPca()).select(context.training, context), context.notes


def test_p_values_and_loadings_agree_with_r():
    assert_allclose(
        by_gene(CoxPca(), collection_of(R.values, time=R.time, event=R.event))["p_value"],
        R.p_value,
        rtol=1e-7,
    )
    _, loadings = leading_components(R.values[:, [0, 1, 3, 4, 5]], [slice(0, 20), slice(20, 40)], 0.8)
    assert_allclose(np.square(loadings).sum(axis=1), R.loading_share, rtol=1e-8)


def test_a_gene_needs_one_direction_in_every_study_and_a_failed_fit_is_marked():
    values, columns = two_studies([9, -1, 2, 2, 0, 0], [9, -1, -2, 0, 0, 0])
    values[:, 5] = -columns["time"]
    selection, notes = select(values, columns)
    genes = selection.genes.set_index("gene")
    assert list(genes.index[genes["passed"]]) == ["g00000", "g00001"]
    assert (selection.size, selection.eligible) == (1, 2)
    assert list(genes.index[~genes["converged"]]) == ["g00005"]
    # Rising: 3 and 1 of 6 genes. Falling: 1 and 2. So chance gives (3 * 1 + 1 * 2) / 6.
    assert "chance alone would pass about 0.8" in notes[-1]


def test_no_passing_gene_means_no_panel():
    selection, notes = select(*two_studies([2, 0], [-2, 0]))
    assert selection.eligible == 0
    assert notes[-1].startswith("0 of 2 genes")


def test_genes_that_share_one_component_give_a_panel_only_if_a_size_is_asked_for():
    values, columns = two_studies([9] * 4, [9] * 4)
    assert select(values, columns)[0].size == 0
    asked, _ = select(values, columns, panel_size=2)
    assert (asked.size, asked.eligible) == (None, 4)


def test_a_study_without_events_is_left_out_of_the_screen():
    selection, notes = select(*two_studies([2, 0], [0, 0], event=np.arange(200) < 100))
    assert selection.eligible == 1
    assert notes[0].endswith("under two events: b.")
