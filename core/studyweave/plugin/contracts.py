"""The kinds of method. A method is a frozen attrs subclass of one of these, and its fields are its options."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal, TypeAlias, TypeVar

import numpy as np
from attrs import field, frozen

from studyweave.data.collection import Array, Collection, Scale, gene_names, study_rows
from studyweave.data.result_tables import ResultTable
from studyweave.findings import Findings

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr


T = TypeVar("T")
State: TypeAlias = "xr.Dataset"
Need: TypeAlias = Literal["sample", "cohort", "labels"]
NEEDS: tuple[Need, ...] = ("sample", "cohort", "labels")


def make_state(**arrays: Any) -> State:
    """Labelled arrays that a model file can hold: `name=(dims, array)`, or `name=scalar`."""
    import xarray as xr

    return xr.Dataset(arrays)


@frozen(eq=False)
class Context:
    """What a step may use while it is fitted."""

    training: Collection
    seed: int = 0
    jobs: int = 1
    panel_size: int | None = None
    findings: Findings = field(factory=lambda: Findings("fit"))

    @property
    def notes(self) -> list[str]:
        """The notes and cautions so far."""
        return self.findings.texts

    def rng(self) -> np.random.Generator:
        """A random generator that starts from the run's seed."""
        return np.random.default_rng(self.seed)

    def note(self, text: str) -> None:
        """Tell the user something about this fit, in a sentence."""
        self.findings.note(text)

    def caution(self, text: str) -> None:
        """As `note`, for something that may point to a mistake. The report lists it among what to distrust."""
        self.findings.caution(text)

    def over_all_genes(self, compute: Callable[..., T], *options: Hashable) -> T:
        """`compute(context, *options)`, where that context's samples have all the genes that the transforms kept.

        A predictor is given only its panel, and this lets it learn from the rest of the training data. The result
        is computed once for the steps and panel sizes of a fit, so the rules of `per_study` apply.
        """
        return compute(self, *options)

    def per_study(self, summarize: Callable[..., T], *options: Hashable) -> dict[str, T]:
        """`summarize(study, *options)` for each training study, computed once for all folds that share it.

        Pass a module-level function that reads only its arguments, and leave its results unchanged.
        """
        studies = study_rows(self.training).items()
        return {name: summarize(self.training.isel(sample=rows), *options) for name, rows in studies}


@frozen
class Section:
    """A heading in the report, and the figures and tables under it."""

    heading: str
    parts: Sequence[ResultTable | Callable[..., object]]


class Method:
    """Anything that a plugin registers by name. The docstring's first line is its summary."""

    kind: ClassVar[str]
    name: ClassVar[str]
    outcomes: ClassVar[tuple[str, ...] | None] = None
    tables: ClassVar[tuple[ResultTable, ...]] = ()

    @classmethod
    def suits(cls, outcome: str) -> bool:
        """Whether it works with the outcome of this name."""
        return cls.outcomes is None or outcome in cls.outcomes

    def report_section(self) -> Section | None:
        """What an evaluator or a selector adds to the report of a command that used it."""
        return None


class Step(Method):
    """A method in a recipe. The class attributes tell the pipeline how to feed it."""

    needs: ClassVar[Need] = "sample"  # from new data: the one sample, its unlabelled cohort, or labels
    min_cohort: ClassVar[int] = 1  # fewer new samples than this are refused
    scale: ClassVar[Scale | None] = "log2"  # values are converted to this first; None takes them as they are
    accepts_gaps: ClassVar[bool] = False  # if not, missing values are filled before the step sees them
    outcomes: ClassVar[tuple[str, ...] | None] = ("classes",)  # what it can be trained with; None is any
    caution: ClassVar[str] = ""  # shown whenever a model with this step is fitted or used


def strongest_need(steps: Sequence[Step]) -> Need:
    return max((step.needs for step in steps), key=NEEDS.index)


