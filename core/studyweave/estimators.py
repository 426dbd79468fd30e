"""The pipeline as two scikit-learn estimators."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from attrs import evolve
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_consistent_length, check_is_fitted, column_or_1d

from studyweave.data.collection import Array
from studyweave.data.digests import fingerprint
from studyweave.data.scale import InputScale, looks_like_ct, stored_by_sample
from studyweave.diagnostics.novelty import Judged, judge_samples
from studyweave.errors import StudyweaveError, name_some, suggest
from studyweave.evaluation.experiment import Experiment
from studyweave.loading.collapse import Collapser
from studyweave.loading.merging.frames import studies_from_frames
from studyweave.loading.merging.studies import LoadedStudies
from studyweave.loading.samples.class_names import find_control
from studyweave.loading.scales import check_scale
from studyweave.outcomes.classes import probability_column
from studyweave.pipeline.model_file import write_model
from studyweave.pipeline.recipe import Choices, build_recipe, check_options_used, check_outcome
from studyweave.pipeline.workspace import Workspace
from studyweave.plugin.contracts import Context
from studyweave.plugin.registry import registry
from studyweave.results.files import write_file
from studyweave.workflows.preparation import check_seed_and_jobs, prepare
from studyweave.workflows.run import fit_final_model

# With fewer genes than this, one sample's values say little about their scale.
_ENOUGH_GENES_TO_INFER_SCALE = 100
_NUMBERS: dict[str, Any] = {"dtype": [np.float64, np.float32], "ensure_all_finite": False}


class _PanelEstimator(BaseEstimator):  # type: ignore[misc]
    random_state: Any
    n_jobs: int | None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.target_tags.required = True
        return tags

    def _load(
        self, X: Any, y: Any, study: Any, group: Any, scale: Any, reference: Any = None
    ) -> LoadedStudies:
        """Samples are named by their content, so that neither their order nor the index affects a fit."""
        if y is None:
            raise ValueError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        self._columns = _names_of(X)
        values = _genes_of(X, self._columns, ensure_min_samples=2)
        # Set here, since scikit-learn refuses repeated column names, which gene symbols often are.
        self.n_features_in_ = len(self._columns)
        if isinstance(X, pd.DataFrame):
            self.feature_names_in_ = self._columns.to_numpy()
        elif hasattr(self, "feature_names_in_"):
            del self.feature_names_in_
        y, study, group = (_aligned(column, X) for column in (y, study, group))
        y = column_or_1d(y, warn=True)
        if pd.isna(y).any():
            raise StudyweaveError("Input y contains NaN. Drop the samples that have no class.")
        check_classification_targets(y)
        check_consistent_length(values, y, study, group)
        self.classes_ = np.unique(y)
        if len(self.classes_) < 2:
            raise StudyweaveError("y holds only one class, and at least two are needed.")
        classes = [str(name) for name in self.classes_]
        if reference is not None and str(reference) not in classes:
            raise StudyweaveError(
                f"The reference {reference!r} is not a class. {suggest(str(reference), classes)}"
            )
        control = find_control(classes) if reference is None else str(reference)
        classes.sort(key=lambda name: name != control)
        labels = np.array([str(label) for label in y], object)
        by_name = values.columns.argsort()
        digests = [
            fingerprint(row[by_name], label).hex()
            for row, label in zip(values.to_numpy(), labels, strict=True)
        ]
        copies = pd.Series(digests).groupby(digests).cumcount()
        values.index = [f"{digest[:16]}-{copy}" for digest, copy in zip(digests, copies, strict=True)]
        loaded = studies_from_frames(values, labels, study=study, group=group, scale=scale, classes=classes)
        return evolve(loaded, collection=loaded.collection.assign_attrs(has_reference=control is not None))

    def _names_in(self, X: Any) -> pd.Index:
        """A DataFrame names its genes. An array has those of the fit."""
        names = _names_of(X)
        if isinstance(X, pd.DataFrame):
            return names
        if len(names) != self.n_features_in_:
            raise StudyweaveError(
                f"X has {len(names)} features, but {type(self).__name__} is expecting {self.n_features_in_} features "
                "as input. Pass a DataFrame to match genes by name."
            )
        return self._columns

    def _seed_and_jobs(self) -> tuple[int, int]:
        seed = self.random_state
        seed = int(seed if isinstance(seed, int | np.integer) else check_random_state(seed).randint(2**31))
        return seed, check_seed_and_jobs(seed, self.n_jobs or 1)


@dataclass(eq=False, repr=False)
class PanelClassifier(ClassifierMixin, _PanelEstimator):  # type: ignore[misc]
    """A recipe as a scikit-learn classifier.

    X is samples by genes, and a DataFrame's genes are matched by name.

    Parameters
    ----------
    recipe : str or path
        A recipe's name, or a TOML file.
    normalizers : sequence of str
        These replace the recipe's normalizers.
    integrator, selector, predictor : str, optional
        Each replaces the recipe's step of that kind.
    options : mapping, optional
        Values for the methods' options, under keys of the form ``"METHOD.OPTION"``.
    genes : int, optional
        Take exactly this many genes.
    max_genes : int, optional
        Take at most this many genes, with the size chosen within training.
    min_sensitivity : float, optional
        Lower the threshold, within training, until it reaches this sensitivity.
    prevalence : float, optional
        State probabilities and predictive values for this share of disease.
    reference : object, optional
        The control class. By default it is the one named as controls usually are, such as "normal" or 0.
    scale : {"linear", "log2", "counts", "ct"}, optional
        The scale of the values. It is inferred if not given, but never as Ct.
    n_jobs : int, optional
        The cores to use, one by default and all for -1.
    random_state : int, RandomState or None
        Fixes every random choice.

    Attributes
    ----------
    genes_ : array of str
        The panel, best first.
    model_ : Model
        The frozen model.
    notes_ : list of str
        What the checks and the steps found.

    Examples
    --------
    >>> import studyweave
    >>> studies = studyweave.simulate(3, 30, 200).collection
    >>> X, y = studyweave.to_frame(studies), studies["label"].values
    >>> model = studyweave.PanelClassifier(genes=5).fit(X, y, study=studies["study"].values)
    >>> len(model.genes_), model.predict_proba(X[:1]).shape
    (5, (1, 2))
    """

    recipe: str | Path = "default"
    _: KW_ONLY
    normalizers: Sequence[str] = ()
    integrator: str | None = None
    selector: str | None = None
    predictor: str | None = None
    options: Mapping[str, object] | None = None
    genes: int | None = None
    max_genes: int | None = None
    min_sensitivity: float | None = None
    prevalence: float | None = None
    reference: object = None
    scale: InputScale | None = None
    n_jobs: int | None = None
    random_state: Any = 0

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        # Ranks within a sample need more features than the two of scikit-learn's toy problems.
        tags.classifier_tags.poor_score = True
        return tags

    def fit(self, X: Any, y: Any, study: Any = None, group: Any = None) -> Self:
        """Choose the panel and fit the model.

        Parameters
        ----------
        X : DataFrame or array
            Samples by genes.
        y, study, group : array-like
            Each sample's class and, optionally, its study and its patient.

        Returns
        -------
        self
            The fitted classifier.
        """
        steps = self.normalizers, self.integrator, self.selector, self.predictor
        rules = self.genes, self.max_genes, self.min_sensitivity, self.prevalence
        choices = Choices(self.recipe, *steps, self.options or {}, *rules)
        recipe = build_recipe(choices, "classes")
        check_options_used(choices.options, recipe.steps)
        prepared = prepare(self._load(X, y, study, group, self.scale, self.reference))
        experiment = Experiment(Workspace(prepared.collection), recipe, *self._seed_and_jobs())
        self.model_ = fit_final_model(experiment, prepared).model
        self.genes_, self.notes_ = np.array(self.model_.panel, object), prepared.findings.texts
        self._training_scales: set[InputScale] = set(prepared.collection["scale"].values)
        return self

    def predict(self, X: Any, scale: InputScale | None = None) -> Array:
        """Call the class of each sample.

        Parameters
        ----------
        X : DataFrame or array
            One new study, or one sample.
        scale : {"linear", "log2", "counts", "ct"}, optional
            The scale of X, if it should not be inferred.

        Returns
        -------
        array
            One of `classes_` for each sample.
        """
        calls = self._calls(X, scale)["predicted"]
        return np.asarray(self.classes_[pd.Index([str(name) for name in self.classes_]).get_indexer(calls)])

    def predict_proba(self, X: Any, scale: InputScale | None = None) -> Array:
        """Give the probability of each class.

        Parameters
        ----------
        X : DataFrame or array
            One new study, or one sample.
        scale : {"linear", "log2", "counts", "ct"}, optional
            The scale of X, if it should not be inferred.

        Returns
        -------
        array
            Samples by `classes_`.
        """
        calls = self._calls(X, scale)
        return np.column_stack([calls[probability_column(str(name))] for name in self.classes_])

    def no_call_reasons(self, X: Any, scale: InputScale | None = None) -> Array:
        """Say why `studyweave predict` would give a sample no call. `predict` returns a class for it all the same.

        Parameters
        ----------
        X : DataFrame or array
            One new study, or one sample.
        scale : {"linear", "log2", "counts", "ct"}, optional
            The scale of X, if it should not be inferred.

        Returns
        -------
        array of str
            A reason for each sample, empty if it is fit for the model.
        """
        return self._judge(X, scale).reasons

    def save(self, path: str | Path) -> None:
        """Write the model file that `studyweave predict` reads."""
        check_is_fitted(self, "model_")
        write_file(Path(path), "PanelClassifier.save", lambda staged: write_model(self.model_, staged))

    def _calls(self, X: Any, scale: InputScale | None) -> pd.DataFrame:
        judged = self._judge(X, scale)
        if len(unfit := np.flatnonzero(judged.reasons != "")):
            text = (
                f"The calls in rows {name_some(unfit)} of X are mere guesses. For the first, "
                f"{judged.reasons[unfit[0]]}. no_call_reasons(X) gives each one's reason."
            )
            warnings.warn(text, stacklevel=3)
        return judged.guesses

    def _judge(self, X: Any, scale: InputScale | None) -> Judged:
        check_is_fitted(self, "model_")
        X = X.to_frame().T if isinstance(X, pd.Series) else X
        frame, model = _genes_of(X, self._names_in(X)), self.model_
        for text in model.check_genes(frame.columns, "X"):
            warnings.warn(text, stacklevel=4)
        check_scale(frame.to_numpy(), scale, "X")
        values, scales = stored_by_sample(frame.to_numpy(), scale or self.scale or self._scale_of(frame))
        return judge_samples(
            model, model.lay_out(pd.DataFrame(values, frame.index, frame.columns), scales, "X")
        )

    def _scale_of(self, new: pd.DataFrame) -> InputScale | None:
        """None leaves each sample to infer its own. A few genes cannot, so they follow the training data."""
        was_few = len(self._columns) < _ENOUGH_GENES_TO_INFER_SCALE
        if not was_few and not self.model_.is_panel_sized(new.shape[1]):
            return None
        if len(self._training_scales) > 1:
            if was_few:
                return None
            raise StudyweaveError(
                "X holds too few genes to infer its scale. Pass scale: ct, log2, linear or counts."
            )
        (scale,) = self._training_scales
        if was_few or scale == "linear":
            return scale
        if looks_like_ct(new.to_numpy()):
            raise StudyweaveError(
                'X seems to hold Ct values, which look like log2 but run backwards. Pass scale="ct", or "log2".'
            )
        return None


@dataclass(eq=False, repr=False)
class PanelSelector(SelectorMixin, _PanelEstimator):  # type: ignore[misc]
    """One selector as a scikit-learn feature selector. X is samples by genes, and is used as given.

    Parameters
    ----------
    selector : str
        The selector's name.
    options : mapping, optional
        Its options, by name.
    genes : int
        How many of the best genes `transform` keeps.
    n_jobs : int, optional
        The cores to use, one by default and all for -1.
    random_state : int, RandomState or None
        Fixes every random choice.

    Attributes
    ----------
    ranking_ : array of str
        Every gene, best first.
    scores_ : DataFrame
        The selector's table.

    Examples
    --------
    >>> import studyweave
    >>> studies = studyweave.simulate(1, 30, 200).collection
    >>> X, y = studyweave.to_frame(studies), studies["label"].values
    >>> studyweave.PanelSelector("moderated-t", genes=5).fit_transform(X, y).shape
    (30, 5)
    """

    selector: str = "gsrf"
    _: KW_ONLY
    options: Mapping[str, object] | None = None
    genes: int = 15
    n_jobs: int | None = None
    random_state: Any = 0

    def fit(self, X: Any, y: Any, study: Any = None, group: Any = None) -> Self:
        """Rank the genes.

        Parameters
        ----------
        X : DataFrame or array
            Samples by genes.
        y, study, group : array-like
            Each sample's class and, optionally, its study and its patient.

        Returns
        -------
        self
            The fitted selector.
        """
        step = registry().create("selector", self.selector, self.options)
        check_outcome([step], "classes")
        if self.genes < 1:
            raise StudyweaveError(f"genes must be at least 1, not {self.genes}.")
        training = self._load(X, y, study, group, step.scale or "log2").collection
        selection = Workspace(training).select(step, Context(training, *self._seed_and_jobs(), self.genes))
        self.scores_, self.tables_ = selection.genes, selection.tables
        ranked = pd.Index(selection.genes["gene"], dtype=object)
        self.ranking_ = np.array([*ranked, *self._columns.difference(ranked)], object)
        self.genes_ = self.ranking_[: self.genes]
        return self

    def transform(self, X: Any) -> Any:
        """The chosen genes, in the order that they had in the fit."""
        check_is_fitted(self, "ranking_")
        kept = self._columns[self.get_support()]
        frame = _genes_of(X, self._names_in(X))
        if len(lacking := kept.difference(frame.columns)):
            raise StudyweaveError(f"X lacks the genes {name_some(lacking)}.")
        return frame[kept].to_numpy()

    def _get_support_mask(self) -> Array:
        check_is_fitted(self, "ranking_")
        return np.asarray(self._columns.isin(self.genes_) & ~self._columns.duplicated())


def _names_of(X: Any) -> pd.Index:
    if isinstance(X, pd.DataFrame):
        return pd.Index([str(name) for name in X.columns.tolist()], dtype=object)
    return pd.Index([f"x{column}" for column in range(check_array(X, **_NUMBERS).shape[1])], dtype=object)


def _genes_of(X: Any, names: pd.Index, **checks: Any) -> pd.DataFrame:
    """X as floats under these names. Columns of one name are averaged, as probes are."""
    plain, index = X, None
    if isinstance(X, pd.DataFrame):
        plain, index = X.to_numpy(), X.index
        if plain.dtype == object:
            if len(text := X.select_dtypes(exclude=["number", "bool", "object"]).columns):
                raise StudyweaveError(
                    f"X must hold only expression values, and these do not: {name_some(text)}."
                )
            plain = X.to_numpy(na_value=np.nan)
    values = check_array(plain, **_NUMBERS, **checks)
    if names.has_duplicates:
        genes = Collapser(range(len(names)), names.tolist())
        values, names = genes(np.where(np.isfinite(values), values, np.nan)), genes.names
    return pd.DataFrame(values, index, names, copy=False)


def _aligned(column: Any, X: Any) -> Any:
    """A Series follows X's index where both name the same samples; anything else goes by position."""
    if isinstance(column, pd.Series) and isinstance(X, pd.DataFrame):
        is_named = not pd.api.types.is_integer_dtype(X.index) and X.index.is_unique and len(X) == len(column)
        if is_named and column.index.is_unique and X.index.isin(column.index).all():
            column = column.loc[X.index]
    return None if column is None else np.asarray(column)
