"""The walk-throughs of damaged and crooked bones, done by mouse in the application.

It needs the catalogue's femur and hip. Start it as panel_pictures.py, with any of:
fragment other_side trochlea socket tumour deformity.
The hip's licence allows no picture in the manual, so that one goes to benchmark-results/.
"""

import sys
import tempfile
from pathlib import Path

import qt
import slicer

sys.path.insert(0, str(Path(__file__).resolve().parents[0]))
sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from panel_mouse import Hand

import PosteriorShapeModelLib as psm
from practice_cases import femur_cases, hip_cases
from support.data import ROOT

IMAGES = ROOT / "docs" / "images"
hand = Hand()


def loaded(folder, cases, *names):
    nodes = {}
    for name, case in cases:
        if name in names:
            is_mesh = isinstance(case, psm.Surface)
            (psm.write_surface if is_mesh else psm.write_volume)(folder / name, case)
            nodes[name] = (slicer.util.loadModel if is_mesh else slicer.util.loadSegmentation)(str(folder / name))
        if len(nodes) == len(names):
            return [nodes[name] for name in names]


def begin(bone, task):
    for node in slicer.util.getNodesByClass("vtkMRMLSegmentationNode"):
        slicer.mrmlScene.RemoveNode(node)  # Slicer logs an error when it closes a scene with two
    slicer.mrmlScene.Clear(0)
    hand.layouts.setLayout(slicer.vtkMRMLLayoutNode.SlicerLayoutFourUpView)
    yield from hand.click("Real bones")
    yield from hand.choose("Bone", bone)
    yield from hand.click("Use this model")
    yield from hand.choose("Task", task)


def picture(path):
    yield from hand.screenshot(path)
    labels = hand.panel.widget.findChildren(qt.QLabel)
    print(path.stem, *(label.text[:600] for label in labels if label.visible and len(label.text) > 30), sep="\n  ")


def fragment(logic, folder):
    yield from begin("Femur", "Complete a surface")
    (logic.fragment.surface,) = loaded(folder, femur_cases(psm.load_model("femur")), "stump.stl")
    yield from hand.click("Complete")
    yield from hand.click("Solids")
    yield from picture(IMAGES / "fragment-panel.png")


def other_side(logic, folder):
    yield from begin("Femur", "Complete a surface")
    hand.layouts.setLayout(slicer.vtkMRMLLayoutNode.SlicerLayoutOneUp3DView)
    bones, widest = loaded(folder, femur_cases(psm.load_model("femur")), "stump.stl", "left-femur.stl"), []
    for label, bone in zip(("Patient's surface", "Other side"), bones, strict=True):
        hand.find(label).setCurrentNode(bone)
        yield from hand.click("Complete")
        widest.append(logic.posterior.normal_sd.max())
    assert widest[1] < 0.7 * widest[0]
    yield from picture(IMAGES / "other-side-panel.png")
    yield from hand.click("Missing piece")


def trochlea(logic, folder):
    yield from begin("Femur", "Plan a healthy shape")
    (logic.fragment.surface,) = loaded(folder, femur_cases(psm.load_model("femur")), "knee.seg.nrrd")
    yield from hand.choose("Region", "The model's 'trochlea'")
    yield from hand.click("Plan")
    yield from picture(IMAGES / "planning-panel.png")
    yield from hand.click("Solids")
    yield from hand.click("Planned surface")


def socket(logic, folder):
    yield from begin("Hip bone", "Plan a healthy shape")
    logic.fragment.surface, other = loaded(
        folder, hip_cases(psm.load_model("hip")), "worn-hip.seg.nrrd", "left-hip.stl"
    )
    logic.other_side.surface = other
    yield from hand.click("Plan")
    yield from hand.click("Solids")
    yield from picture(ROOT / "benchmark-results" / "socket-panel.png")


def tumour(logic, folder):
    yield from begin("Femur", "Plan a healthy shape")
    bone, mark = loaded(folder, femur_cases(psm.load_model("femur")), "tumour-knee.seg.nrrd", "tumour.seg.nrrd")
    logic.fragment.surface = bone
    yield from hand.choose("Not native bone", "A segment or model")
    logic.exclusion.segment = mark
    mark.SetDisplayVisibility(False)
    yield from hand.click("Plan")
    yield from hand.click("Solids")
    yield from picture(IMAGES / "defect-panel.png")


def deformity(logic, folder):
    yield from begin("Femur", "Plan a healthy shape")
    bones = loaded(folder, femur_cases(psm.load_model("femur")), "crooked.stl", "left-femur.stl")
    logic.fragment.surface, logic.other_side.surface = bones
    yield from hand.click("Plan")
    yield from picture(IMAGES / "deformity-panel.png")
    yield from hand.click("Show it corrected")
    yield from hand.choose("Wedge", "Opening: put a graft in")
    assert "put in a wedge" in logic.planning.answers["How is that corrected?"]


def scenario():
    slicer.util.selectModule("PosteriorShapeModel")
    for walk in (fragment, other_side, trochlea, socket, tumour, deformity):
        if walk.__name__ in sys.argv or len(sys.argv) < 2:
            with tempfile.TemporaryDirectory() as folder:
                yield from walk(hand.panel.logic, Path(folder))


hand.run(scenario())
