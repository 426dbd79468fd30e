"""Classes, events and follow-up times from a sheet's text."""

import re
from collections.abc import Callable, Mapping, Sequence

import numpy as np
import pandas as pd

from studyweave.data.collection import Array
from studyweave.errors import StudyweaveError, name_some
from studyweave.loading.samples.sheets import numbers_in, value_key
from studyweave.outcomes import Outcome
from studyweave.tables.numbers import is_missing, kind_of

DAYS_IN = {"days": 1.0, "weeks": 7.0, "months": 365.25 / 12, "years": 365.25}

_CODES = dict.fromkeys(["1", "true", "t", "yes", "y"], 1) | dict.fromkeys(["0", "false", "f", "no", "n"], 0)
_EVENTS = "event dead deceased died death dod recurred recurrence relapse relapsed progressed progression"
_CENSORED = "censored censor alive living ned diseasefree norecurrence norelapse noevent progressionfree"
_WORDS = dict.fromkeys([*_EVENTS.split(), "recurredprogressed"], 1) | dict.fromkeys(_CENSORED.split(), 0)
# Under such a heading, 1 or yes may well mean that there was no event.
_INVERTED_HEADING = re.compile(r"(?i)cens|alive|living")


def read_outcome(
    outcome: type[Outcome],
    column: Callable[[str], pd.Series],
    kept: Array,
    labels: Array,
    read_event: Callable[[pd.Series], Array],
) -> tuple[dict[str, Array], Array]:
    """The outcome's columns for the `kept` samples that have them all, and which of the kept those are."""
    readers: dict[str, Callable[[], Array]] = {
        "label": lambda: labels[kept],
        "time": lambda: read_times(column("time")[kept]),
        # The whole column shows its coding: 1 alone does not reveal that the others are 2.
        "event": lambda: read_event(column("event"))[kept],
    }
    values = {
        key: readers[key]() if key in readers else numbers_in(column(key)[kept]) for key in outcome.columns
    }
    is_known = np.ones(kept.sum(), bool)
    for own in values.values():
        is_known &= own != "" if own.dtype == object else ~np.isnan(own)
    return {key: own[is_known] for key, own in values.items()}, is_known


def read_labels(column: pd.Series, class_map: Mapping[str, str], classes: Sequence[str]) -> Array:
    """Each sample's class, spelt as `classes` has it, or empty text."""
    mapped = {value_key(found): name for found, name in class_map.items()}
    listed = {value_key(name): name for name in classes}

    def label(cell: str) -> str:
        name = class_map.get(cell, mapped.get(value_key(cell), cell))
        return name if name in classes else listed.get(value_key(name), "" if is_missing(name) else name)

    return np.array([label(cell) for cell in column], object)


def read_events(column: pd.Series, heading: str, event_map: Mapping[str, int]) -> Array:
    """1 for an event, 0 for censoring, NaN where unknown."""
    mapped = {value_key(found): code for found, code in event_map.items()}
    is_inverted = bool(_INVERTED_HEADING.search(heading))

    def event(cell: str) -> float | None:
        key = value_key(cell)
        if key in mapped:
            return mapped[key]
        if kind_of(cell) == "gap" and key not in ("-", "none"):
            return np.nan
        if re.match("[01]:", key):  # cBioPortal's 1:DECEASED
            return int(key[0])
        if key in _CODES:
            return None if is_inverted or mapped.keys() & {"2"} else _CODES[key]
        return _WORDS.get(re.sub("[ _/-]", "", key))

    events = {cell: event(cell) for cell in set(column)}
    if None in events.values():
        found = sorted(cell for cell, code in events.items() if code is None or not np.isnan(code))
        example = ", ".join(f'"{cell}" = {int(place > 0)}' for place, cell in enumerate(found[:3]))
        raise StudyweaveError(
            f"{column.name} has the values {name_some(found)}, and it is not clear which mean an event. "
            f"Give a mapping with 1 for an event and 0 for none, in this form: event_map = {{ {example} }}."
        )
    return np.array([events[cell] for cell in column], float)


def read_times(column: pd.Series) -> Array:
    times = numbers_in(column)
    if (times < 0).any():
        raise StudyweaveError(
            f"{column.name} has negative times, for {name_some(column.index[times < 0])}. "
            "Mend them, or leave these samples out with a `keep` filter."
        )
    return times
