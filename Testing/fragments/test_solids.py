"""What is not native bone, and the solids and amounts that follow, against volumes that are known."""

import json

import numpy as np
import pytest
from scipy.spatial import cKDTree

import PosteriorShapeModelLib as psm
from PosteriorShapeModelLib.cli.main import main
from PosteriorShapeModelLib.fragments.solids import Between
from PosteriorShapeModelLib.geometry.connectivity import topology
from PosteriorShapeModelLib.geometry.cutting import clipped
from PosteriorShapeModelLib.geometry.fields import grid_around
from PosteriorShapeModelLib.jobs.batch import _with_exclusions
from PosteriorShapeModelLib.report.directions import Directions
from support.fragments import ball, ring_on
from support.sockets import CENTRE, centres_of, socket_example, worn

TRAVEL = (6.0, 0.0, -8.0)


def codes(result):
    return {finding.code for finding in result.posterior.fit.findings}


@pytest.fixture(scope="module")
def model():
    return socket_example()[0]


@pytest.fixture(scope="module")
def block():
    return socket_example()[1]


@pytest.fixture(scope="module")
def wear(model, block):
    bone, volume = worn(block, TRAVEL)
    return bone, volume, psm.complete_surface(model, bone, mirror=False)


def test_a_rippled_wedge_keeps_its_volume_and_gets_a_thick_smooth_rim():
    grid = grid_around(np.vstack([np.diag([16.0, 15, 4]), -np.diag([16.0, 15, 4])]), 0.4, 1.0, 1e7)
    x, y, z = np.moveaxis(centres_of(grid), -1, 0)
    ripples = 0.15 * np.sin(9 * np.arctan2(y, x) * 2)
    lens = Between(grid, 3.5 * (1 - np.hypot(x, y) / 14) + ripples - z, -z, np.ones(grid.shape, dtype=bool))
    assert lens.volume_mm3 == pytest.approx(np.pi * 14**2 * 3.5 / 3, rel=0.03)
    solid = lens.solid(0.3, 1.0)
    assert topology(solid) == (1, 0, 0) and solid.vertices[:, 2].min() == pytest.approx(0.3, abs=0.02)
    radii, angles = np.hypot(*solid.vertices[:, :2].T), np.arctan2(*solid.vertices[:, :2].T)
    rim = [radii[np.abs(angles - angle) < 0.06].max() for angle in np.linspace(-3, 3, 60)]
    assert np.ptp(rim) < 0.4  # the ripples move each level line by 1.2 mm
    assert np.ptp(solid.vertices[radii > min(rim) - 0.6, 2]) > 0.9


def test_a_worn_socket_is_found_and_measured(wear, block):
    _, volume, completion = wear
    amount = completion.difference.to_add
    assert "socket-not-native" in codes(completion) and not completion.difference.to_remove.volume_mm3
    assert abs(amount.volume_mm3 - volume) < amount.volume_interval_mm3 < 0.3 * volume
    assert amount.depth_mm == pytest.approx(np.linalg.norm(TRAVEL), abs=2)
    assert block.closest(psm.repaired_surface(completion).vertices).distances.max() < 2.5


def test_a_sound_socket_needs_nothing(model, block):
    completion = psm.complete_surface(model, block, mirror=False)
    assert not completion.lost.any() and completion.solids() == (None, None)
    assert completion.difference.summary["missing_volume_mm3"] == {"value": 0, "low": 0, "high": 0}


def test_a_scan_that_ends_in_the_socket_shows_no_wear(model, block):
    assert not psm.complete_surface(model, clipped(block, 18 - block.vertices[:, 0]), mirror=False).lost.any()


@pytest.mark.parametrize("clearance_mm", [0.0, 0.6])
def test_the_solid_is_closed_and_sits_at_its_clearance(wear, clearance_mm, rng):
    bone, volume, completion = wear
    solid = psm.missing_piece(completion, printing=psm.Printing(clearance_mm))
    heights = bone.signed_distances(solid.positions_at(solid.random_places(3000, rng)))
    assert topology(solid) == (1, 0, 0) and 0.7 * volume < solid.volume < completion.difference.to_add.volume_mm3
    assert heights.min() > clearance_mm - 0.1 and np.mean(heights < clearance_mm + 0.1) > 0.35


