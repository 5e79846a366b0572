"""Write reference.md from the docstrings: python docs/make_reference.py"""

import inspect
from pathlib import Path

import kinfold

INTRODUCTION = """# API reference

Every name here is imported from `kinfold`, and links to its source. For the whole docstring, use
`help()` or the docs site: `pip install -e ".[docs]" && mkdocs serve`. `kinfold.model_selection` also
offers [every name of `sklearn.model_selection`](searches.md#one-changed-line).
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


def page():
    entries = {topic: [] for topic in (FIRST_TOPIC, *TOPICS.values())}
    for name in sorted(kinfold.__all__, key=lambda name: (name[0].isupper(), name)):
        thing = getattr(kinfold, name)
        source = f"../src/{thing.__module__.replace('.', '/')}.py"
        summary = inspect.getdoc(thing).splitlines()[0]
        topic = TOPICS.get(thing.__module__.split(".")[1], FIRST_TOPIC)
        entries[topic].append(f"- [`{name}`]({source}): {summary}\n")
    return INTRODUCTION + "".join(f"\n## {t}\n\n{''.join(lines)}" for t, lines in entries.items())


if __name__ == "__main__":
    Path(__file__).with_name("reference.md").write_text(page(), "utf-8")
