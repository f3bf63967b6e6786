"""The walk-through of docs/radiographs.md in the application, with its screenshot and the time that a drag takes.

    xvfb-run -s "-screen 0 1600x1000x24" Slicer --no-splash --additional-module-paths PosteriorShapeModel \
        --python-script Testing/Benchmarks/radiograph_pictures.py

It needs the installed model (`psm models get femur`). The radiographs are simulated, and the person is left out.
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import slicer

sys.path.insert(0, str(Path(__file__).resolve().parents[0]))

from common import DATA, RESULTS, ROOT, kept
from panel_mouse import Hand

import PosteriorShapeModelLib as psm
from PosteriorShapeModelSlicer.nodes.films import SLICE_VIEWS
from PosteriorShapeModelSlicer.nodes.frame import flipped
from support.simulated_radiographs import Setup, cortex_of, write_dicom

PERSON, UP = "C12", np.array([0.0, 0, 1])
hand, folder = Hand(), Path(tempfile.mkdtemp())


def simulate():
    whole, rng = psm.load_model("femur"), np.random.default_rng(3)
    others = [not scan["name"].startswith(PERSON) for scan in whole.description.records["build"]["scans"]]
    about = whole.description
    model = psm.train_model(whole.training_shapes[others], whole.mean.triangles, landmarks=about.landmarks)
    model = model.with_description(
        name="femur", side=about.side, regions=about.regions, measurements=about.measurements
    )
    names = (f"femur/{PERSON}RFE.ply", f"tibia-fibula/{PERSON}RTF.ply")
    bones = [psm.read_surface(DATA / "leg-imperial" / name) for name in names]
    landmarks, shots = psm.complete_surface(whole, bones[0]).posterior.landmarks, []
    for view in ("AP", "lateral"):
        setup = Setup.aimed_at(bones[0].vertices, view, rng, off_deg=4)
        image = setup.image([(bone, cortex_of(bone, UP)) for bone in bones], rng)
        shots.append((setup, *setup.with_ball(image, bones[0], rng)))
    return model, bones[0], landmarks, shots


def on_screen(film, pixel):
    return hand.in_slice(SLICE_VIEWS[film.number], flipped(film.sheet.positions(np.array(pixel))))


def mark(logic, setup, image, ball, landmarks):
    yield from hand.click("Add radiograph…", write_dicom(folder / f"{setup.view}.dcm", image, setup))
    film = logic.radiograph
    assert (film.view, film.pixel_mm, film.source_distance_mm) == (setup.view, setup.pixel_mm, 1000)
    yield from hand.click("Mark a ball or a ruler")
    for end in ball:
        yield from hand.tap(on_screen(film, end))
        yield from hand.pause(50)
    yield from hand.click("Click landmarks")
    for _ in range(4):
        yield from hand.tap(on_screen(film, setup.pixels(landmarks[logic.radiographs.next_name])))
        yield from hand.settle()
    assert film.landmarks.GetNumberOfDefinedControlPoints() == 4 and logic.radiographs.next_name is None
    assert film.overlay.edge_share > 0.8, logic.problem


def error_of(posterior, bone, landmarks):
    from radiographs import laid_on

    from PosteriorShapeModelLib.geometry.rigid import fit_rigid

    ours, theirs = (np.array(list(own.values())) for own in (posterior.landmarks, landmarks))
    mean = posterior.mean.transformed(fit_rigid(ours, theirs))
    return bone.closest(laid_on(bone, mean)(mean.vertices)).distances.mean()


def drag(logic, film, pixel):
    """From the release of the mouse until the result has followed."""
    start = on_screen(film, pixel)
    hand.move(start)
    yield from hand.pause(10)
    hand.press(True)
    seconds = []
    for step in range(1, 6):
        with logic.responsive():
            before, began = logic.posterior, time.perf_counter()
        hand.move(start + type(start)(step, 0))

        def has_followed(before=before):
            with logic.responsive():
                return logic.posterior is not before

        yield from hand.until(has_followed)
        seconds.append(time.perf_counter() - began)
        yield from hand.settle()
    hand.press(False)
    print("From a move of the mouse to the new result, s:", np.round(seconds, 2))


def scenario():
    model, bone, landmarks, shots = kept("radiographs/walk-through", simulate)
    slicer.util.selectModule("PosteriorShapeModel")
    logic = hand.panel.logic
    logic.models.use(model)
    yield from hand.choose("Task", "Complete from radiographs")
    yield from hand.choose("Side", "Right")
    for shot in shots:
        yield from mark(logic, *shot, landmarks)
        print(f"{error_of(logic.posterior, bone, landmarks):.2f} mm from the bone.", *logic.notes)
    yield from hand.screenshot(ROOT / "docs" / "images" / "radiographs-panel.png")

    film = logic.radiograph
    pixel = film.overlay.used[np.abs(film.overlay.used[:, 1] - 600).argmin()]
    yield from hand.click("Correct the outline")
    yield from hand.tap(on_screen(film, pixel))
    yield from hand.tap(on_screen(film, pixel + [60, 0]), 3)
    yield from hand.settle()
    assert film.points.GetNumberOfDefinedControlPoints() == 1
    yield from drag(logic, film, pixel)

    before = logic.posterior.mean.vertices
    assert slicer.util.saveScene(str(folder / "scene.mrb"))
    slicer.mrmlScene.Clear(0)
    yield from hand.settle()
    slicer.util.loadScene(str(folder / "scene.mrb"))
    yield from hand.settle()
    print(
        f"Reopened, the shape lies {logic.posterior.mean.closest(before).distances.mean():.2f} mm from the saved one."
    )
    yield from hand.screenshot(RESULTS / "radiographs" / "reopened.png")


hand.run(scenario())
