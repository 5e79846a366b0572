"""MkDocs hooks, so that no page and no public name is listed twice."""

import re
from pathlib import Path

from mkdocs.structure.files import File

README = Path(__file__).parents[1] / "README.md"
REFERENCE_ENTRY = re.compile(r"^- \[`(\w+)`\]\(\.\./src/(.+?)\.py\).*", re.MULTILINE)


def on_config(config):
    """The menu is the README's table of pages."""
    pages = re.findall(r"^\| \[(.+?)\]\(docs/(.+?)\)", README.read_text("utf-8"), re.MULTILINE)
    config.nav = [{"Home": "index.md"}, *({title: path} for title, path in pages)]


def on_files(files, config):
    """The home page is the README. Its links to files outside the site become plain text."""
    text = re.sub(r"\[([^]]+)\]\((?!docs/|https?:|#)[^)]+\)", r"\1", README.read_text("utf-8"))
    files.append(File.generated(config, "index.md", content=text.replace("](docs/", "](")))


def on_page_markdown(markdown, **_):
    """The reference's entries become whole docstrings, and links out of the site plain text."""
    markdown = REFERENCE_ENTRY.sub(lambda m: f"::: {m[2].replace('/', '.')}.{m[1]}\n", markdown)
    return re.sub(r"\[([^]]+)\]\(\.\./([^)#]+)[^)]*\)", r"\1 (`\2`)", markdown)
