"""The part of panel_speed.py that runs inside Slicer: every task by mouse, timed. Pictures go beside its inputs."""

import json
import os
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import qt
import slicer

sys.path.insert(0, str(Path(__file__).parent))

from panel_mouse import Hand

RESULTS = Path(os.environ["PSM_BENCHMARK_RESULTS"])
INPUTS, OUTPUTS = RESULTS / "panel", tempfile.TemporaryDirectory()
LARGE = RESULTS / "speed" / "large"
RAS = np.array([-1, -1, 1])
MOVES = 30
hand, clicks, drags = Hand(), [], []


def timed(title, steps):
    """The turn of the event loop in which Slicer's own loading ended does not count."""
    yield from hand.pause(10)
    first, start = len(hand.blocks), hand.clocks()
    yield from steps
    wall, whole, own = 1000 * np.transpose(hand.blocks[first:])
    figures = own.max(), whole.max(), wall.max()
    clicks.append([title, *(f"{each:.0f}" for each in figures), f"{(hand.clocks() - start)[0]:.1f}"])
    print(clicks[-1], flush=True)


def click(words, answer=None, title=None):
    yield from timed(title or words, hand.click(words, answer))


def dragged(title, start, step):
    """Each move waits for the first frame of the 3D view after the result's mesh has changed."""
    mesh, seen, times = hand.panel.logic.result.node.GetPolyData(), [], []
    tag = hand.view.renderWindow().AddObserver(
        "EndEvent", lambda *event: seen.append((mesh.GetPoints().GetMTime(), hand.clocks()))
    )
    hand.move(start)
    yield from hand.settle()
    hand.press(True)
    yield from hand.pause(10)
    for move in range(1, MOVES + 1):
        before, clocks = mesh.GetPoints().GetMTime(), hand.clocks()
        hand.move(start + qt.QPoint(*(int(each) * (move % 2 + 1) for each in step)))
        while not (frames := [at for stamp, at in seen if stamp > before]):
            assert hand.clocks()[0] - clocks[0] < 30, f"{title}: the result did not follow"
            yield
        yield from hand.pause(3)
        times.append((frames[0] - clocks)[::-1])
    hand.press(False)
    hand.view.renderWindow().RemoveObserver(tag)
    yield from hand.settle()
    own, to_frame, wall = 1000 * np.transpose(times[1:])
    drags.append(
        [
            title,
            *(
                f"{each:.0f}"
                for each in (np.median(own), np.median(to_frame), np.median(wall), np.quantile(wall, 0.95))
            ),
        ]
    )
    print(drags[-1], flush=True)


def unfolded(title):
    yield from hand.click(title) if hand.find(title).collapsed else ()


def picture(name):
    yield from hand.screenshot(INPUTS / f"{name}.png")


def output(name):
    return Path(OUTPUTS.name, name)


def position_of(markups, index):
    return np.array(markups.GetNthControlPointPositionWorld(index))


def with_new_scene(task, model=INPUTS / "femur.h5"):
    slicer.mrmlScene.Clear(0)
    hand.layouts.setLayout(slicer.vtkMRMLLayoutNode.SlicerLayoutFourUpView)
    yield from hand.choose("Task", task)
    yield from hand.click("Open…", model)


def from_points(logic):
    yield from click("Load example", title="Load example, the first job")
    yield from click("Place landmarks")
    for place in [position_of(logic.models.example_landmarks, index) for index in range(3)]:
        yield from timed("a click that places a landmark", settled(hand.tap(hand.in_slice("Green", place))))
    assert logic.evidence.landmarks.GetNumberOfDefinedControlPoints() == 3
    yield from picture("placing")
    yield from hand.click("Stop placing")

    slicer.mrmlScene.Clear(0)
    yield from click("Open…", INPUTS / "femur.h5")
    landmarks = slicer.util.loadMarkups(str(INPUTS / "landmarks.mrk.json"))
    yield from timed("choose the landmarks", hand.choose("Landmarks", "landmarks"))
    yield from hand.click("Display")
    yield from click("Centre the views")
    yield from dragged("one of 6 landmarks", hand.in_slice("Green", position_of(landmarks, 0)), (1, 0))
    handle = hand.find("Mode 1").findChildren(qt.QSlider)[0]
    yield from hand.reach(handle)
    yield from dragged("a slider", handle.mapToGlobal(handle.rect.center()), (20, 0))
    yield from click("Random sample")
    yield from click("Reset")
    yield from click("95 % envelope")
    yield from hand.click("95 % envelope")
    slicer.util.loadMarkups(str(INPUTS / "points.mrk.json")).GetDisplayNode().SetPointLabelsVisibility(False)
    yield from hand.choose("Surface points", "points")
    yield from dragged("a landmark, with 50 surface points", hand.in_slice("Green", position_of(landmarks, 0)), (1, 0))
    slicer.util.loadModel(str(INPUTS / "whole.stl"))
    yield from hand.choose("Colour by", "Signed distance (mm)")
    yield from timed("choose a surface for the distances", hand.choose("Distance to", "whole"))
    yield from hand.click("How the points fit")
    yield from picture("distances")
    yield from hand.click("How the points fit")
    yield from hand.choose("Colour by", "Uncertainty, SD (mm)")
    yield from timed("50 points without landmarks", hand.choose("Landmarks", "None"))
    assert logic.posterior, logic.problem
    yield from unfolded("Export")
    for words, name in (("Mesh…", "mean.vtp"), ("Posterior…", "patient.h5"), ("Report…", "report.html")):
        yield from click(words, output(name))
        assert output(name).exists()
    yield from click("Segmentation", title="Segmentation, as a surface")
    yield from picture("exported")


