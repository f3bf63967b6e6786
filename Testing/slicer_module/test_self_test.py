"""The module's own self-test, as ctest and as Reload and Test run it."""

import unittest


def test_under_unittest(app, bones, monkeypatch):
    monkeypatch.setattr("PosteriorShapeModelLib.training.example.example", lambda *_, **__: bones)
    result = unittest.TestResult()
    unittest.defaultTestLoader.loadTestsFromModule(app.module).run(result)
    assert [text for _, text in (*result.errors, *result.failures)] == []
    assert result.testsRun == 14 and not result.skipped


def test_after_a_reload(app, bones, monkeypatch):
    monkeypatch.setattr("PosteriorShapeModelLib.training.example.example", lambda: bones)
    app.open_module()
    app.reload()
    kind = app.module.PosteriorShapeModelTest
    for name in [name for name in vars(kind) if name.startswith("test_") and name not in ("test_logic", "test_points")]:
        monkeypatch.delattr(kind, name)
    kind().runTest()
    assert app.widget.logic.posterior is not None
