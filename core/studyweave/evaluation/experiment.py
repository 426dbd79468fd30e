"""What an evaluator works with. Fits made through it never see a test sample's outcome or its twins."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pandas as pd
from attrs import evolve, field, frozen

from studyweave.data.collection import Array, Collection, class_names, outcome_of
from studyweave.errors import UnsuitableDataError
from studyweave.evaluation.covariates import covariate_scores
from studyweave.pipeline.decision import Decision
from studyweave.pipeline.fit import Ranking, candidate_genes, rank
from studyweave.pipeline.folds import Fold, training_rows
from studyweave.pipeline.model import Model, probability_column, tabulate_calls
from studyweave.pipeline.recipe import Recipe
from studyweave.pipeline.stage import Stage
from studyweave.pipeline.steps import Setting
from studyweave.pipeline.train import Trained, train
from studyweave.plugin.contracts import Context, Evaluator, Tables


@frozen(eq=False)
class Experiment:
    stage: Stage
    recipe: Recipe
    seed: int = 0
    jobs: int = 1
    covariates: tuple[str, ...] = ()
    notes: list[str] = field(factory=list)

    @property
    def collection(self) -> Collection:
        """The samples' studies, patients and outcomes, without their values."""
        return self.stage.frame

    def context(self, training: Collection) -> Context:
        return Context(training, self.seed, self.jobs)

    def train(self, fold: Fold) -> Trained:
        """The whole recipe, panel size included, fitted on the fold's training samples."""
        setting = Setting(self.seed, self.jobs, notes=self.notes)
        return train(self.recipe, self._training(fold), setting, with_inner_scores=bool(self.covariates))

    def rank(self, fold: Fold, panel_size: int | None = None) -> Ranking:
        """The recipe fitted as far as its selector. `ranking.model(genes)` finishes it for any panel."""
        return rank(self.recipe, self._training(fold), Setting(self.seed, self.jobs, panel_size, self.notes))

    def tested(self, fold: Fold, genes: Array) -> Stage:
        return self.stage.take_samples(fold.test).take_genes(
            self.collection.indexes["gene"].get_indexer(genes)
        )

    def predict(self, models: Sequence[Model], fold: Fold) -> list[pd.DataFrame]:
        """Predictions for the fold's test samples from models of one ranking."""
        if any(step.needs == "labels" for step in models[0].steps):
            raise UnsuitableDataError("A step of the recipe needs the labels of new samples.")
        transformed = models[0].transformed(self.tested(fold, models[0].genes), self.jobs)
        return [self._labelled(model.call(transformed), fold, len(model.panel)) for model in models]

    def tabulate(self, raw: Array, classes: Sequence[str], fold: Fold, n_genes: int) -> pd.DataFrame:
        """Predictions for the fold's test samples from a predictor's own output."""
        decision = (
            Decision((1 / len(classes),) * len(classes)) if classes else Decision(risk_cut=np.median(raw))
        )
        return self._labelled(tabulate_calls(raw, classes, decision), fold, n_genes)

    def refit_and_test(self, fold: Fold) -> Tables:
        trained = self.train(fold)
        (predictions,) = self.predict([trained.model], fold)
        if self.covariates:
            scores = covariate_scores(
                trained, self.collection.isel(sample=fold.test), predictions, self.covariates
            )
            predictions = predictions.assign(**scores)
        return {"predictions": predictions, "fold_panels": panel_table(trained, fold)}

    def run_fold(self, evaluator: Evaluator, fold: Fold) -> Tables:
        """One fold's tables, with its `notes`. A fold that cannot be fitted is a row of `skipped`."""
        own = evolve(self, notes=[])
        try:
            tables = evaluator.evaluate(own, fold)
        except UnsuitableDataError as error:
            tables = {"skipped": self.skipped(fold, str(error))}
        if own.notes:
            tables["notes"] = pd.DataFrame({"train": fold.name, "note": list(dict.fromkeys(own.notes))})
        kept_out = len(fold.train) - len(training_rows(self.collection, fold))
        if kept_out and not evaluator.optimistic:
            tables["twins_kept_out"] = pd.DataFrame(
                {"test": ["+".join(self._studies(fold))], "n_samples": kept_out}
            )
        return {
            name: table.assign(evaluator=evaluator.name)[["evaluator", *table.columns]]
            for name, table in tables.items()
        }

    def skipped(self, fold: Fold, reason: str) -> pd.DataFrame:
        tests = self._studies(fold) or [""]
        return pd.DataFrame({"train": fold.name, "test": tests, "repeat": fold.repeat, "reason": reason})

    def _studies(self, fold: Fold) -> list[str]:
        return list(dict.fromkeys(self.collection["study"].values[fold.test]))

    def _training(self, fold: Fold) -> Stage:
        rows = training_rows(self.collection, fold)
        if not len(rows):
            raise UnsuitableDataError(
                "Every training sample is from a patient who is also tested. If the same samples were "
                "measured on two platforms on purpose, set same_samples = true in the collection file."
            )
        training = self.stage.take_samples(rows)
        tested = self.stage.take_samples(fold.test).frame if len(fold.test) else None
        return training.take_genes(candidate_genes(training.frame, self.recipe.accepts_gaps, tested))

    def _labelled(self, calls: pd.DataFrame, fold: Fold, n_genes: int) -> pd.DataFrame:
        return with_truth(calls, self.collection, fold, n_genes)


def with_truth(calls: pd.DataFrame, collection: Collection, fold: Fold, n_genes: int) -> pd.DataFrame:
    """Calls beside each sample's identity and outcome.

    `setting` tells variants of a test apart, and `chosen` marks the test of the panel that the recipe chose.
    """

    def column(name: str) -> Array:
        values: Array = collection.variables[name].values[fold.test]
        return values

    table: dict[str, object] = {
        "train": fold.name,
        "study": column("study"),
        "sample": column("sample"),
        "patient": column("group"),
    }
    table |= {"repeat": fold.repeat, "n_genes": n_genes, "setting": "", "chosen": True}
    outputs = {name: calls[name].to_numpy() for name in calls}
    if outcome_of(collection) == "survival":
        return pd.DataFrame(table | {"time": column("time"), "event": column("event").astype(int)} | outputs)
    every_class = {probability_column(name): 0.0 for name in class_names(collection)}
    return pd.DataFrame(table | {"truth": column("label"), "predicted": None} | every_class | outputs)


def panel_table(trained: Trained, fold: Fold) -> pd.DataFrame:
    panel = trained.model.panel
    return pd.DataFrame(
        {"train": fold.name, "fold": int(fold.test[0]), "repeat": fold.repeat, "gene": panel}
    ).assign(rank=np.arange(1, len(panel) + 1))


def merge_tables(parts: Sequence[Tables]) -> Tables:
    names = dict.fromkeys(name for part in parts for name in part)
    return {name: _stacked([part[name] for part in parts if name in part]) for name in names}


def _stacked(tables: list[pd.DataFrame]) -> pd.DataFrame:
    """A column with no value in one table must not change its type in the whole."""
    columns = list(dict.fromkeys(column for table in tables for column in table))
    filled = [table.dropna(axis=1, how="all") for table in tables]
    return pd.concat(filled, ignore_index=True).reindex(columns=columns)
