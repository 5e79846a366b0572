"""Rewrite what the manual takes from the code: python docs/refresh.py [reference]

That is the API reference, and then the examples' outputs, unless only the reference is asked for.
"""

import inspect
import re
import sys
from contextlib import chdir, redirect_stdout
from io import StringIO
from pathlib import Path
from tempfile import TemporaryDirectory

import kinfold

DOCS = Path(__file__).resolve().parent
EXAMPLE = re.compile(r"(```python\n(.*?)```\n)(\n```text\n.*?```\n)?", re.DOTALL)
INTRODUCTION = """# API reference

Every name here is imported from `kinfold`, and links to its source. For the whole docstring, use
`help()` or the docs site: `pip install -e ".[docs]" && mkdocs serve`. `kinfold.model_selection`
also offers [every name of `sklearn.model_selection`](searches.md#one-changed-line).
"""
FIRST_TOPIC = "From a table to a model"
# The other topics, by the module in `kinfold` that defines a name.
TOPICS = {
    "inference": "Evaluation and comparison",
    "_caveat": "Evaluation and comparison",
    "search": "Searches and cross-validation",
    "estimators": "The k-NN estimators",
    "report": "Plots",
}


def reference():
    entries = {topic: [] for topic in (FIRST_TOPIC, *TOPICS.values())}
    for name in sorted(kinfold.__all__, key=lambda name: (name[0].isupper(), name)):
        thing = getattr(kinfold, name)
        source = f"../src/{thing.__module__.replace('.', '/')}.py"
        summary = inspect.getdoc(thing).splitlines()[0]
        topic = TOPICS.get(thing.__module__.split(".")[1], FIRST_TOPIC)
        entries[topic].append(f"- [`{name}`]({source}): {summary}\n")
    return INTRODUCTION + "".join(f"\n## {t}\n\n{''.join(lines)}" for t, lines in entries.items())


def with_outputs(page):
    """Run a page's examples. A text block that follows one is what it prints."""
    names = {}

    def run(example):
        block, code, shown = example.groups()
        with redirect_stdout(StringIO()) as printed:
            exec(code, names)
        return f"{block}\n```text\n{printed.getvalue()}```\n" if shown else block

    with TemporaryDirectory() as folder, chdir(folder):
        return EXAMPLE.sub(run, page)


if __name__ == "__main__":
    (DOCS / "reference.md").write_text(reference(), "utf-8")
    for path in [] if "reference" in sys.argv else DOCS.glob("*.md"):
        page = path.read_text("utf-8")
        if any(shown for *_, shown in EXAMPLE.findall(page)):
            path.write_text(with_outputs(page), "utf-8")
