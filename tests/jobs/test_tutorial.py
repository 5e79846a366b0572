import re
from pathlib import Path

import matplotlib as mpl

TUTORIAL = Path(__file__).parents[2] / "docs" / "tutorial.md"


def test_the_tutorial_shows_what_its_code_prints(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    mpl.use("agg")
    page = TUTORIAL.read_text("utf-8")
    code, shown = (re.findall(rf"```{kind}\n(.*?)```", page, re.S) for kind in ("python", "text"))
    exec("\n".join(code), {})
    assert capsys.readouterr().out == "".join(shown)
    assert (tmp_path / "validation-curve.png").exists()
