"""The examples of docs/console.md, run in their order."""

import re

from support.data import ROOT


def test_the_examples_run(app, bones, tmp_path, monkeypatch):
    monkeypatch.setattr("PosteriorShapeModelLib.training.example.example", lambda: bones)
    monkeypatch.chdir(tmp_path)
    page, names = (ROOT / "docs" / "console.md").read_text(encoding="utf-8"), {}
    for number, example in enumerate(re.findall(r"```python\n(.*?)```", page, re.DOTALL), 1):
        exec(compile(example, f"console.md, example {number}", "exec"), names)
        assert names["logic"].problem is None
    assert {"patient.h5", "mean.stl", "report.html"} <= {path.name for path in tmp_path.iterdir()}
    assert len(names["built"].scores) == 3
