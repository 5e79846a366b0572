"""Print the versions of Python and of the packages that Kinfold declares."""

import platform
import re
from importlib.metadata import distributions, requires

declared = {re.match(r"[\w-]+", requirement)[0].lower() for requirement in requires("kinfold")}
installed = {package.name.lower().replace("_", "-"): package.version for package in distributions()}
versions = [f"{name} {installed[name]}" for name in sorted(declared & installed.keys())]
print(f"Python {platform.python_version()}:", ", ".join(versions))
