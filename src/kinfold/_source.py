"""A digest of Kinfold's own source, so that nothing made by other code is taken for this code's."""

import hashlib
from importlib import import_module
from pathlib import Path
from types import CodeType

_ROOT = Path(__file__).parent
# Read at import, since an upgrade may replace the files while this process runs the old code.
_FILES = {
    path.relative_to(_ROOT).as_posix(): hashlib.sha256(path.read_bytes()).hexdigest()
    for path in _ROOT.rglob("[_a-z]*.py")
}


def source_digest(*packages: str) -> str:
    """Of these packages or top-level modules, such as "families". By default, of all of Kinfold."""
    owners = {file: file.partition("/")[0].removesuffix(".py") for file in _FILES}
    if _FILES and (unknown := set(packages) - set(owners.values())):
        raise LookupError(f"Kinfold has no package {min(unknown)!r}.")
    chosen = [item for item in _FILES.items() if not packages or owners[item[0]] in packages]
    # The version stands in where an application is bundled without its source.
    version = import_module("kinfold").__version__
    return hashlib.sha256(repr((version, sorted(chosen))).encode()).hexdigest()[:32]


def module_digest(module: str) -> str:
    """Of one module, such as "kinfold.neighbors._lanes"."""
    file = module.removeprefix("kinfold.").replace(".", "/") + ".py"
    return _FILES.get(file) or source_digest()


def names_read(code: CodeType) -> set[str]:
    """The globals and attributes that a function's code, and any code inside it, refers to."""
    inner = (names_read(part) for part in code.co_consts if isinstance(part, CodeType))
    return set(code.co_names).union(*inner)
