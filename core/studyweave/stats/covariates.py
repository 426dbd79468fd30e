"""Sample sheet columns as the numeric columns of a regression."""

from functools import partial

import numpy as np
import pandas as pd

from studyweave.data.collection import Array
from studyweave.tables.numbers import is_missing

_SHARE_OF_NUMBERS = 0.8


def code_covariate(cells: pd.Series, is_training: Array | None = None) -> pd.DataFrame:
    """Turn a sample column into the numeric columns of a regression.

    It is a number if at least four in five of its known cells are, with ``>89`` read as 89. Otherwise it is
    a factor, whose levels ignore letter case and the column's own name.

    Parameters
    ----------
    cells : Series
        The column as text, under its name.
    is_training : array of bool, optional
        The cells that decide the coding. By default all do.

    Returns
    -------
    DataFrame
        The numbers, or an indicator for each level but the first. NaN stands for a cell without a meaning.

    Examples
    --------
    >>> import pandas as pd
    >>> from studyweave import api
    >>> api.code_covariate(pd.Series(["Stage I", "ii", "NA"], name="stage")).to_dict("list")
    {'ii': [0.0, 1.0, nan]}
    """
    text = covariate_levels(cells)
    known = text[(text != "") & (True if is_training is None else is_training)]
    # An age of ">89" or "90+" is still a number.
    numbers = pd.to_numeric(text.str.strip("<>=\u2264\u2265+ ").str.replace(",", "."), errors="coerce")
    numbers = numbers.astype(float).replace([np.inf, -np.inf], np.nan)
    if numbers[known.index].count() >= _SHARE_OF_NUMBERS * len(known):
        return numbers.to_frame()
    levels = sorted(set(known))
    indicators = {level: (text == level).astype(float).where(text.isin(levels)) for level in levels[1:]}
    return pd.DataFrame(indicators, text.index)


def covariate_levels(cells: pd.Series) -> pd.Series:
    """In a column named `stage`, "Stage II" is "ii". A missing value is empty."""
    return cells.map(partial(_level, str(cells.name)))


def _level(column: str, cell: str) -> str:
    level = cell.casefold().removeprefix(column.casefold()).strip(" :_")
    return "" if is_missing(cell) or level == "unknown" else level
