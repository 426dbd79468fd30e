"""Whether combining studies helps: Kim et al. 2008, Figures 2 and 5 and Table 1."""

from __future__ import annotations

from typing import TYPE_CHECKING

from attrs import frozen

from studyweave import api
from studyweave_methods.evaluators.held_out import study_pairs
from studyweave_methods.sections import COMBINED, SINGLE

if TYPE_CHECKING:
    import pandas as pd

_GENES = api.ResultTable(
    "combination_genes",
    "The panel from all studies, with a column for each gene's rank in each study alone.",
    {"gene": "The gene", "rank": "Its rank", "only_in_combination": "Whether no single study's panel has it"},
)


@frozen
class SingleVsCombined(api.Evaluator):
    """Test each study with a model from each other study alone, and from their combination.

    The combination needs three studies. combination_genes.tsv gives each gene of the panel from all studies
    its rank in each study alone, and marks those that no single study puts in its panel.
    """

    name = "single-vs-combined"
    min_studies = 2
    offers = "single training studies against their combination"
    tables = (_GENES,)

    def folds(self, collection: api.Collection, seed: int) -> list[api.Fold]:
        studies = list(api.study_rows(collection))
        combined = api.held_out_studies(collection) if len(studies) > 2 else []
        return [*study_pairs(collection), *combined, api.all_studies(collection)]

    def evaluate(self, experiment: api.Experiment, fold: api.Fold) -> api.Tables:
        if not len(fold.test):
            return {_GENES.name: _combination_genes(experiment, fold)}
        (predictions,) = experiment.predict([experiment.train(fold).model], fold)
        is_single = len(set(experiment.collection["study"].values[fold.train])) == 1
        return {"predictions": predictions.assign(setting=SINGLE if is_single else COMBINED, chosen=False)}

    def report_section(self) -> api.Section:
        from studyweave_methods.sections import figures, tables

        parts = figures.train_by_test, figures.single_against_combined, tables.combination_genes
        return api.Section("Further tests", parts)


def _combination_genes(experiment: api.Experiment, everything: api.Fold) -> pd.DataFrame:
    import pandas as pd

    model = experiment.train(everything).model
    panel = pd.Index(model.panel, name="gene")
    table = pd.DataFrame({"rank": range(1, len(panel) + 1), "only_in_combination": True}, panel)
    for study in api.study_rows(experiment.collection):
        try:
            ranking = experiment.rank(api.study_fold(experiment.collection, [study], []), len(panel))
        except api.UnsuitableDataError:
            continue
        # A study's own extra genes would push the shared ones down its ranking.
        genes = ranking.selection.genes["gene"]
        ranks = pd.Series(1, genes[genes.isin(model.genes)]).cumsum().reindex(panel)
        table[f"rank in {study}"] = ranks.astype("Int64")
        table["only_in_combination"] &= ~((ranks <= len(panel)) & panel.isin(ranking.top(ranking.available)))
    return table.reset_index()
