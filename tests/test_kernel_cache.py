"""Whatever state the cache of compiled kernels is in, the answer is right."""

import errno
import sys
from importlib import import_module
from pathlib import Path

import numba
import numpy as np
import pytest

import kinfold
from kinfold import _kernel_cache, _source
from kinfold._kernel_cache import KernelCache
from kinfold.neighbors._brute import _scanner
from kinfold.neighbors._settle import _prove

KERNEL = """
from kinfold._compiled import lean
from kinfold.trial_helper import OFFSET, scale
@lean
def kernel(x): return scale(x) + OFFSET
"""
HELPER = """
from kinfold._compiled import helper
OFFSET = {offset}
@helper
def scale(x): return {factor} * x
"""


@pytest.fixture
def release(tmp_path, monkeypatch):
    """Installs a kernel and its helper afresh. Returns its answer, and whether it was cached."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(kinfold, "__path__", [*kinfold.__path__, str(tmp_path)])
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(_kernel_cache, "unsaved", [])
    for name in ("trial_helper", "trial_kernel"):
        (tmp_path / f"{name}.py").touch()

    def install(factor=2, offset=1):
        texts = {"trial_helper": HELPER.format(factor=factor, offset=offset)}
        for name, text in (texts | {"trial_kernel": KERNEL}).items():
            (tmp_path / f"{name}.py").write_text(text)
            # The offset is left out, as if it came from a file that holds no kernel's code.
            monkeypatch.setitem(_source._FILES, f"{name}.py", text.replace(f"= {offset}", ""))
            sys.modules.pop(f"kinfold.{name}", None)
        kernel = import_module("kinfold.trial_kernel").kernel
        return kernel(10), bool(kernel.stats.cache_hits)

    return install


def test_a_changed_helper_or_constant_is_compiled_again(release, tmp_path):
    assert release() == (21, False)
    assert release() == (21, True)
    assert release(factor=3) == (31, False)
    assert release(factor=3, offset=5) == (35, False)
    assert len(list(tmp_path.rglob("*.nbc"))) == 1


def test_only_the_sources_that_reach_a_kernel_count(monkeypatch):
    def is_reached(file, kernel):
        before = KernelCache(kernel.py_func)._sources
        monkeypatch.setitem(_source._FILES, file, f"edited for {kernel}")
        return KernelCache(kernel.py_func)._sources != before

    for kernel in (_prove, _scanner(0)):
        assert is_reached("neighbors/_lanes.py", kernel)
        assert is_reached("_compiled.py", kernel)
        assert not is_reached("neighbors/_index.py", kernel)
        assert not is_reached("_flags.py", kernel)


def test_a_damaged_file_is_compiled_again_and_mended(release, tmp_path):
    release()
    [path] = tmp_path.rglob("*.nbc")
    whole = path.read_bytes()
    flipped = np.frombuffer(whole, np.uint8) ^ (np.arange(len(whole)) == 1000).astype(np.uint8)
    for damaged in (b"", whole[: len(whole) // 2], flipped.tobytes()):
        path.write_bytes(damaged)
        assert release() == (21, False)
    assert release() == (21, True)


def test_a_full_or_read_only_folder_is_still_read(release, monkeypatch):
    def refuse(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    release()
    monkeypatch.setattr(Path, "write_bytes", refuse)
    assert release() == (21, True)
    assert not _kernel_cache.unsaved
    assert release(factor=3) == (31, False)
    assert _kernel_cache.unsaved


def test_the_next_folder_takes_what_the_first_cannot(release, tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    folders = [tmp_path / "file" / "kernels", tmp_path / "home"]
    monkeypatch.setattr(_kernel_cache, "folders", lambda: folders)
    assert [release(), release()] == [(21, False), (21, True)]
