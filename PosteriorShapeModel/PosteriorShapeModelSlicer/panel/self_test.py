"""The panel, checked on the widgets of whichever Slicer runs it."""

from typing import Any
from unittest import TestCase

import slicer

from .panel import Panel


def check_panel(test: TestCase, panel: Panel) -> None:
    """Every section must build, and refresh when open: without a model, with a result, and while guiding."""
    logic = panel.logic
    sections: dict[str, Any] = panel.sections
    forms = [form for section in sections.values() for form in (section, *section.folds)]
    closed = [form for form in forms if not form.is_open]

    def check() -> None:
        slicer.app.processEvents()
        panel.refresh()
        test.assertEqual(panel.faults, {})

    try:
        for form in closed:
            form.box.collapsed = False
        check()
        logic.models.load_example()
        check()
        landmarks, selector = logic.evidence.landmarks, sections["evidence"].landmark_selector
        test.assertIs(selector.currentNode(), landmarks)
        selector.setCurrentNode(None)
        test.assertIsNone(logic.posterior)
        check()
        selector.setCurrentNode(landmarks)
        test.assertIsNotNone(logic.posterior)
        sections["modes"].sliders[0].value = 1.5
        test.assertEqual(logic.modes.coefficients, [1.5])
        logic.modes.reset()
        landmarks.UnsetNthControlPointPosition(0)
        logic.guide.start()
        check()
        test.assertEqual(logic.guide.next_name, landmarks.GetNthControlPointLabel(0))
        logic.guide.skip()
        test.assertFalse(logic.guide.active)
        check()
    finally:
        for form in closed:
            form.box.collapsed = True