class Transform(Step):
    """A step that changes values or drops genes. It keeps the samples and the order of both."""

    outcomes: ClassVar[tuple[str, ...] | None] = None
    reads_array: ClassVar[bool] = True  # False if each gene's result needs no other gene

    def fit(self, training: Collection, context: Context) -> State:
        return make_state()

    def apply(self, state: State, new: Collection) -> Collection:
        """Transform samples of one study, without outcomes, on the genes that `fit` saw."""
        raise NotImplementedError

    def apply_training(self, state: State, training: Collection) -> Collection | None:
        """Override this if training samples are treated differently from new ones, say by their labels.

        By default each training study goes through `apply`, and folds with equal state share the result.
        """
        return None


class Normalizer(Transform):
    kind = "normalizer"


class Integrator(Transform):
    kind = "integrator"


@frozen(eq=False)
class Selection:
    """A selector's answer. A panel of N genes is the first N of `genes`."""

    genes: pd.DataFrame  # every gene seen, best first: `gene`, `score`, and others such as `p_value`, `fdr`
    size: int | None = None  # the size that the selector's own rule gives, if it has one
    eligible: int | None = None  # how many genes passed its screen, if it has one; no panel is larger
    tables: dict[str, pd.DataFrame] = field(factory=dict)  # each is written as NAME.tsv
    # Studies at odds with the rest. Inner folds do not tune on their outcomes.
    outlying_studies: tuple[str, ...] = ()


def rank_genes(training: Collection, score: Array, **columns: Array) -> pd.DataFrame:
    """The table for a `Selection`, highest score first. Ties go by gene name, and NaN comes last."""
    import pandas as pd

    order = np.argsort(-score, kind="stable")
    table = {"gene": gene_names(training), "score": score, **columns}
    return pd.DataFrame({name: column[order] for name, column in table.items()})


class Selector(Step):
    kind = "selector"

    def select(self, training: Collection, context: Context) -> Selection:
        raise NotImplementedError


class Predictor(Step):
    """The last step. It sees only the panel's genes, best first."""

    kind = "predictor"
    min_genes: ClassVar[int] = 1
    balanced: ClassVar[bool] = False  # probabilities assume equally common classes, not the training mix

    def fit(self, training: Collection, context: Context) -> State:
        raise NotImplementedError

    def apply(self, state: State, new: Collection) -> Array:
        """Probabilities, samples by `class_names(training)`; or for survival a log hazard ratio each."""
        raise NotImplementedError

    def separation_kept(self, state: State, is_listed: Array) -> float | None:
        """The expected share of the panel's separation that is left when only the genes in this mask are measured.

        Override it if `apply` weighs the other genes afresh. With None, a file that lacks a panel gene is refused.
        """
        return None

    def for_one_sample(self) -> Predictor:
        """The predictor that inner folds size and calibrate. One that adapts to a cohort names its fallback."""
        return self

    def apply_left_out(self, training: Collection, context: Context) -> Array | None:
        """Out-of-bag or leave-one-out results for the training samples, if the method has a shortcut."""
        return None


@frozen(eq=False)
class Reading:
    """What one file holds. All ids and annotations are text."""

    values: pd.DataFrame | None = None  # floats, features by samples; feature ids may repeat
    samples: pd.DataFrame | None = None  # annotations, indexed by sample id
    features: pd.DataFrame | None = None  # annotations, indexed by feature id
    by_position: bool = False  # the format gives no sample ids (CLS), so `samples` follows the matrix
    platform: str | None = None  # a GEO platform accession
    notes: tuple[str, ...] = ()


Role: TypeAlias = Literal["expression", "samples", "probes"]


class Reader(Method):
    kind = "reader"
    fallback: ClassVar[bool] = False  # asked only when no other reader recognizes the file

    def recognizes(self, path: Path, head: bytes) -> bool:
        """Whether this is the reader's format. `head` is the start of the file, decompressed."""
        raise NotImplementedError

    def read(self, path: Path, role: Role) -> Reading:
        """Read the file as an expression matrix, a sample sheet or a probe table."""
        raise NotImplementedError
