"""Segmenting from the panel, against the true label of a synthetic scan."""

import numpy as np
import pytest
import slicer

from PosteriorShapeModelLib.files.images import write_volume
from PosteriorShapeModelLib.geometry.rigid import Rigid
from PosteriorShapeModelLib.geometry.surface import Surface
from PosteriorShapeModelLib.geometry.volume import rasterise
from PosteriorShapeModelSlicer.nodes.reading import SurfaceSource
from support.application.nodes import RAS, array_of, put_under, shown_in_3d, vertices_of, volume_node
from support.phantoms import phantom, phantom_atlas
from support.simulated_clicks import dice


@pytest.fixture
def part(user, tmp_path):
    """With the atlas open, and its file gone."""
    phantom_atlas().save(tmp_path / "body.h5")
    user.task("Segment an image")
    user.click("Open atlas…", tmp_path / "body.h5")
    (tmp_path / "body.h5").unlink()
    return user.panel.logic.segmenting


def surface_of(part):
    return Surface(vertices_of(part.existing_output("surface")), phantom_atlas().surface.triangles)


def test_segmenting_then_clicking_then_reopening_the_scene(app, user, part, tmp_path):
    case, atlas, shift = phantom(10), phantom_atlas(), Rigid(translation=np.array([30.0, -20, 10]))
    scan = volume_node(case.image)
    put_under(scan, Rigid(translation=shift.translation * RAS).matrix)
    user.select("Image", scan)
    user.click("Segment")
    assert "Label 3:" in user.text and "failed" not in user.text
    for value in (3, 7):
        found = SurfaceSource(part.segmentation, f"Label {value}").surface()
        assert dice(rasterise(found.transformed(shift.inverse), case.label).voxels, case.label.voxels == value) > 0.88
    before, to_patient = surface_of(part), part.existing_output("transform").GetTransformToParent()
    carried = [to_patient.TransformPoint(point * RAS) for point in atlas.surface.vertices[::20]] * RAS
    assert np.linalg.norm(carried - before.vertices[::20], axis=1).mean() < 0.2
    assert array_of(part.existing_output("surface"), "NormalSD").min() > 0

    click, nodes = before.vertices[0] + 1.5 * before.normals[0], app.scene.GetNumberOfNodesByClass("vtkMRMLModelNode")
    user.click("Place")
    app.click_in_view(click * RAS)
    user.wait_until(lambda: part.summary["resumed"] or app.errors)
    assert surface_of(part).closest(click).distances[0] < 0.6 and not part.out_of_date
    assert app.scene.GetNumberOfNodesByClass("vtkMRMLModelNode") == nodes

    user.click_beside("Boundary points", "place")
    user.unfold("Options")
    assert app.scene.WriteToMRB(str(tmp_path / "work.mrb")) and app.scene.ReadFromMRB(str(tmp_path / "work.mrb"), True)
    assert not part.out_of_date
    user.click("Fit again after each click")
    part.points.RemoveAllControlPoints()
    user.wait_until(lambda: "The clicks have changed" in user.text, 10)
    part.run().wait()
    assert part.summary["resumed"] and surface_of(part).closest(click).distances[0] > 1.2
    user.click("Use as model")
    np.testing.assert_allclose(part.logic.posterior.mean.vertices, surface_of(part).vertices, atol=1e-3)
    assert shown_in_3d(app) == ["Completed shape"] and part.logic.evidence.points is None


def test_a_failed_fit_is_shown_as_one_and_cancel_changes_nothing(app, user, part, rng):
    user.select("Image", volume_node(phantom(10).image.with_voxels(rng.normal(size=phantom(10).image.shape))))
    user.click("Segment", wait=False)
    user.click("Cancel")
    assert part.summary is None and not slicer.mrmlScene.GetNumberOfNodesByClass("vtkMRMLSegmentationNode")
    user.click("Segment")
    assert "The fit failed" in user.text and "FAILED" in part.segmentation.GetName()


def test_the_landmarks_are_asked_for_in_turn(app, user, part):
    user.click("Click landmarks")
    for name, point in phantom(10).landmarks.items():
        user.wait_until(lambda name=name: f"Click in a view: {name}" in user.text, 10)
        app.click_in_view(point * RAS)
    user.wait_until(lambda: "Click in a view" not in user.text, 10)
    assert part.landmarks.GetNumberOfDefinedControlPoints() == 4


def test_a_build_that_is_refused_gives_the_cause(user, part, tmp_path):
    for kind in ("image", "label"):
        write_volume(tmp_path / kind / "one.nrrd", getattr(phantom(0), kind))
    user.unfold("Build an atlas")
    user.field("Folder of images").currentPath = str(tmp_path / "image")
    user.field("Folder of labels").currentPath = str(tmp_path / "label")
    user.click("Build atlas…", tmp_path / "new.h5")
    assert "at least 4" in user.error() and part.about["name"] == "body"
