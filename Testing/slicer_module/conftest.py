"""Fixtures for the Slicer module. A test fails on any VTK message, unhandled exception or error dialog."""

import sys

import pytest

from PosteriorShapeModelLib.training.example import example
from support.application.host import application
from support.application.user import User


@pytest.fixture(scope="session")
def bones():
    """A small model of synthetic right femora, and a bone that it has not seen."""
    return example(12, vertices=800)


@pytest.fixture
def app(monkeypatch):
    """The stand-in, with an empty scene and the module not yet opened."""
    app, raised = application(), []
    messages = app.listen_to_vtk()
    monkeypatch.setattr(sys, "excepthook", lambda kind, error, trace: raised.append(error))
    yield app
    app.settle()
    faults = dict(app.widget.panel.faults) if app.widget else {}
    app.close_module()
    app.logic.GetInteractionNode().SwitchToViewTransformMode()
    app.scene.Clear(0)
    errors = list(app.errors)
    for record in (app.answers, app.errors, app.questions, app.installed, app.opened_urls):
        record.clear()
    if raised:
        raise raised[0]
    assert (errors, faults, messages.GetOutput()) == ([], {}, "")


@pytest.fixture
def logic(app, bones):
    """With the small model open."""
    logic = app.module.PosteriorShapeModelLogic()
    logic.models.use(bones[0])
    return logic


@pytest.fixture
def user(app):
    """At the open panel. Ask for `logic` too, to have the small model open."""
    app.open_module()
    return User(app)
