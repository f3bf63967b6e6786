"""The stand-in must refuse what the application would."""

import json

import pytest
from PySide6 import QtWidgets

from support.application.widgets import CTK_WIDGETS, SLICER_WIDGETS


@pytest.mark.parametrize("widget", [*CTK_WIDGETS, *SLICER_WIDGETS])
def test_a_widget_offers_only_what_slicer_5_10_declares(data, widget):
    classes = json.loads((data.parent / "slicer-widgets.json").read_text("utf-8"))["classes"]
    name, properties, signals, others = widget.__name__, set(), set(), set()
    while name in classes:
        own = classes[name]
        absent = set(own.get("absent_in_5.10", ()))
        properties |= set(own["properties"]) - absent
        signals |= set(own["signals"]) - absent
        others |= {each.split("(")[0] for each in (*own["slots"], *own["invokables"]) if each not in absent}
        others |= {value for values in own["enums"].values() for value in values}
        name = own["inherits"]
    base = getattr(QtWidgets, name)
    assert next(kind for kind in widget.__mro__ if kind.__module__ == base.__module__) is base
    for member in set(dir(widget)) - set(dir(base)) - {"SIGNALS"}:
        if not member.startswith("_"):
            assert member in (properties if isinstance(getattr(widget, member), property) else others - properties)
    assert set(getattr(widget, "SIGNALS", ())) <= signals


@pytest.mark.parametrize(
    "mistake",
    [
        "ctk.ctkSliderWidget().setRange(0, 1)",
        "ctk.ctkSliderWidget().connect('valueChanged(int)', print)",
        "slicer.qMRMLNodeComboBox().setNodeTypes([])",
        "qt.QLabel().text()",
        "qt.QComboBox().count()",
        "qt.QPushButton().clicked.connect(print)",
        "qt.QLabel().fontMetrics()",
        "qt.QLabel().mine = 1",
        "qt.QLabel().text = 1",
        "qt.QLabel(text='by keyword')",
    ],
)
def test_pythonqts_rules(app, mistake):
    with pytest.raises((AttributeError, TypeError)):
        exec(f"import ctk, qt, slicer; {mistake}")


def test_a_handler_gets_as_many_arguments_as_it_declares(app):
    import qt

    box, got = qt.QCheckBox(), []
    box.connect("toggled(bool)", lambda index=7: got.append(index))
    box.connect("toggled(bool)", lambda: got.append("none"))
    box.click()
    assert got == [True, "none"]
