"""A package is used through its `__init__`. import-linter holds the order of the packages."""

import re
from collections import defaultdict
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


def test_a_class_name_has_one_meaning():
    homes = defaultdict(list)
    for path in SOURCE.rglob("*.py"):
        for name in re.findall(r"^class _?(\w+)", path.read_text("utf-8"), re.MULTILINE):
            homes[name].append(path.relative_to(SOURCE).as_posix())
    assert {name: paths for name, paths in homes.items() if len(paths) > 1} == {}
