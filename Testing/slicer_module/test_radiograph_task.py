"""Radiographs in the panel and the console."""

import numpy as np
import pytest

import PosteriorShapeModelLib as psm
from PosteriorShapeModelSlicer.nodes.frame import flipped
from support.application.nodes import vertices_of, volume_node
from support.femur_views import femur_views
from support.simulated_radiographs import write_dicom
from support.small_models import femur_example

MODEL, PATIENT = femur_example()
(AP, AP_LINE, AP_IMAGE, AP_CLICKS, AP_BALL), (SIDE, SIDE_LINE, *_) = femur_views()


def test_clicks_on_a_dicom_image_snap_the_outline(logic, user, tmp_path):
    logic.models.use(MODEL)
    user.task("Complete from radiographs")
    user.click("Add radiograph…", str(write_dicom(tmp_path / "knee.dcm", AP_IMAGE, AP)))
    film = logic.radiograph
    assert (user.field("Pixel size").value, user.field("Source distance").value) == (0.7, 1000)
    user.click("Click landmarks")
    with logic.paused():
        for index, (name, pixel) in enumerate(AP_CLICKS.items()):
            logic.radiographs.ask_instead(name)
            film.landmarks.SetNthControlPointPosition(index, *flipped(film.sheet.positions(pixel)))
    user.wait_for_job()
    assert "state the side" in user.text.lower() and logic.radiographs.next_name is None
    user.choose("Side", "Right")
    assert "of the outline lies on an edge" in user.text and "size comes from the population" in user.text
    shown = film.sheet.pixels(vertices_of(film.existing_output("outline")))
    assert np.median(np.linalg.norm(AP_LINE[0][:, None] - shown, axis=2).min(axis=1)) < 2.5 * AP.pixels_per_mm
    film.flipped = False
    assert film.evidence()[0].flipped is False
    user.click("Remove")
    assert logic.posterior is None and film.existing_output("outline") is None


def test_an_opened_result_becomes_curves_that_it_follows(app, logic, tmp_path):
    saved = MODEL.condition(AP.radiograph(AP_LINE, image=AP_IMAGE, known_length=AP_BALL), SIDE.radiograph(SIDE_LINE))
    logic.models.use(saved)
    assert logic.posterior is saved
    assert app.scene.WriteToMRB(str(tmp_path / "scene.mrb")) and app.scene.ReadFromMRB(
        str(tmp_path / "scene.mrb"), True
    )
    assert logic.posterior is logic.model and len(logic.radiographs.films) == 2
    film, index = logic.radiographs.films[0], len(AP_LINE[0]) // 4
    moved = AP_LINE[0][index - 6 : index + 6] + [1.2 * AP.pixels_per_mm, 0]
    with logic.paused():
        for number, position in enumerate(flipped(film.sheet.positions(moved)), index - 6):
            film.curves[0].SetNthControlPointPosition(number, *position)
    moves = np.linalg.norm(logic.posterior.mean.vertices - saved.mean.vertices, axis=1)
    assert moves.max() > 0.5 > np.median(moves)


def test_a_volume_of_several_slices_is_no_radiograph(logic):
    with pytest.raises(psm.InputError, match="several slices"):
        logic.radiographs.add(volume_node(psm.Volume(np.zeros((9, 9, 9)), np.eye(4))))
    node = volume_node(psm.Volume(AP_IMAGE.T[:, :, None], np.diag([-0.5, 0.5, 1, 1])))
    film = logic.radiographs.add(node, projection=AP.projection)
    np.testing.assert_allclose(film.picture.values, AP_IMAGE * (65535 / 4095), atol=1)
    np.testing.assert_allclose(film.sheet.pixels(np.array([-5.0, 10, 0])), [10, 20])
