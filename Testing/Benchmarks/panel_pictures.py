"""The manual's screenshots, of synthetic bones, taken in the application.

    xvfb-run -s "-screen 0 1600x1000x24" Slicer --no-splash --additional-module-paths PosteriorShapeModel \
        --python-script Testing/Benchmarks/panel_pictures.py
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import slicer

sys.path.insert(0, str(Path(__file__).resolve().parents[0]))
sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from panel_mouse import Hand

from PosteriorShapeModelLib.geometry.cutting import closed
from support.application.nodes import RAS, model_node, volume_node
from support.data import ROOT
from support.fragments import UP, Slab, trochlea_centre, unseen_femur, with_bump
from support.phantoms import phantom, phantom_atlas
from support.small_models import femur_example

hand = Hand()


def picture(name):
    yield from hand.screenshot(ROOT / "docs" / "images" / f"{name}.png")


def set_theme(name):
    slicer.app.setStyle(name)
    slicer.app.setPalette(slicer.app.style().standardPalette())


def begin(task, logic):
    slicer.mrmlScene.Clear(0)
    hand.layouts.setLayout(slicer.vtkMRMLLayoutNode.SlicerLayoutFourUpView)
    logic.models.use(femur_example()[0])
    yield from hand.choose("Task", task)


def from_points(logic):
    yield from hand.click("Load example")
    yield from picture("panel")
    set_theme("Dark Slicer")
    logic.evidence.landmarks.UnsetNthControlPointPosition(1)
    logic.result.envelope = True
    yield from hand.click("Place landmarks")
    yield from picture("panel-dark")
    yield from hand.click("Stop placing")
    set_theme("Light Slicer")


def with_a_pointer(logic):
    yield from hand.click("Load example")
    logic.result.envelope = False
    yield from hand.choose("Task", "Digitise with a pointer")
    logic.pointer.tip = tip = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLLinearTransformNode", "StylusTip")
    logic.next_point.reachable, logic.next_point.target, logic.next_point.tolerance_mm = "proximal", "head", 0.5
    logic.evidence.landmarks.GetDisplayNode().SetPointLabelsVisibility(False)
    yield from hand.click("Suggest the next point")
    bone, matrix = logic.result.compared_with.surface(), np.eye(4)
    for _ in range(3):
        matrix[:3, 3] = bone.closest(logic.next_point.suggestion.position).points[0] * RAS
        slicer.util.updateTransformMatrixFromArray(tip, matrix)
        yield from hand.click("Touch point")
    yield from hand.click("Show the plot")
    yield from picture("digitising-panel")


def from_a_surface(logic):
    yield from begin("Complete a surface", logic)
    logic.fragment.surface = model_node(closed(Slab(unseen_femur(), UP, 0, 0.7).opened()), "Synthetic fragment")
    yield from hand.click("Complete")
    yield from picture("fragment-panel")
    yield from begin("Plan a healthy shape", logic)
    knee = closed(Slab(with_bump(unseen_femur(), trochlea_centre(), 16, 5), UP, 0, 0.25).opened())
    logic.fragment.surface = model_node(knee, "Synthetic knee")
    logic.fragment.surface.node.GetDisplayNode().SetVisibility2D(True)
    yield from hand.choose("Side", "Right")
    yield from hand.choose("Region", "The model's 'trochlea'")
    yield from hand.click("Plan")
    yield from picture("planning-panel")


def from_an_image(logic):
    slicer.mrmlScene.Clear(0)
    yield from hand.choose("Task", "Segment an image")
    with tempfile.TemporaryDirectory() as folder:
        phantom_atlas().save(path := Path(folder, "synthetic body.h5"))
        yield from hand.click("Open atlas…", path)
    logic.segmenting.image = volume_node(phantom(10).image, "Synthetic scan")
    slicer.util.setSliceViewerLayers(background=logic.segmenting.image, fit=True)
    yield from hand.click("Segment")
    yield from picture("segmenting-panel")


def scenario():
    slicer.util.selectModule("PosteriorShapeModel")
    for part in (from_points, with_a_pointer, from_a_surface, from_an_image):
        yield from part(hand.panel.logic)


hand.run(scenario())
