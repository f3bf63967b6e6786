"""The manual's walk-throughs, done by mouse in the application, with their screenshots.

It needs the catalogue's femur and talus, the real data, and in PSM_TALI a folder with ten of the talus's scans.

    xvfb-run -s "-screen 0 1600x1000x24" Slicer --no-splash --additional-module-paths PosteriorShapeModel \
        --python-script Testing/Benchmarks/panel_pictures.py [completing] [measuring] ...
"""

import os
import shutil
import sys
import tempfile
from contextlib import chdir
from functools import cache
from pathlib import Path
from unittest.mock import patch

import numpy as np
import qt
import slicer

sys.path.insert(0, str(Path(__file__).resolve().parents[0]))
sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from panel_mouse import Hand

import PosteriorShapeModelLib as psm
from PosteriorShapeModelLib.geometry.thinning import spread_subset
from support.application.nodes import RAS
from support.data import DATA, ROOT

PRACTICE = DATA / "leg-imperial" / "femur" / "C07RFE.ply"
THREE = ("superior head", "greater trochanter", "lesser trochanter")
hand = Hand()


def picture(name):
    """What the panel says is printed too, since the walk-throughs quote it."""
    yield from hand.screenshot(ROOT / "docs" / "images" / f"{name}.png")
    labels = hand.panel.widget.findChildren(qt.QLabel)
    print(f"{name}:", *(label.text[:400] for label in labels if label.visible and len(label.text) > 30), sep="\n  ")


def begin(bone, task):
    slicer.mrmlScene.Clear(0)
    hand.layouts.setLayout(slicer.vtkMRMLLayoutNode.SlicerLayoutFourUpView)
    if bone:
        yield from hand.click("Real bones")
        yield from hand.choose("Bone", bone)
        yield from hand.click("Use this model")
    yield from hand.choose("Task", task)


def practice_femur(folder):
    """A copy that states its frame, since Slicer warns of one that does not."""
    psm.write_surface(path := folder / "C07RFE.stl", psm.read_surface(PRACTICE))
    return slicer.util.loadModel(str(path))


def only_3d(zoom=1.0, on=None, turn=0):
    hand.layouts.setLayout(slicer.vtkMRMLLayoutNode.SlicerLayoutOneUp3DView)
    node = hand.view.cameraNode()
    camera = node.GetCamera()
    if on is not None:
        shift = on * RAS - camera.GetFocalPoint()
        camera.SetPosition(camera.GetPosition() + shift)
        camera.SetFocalPoint(on * RAS)
    camera.Azimuth(turn)
    camera.Dolly(zoom)
    node.ResetClippingRange()


@cache
def clicks():
    """Where a user would click: the practice femur's landmarks, each with a simulated slip."""
    bone, rng = psm.read_surface(PRACTICE), np.random.default_rng(0)
    found = psm.measure_anatomy(psm.complete_surface(psm.load_model("femur"), bone)).landmarks
    return {name: bone.closest(point + rng.normal(0, 1.5, 3)).points[0] for name, point in found.items()}


def catalogue(logic, folder):
    with patch.dict(os.environ, PSM_HOME=str(folder)):
        yield from hand.click("Real bones")
        yield from hand.choose("Bone", "Femur")
        hand.panel.widget.grab(qt.QRect(0, 0, hand.panel.widget.width, 218)).save(
            str(ROOT / "docs" / "images" / "catalogue-panel.png")
        )
        yield from hand.click("Real bones")


def completing(logic, folder):
    yield from begin("Femur", "Complete from points")
    patient = practice_femur(folder)
    yield from hand.choose("Side", "Right")
    yield from hand.click("Place landmarks")
    only_3d(3, clicks()["lesser trochanter"])
    yield from picture("placing-panel")
    hand.layouts.setLayout(slicer.vtkMRMLLayoutNode.SlicerLayoutFourUpView)
    yield from hand.settle()
    for _ in range(6):
        yield from hand.tap(hand.in_slice("Green", clicks()[logic.guide.next_name] * RAS))
        yield from hand.settle()
    yield from hand.click("Stop placing")
    patient.SetDisplayVisibility(False)
    logic.result.centre_views()
    only_3d(1.05)
    yield from picture("panel")
    bone = psm.read_surface(PRACTICE)
    logic.evidence.points = logic.evidence.new_list("Surface points", labels=False)
    for point in bone.vertices[spread_subset(bone.vertices, 30)]:
        logic.evidence.points.AddControlPoint(*(point * RAS))
    yield from picture("completing-panel")


