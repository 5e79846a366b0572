"""MkDocs hooks, so that no page and no public name is listed twice."""

import re
from collections import defaultdict
from pathlib import Path

from mkdocs.structure.files import File

import kinfold

README = Path(__file__).parents[1] / "README.md"
PLACEHOLDER = "<!-- public names -->"
# The reference's sections, by the package that defines a name.
SECTIONS = {
    "search": "Searches and cross-validation",
    "inference": "Evaluation and comparison",
    "estimators": "Estimators",
    "families": "Estimators",
    "report": "Plots",
}
OTHER = "From a table to a model"


def on_config(config):
    """The menu is the README's table of pages."""
    pages = re.findall(r"^\| \[(.+?)\]\(docs/(.+?)\)", README.read_text("utf-8"), re.MULTILINE)
    config.nav = [{"Home": "index.md"}, *({title: path} for title, path in pages)]


def on_files(files, config):
    """The home page is the README. Its links to files outside the site become plain text."""
    text = re.sub(r"\[([^]]+)\]\((?!docs/|https?:|#)[^)]+\)", r"\1", README.read_text("utf-8"))
    files.append(File.generated(config, "index.md", content=text.replace("](docs/", "](")))


def on_page_markdown(markdown, **_):
    return markdown.replace(PLACEHOLDER, _reference()) if PLACEHOLDER in markdown else markdown


def _reference():
    entries = defaultdict(list)
    for name in kinfold.__all__:
        module = getattr(kinfold, name).__module__
        entries[SECTIONS.get(module.split(".")[1], OTHER)].append(f"::: {module}.{name}")
    titles = dict.fromkeys([*SECTIONS.values(), OTHER])
    return "\n\n".join(block for title in titles for block in (f"## {title}", *entries[title]))
