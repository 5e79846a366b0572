"""A package is used through its `__init__`. import-linter holds the order of the packages."""

import re
from pathlib import Path

SOURCE = Path(__file__).parents[1] / "src" / "kinfold"


def test_no_package_reaches_into_anothers_private_modules():
    reaching = [
        (str(path.relative_to(SOURCE)), package)
        for path in SOURCE.rglob("*.py")
        for package in re.findall(r"from kinfold\.([a-z]\w*)\.", path.read_text("utf-8"))
        if package != path.relative_to(SOURCE).parts[0] and path.name != "__main__.py"
    ]
    assert reaching == []
