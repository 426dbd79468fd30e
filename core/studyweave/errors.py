"""Errors that a user can mend. The command line prints them without a traceback and exits with status 2."""

from collections.abc import Iterable
from difflib import get_close_matches


class StudyweaveError(ValueError):
    """A mistake in the input or the request. The message names the place and the mend."""


class UnsuitableDataError(StudyweaveError):
    """A method cannot be fitted to, or applied to, these samples. An evaluator reports it and goes on."""


class NoPanelError(UnsuitableDataError):
    """No gene passed the selector's rule."""


def count_of(count: int, singular: str, plural: str = "") -> str:
    return f"{count:,} {singular if count == 1 else plural or singular + 's'}"


def name_some(names: Iterable[object], limit: int = 8) -> str:
    """List names for a message, cut short after `limit`."""
    texts = [str(name) for name in names]
    rest = f" and {len(texts) - limit:,} more" if len(texts) > limit else ""
    return ", ".join(texts[:limit]) + rest


def suggest(wrong: str, known: Iterable[str]) -> str:
    """The sentence that follows an unknown name: the nearest known one, and the choices."""
    choices = list(known)
    nearest = get_close_matches(wrong, choices, n=1)
    guess = f"Did you mean {nearest[0]!r}? " if nearest else ""
    return f"{guess}Choose from: {name_some(choices, 30) or 'nothing'}."