def settled(steps):
    yield from steps
    yield from hand.settle()


def from_a_surface(logic):
    yield from with_new_scene("Complete a surface")
    slicer.util.loadModel(str(INPUTS / "distal.stl"))
    yield from hand.choose("Patient's surface", "distal")
    yield from timed("Complete, and Cancel", cancelled("Complete"))
    assert logic.posterior is None
    yield from click("Complete")
    yield from picture("completed")
    yield from click("Random sample", title="Random sample, of that")
    yield from hand.click("Reset")
    yield from click("Repaired surface")
    yield from click("Missing piece")
    yield from picture("missing")
    yield from click("Clear")

    yield from with_new_scene("Plan a healthy shape")
    slicer.util.loadSegmentation(str(INPUTS / "diseased.nrrd")).CreateClosedSurfaceRepresentation()
    yield from hand.choose("Patient's surface", "diseased")
    yield from click("Plan", title="Plan, on a segment")
    assert logic.planning.need_plan().abnormal
    yield from picture("planned")
    yield from unfolded("Export")
    yield from click("Report…", output("plan.html"), "Report…, of the plan")
    yield from click("Planned surface")
    yield from click("Go there")
    yield from click("Histograms")
    assert slicer.util.saveScene(str(output("plan.mrb")))
    slicer.mrmlScene.Clear(0)
    slicer.util.loadScene(str(output("plan.mrb")))
    yield from picture("reopened")
    assert logic.planning.current


def loaded(name):
    return slicer.util.loadModel(str(LARGE / f"{name}.ply"))


def with_the_other_side(logic):
    yield from with_new_scene("Complete a surface", LARGE / "femur.h5")
    loaded("third"), loaded("other")
    yield from hand.choose("Patient's surface", "third")
    yield from timed("choose the other side", hand.choose("Other side", "other"))
    yield from click("Complete", title="Complete, with the other side")
    assert logic.posterior, logic.problem
    yield from picture("other-side")


def of_a_crooked_bone(logic):
    yield from with_new_scene("Plan a healthy shape", LARGE / "femur.h5")
    loaded("crooked")
    yield from hand.choose("Patient's surface", "crooked")
    yield from click("Plan", title="Plan, on a crooked bone")
    yield from click("Show it corrected")
    yield from picture("corrected")


def of_a_fracture(logic):
    yield from with_new_scene("Reduce a fracture", LARGE / "femur.h5")
    for number in range(5):
        hand.find("Add pieces").setCurrentNode(loaded(f"pieces/{number}"))
        yield from hand.settle()
    yield from click("Reduce", title="Reduce, 5 pieces")
    assert len(logic.reduction.pieces) == 5
    yield from picture("reduced")


def from_radiographs(logic):
    from PosteriorShapeModelSlicer.nodes.films import SLICE_VIEWS  # not before the opening has been timed

    yield from with_new_scene("Complete from radiographs", LARGE / "femur.h5")
    yield from hand.choose("Side", "As the model")
    for view in ("AP", "lateral"):
        yield from click("Add radiograph…", LARGE / f"{view}.dcm", f"Add radiograph…, {view}")
        film, picks = logic.radiograph, json.loads((LARGE / f"{view}.json").read_text())["landmarks"]
        yield from hand.click("Click landmarks")

        def clicked(film=film, picks=picks):
            while name := logic.radiographs.next_name:
                place = RAS * film.sheet.positions(np.array(picks[name]))
                yield from settled(hand.tap(hand.in_slice(SLICE_VIEWS[film.number], place)))

        yield from timed(f"six landmarks on it, {view}", clicked())
        assert film.overlay, logic.problem
    yield from picture("radiographs")


