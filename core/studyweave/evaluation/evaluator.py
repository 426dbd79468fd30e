"""The contract of evaluators. Listing them must not load the pipeline, so it is imported only for its types."""

from __future__ import annotations

from typing import TYPE_CHECKING, ClassVar

from studyweave.data.collection import Collection, Tables
from studyweave.plugin.contracts import Method

if TYPE_CHECKING:
    from studyweave.evaluation.experiment import Experiment
    from studyweave.pipeline.folds import Fold


class Evaluator(Method):
    """A way to test a recipe: its folds, and what to do in each."""

    kind = "evaluator"
    optimistic: ClassVar[bool] = False
    min_studies: ClassVar[int] = 1
    tested_on: ClassVar[str] = ""
    offers: ClassVar[str] = ""
    offered_in: ClassVar[tuple[str, ...]] = ("run",)

    def folds(self, collection: Collection, seed: int) -> list[Fold]:
        """The splits into training and test samples. The collection has no values."""
        raise NotImplementedError

    def evaluate(self, experiment: Experiment, fold: Fold) -> Tables:
        """Long tables. Metrics are computed from `predictions`; any others are written as NAME.tsv."""
        return experiment.refit_and_test(fold)

    @classmethod
    def only_refits(cls) -> bool:
        """Whether it does nothing but refit the recipe and test its panel."""
        return cls.evaluate is Evaluator.evaluate
