"""The walk-through of docs/deformity.md, done by mouse in the application, with its screenshot.

Start it as reduction_pictures.py is started.
"""

import os
import sys
from pathlib import Path

import slicer

sys.path.insert(0, str(Path(__file__).resolve().parents[0]))
sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from panel_mouse import Hand

from support.data import ROOT

hand = Hand()


def scenario():
    slicer.util.selectModule("PosteriorShapeModel")
    logic, folder = hand.panel.logic, Path(os.environ.get("PSM_PRACTICE", "practice"))
    logic.models.open("femur")
    yield from hand.choose("Task", "Plan a healthy shape")
    for label, name in (("Patient's surface", "crooked"), ("Other side", "left-femur")):
        hand.find(label).setCurrentNode(slicer.util.loadModel(str(folder / f"{name}.stl")))
    yield from hand.click("Plan")
    yield from hand.screenshot(ROOT / "docs/images/deformity-panel.png")
    print(logic.planning.answers)
    yield from hand.click("Show it corrected")
    yield from hand.choose("Wedge", "Opening: put a graft in")
    assert "put in a wedge" in logic.planning.answers["How is that corrected?"]
    if len(sys.argv) > 1:
        yield from hand.screenshot(sys.argv[1])


hand.run(scenario())
