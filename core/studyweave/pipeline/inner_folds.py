"""Score training samples with fits that did not see them, selection redone each time."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np
from attrs import evolve, frozen

from studyweave.data.collection import (
    Array,
    Collection,
    class_codes,
    class_names,
    outcome_of,
    study_codes,
    study_rows,
    take_samples,
)
from studyweave.errors import UnsuitableDataError
from studyweave.pipeline.fit import candidate_genes, rank
from studyweave.pipeline.folds import Fold, held_out_studies, stratified_folds, training_rows
from studyweave.pipeline.recipe import Recipe
from studyweave.pipeline.stage import Stage
from studyweave.pipeline.steps import Setting
from studyweave.progress import track

_MOST_INNER_FOLDS = 5
# In a compendium, this many held-out studies and samples of each of their classes tune as well as all would.
_ENOUGH_STUDIES = 8
_ENOUGH_OF_A_CLASS = 15


@frozen(eq=False)
class InnerScores:
    samples: (
        Collection  # the scored samples' studies and outcomes, without values; all training classes listed
    )
    rows: Array  # their positions in the training samples
    fold: Array  # the inner fold that scored each
    scores: dict[int, Array]  # by panel size: raw probabilities or risks
    across_studies: bool  # whole studies were held out, not patients within them


def score_inner_folds(
    recipe: Recipe,
    training: Stage,
    sizes: Sequence[int],
    setting: Setting,
    *,
    every_sample: bool,
    outlying_studies: Sequence[str] = (),
) -> InnerScores | None:
    """Hold out studies where that works, else patients. None if the samples allow neither.

    An outlying study can neither judge a fit nor, alone, stand for the training data.
    """
    frame, recipe = training.frame, evolve(recipe, predictor=recipe.predictor.for_one_sample())
    is_sound = ~np.isin(frame["study"].values, outlying_studies)
    for folds in _ways_to_hold_out_studies(frame, every_sample):
        inner = _score(recipe, training, _sound_folds(folds, is_sound), sizes, setting, True)
        if inner is not None and _has_contrast(inner.samples):
            return inner
    try:
        folds = stratified_folds(frame, _MOST_INNER_FOLDS, setting.seed)
    except UnsuitableDataError:
        return None
    inner = _score(recipe, training, _sound_folds(folds, is_sound), sizes, setting, False)
    return inner if inner is not None and _has_contrast(inner.samples) else None


def _ways_to_hold_out_studies(frame: Collection, every_sample: bool) -> Iterator[list[Fold]]:
    n_studies = len(study_rows(frame))
    if n_studies >= 3 * _ENOUGH_STUDIES and not every_sample:
        fold = held_out_studies(frame, n_studies // _ENOUGH_STUDIES)[-1]
        yield [evolve(fold, test=_thinned(frame, fold.test))]
    if n_studies > 1:
        yield held_out_studies(frame, _MOST_INNER_FOLDS)


def _sound_folds(folds: list[Fold], is_sound: Array) -> list[Fold]:
    return [
        evolve(fold, test=fold.test[is_sound[fold.test]])
        for fold in folds
        if is_sound[fold.train].any() and is_sound[fold.test].any()
    ]


def _thinned(frame: Collection, rows: Array) -> Array:
    """Evenly spaced samples of each class in each study. Survival needs all its events."""
    if outcome_of(frame) != "classes":
        return rows
    cell = (study_codes(frame) * len(class_names(frame)) + class_codes(frame))[rows]
    cells = [rows[cell == one] for one in np.unique(cell)]
    return np.unique([own[np.arange(_ENOUGH_OF_A_CLASS) * len(own) // _ENOUGH_OF_A_CLASS] for own in cells])


def _has_contrast(samples: Collection) -> bool:
    if "event" in samples.variables:
        return bool(samples["event"].values.any())
    return len(set(samples["label"].values)) > 1


def _score(
    recipe: Recipe,
    training: Stage,
    folds: list[Fold],
    sizes: Sequence[int],
    setting: Setting,
    across_studies: bool,
) -> InnerScores | None:
    done = []
    for fold in track(folds, "Inner folds"):
        try:
            done.append((fold.test, _score_fold(recipe, training, fold, sizes, evolve(setting, notes=[]))))
        except UnsuitableDataError:
            continue
    if not done:
        return None
    tested, scores = zip(*done, strict=True)
    order = np.argsort(np.concatenate(tested))
    rows = np.concatenate(tested)[order]
    samples = take_samples(training.frame, rows).assign_attrs(training.frame.attrs)
    fold_of = np.repeat(np.arange(len(done)), [len(test) for test in tested])[order]
    by_size = {size: np.concatenate([one[size] for one in scores])[order] for size in sizes}
    return InnerScores(samples, rows, fold_of, by_size, across_studies)


def _score_fold(
    recipe: Recipe, training: Stage, fold: Fold, sizes: Sequence[int], setting: Setting
) -> dict[int, Array]:
    seen, unseen = (
        training.take_samples(training_rows(training.frame, fold)),
        training.take_samples(fold.test),
    )
    if not seen.blocks:
        raise UnsuitableDataError("No training samples are left.")
    ranking = rank(recipe, seen, setting, candidate_genes(seen.frame, recipe.accepts_gaps, unseen.frame))
    models = {size: ranking.model(ranking.top(size)) for size in sizes}
    transformed = models[sizes[-1]].transformed(unseen, setting.jobs)
    classes = training.frame.attrs.get("classes", [])
    scores = {}
    for size, model in models.items():
        scores[size] = raw = model.raw_scores(transformed)
        if len(model.classes) < len(classes):
            scores[size] = np.zeros((len(raw), len(classes)))
            scores[size][:, [classes.index(name) for name in model.classes]] = raw
    return scores
