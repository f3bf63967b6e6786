"""Plans of a synthetic femur with simulated malunions of known size. The patient's left is +x, and the front −y."""

import json
from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk

import PosteriorShapeModelLib as psm
from PosteriorShapeModelLib.cli.main import main
from PosteriorShapeModelLib.deformity import examination, straightening
from PosteriorShapeModelLib.geometry.arrays import norm_rows
from PosteriorShapeModelLib.planning.summary import answers, plan_summary
from support.fragments import UP, Slab, ball, ring_on, trochlea_centre, unseen_femur, with_bump
from support.malunions import healed
from support.small_models import femur_example
from support.two_sides import two_femora

MODEL, PATIENT = femur_example()
BONE, MEDIALLY = unseen_femur(), np.array([1.0, 0, 0])
QUESTION = "Is it bent, twisted or short?"


def holds(amount, truth):
    return amount["low"] <= truth <= amount["high"]


def test_a_healthy_bone_takes_one_look_and_has_no_deformity(monkeypatch):
    monkeypatch.setattr(straightening.Straightening, "refitted", None)
    plan = psm.plan_surface(MODEL, BONE)
    values = plan.deformity.values
    assert not values["deformed"] and "level_mm" not in values and not plan.posterior.fit.findings
    assert all(holds(values[key], 0) for key in ("bend_deg", "twist_deg", "shortening_mm"))
    assert answers(plan_summary(plan))[QUESTION].startswith("Not shown to be, against the population")
    with pytest.raises(psm.InputError, match="nothing to cut"):
        _ = plan.deformity.osteotomy


def test_the_command_measures_a_varus_and_writes_its_correction(tmp_path, capsys):
    case, out = healed(BONE, -UP, 0.4, bend=18, towards=MEDIALLY), tmp_path / "out"
    psm.with_measurements(MODEL, {"reach": {"formula": "distance(fovea, lateral condyle)"}}).save(tmp_path / "femur.h5")
    psm.write_surface(tmp_path / "bone.stl", case.surface)
    only = "summary.json,posterior.h5,wedge.stl,corrected.stl,correction.tfm"
    given = [tmp_path / "femur.h5", "--surface", tmp_path / "bone.stl", "--wedge", "opening", "-o", out, "--only", only]
    assert main(["plan", *map(str, given)]) == 0
    summary, said = json.loads((out / "summary.json").read_text("utf-8")), capsys.readouterr().out
    found = summary["deformity"]
    assert found["found"] == ["bend"] and found["bend_words"] == "varus" and found["moves"] == "distal"
    assert holds(found["bend_deg"], 18) and found["bend_deg"]["value"] == pytest.approx(18, abs=2)
    assert holds(found["level_mm"], 0.4 * np.ptp(BONE.vertices @ UP))
    assert np.linalg.norm(found["point"] - case.point) < 15 and abs(found["plane_normal"][1]) > 0.98
    assert summary["abnormal"] and [each["code"] for each in summary["findings"]] == ["deformed"]
    assert summary["region_area_mm2"] == 0 and "put in a wedge" in said and "Remove up to" not in said

    knee = BONE.vertices @ UP < 60 + (BONE.vertices @ UP).min()
    back = psm.Rigid.from_matrix(found["correction"])(case.surface.vertices[knee])
    assert (
        norm_rows(back - BONE.vertices[knee]).mean() < 10 < 70 < norm_rows(case.surface.vertices - BONE.vertices).max()
    )
    # Slicer moves a node by the inverse of what an ITK file holds.
    moving, point = sitk.ReadTransform(str(out / "correction.tfm")).GetInverse(), case.surface.vertices[knee][0]
    assert psm.read_surface(out / "corrected.stl").closest(moving.TransformPoint(point)).distances[0] < 0.01
    assert psm.read_surface(out / "wedge.stl").volume == pytest.approx(found["osteotomy"]["wedge"]["volume_mm3"], 1e-3)

    (reach,), fovea, condyle = summary["measurements"], *map(PATIENT.landmarks.get, ("fovea", "lateral condyle"))
    scanned = psm.Rigid.from_matrix(case.moved)(condyle)
    assert reach["value"] == pytest.approx(np.linalg.norm(fovea - scanned), abs=4)
    assert np.linalg.norm(summary["landmarks"]["lateral condyle"] - scanned) < 6
    assert psm.load_model(out / "posterior.h5").fit.record["deformity"] == found


