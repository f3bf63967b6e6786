"""Makes the pictures of the panel from the synthetic example. The views need OSMesa (Debian: libosmesa6)."""

import os
import sys
from pathlib import Path

os.environ.setdefault("VTK_DEFAULT_OPENGL_WINDOW", "vtkOSOpenGLRenderWindow")
sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

import numpy as np
from PIL import Image

from support.application import views
from support.application.host import application
from support.application.user import User
from support.data import ROOT

IMAGES = ROOT / "docs" / "images"


def save_side_by_side(images, name):
    height = max(len(image) for image in images)
    padded = [np.pad(image, ((0, height - len(image)), (0, 6), (0, 0)), constant_values=255) for image in images]
    Image.fromarray(np.hstack(padded)).save(IMAGES / name, optimize=True)


def panel_image(user):
    user.screenshot(path := IMAGES / "panel.png")
    with Image.open(path) as image:
        return np.array(image.convert("RGB"))


def main():
    app = application()
    three_d, plane = views.three_d_view(app, (400, 560)), views.slice_view(app, "Axial", 110, (400, 560))
    three_d.node.SetBackgroundColor(0.13, 0.15, 0.2)
    three_d.node.SetBackgroundColor2(0.13, 0.15, 0.2)
    logic, user = app.open_module().logic, User(app)
    user.click("Load example")
    landmarks, panels, scenes = logic.evidence.landmarks, [panel_image(user)], [three_d.image()]

    logic.result.envelope = True
    knee = np.mean([logic.posterior.landmarks[f"{side} condyle"] for side in ("medial", "lateral")], axis=0)
    plane.node.JumpSliceByCentering(-knee[0], -knee[1] + 36, knee[2] + 18)
    outlines = plane.image()
    logic.result.envelope, logic.modes.arrows = False, True
    logic.modes.move([3])
    landmarks.GetDisplayNode().SetPointLabelsVisibility(False)
    save_side_by_side([*scenes, three_d.image(), outlines], "panel-views.png")

    logic.modes.reset()
    landmarks.UnsetNthControlPointPosition(1)
    user.click("Place landmarks")
    user.unfold("Model", "Result", closed=True)
    user.unfold("What can still vary")
    user.wait_until(lambda: "%)" in user.text)
    save_side_by_side([*panels, panel_image(user)], "panel.png")

    user.click("Stop placing")
    user.unfold("Evidence", "What can still vary", closed=True)
    user.unfold("Digitising", "Measurements")
    user.select("Pointer tip", app.scene.AddNewNodeByClass("vtkMRMLLinearTransformNode", "StylusTip"))
    user.click("Suggest the next point")
    user.choose("Reachable", "proximal")
    user.choose("Target", "head")
    user.field("Tolerance").value = 0.5
    user.click("Add measurement")
    user.choose("Measure", "Sphere")
    user.click("Add measurement")
    user.screenshot(IMAGES / "digitising-panel.png")


if __name__ == "__main__":
    main()
