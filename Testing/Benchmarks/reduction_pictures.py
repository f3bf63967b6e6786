"""The walk-through of docs/reduction.md, done by mouse in the application, with its screenshot.

It needs the catalogue's femur, and in PSM_PRACTICE the folder that `python run.py practice` writes. Start it as
panel_pictures.py is started.
"""

import os
import sys
from pathlib import Path

import numpy as np
import qt
import slicer

sys.path.insert(0, str(Path(__file__).resolve().parents[0]))
sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from panel_mouse import Hand

from PosteriorShapeModelSlicer.nodes.reading import motion_of
from support.data import ROOT

PRACTICE, hand = Path(os.environ.get("PSM_PRACTICE", "practice")), Hand()


def dragged(start, pixels):
    hand.move(start)
    yield from hand.pause(20)
    hand.press(True)
    for step in range(1, 6):
        hand.move(start + qt.QPoint(pixels * step // 5, 0))
        yield from hand.pause(6)
    hand.press(False)
    yield from hand.settle()


def walk_through():
    slicer.util.selectModule("PosteriorShapeModel")
    hand.layouts.setLayout(slicer.vtkMRMLLayoutNode.SlicerLayoutOneUp3DView)
    reduction = hand.panel.logic.reduction
    yield from hand.click("Real bones")
    yield from hand.choose("Bone", "Femur")
    yield from hand.click("Use this model")
    yield from hand.choose("Task", "Reduce a fracture")
    for name in ("proximal", "middle", "distal"):
        hand.find("Add pieces").setCurrentNode(slicer.util.loadModel(str(PRACTICE / f"{name}.stl")))
        yield from hand.settle()
    yield from hand.click("Reduce")
    assert [piece["held_by"] for piece in reduction.pieces] == ["stays", "faces", "faces"]
    hand.find("Reduced").value = 30
    yield from hand.screenshot(ROOT / "docs" / "images" / "reduction-panel.png")

    yield from hand.choose("Piece", "middle")
    yield from hand.click("Move by hand")
    transform, follower = reduction.transform_of("middle"), motion_of(reduction.transform_of("distal"))
    before, middle = motion_of(transform), np.zeros(6)
    reduction.node_of("middle").GetRASBounds(middle)
    yield from dragged(hand.in_3d(middle.reshape(3, 2).mean(axis=1)), 8)
    moved = motion_of(transform) @ before.inverse
    assert 1 < np.linalg.norm(moved.translation) < 15, "the handle did not move the piece"
    if len(sys.argv) > 1:
        yield from hand.screenshot(sys.argv[1])
    yield from hand.click("Fix here")
    followed = motion_of(reduction.transform_of("distal")) @ follower.inverse
    point = reduction.current.pieces[2].reduced.centroid
    print("The middle piece was moved by", moved(point) - point, "and the distal one by", followed(point) - point)
    yield from hand.click("Let go")
    assert not reduction.fixed


hand.run(walk_through())
