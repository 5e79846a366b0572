import pytest
from table_support import read


@pytest.fixture
def write(tmp_path):
    def write_text(text, name="t.csv", encoding="utf-8"):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return tmp_path / name

    return write_text


@pytest.fixture
def read_text(write):
    return lambda text, target="y", **settings: read(write(text), target, **settings)
