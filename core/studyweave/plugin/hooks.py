"""The hooks. Each only registers: it returns method classes, or for recipes the paths of TOML files."""

from collections.abc import Iterable
from pathlib import Path

import pluggy

from studyweave.plugin.contracts import Method

PROJECT = "studyweave"
METHOD_KINDS = (
    "reader",
    "summarizer",
    "normalizer",
    "integrator",
    "selector",
    "predictor",
    "evaluator",
    "pooler",
)

hookimpl = pluggy.HookimplMarker(PROJECT)
"""Marks a function as one of the hooks below."""
_hookspec = pluggy.HookspecMarker(PROJECT)


@_hookspec
def studyweave_readers() -> Iterable[type[Method]] | None:
    """Subclasses of `Reader`."""


@_hookspec
def studyweave_summarizers() -> Iterable[type[Method]] | None:
    """Subclasses of `Summarizer`."""


@_hookspec
def studyweave_normalizers() -> Iterable[type[Method]] | None:
    """Subclasses of `Normalizer`."""


@_hookspec
def studyweave_integrators() -> Iterable[type[Method]] | None:
    """Subclasses of `Integrator`."""


@_hookspec
def studyweave_selectors() -> Iterable[type[Method]] | None:
    """Subclasses of `Selector`."""


@_hookspec
def studyweave_predictors() -> Iterable[type[Method]] | None:
    """Subclasses of `Predictor`."""


@_hookspec
def studyweave_evaluators() -> Iterable[type[Method]] | None:
    """Subclasses of `Evaluator`."""


@_hookspec
def studyweave_poolers() -> Iterable[type[Method]] | None:
    """Subclasses of `Pooler`."""


@_hookspec
def studyweave_recipes() -> Iterable[Path] | None:
    """Recipe files. A recipe's name is its file's stem."""
