"""The module's own self-test, as ctest and as Reload and Test run it."""

import unittest


def test_under_unittest(app):
    result = unittest.TestResult()
    unittest.defaultTestLoader.loadTestsFromModule(app.module).run(result)
    assert [text for _, text in (*result.errors, *result.failures)] == []
    assert result.testsRun == 2


def test_after_a_reload(app, bones, monkeypatch):
    monkeypatch.setattr("PosteriorShapeModelLib.training.example.example", lambda: bones)
    app.open_module()
    app.reload()
    app.module.PosteriorShapeModelTest().runTest()
    assert app.widget.logic.posterior is not None