def test_a_left_bone_too_crooked_to_fit_whole_with_landmarks_and_a_lesion_at_the_knee(monkeypatch):
    monkeypatch.setattr(examination._Bone, "as_fitted", None)
    lesion, pose = with_bump(BONE, trochlea_centre(), 16, 5), psm.Rigid.random(np.random.default_rng(3))
    case, pose = healed(lesion, -UP, 0.45, bend=42, towards=-MEDIALLY), pose @ psm.Rigid.mirror()
    bone, lower = case.surface.transformed(pose), pose @ psm.Rigid.from_matrix(case.moved)
    marks = {name: (lower if point[2] < 100 else pose)(point) for name, point in PATIENT.landmarks.items()}
    plan = psm.plan_surface(MODEL, bone, psm.Landmarks(marks), region=lower(ring_on(lesion, trochlea_centre(), 21)))
    values = plan.deformity.values
    assert plan.posterior.mirrored and values["bend_words"] == "valgus" and holds(values["bend_deg"], 42)
    assert values["moves"] == "proximal" and not plan.posterior.fit.residuals["landmarks"].stray.any()
    assert plan.p_value < 0.01 and np.linalg.norm(plan.to_remove.deepest_point - lower(trochlea_centre())) < 10


def test_what_is_excluded_moves_with_its_part_and_must_lie_on_the_bone():
    lesion = with_bump(BONE, trochlea_centre(), 16, 5)
    case = healed(lesion, -UP, 0.45, bend=20, towards=MEDIALLY)
    curve = psm.Rigid.from_matrix(case.moved)(ring_on(lesion, trochlea_centre(), 21))
    plan = psm.plan_surface(MODEL, case.surface, region="head", exclude=curve)
    assert plan.deformity.values["moves"] == "distal" and plan.excluded
    assert plan.to_remove.depth_mm == pytest.approx(5, abs=1.5)
    with pytest.raises(psm.InputError, match="covers none of the bone"):
        psm.plan_surface(MODEL, case.surface, exclude=ball(18, 200).transformed(psm.Rigid(translation=900 * UP)))


def test_the_other_side_shows_a_twist_and_a_shortening():
    right, left = two_femora()
    case = healed(right.surface, -UP, 0.5, twist=20, shortening=20)
    plan = psm.plan_surface(MODEL, case.surface, psm.OtherSide(left))
    values = plan.deformity.values
    assert values["against"] == "other side" and values["found"] == ["twist", "shortening"]
    # Turning about the downward axis takes the front of a right knee outwards.
    assert values["twist_words"] == "external" and values["twist_deg"]["value"] == pytest.approx(20, abs=5)
    assert values["shortening_mm"]["value"] == pytest.approx(20, abs=5) and holds(values["bend_deg"], 0)
    assert plan.deformity.osteotomy.kind == "opening"
    assert np.mean(plan.deformity.osteotomy.thickness_mm) == pytest.approx(20, abs=5)


def test_a_bone_without_its_head_tells_its_bend_but_not_its_twist():
    case = healed(BONE, -UP, 0.6, bend=20, towards=MEDIALLY, callus=0)
    plan = psm.plan_surface(MODEL, Slab(case.surface, UP, 0, 0.75).opened())
    values = plan.deformity.values
    assert values["found"] == ["bend"] and holds(values["bend_deg"], 20) and values["twist_deg"]["high"] > 45
    assert "need both ends" in answers(plan_summary(plan))[QUESTION]
    with pytest.raises(psm.InputError, match="plan again"):
        _ = replace(plan.deformity, bone=None).osteotomy


def test_an_unknown_wedge_is_refused():
    with pytest.raises(psm.InputError, match="'closing' or 'opening'"):
        psm.plan_surface(MODEL, BONE, wedge="dome")


def test_a_bare_surface_is_no_other_side():
    with pytest.raises(psm.InputError, match="OtherSide or Variables, not Surface"):
        psm.plan_surface(MODEL, BONE, BONE)
