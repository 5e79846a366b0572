"""A pytest plugin: scikit-learn's test modules import Kinfold's drop-ins, and nothing else does.

Tests that use no drop-in are left out, and the known differences are expected to fail.
"""

import ast
import inspect
import re
import tomllib
from functools import cache, partial
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import pytest
import sklearn
from sklearn import model_selection, neighbors
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.utils import all_estimators

import kinfold

VERSION = ".".join(sklearn.__version__.split(".")[:2])
KNOWN = tomllib.loads(Path(__file__).with_name("known_differences.toml").read_text("utf-8"))


def drop_ins_for(package):
    return {name: getattr(kinfold, name) for name in kinfold.__all__ if hasattr(package, name)}


all_estimators()  # a module of scikit-learn's first imported during the swap would keep a drop-in
SELECTION, NEIGHBORS = drop_ins_for(model_selection), drop_ins_for(neighbors)
DROP_INS = SELECTION | NEIGHBORS


class SwappedModule(pytest.Module):
    def collect(self):
        with (
            mock.patch.multiple(model_selection, **SELECTION),
            mock.patch.multiple(neighbors, **NEIGHBORS),
        ):
            if getattr(self.obj, "neighbors", None) is neighbors:  # looked into as the tests run
                self.obj.neighbors = SimpleNamespace(**vars(neighbors))
            return super().collect()


def pytest_pycollect_makemodule(module_path, parent):
    return SwappedModule.from_parent(parent, path=module_path)


@cache
def functions_that_use_drop_ins(module):
    """Those whose bodies name one, or name a function of the module that does."""
    mentions = {
        definition.name: {
            node.id if isinstance(node, ast.Name) else node.attr
            for statement in definition.body
            for node in ast.walk(statement)
            if isinstance(node, ast.Name | ast.Attribute)
        }
        for definition in ast.parse(inspect.getsource(module)).body
        if isinstance(definition, ast.FunctionDef)
    }
    found = set(DROP_INS)
    while more := {name for name, names in mentions.items() if names & found} - found:
        found |= more
    return found


def is_drop_in(value):
    if isinstance(value, list | tuple):
        return any(map(is_drop_in, value))
    if isinstance(value, partial):
        return is_drop_in(value.func)
    return any(drop_in is value or drop_in is type(value) for drop_in in DROP_INS.values())


def uses_drop_in(item):
    parameters = list(item.callspec.params.values()) if hasattr(item, "callspec") else []
    return item.originalname in functions_that_use_drop_ins(item.module) or is_drop_in(parameters)


def known_reason(item):
    for difference in KNOWN["difference"]:
        if VERSION in difference.get("versions", [VERSION]):
            for entry in difference["tests"]:
                name, _, parameters = entry.partition(" ")
                if name == item.originalname and re.search(
                    parameters, item.name.removeprefix(name)
                ):
                    return difference["reason"]
    return None


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    config.hook.pytest_deselected(items=[item for item in items if not uses_drop_in(item)])
    items[:] = filter(uses_drop_in, items)
    for item in items:
        if reason := known_reason(item):
            item.add_marker(pytest.mark.xfail(reason=reason, strict=True))
