"""Feed one step as it asks to be fed, fit it, and apply it."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property, partial
from typing import Any, Generic, TypeVar

import numpy as np
import xarray as xr
from attrs import evolve, field, frozen

from studyweave.data.collection import Array, Collection, Scale, gene_names, matrix
from studyweave.data.scale import convert
from studyweave.errors import UnsuitableDataError
from studyweave.pipeline.cache import fingerprint, state_fingerprint
from studyweave.pipeline.stage import Block, Stage
from studyweave.plugin.contracts import Context, Predictor, State, Step, Transform
from studyweave.progress import track

S = TypeVar("S", bound=Step)
T = TypeVar("T")


@frozen(eq=False)
class Setting:
    """What every step of one fit shares."""

    seed: int = 0
    jobs: int = 1
    panel_size: int | None = None
    notes: list[str] = field(factory=list)


@frozen(eq=False)
class Fitted(Generic[S]):
    step: S
    state: State
    fill: Array | None  # training means, for the gaps in new samples, if the step accepts none

    @cached_property
    def token(self) -> bytes:
        return fingerprint(type(self.step).__module__, self.step, state_fingerprint(self.state))


def feed_training(step: Step, stage: Stage) -> tuple[Stage, Array | None]:
    """Convert the scale and, unless the step accepts gaps, fill them."""
    stage = rescale(stage, step.scale)
    return (stage, None) if step.accepts_gaps else fill_gaps(stage)


def fill_gaps(stage: Stage) -> tuple[Stage, Array]:
    """The samples with each study's gene means in their gaps, and the means over all studies."""
    pooled = _means(np.sum([_totals(stage, name) for name in stage.blocks], axis=0), 0.0)
    return _filled(stage, pooled, from_own_study=True), pooled


def feed_new(fitted: Fitted[S], stage: Stage) -> Stage:
    """As `feed_training`, but only a step that reads the cohort anyway may take fills from it."""
    stage, step, fill = rescale(stage, fitted.step.scale), fitted.step, fitted.fill
    for name, rows in stage.rows.items():
        if rows.stop - rows.start < step.min_cohort:
            raise UnsuitableDataError(
                f"The {step.kind} {step.name} needs a cohort of at least {step.min_cohort} samples, and "
                f"{name} has {rows.stop - rows.start}. The recipe 'default' gives a model that scores one sample."
            )
    return stage if fill is None else _filled(stage, fill, from_own_study=step.needs != "sample")


def call_step(
    step: Step,
    work: Callable[[Collection, Context], T],
    stage: Stage,
    setting: Setting,
    all_genes: Stage | None = None,
) -> T:
    """Run a step's `fit` or `select`, or recall it if a fold or grid cell has run it on these samples.

    If the step is given only some genes, `all_genes` holds the same samples with all of them.
    """
    whole = all_genes or stage

    def over_all_genes(compute: Callable[..., Any], *options: Hashable) -> Any:
        key = compute, options, step.scale, step.accepts_gaps
        if key not in whole.shared:
            whole.shared[key] = compute(_context(feed_training(step, whole)[0], setting), *options)
        return whole.shared[key]

    def run() -> tuple[T, list[str]]:
        context = evolve(_context(stage, setting), recall_over_all_genes=over_all_genes)
        return work(context.training, context), context.notes

    method = type(step).__module__, repr(step), work.__name__
    result, notes = stage.cache.remember(
        (stage.token, whole.token, method, setting.seed, setting.panel_size), run
    )
    setting.notes.extend(notes)
    return result


def _context(stage: Stage, setting: Setting) -> Context:
    classes = tuple(stage.frame.attrs.get("classes", ()))

    def remember(study: str, key: Hashable, compute: Callable[[], Any]) -> Any:
        return stage.cache.remember((stage.blocks[study].token, classes, key), compute)

    return Context(stage.collection(), setting.seed, setting.jobs, setting.panel_size, remember=remember)


def fit_step(
    step: Transform | Predictor, stage: Stage, setting: Setting, all_genes: Stage | None = None
) -> tuple[Fitted[Any], Stage]:
    """The fitted step, and the training samples as it was fed them."""
    stage, fill = feed_training(step, stage)
    state = call_step(step, step.fit, stage, setting, all_genes)
    if not isinstance(state, xr.Dataset):
        raise TypeError(f"{step.name}.fit must return make_state(...), not {type(state).__name__}")
    return Fitted(step, state, fill), stage


def transform_training(fitted: Fitted[Transform], stage: Stage, jobs: int) -> Stage:
    def run() -> Collection | str:
        training = stage.collection()
        result = fitted.step.apply_training(fitted.state, training)
        return "study by study" if result is None else "unchanged" if result is training else result

    token = fingerprint(stage.token, fitted.token)
    result = stage.cache.remember(token, run)
    if isinstance(result, str):
        return stage if result == "unchanged" else transform_studies(fitted, stage, jobs, is_new=False)
    _check_samples(fitted.step, result, stage.frame)
    return Stage.of(result, token, stage.cache)


