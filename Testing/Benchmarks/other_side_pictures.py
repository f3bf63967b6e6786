"""The walk-through of docs/other-side.md, done by mouse in the application, with its screenshot.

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


def walk_through():
    slicer.util.selectModule("PosteriorShapeModel")
    logic, folder, widest = hand.panel.logic, Path(os.environ.get("PSM_PRACTICE", "practice")), []
    hand.layouts.setLayout(slicer.vtkMRMLLayoutNode.SlicerLayoutOneUp3DView)
    logic.models.open("femur")
    yield from hand.choose("Task", "Complete a surface")
    for label, name in (("Patient's surface", "stump"), ("Other side", "left-femur")):
        hand.find(label).setCurrentNode(slicer.util.loadModel(str(folder / f"{name}.stl")))
        yield from hand.click("Complete")
        widest.append(logic.posterior.normal_sd.max())
    print("The largest SD, without and with the other side:", widest, logic.notes)
    assert widest[1] < 0.7 * widest[0]
    yield from hand.screenshot(ROOT / "docs" / "images" / "other-side-panel.png")
    yield from hand.click("Missing piece")
    if len(sys.argv) > 1:
        yield from hand.screenshot(sys.argv[1])


hand.run(walk_through())
