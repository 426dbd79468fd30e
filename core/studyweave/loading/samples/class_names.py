"""What class names mean: which is the control, and which are no class at all."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from difflib import get_close_matches

from studyweave.loading.samples.sheets import value_key

_DISEASE = "tumou?r|cancer|malignan|neoplas|disease|infect|lesion|affected|case"
# Surest first, so that healthy donors are the reference beside benign growths or adjacent tissue.
_CONTROLS = (
    re.compile(
        r"^(normal|healthy|control|ctrl|ctl|ctr|hc|hd|hv|nl|nc)s?( (control|donor|volunteer|subject)s?)?$"
    ),
    re.compile(rf"\b(normal|healthy|control|ctrl)s?\b|\b(non?|not|un) ?({_DISEASE})"),
    re.compile(r"\b(benign|adjacent|wild ?type|wt|untreated|mock|sham|vehicle|placebo)\b"),
)
_NOT_A_CONTROL = re.compile(
    r"normal like|\b(non?|not|poor|disease|positive) (normal|healthy|control)|karyotype"
)
_CODED_PAIRS = (
    {"0", "1"},
    {"false", "true"},
    {"no", "yes"},
    {"n", "y"},
    {"n", "t"},
    {"neg", "pos"},
    {"negative", "positive"},
)
_MOST_STRAYS = 2
_TIMES_A_STRAY = 5
_SIGNS_AND_NUMBERS = re.compile(r"[+\d]|-$|\b[ivx]+\b|\b\w\b")


def find_control(classes: Sequence[str]) -> str | None:
    """The class whose name is a usual word for a control, if only one is."""
    keys = {re.sub(r"[\W_]+", " ", value_key(name)).strip(): name for name in classes}
    if len(classes) == 2 and set(keys) in _CODED_PAIRS:
        return keys[min(keys)]
    for pattern in _CONTROLS:
        if found := [
            name for key, name in keys.items() if pattern.search(key) and not _NOT_A_CONTROL.search(key)
        ]:
            return found[0] if len(found) == 1 else None
    return None


def find_strays(labels: Iterable[str]) -> list[str]:
    """Values that a few samples have beside two real classes, or that are a slip of a far commoner one."""
    counts = Counter(labels)
    second = sorted([0, 0, *counts.values()])[-2]

    def is_stray(name: str, count: int) -> bool:
        marks = _SIGNS_AND_NUMBERS.findall(name.casefold())
        commoner = [
            other.casefold()
            for other, size in counts.items()
            if size >= _TIMES_A_STRAY * count and _SIGNS_AND_NUMBERS.findall(other.casefold()) == marks
        ]
        is_slip = any(
            abs(len(other) - len(name)) < 2 for other in get_close_matches(name.casefold(), commoner, 1, 0.8)
        )
        return is_slip or (count <= _MOST_STRAYS and _TIMES_A_STRAY * count <= second)

    return sorted(name for name, count in counts.items() if is_stray(name, count)) if len(counts) > 2 else []
