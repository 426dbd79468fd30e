"""The kinds of outcome. Each module here defines one, and importing it registers it."""

from importlib import import_module
from pkgutil import iter_modules

from studyweave.outcomes.base import Decision, Lead, Metric, Outcome, outcome_of

for _module in iter_modules(__path__, f"{__name__}."):
    import_module(_module.name)

__all__ = ["Decision", "Lead", "Metric", "Outcome", "outcome_of"]