def measuring(logic, folder):
    yield from begin("Femur", "Complete a surface")
    logic.fragment.surface = practice_femur(folder)
    yield from hand.click("Complete")
    yield from hand.choose("Draw", "neck-shaft angle")
    only_3d(2.8, clicks()["lesser trochanter"])
    yield from picture("measuring-panel")
    print(*logic.measuring.answers.measurements, sep="\n")


def naming(logic, folder):
    yield from begin("Femur", "Name landmarks and regions")
    marks = logic.model.landmarks
    tubercle = logic.model.mean.closest(marks["medial epicondyle"] + [0, 4, 16]).points[0]
    yield from hand.click("Click a point")
    yield from hand.tap(hand.in_slice("Green", tubercle * RAS))
    hand.find("Name").text = "adductor tubercle"
    yield from hand.click("Store in model")
    only_3d(4, marks["intercondylar notch"] + [0, 0, 20], turn=105)
    yield from picture("naming-panel")


def digitising(logic, folder):
    yield from begin("Femur", "Digitise with a pointer")
    logic.pointer.tip = tip = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLLinearTransformNode", "StylusTip")
    bone = psm.read_surface(PRACTICE)

    def touch(button, position):
        slicer.util.updateTransformMatrixFromArray(tip, psm.Rigid(np.eye(3), position * RAS).matrix)
        yield from hand.click(button)

    yield from hand.choose("Side", "Right")
    for name in THREE:
        yield from hand.choose("Landmark", name)
        yield from touch("Touch landmark", clicks()[name])
    yield from hand.click("Aim")
    yield from hand.choose("Reachable", "proximal")
    yield from hand.choose("Target", "head")
    logic.next_point.tolerance_mm = 0.7
    yield from hand.click("Suggest the next point")
    for _ in range(3):
        yield from touch("Touch point", bone.closest(logic.next_point.suggestion.position).points[0])
    yield from hand.click("Show the plot")
    yield from picture("digitising-panel")


def evaluating(logic, folder):
    yield from begin("Talus", "Check or calibrate the model")
    yield from hand.click("Evaluate")
    only_3d()
    yield from picture("evaluating-panel")


def comparing(logic, folder):
    yield from begin("Talus", "Compare groups or sides")
    yield from hand.choose("Compare by", "Size (allometry)")
    yield from hand.click("Compare")
    yield from hand.choose("Show", "Difference")
    yield from picture("comparing-panel")


def building(logic, folder):
    yield from begin(None, "Build a model")
    shutil.copytree(os.environ["PSM_TALI"], folder / "tali")
    with chdir(folder):
        hand.find("Folder of scans").currentPath = "tali"
        yield from hand.click("Build…", "talus.h5")
    only_3d()
    yield from picture("building-panel")


def segmenting(logic, folder):
    yield from begin(None, "Segment an image")
    yield from hand.click("Build an atlas")
    for kind in ("images", "labels"):
        (folder / kind).mkdir()
        for path in sorted((DATA / "hippocampus-msd" / kind).iterdir())[:10]:
            shutil.copy(path, folder / kind)
        hand.find(f"Folder of {kind}").currentPath = str(folder / kind)
    yield from hand.click("Build atlas…", folder / "hippocampus.h5")
    yield from hand.click("Build an atlas")
    logic.segmenting.image = slicer.util.loadVolume(str(max((DATA / "hippocampus-msd" / "images").iterdir())))
    yield from hand.click("Segment")
    yield from picture("segmenting-panel")


def scenario():
    slicer.util.selectModule("PosteriorShapeModel")
    for walk in (catalogue, completing, measuring, naming, digitising, evaluating, comparing, building, segmenting):
        if walk.__name__ in sys.argv or len(sys.argv) < 2:
            with tempfile.TemporaryDirectory() as folder:
                yield from walk(hand.panel.logic, Path(folder))


hand.run(scenario())
