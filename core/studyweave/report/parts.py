"""How a function becomes a figure of the report. Plugins import this as they load, so it must stay light."""

from __future__ import annotations

from collections.abc import Callable
from functools import wraps
from typing import TYPE_CHECKING

from studyweave.errors import StudyweaveError

if TYPE_CHECKING:
    from studyweave.report.sheet import Sheet
    from studyweave.results.results import Results


class NothingToDrawError(StudyweaveError):
    """These results lack what a figure shows, so the report leaves it out.

    Parameters
    ----------
    hint : str
        A line for the report, which names the option that would give the figure.

    Examples
    --------
    >>> from studyweave import api
    >>> api.NothingToDrawError("Add covariates for this figure.").hint
    'Add covariates for this figure.'
    """

    def __init__(self, hint: str = "") -> None:
        super().__init__(hint or "These results hold nothing for this figure to show.")
        self.hint = hint


def figure(heading: str) -> Callable[[Callable[[Results, Sheet], str]], Callable[[Results], Sheet]]:
    """Make a figure of the report from a function that draws it.

    Parameters
    ----------
    heading : str
        The figure's heading.

    Returns
    -------
    callable
        A decorator for ``draw(results, sheet)``, which returns the caption. The decorated function takes
        only the results, and returns the `Sheet`.

    Examples
    --------
    >>> import studyweave
    >>> from studyweave import api
    >>> studies = studyweave.simulate(3, 30, 200).collection
    >>> @api.figure("Samples")
    ... def sizes(results, sheet):
    ...     (axes,) = sheet.named_rows(list(results["studies"]["study"]))
    ...     axes.barh(range(len(results["studies"])), results["studies"]["n_used"])
    ...     return "The samples of each study."
    >>> sizes(studyweave.inspect(studies)).caption
    'The samples of each study.'
    """

    def decorate(draw: Callable[[Results, Sheet], str]) -> Callable[[Results], Sheet]:
        @wraps(draw, assigned=("__module__", "__name__", "__qualname__", "__doc__"))
        def make(results: Results) -> Sheet:
            from studyweave.report.sheet import Sheet, house_style

            with house_style():
                sheet = Sheet(heading)
                if results.about.get("simulated"):
                    sheet.warn("Simulated data")
                sheet.caption = draw(results, sheet)
                sheet.finish()
            return sheet

        del make.__wrapped__  # so that help() shows the signature that callers use
        return make

    return decorate
