"""Every public name is documented, its examples run, and the tree keeps its shape."""

import doctest
import inspect
import re
from collections import Counter
from pathlib import Path

import pytest

import studyweave
from studyweave import api

ROOT = Path(__file__).resolve().parents[1]
NAMES = {name: getattr(module, name) for module in (studyweave, api) for name in module.__all__}
DEFINED = {
    name: found for name, found in NAMES.items() if inspect.isfunction(found) or inspect.isclass(found)
}


def test_the_other_names_are_type_aliases_and_the_hook_marker():
    assert NAMES.keys() - DEFINED.keys() <= {"Array", "Collection", "Role", "State", "Tables", "hookimpl"}


@pytest.mark.parametrize("name", DEFINED)
def test_the_example_runs(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    example = doctest.DocTestParser().get_doctest(
        inspect.getdoc(DEFINED[name]), {"__name__": __name__}, name, None, None
    )
    failed, attempted = doctest.DocTestRunner().run(example)
    assert attempted
    assert not failed


@pytest.mark.parametrize(
    "name", [name for name, found in DEFINED.items() if inspect.isfunction(found) or "Panel" in name[:5]]
)
def test_every_parameter_is_documented_in_order(name):
    section = re.search(r"Parameters\n-+\n(.*?)\n\n", inspect.getdoc(DEFINED[name]), re.DOTALL)
    listed = re.findall(r"^\S[^:\n]*", section[1], re.MULTILINE) if section else []
    assert re.findall(r"\w+", " ".join(listed)) == list(inspect.signature(DEFINED[name]).parameters)


def test_no_folder_has_over_sixteen_modules():
    modules = [*ROOT.glob("core/**/*.py"), *ROOT.glob("plugins/studyweave_methods/**/*.py")]
    assert max(Counter(module.parent for module in modules).values()) <= 16


def test_core_names_only_its_two_default_evaluators():
    evaluators = {one.name for one in studyweave.plugins() if one.kind == "evaluator"}
    source = "".join(module.read_text("utf-8") for module in ROOT.glob("core/**/*.py"))
    assert {name for name in evaluators if name in source} == {"leave-one-study-out", "cross-validation"}
