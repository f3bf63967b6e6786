"""Simulated breaks of a synthetic femur, whose true transforms are known."""

import json
from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk

import PosteriorShapeModelLib as psm
from PosteriorShapeModelLib.cli.main import main
from PosteriorShapeModelLib.fragments.malalignment import amounts_of
from PosteriorShapeModelLib.geometry.connectivity import joined
from PosteriorShapeModelLib.geometry.twisting import longest_axis
from PosteriorShapeModelLib.reduction.assembly import Assembler, Joint
from support.fractures import broken_femur, miss_of
from support.small_models import femur_example, lopsided_egg

MODEL = femur_example()[0]
CRUMB = lopsided_egg().with_vertices(lopsided_egg().vertices / 12)


@pytest.fixture(scope="module")
def reduction():
    """The second piece was scanned apart, and a crumb lies far off."""
    pieces = broken_femur(3).pieces
    far = psm.Rigid.random(np.random.default_rng(1))
    return psm.reduce_pieces(MODEL, [pieces[0], pieces[1].transformed(far), pieces[2], CRUMB]), far


def test_pieces_in_any_pose_go_back_within_their_intervals(reduction):
    (reduction, far), true = reduction, broken_femur(3).transforms
    assert [piece.held_by for piece in reduction.pieces] == ["stays", "faces", "faces", "none"]
    np.testing.assert_array_equal(reduction.pieces[0].transform.matrix, np.eye(4))
    for piece, truth in zip(reduction.pieces[1:], (true[1] @ far.inverse, true[2]), strict=False):
        mm, degrees = miss_of(piece.surface, piece.transform, truth)
        assert mm < 2 and degrees < min(1.5, piece.within_degrees) and piece.within_degrees < 5
    piece, pose = reduction.pieces[2], reduction.posterior.pose
    told = piece.displacement
    candidates = (pose.inverse @ motion @ pose for motion in (true[2], true[2].inverse))
    misses = [(amounts_of(motion, told.axes, told.pivot) - told.amounts) for motion in candidates]
    assert min(np.abs(miss / np.sqrt(told.covariance.diagonal())).max() for miss in misses) < 3
    assert all(own["faces"]["gap_mm"] < 0.5 and own["faces"]["overlap_mm"] < 1 for own in reduction.summary[:3])


def test_a_crumb_is_left_where_it_lies(reduction):
    reduction = reduction[0]
    np.testing.assert_array_equal(reduction.transforms["piece 4"].matrix, np.eye(4))
    assert reduction.posterior.fit.findings[0].values == {"names": ["piece 4"]}


def test_a_saved_reduction_keeps_its_pieces_together_in_a_further_fit(reduction, tmp_path):
    posterior = reduction[0].posterior
    posterior.save(tmp_path / "posterior.h5")
    loaded = psm.load_model(tmp_path / "posterior.h5")
    np.testing.assert_allclose(loaded.normal_sd, posterior.normal_sd, rtol=1e-3)
    again = loaded.condition(psm.Landmarks({"fovea": posterior.landmarks["fovea"]}))
    root = again.pose_root("piece 3") - again.pose_root("patient")
    assert np.degrees(np.linalg.norm(root[3:], axis=1)).max() < 1.5


