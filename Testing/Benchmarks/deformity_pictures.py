"""The screenshot of docs/deformity.md, taken in the application as panel_pictures.py says. It needs the femur model."""

import sys
from pathlib import Path

import numpy as np
import slicer

sys.path.insert(0, str(Path(__file__).resolve().parents[0]))
sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from panel_mouse import Hand

import PosteriorShapeModelLib as psm
from support.application.nodes import model_node
from support.data import DATA, ROOT
from support.fragments import UP
from support.malunions import healed

hand = Hand()


def scenario():
    slicer.util.selectModule("PosteriorShapeModel")
    logic, bone = hand.panel.logic, psm.read_surface(DATA / "leg-imperial/femur/C03RFE.ply")
    logic.models.use(psm.load_model("femur"))
    yield from hand.choose("Task", "Plan a healthy shape")
    crooked = healed(bone, -UP, 0.45, bend=18, towards=np.array([1, 0.3, 0])).surface
    logic.fragment.surface = model_node(crooked, "Femur")
    yield from hand.click("Plan")
    yield from hand.screenshot(ROOT / "docs/images/deformity-panel.png")
    print(logic.planning.answers)
    yield from hand.click("Show it corrected")
    yield from hand.choose("Wedge", "Opening: put a graft in")
    assert "put in a wedge" in logic.planning.answers["How is that corrected?"]


hand.run(scenario())
