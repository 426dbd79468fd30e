"""The built-in methods, registered through the same hooks as any other plugin.

Each folder's modules are imported to list the methods, so they import nothing heavier than NumPy at the
top. The numerical work is in `kernels`.
"""

import inspect
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from pkgutil import iter_modules

from studyweave import api


def _methods_in(folder: str) -> Iterator[type[api.Method]]:
    package = import_module(f"{__name__}.{folder}")
    for found in iter_modules(package.__path__, f"{package.__name__}."):
        for _, member in inspect.getmembers(import_module(found.name), inspect.isclass):
            if issubclass(member, api.Method) and member.__module__ == found.name and "name" in vars(member):
                yield member


@api.hookimpl
def studyweave_readers() -> Iterator[type[api.Method]]:
    return _methods_in("readers")


@api.hookimpl
def studyweave_summarizers() -> Iterator[type[api.Method]]:
    return _methods_in("summarizers")


@api.hookimpl
def studyweave_normalizers() -> Iterator[type[api.Method]]:
    return _methods_in("normalizers")


@api.hookimpl
def studyweave_integrators() -> Iterator[type[api.Method]]:
    return _methods_in("integrators")


@api.hookimpl
def studyweave_selectors() -> Iterator[type[api.Method]]:
    return _methods_in("selectors")


@api.hookimpl
def studyweave_predictors() -> Iterator[type[api.Method]]:
    return _methods_in("predictors")


@api.hookimpl
def studyweave_evaluators() -> Iterator[type[api.Method]]:
    return _methods_in("evaluators")


@api.hookimpl
def studyweave_poolers() -> Iterator[type[api.Method]]:
    return _methods_in("poolers")


@api.hookimpl
def studyweave_recipes() -> Iterator[Path]:
    return (Path(__file__).parent / "recipes").glob("*.toml")