def transform_studies(fitted: Fitted[Transform], stage: Stage, jobs: int, *, is_new: bool) -> Stage:
    """Apply a transform to each study, which it sees without outcomes."""
    tokens = {name: fingerprint(block.token, fitted.token) for name, block in stage.blocks.items()}

    def transform(name: str) -> tuple[Array, Array | None, Array]:
        blind = stage.blind()
        study = evolve(
            blind, frame=blind.frame.isel(sample=stage.rows[name]), blocks={name: blind.blocks[name]}
        )
        result = fitted.step.apply(fitted.state, study.collection())
        _check_samples(fitted.step, result, study.frame)
        same_genes = np.array_equal(gene_names(result), gene_names(study.frame))
        kept = None if same_genes else study.frame.indexes["gene"].get_indexer(gene_names(result))
        if kept is not None and (kept < 0).any():
            raise TypeError(f"{fitted.step.name}.apply may drop genes, but not add or rename any")
        return matrix(result), kept, result["scale"].values

    def recall(name: str) -> tuple[Array, Array | None, Array]:
        return stage.cache.remember(tokens[name], partial(transform, name), is_fleeting=is_new)

    if jobs > 1 and sum(token not in stage.cache for token in tokens.values()) > 1:
        with ThreadPoolExecutor(jobs) as threads:
            results = list(track(threads.map(recall, tokens), fitted.step.name, len(tokens)))
    else:
        results = [recall(name) for name in track(list(tokens), fitted.step.name)]
    values, kept, scales = zip(*results, strict=True)
    if not all(np.array_equal(columns, kept[0]) for columns in kept):
        raise TypeError(f"{fitted.step.name}.apply must keep the same genes in every study")
    frame = stage.frame if kept[0] is None else stage.frame.isel(gene=kept[0])
    blocks = {name: Block.of(tokens[name], block) for name, block in zip(tokens, values, strict=True)}
    frame = frame.assign_coords(scale=("sample", np.concatenate(scales)))
    return Stage(frame, blocks, np.result_type(np.float32, *values), stage.cache)


def _check_samples(step: Step, result: Collection, given: Collection) -> None:
    if not np.array_equal(result["sample"].values, given["sample"].values):
        raise TypeError(f"{step.name} must return the samples it was given, in their order")


def on_one_scale(stage: Stage) -> Stage:
    return rescale(stage, "log2" if len(set(stage.frame["scale"].values)) > 1 else None)


def rescale(stage: Stage, wanted: Scale | None) -> Stage:
    scales = stage.frame.variables["scale"].values
    if wanted is None or (scales == wanted).all():
        return stage

    def rescaled(block: Block, own: Array) -> Block:
        if (own == wanted).all():
            return block
        return block.changed(wanted, lambda values, rows, _: convert(values, own[rows], wanted))

    blocks = {name: rescaled(stage.blocks[name], scales[rows]) for name, rows in stage.rows.items()}
    frame = stage.frame.assign_coords(scale=("sample", np.full(len(scales), wanted, object)))
    return evolve(stage, frame=frame, blocks=blocks)


def _totals(stage: Stage, study: str) -> Array:
    """Each gene's sum and count of observed values in one study."""
    block, rows = stage.blocks[study], stage.rows[study]

    def compute() -> Array:
        values = block.read(np.arange(rows.stop - rows.start), np.arange(stage.frame.sizes["gene"]))
        observed = np.isfinite(values)
        return np.stack([values.sum(axis=0, where=observed, dtype=float), observed.sum(axis=0)])

    return stage.cache.remember((block.token, "totals"), compute)


def _means(totals: Array, otherwise: Array | float) -> Array:
    return np.where(totals[1] > 0, totals[0] / np.maximum(totals[1], 1), otherwise)


def _filled(stage: Stage, otherwise: Array, from_own_study: bool) -> Stage:
    """A study without gaps keeps its token, so that it shares work between training and testing."""
    blocks = dict(stage.blocks)
    for name, rows in stage.rows.items():
        totals = _totals(stage, name)
        if (totals[1] < rows.stop - rows.start).any():
            fill = _means(totals, otherwise) if from_own_study else otherwise
            blocks[name] = blocks[name].changed(fingerprint(fill), partial(_fill, fill))
    return evolve(stage, blocks=blocks)


def _fill(fill: Array, values: Array, rows: Array, columns: Array) -> Array:
    np.copyto(values, fill[columns], where=~np.isfinite(values), casting="unsafe")
    return values