def test_a_plan_has_the_completions_amounts_and_the_patients_own_surface(wear, model):
    bone, _, completion = wear
    plan = psm.plan_surface(model, bone, mirror=False)
    assert plan.abnormal and plan.damaged and plan.to_add == completion.difference.to_add
    planned, far = plan.planned_surface, np.linalg.norm(bone.vertices - CENTRE, axis=1) > 55
    assert topology(planned) == (1, 0, 0) and not cKDTree(planned.vertices).query(bone.vertices[far])[0].any()
    assert planned.volume - bone.volume == pytest.approx(plan.to_add.volume_mm3, rel=0.03)


def test_cement_and_a_tumour_in_one_label_map(model, block, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    grid = grid_around(block.vertices, 1.6, 20.0, 1e7)
    bone, points = psm.rasterise(block, grid).voxels > 0, centres_of(grid)
    cement, tumour = (np.linalg.norm(points - block.closest((x, 0, -60)).points, axis=-1) < 16 for x in (-40, 40))
    psm.write_volume("scan.nrrd", grid.with_voxels(((bone | tumour) * (1 + (bone & cement))).astype(np.uint8)))
    model.save("model.h5")
    options = ["--segment", "1+2", "--exclude-segment", "2", "--side", "same", "--clearance", "0", "-o", "out"]
    only = ["--only", "summary.json,missing.stl,excess.stl"]
    assert main(["complete", "model.h5", "--surface", "scan.nrrd", *options, *only]) == 0
    summary = json.loads((tmp_path / "out" / "summary.json").read_text("utf-8"))
    assert {"growth", "excluded-taken-out"} <= {finding["code"] for finding in summary["findings"]}
    bed, growth = (bone & cement).sum() * 1.6**3, (tumour & ~bone).sum() * 1.6**3
    for name, volume in (("missing", bed), ("excess", bed + growth)):
        assert summary[f"{name}_volume_mm3"]["low"] < volume < summary[f"{name}_volume_mm3"]["high"]
        assert psm.read_surface(f"out/{name}.stl").volume == pytest.approx(volume, rel=0.1)
    assert "Too much: " in capsys.readouterr().out


def test_a_curve_or_a_brush_marks_the_surface_alone(model, block):
    centre = block.closest((-40, 0, -60)).points[0]
    for mark in (ring_on(block, centre, 18), ball(18).transformed(psm.Rigid(translation=centre))):
        completion = psm.complete_surface(model, block, mirror=False, exclude=mark)
        distances = np.linalg.norm(completion.posterior.mean.vertices - centre, axis=1)
        assert completion.predicted[distances < 12].all() and not completion.predicted[distances > 26].any()
        assert completion.foreign is None and completion.difference.to_add.volume_mm3 < 600


@pytest.mark.parametrize(("radius_mm", "cause"), [(5, "covers none"), (200, "nearly all")])
def test_a_mark_that_misses_or_swallows_the_bone_is_refused(model, block, radius_mm, cause):
    with pytest.raises(psm.InputError, match=f"mark.stl: .*{cause}"):
        psm.complete_surface(model, block, exclude=ball(radius_mm, 200), exclude_source="mark.stl")


@pytest.mark.parametrize("options", [(-0.1, None), (0, 11), (float("nan"), None)])
def test_absurd_printing_is_refused(options):
    with pytest.raises(psm.InputError, match="between 0 and 10 mm"):
        psm.Printing(*options)


def test_a_batch_pairs_its_marks_and_refuses_a_stray_one(tmp_path):
    cases = {name: psm.Case(surface=f"{name}.stl", exclude_segment="2") for name in ("Ann", "Bo")}
    (tmp_path / "ann.seg.nrrd").touch()
    marked = _with_exclusions(cases, tmp_path)
    assert marked["Ann"].exclude == tmp_path / "ann.seg.nrrd" and marked["Bo"].exclude_segment is None
    (tmp_path / "cy.mrk.json").touch()
    with pytest.raises(psm.InputError, match="cy.mrk.json: there is no patient"):
        _with_exclusions(cases, tmp_path)


@pytest.mark.parametrize(("side", "name"), [("left", "Lateral"), ("right", "Medial"), (None, "Left")])
def test_views_are_named_by_the_patients_side(side, name):
    directions = Directions(np.eye(3), side)
    assert directions.name(directions.facing(np.array([0.8, 0, -0.6]))) == f"{name}, inferior view"
    assert directions.name(directions.facing(np.array([0, -1.0, 0]))) == "Anterior view"