def of_a_cohort(logic):
    yield from with_new_scene("Compare groups or sides", LARGE / "cohort.h5")
    yield from click("Add a table…", LARGE / "groups.csv")
    yield from hand.choose("Compare by", "group")
    yield from click("Compare", title="Compare, 40 shapes")
    assert logic.comparing.summary


def cancelled(words):
    yield from hand.click(words, wait=False)
    yield from hand.until(lambda: hand.panel.job and hand.panel.job.progress[2])
    yield from hand.click("Cancel")


def with_a_pointer(logic):
    yield from with_new_scene("Digitise with a pointer")
    logic.evidence.landmarks = slicer.util.loadMarkups(str(INPUTS / "landmarks.mrk.json"))
    logic.result.centre_views()
    tip, matrix = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLLinearTransformNode", "Tip"), np.eye(4)
    yield from hand.choose("Pointer tip", "Tip")
    yield from click("Suggest the next point")
    yield from click("Show the plot")
    matrix[:3, 3] = logic.next_point.suggestion.position * RAS
    slicer.util.updateTransformMatrixFromArray(tip, matrix)
    yield from click("Touch point")
    assert logic.evidence.points.GetNumberOfControlPoints() == 1
    yield from picture("digitising")


def on_the_model(logic):
    yield from with_new_scene("Name landmarks and regions")
    yield from hand.click("Click a point")
    yield from settled(hand.tap(hand.in_3d(logic.model.mean.centroid * RAS)))
    hand.find("Name").text = "shaft"
    yield from click("Store in model")
    assert "shaft" in logic.model.landmarks
    yield from click("Save…", output("named.h5"))
    yield from hand.choose("Task", "Build a model")
    hand.find("Folder of scans").currentPath = str(INPUTS / "scans")
    yield from click("Build…", output("built.h5"), "Build…, from 4 scans")
    yield from hand.choose("Task", "Check or calibrate the model")
    yield from click("Evaluate", title="Evaluate, of that")
    yield from picture("evaluated")


def from_an_image(logic):
    slicer.mrmlScene.Clear(0)
    hand.layouts.setLayout(slicer.vtkMRMLLayoutNode.SlicerLayoutFourUpView)
    slicer.util.loadVolume(str(INPUTS / "ct.nii"))
    slicer.util.loadMarkups(str(INPUTS / "ct.mrk.json")).SetName("picks")
    yield from hand.choose("Task", "Segment an image")
    yield from click("Open atlas…", RESULTS / "femur-smir50" / "atlas.h5")
    yield from hand.choose("Image", "ct")
    yield from hand.choose("Atlas landmarks", "picks")
    yield from click("Segment", title="Segment, 512 × 512 × 600 voxels")
    yield from hand.click("Place")
    place = slicer.util.arrayFromModelPoints(logic.segmenting.existing_output("surface"))[100] + 2

    def corrected():
        yield from hand.tap(hand.in_slice("Red", place))
        yield from hand.until(lambda: logic.segmenting.summary["resumed"], 300)
        yield from hand.settle()

    yield from timed("a corrective click", corrected())
    yield from hand.click(
        hand.find("Boundary points").parent().findChildren(slicer.qSlicerMarkupsPlaceWidget)[0].placeButton()
    )
    yield from picture("segmented")
    yield from click("Use as model")
    yield from picture("used")
    yield from unfolded("Export")
    yield from hand.choose("Voxels of", "ct")
    yield from click("Segmentation", title="Segmentation, on that grid")


def print_table(header, rows):
    print("", *("| " + " | ".join(row) + " |" for row in (header, ["---"] * len(header), *rows)), sep="\n")


def scenario():
    def opened():
        start = time.thread_time()
        slicer.util.selectModule("PosteriorShapeModel")
        hand.own += time.thread_time() - start
        yield from hand.settle()

    yield from timed("open the module, the first time", opened())
    of_bones = with_the_other_side, of_a_crooked_bone, of_a_fracture, from_radiographs
    for part in (from_points, from_a_surface, *of_bones, with_a_pointer, on_the_model, of_a_cohort, from_an_image):
        if part.__name__ in (os.environ["PSM_BENCHMARK_PARTS"].split() or [part.__name__]):
            yield from part(hand.panel.logic)
    print_table(("click", "the module (ms)", "with Slicer's drawing (ms)", "wall clock (ms)", "until done (s)"), clicks)
    print_table(
        ("drag", "the module (ms)", "with Slicer's drawing (ms)", "wall clock (ms)", "95th percentile (ms)"), drags
    )
    print(*(line for line in hand.view.renderWindow().ReportCapabilities().splitlines() if "renderer" in line))


hand.run(scenario())