def test_lost_bone_stays_a_gap_and_becomes_a_solid(tmp_path, capsys):
    fracture, out = broken_femur(2, 40.0), tmp_path / "out"
    MODEL.save(tmp_path / "model.h5")
    psm.write_surface(tmp_path / "femur.ply", joined(fracture.pieces))
    only = "summary.json,missing.stl,piece-2.tfm,report.html"
    assert not main(
        ["reduce", *map(str, [tmp_path / "model.h5", "--surface", tmp_path / "femur.ply", "-o", out, "--only", only])]
    )
    summary = json.loads((out / "summary.json").read_text(encoding="utf-8"))
    first, second = summary["pieces"]
    assert (first["name"], second["name"], second["held_by"]) == ("femur, island 1", "femur, island 2", "shape")
    (_, stays), (smaller, moved) = sorted(zip(fracture.pieces, fracture.motions, strict=True), key=lambda p: -p[0].area)
    found, true, middle = psm.Rigid.from_matrix(second["transform"]), stays @ moved.inverse, smaller.centroid
    assert np.linalg.norm(found(middle) - true(middle)) < second["within_mm"] < 25
    assert miss_of(smaller, found, true)[1] < second["within_deg"]
    np.testing.assert_allclose(sitk.ReadTransform(out / "piece-2.tfm").TransformPoint(found(middle)), middle, atol=1e-6)

    missing, volume = psm.islands_of(psm.read_surface(out / "missing.stl")), summary["missing_volume_mm3"]
    assert len(missing) == 1 and not missing[0].boundary.any()
    assert missing[0].volume == pytest.approx(volume["value"], rel=0.1)
    assert (
        volume["high"] - volume["value"]
        > 250 * second["displacement"]["shortening_mm"]["high"] - 250 * second["displacement"]["shortening_mm"]["value"]
    )
    assert "femur, island 2: was angulated by" in capsys.readouterr().out
    assert "As found, with 95 % intervals" in (out / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("pieces", "evidence", "options", "words"),
    [
        ([MODEL.mean], [], {}, "2 to 12 pieces, not 1"),
        (MODEL.mean, [], {}, "islands_of gives"),
        ([MODEL.mean, CRUMB], [], {"fixed": {"piece 2": np.eye(4)}}, "must be a Rigid"),
        ({1: MODEL.mean, 2: MODEL.mean}, [], {"fixed": {"2": psm.Rigid()}}, "2: this is the same surface as 1"),
        ([MODEL.mean, MODEL.mean], [], {}, "piece 2: this is the same surface as piece 1"),
        ([MODEL.mean, "distal.stl"], [], {}, "piece 2: a piece must be a Surface"),
        ([CRUMB, CRUMB.transformed(psm.Rigid.mirror())], [], {}, "check that they are in millimetres"),
        ([MODEL.mean, CRUMB], [psm.Landmarks(MODEL.landmarks)], {}, "only the other side and patient variables"),
        ([MODEL.mean, CRUMB], [], {"fixed": {"piece 1": psm.Rigid()}}, "the first piece stays"),
        ([MODEL.mean, CRUMB], [], {"fixed": {"piece 2": psm.Rigid(1.1 * np.eye(3))}}, "not scaled or mirrored"),
    ],
)
def test_what_cannot_be_reduced_is_refused_with_its_cause(pieces, evidence, options, words):
    with pytest.raises(psm.InputError, match=words):
        psm.reduce_pieces(MODEL, pieces, *evidence, **options)


def test_labels_are_pieces_in_their_order_unless_some_are_chosen(tmp_path):
    labels = np.zeros((30, 10, 10), np.uint8)
    labels[1:6, 2:8, 2:8], labels[6:12, 2:8, 2:8], labels[14:20, 2:8, 2:8], labels[22:26, 2:8, 2:8] = 3, 1, 7, 7
    psm.write_volume(path := tmp_path / "hip.nrrd", psm.Volume(labels, np.eye(4)))

    def names(**options):
        return list(psm.ReductionCase(surfaces=[path], **options).pieces())

    assert names() == ["hip 1", "hip 3", "hip 7"]
    assert names(segments=["7", "1+3"]) == ["hip 7", "hip 1+3"]
    assert names(islands=True) == ["hip 1", "hip 3", "hip 7, island 1", "hip 7, island 2"]
    assert names(other_side=path, other_side_segment="7") == ["hip 1", "hip 3"]
    for segments, words in (
        (["1"], "this is one piece"),
        (["1", "1+3"], "1 is chosen twice"),
        (["2"], 'no segment "2"'),
    ):
        with pytest.raises(psm.InputError, match=f"hip.nrrd: .*{words}"):
            names(segments=segments)


def test_a_tight_seam_that_puts_the_bone_back_to_front_is_let_go(monkeypatch):
    fracture, assembled = broken_femur(2), Assembler.assembled

    def half_a_turn_on(assembler, joints):
        seam = assembled(assembler, joints)[0].whole
        shaft = longest_axis(fracture.pieces[seam.fixed])
        return [Joint.of(replace(seam, motion=psm.Rigid.about(seam.pivot, np.pi * shaft) @ seam.motion))]

    monkeypatch.setattr(Assembler, "assembled", half_a_turn_on)
    piece = psm.reduce_pieces(MODEL, fracture.pieces).pieces[1]
    assert max(miss_of(piece.surface, piece.transform, fracture.transforms[1])) < 2
