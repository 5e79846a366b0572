"""The docs' examples run, and the docs name everything that a user can meet."""

import doctest
import inspect
import re
import runpy
from importlib import import_module
from pathlib import Path

import pytest

import kinfold
from kinfold._flags import FLAGS
from kinfold.inference.intervals._intervals import INTERVALS

ROOT = Path(__file__).parents[1]
PAGES = {
    page.name: page.read_text("utf-8") for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]
}
REFRESH = runpy.run_path(ROOT / "docs/refresh.py")
OUTDATED = "Run: python docs/refresh.py"


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(name, marks=() if name == "README.md" else pytest.mark.slow)
        for name in sorted(PAGES)
        if "```python" in PAGES[name]
    ],
)
def test_examples_run_and_print_what_is_shown(name):
    assert REFRESH["with_outputs"](PAGES[name]) == PAGES[name], OUTDATED


def test_an_outdated_output_is_replaced():
    page = "```python\nx = 2\n```\nSo:\n```python\nprint(x * 3)\n```\n\n```text\n{}\n```\n"
    assert REFRESH["with_outputs"](page.format(5)) == page.format(6)


@pytest.mark.slow
def test_docstring_examples_hold():
    modules = sorted({getattr(kinfold, name).__module__ for name in kinfold.__all__})
    results = [doctest.testmod(import_module(module)) for module in modules]
    assert sum(result.attempted for result in results) > 10
    assert not any(result.failed for result in results)


def code_words(text):
    """The whole words in a page's code spans and blocks."""
    code = " ".join(re.findall(r"```.*?```|`[^`]+`", text, re.DOTALL))
    return set(re.findall(r"-*\w[\w-]*", code))


def test_every_name_flag_interval_and_warning_is_documented():
    source = "".join(path.read_text("utf-8") for path in ROOT.glob("src/**/*.py"))
    codes = re.findall(r'Caveat\(\s*"(\w+)"', source)
    flags = [flag.name for flag in FLAGS.values()]
    for names, text in (
        (kinfold.__all__, "".join(text for name, text in PAGES.items() if name != "reference.md")),
        (codes, PAGES["warnings.md"]),
        (INTERVALS, PAGES["intervals.md"]),
        (flags, PAGES["command.md"]),
    ):
        assert len(names) > 5
        assert set(names) - code_words(text) == set()


@pytest.mark.parametrize("name", kinfold.__all__)
def test_help_gives_parameters_results_and_an_example(name):
    thing = getattr(kinfold, name)
    headings = set(re.findall(r"(\w+)\n-{3,}\n", inspect.getdoc(thing)))
    assert "Examples" in headings
    if inspect.isfunction(thing):
        assert {"Parameters", "Returns"} <= headings
    else:
        assert headings & {"Parameters", "Attributes"}
    assert not re.search(r"\w\.md\b", inspect.getdoc(thing))


def test_the_reference_is_up_to_date():
    assert PAGES["reference.md"] == REFRESH["reference"](), OUTDATED


def test_links_out_of_the_docs_lead_somewhere():
    """The site's build checks the others."""
    paths = re.findall(r"\]\(\.\./([^)#]+)", "".join(PAGES.values()))
    assert [path for path in paths if not (ROOT / path).exists()] == []


@pytest.mark.parametrize("folder", ["benchmarks", "studies"])
def test_what_the_scripts_import_from_kinfold_exists(folder):
    source = "\n".join(path.read_text("utf-8") for path in ROOT.glob(f"{folder}/*.py"))
    imports = re.findall(r"^ *(from kinfold\S* import (?:\([^)]+\)|.+))", source, re.MULTILINE)
    assert imports
    exec("\n".join(imports), {})


def test_ci_runs_the_readmes_test_command():
    [command] = [line for line in PAGES["README.md"].splitlines() if "bin/pytest" in line]
    assert command in (ROOT / ".ci/run").read_text("utf-8").splitlines()
