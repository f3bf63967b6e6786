"""Completing parts of a synthetic femur that the model has not seen, and of real bones."""

from dataclasses import replace

import numpy as np
import pytest

import PosteriorShapeModelLib as psm
from PosteriorShapeModelLib.fitting.leave_one_out import unexplained
from PosteriorShapeModelLib.fragments.completion import complete_points, complete_surface
from PosteriorShapeModelLib.fragments.repair import missing_piece, repaired_surface
from PosteriorShapeModelLib.geometry.connectivity import topology
from PosteriorShapeModelLib.geometry.cutting import clipped, closed
from PosteriorShapeModelLib.geometry.volume import stepped_surface_of, surface_of
from support.fragments import UP, Slab, ball, joined, unseen_femur
from support.small_models import femur_example, lopsided_egg

MODEL, PATIENT = femur_example()
BONE = unseen_femur()
DISTAL = Slab(BONE, UP, 0, 0.4)


def assert_true_to(completion, pose=None, within_mm=12):
    """Vertex for vertex, which a wrong pose cannot pass, and inside the intervals."""
    posterior = completion.posterior
    vertices = (pose or psm.Rigid()).inverse(posterior.mean.vertices)
    assert np.linalg.norm(vertices - PATIENT.surface.vertices, axis=1).mean() < within_mm
    assert np.mean(BONE.closest(vertices).distances < 3 * posterior.normal_sd) > 0.9
    assert not completion.ambiguous


@pytest.mark.parametrize(("low", "high", "left"), [(0, 0.33, False), (0.67, 1, True), (0, 1, True)])
def test_pose_and_side_are_found(low, high, left, rng):
    pose = psm.Rigid.random(rng) @ (psm.Rigid.mirror() if left else psm.Rigid())
    slab = Slab(BONE, UP, low, high)
    completion = complete_surface(MODEL, slab.opened().transformed(pose))
    assert_true_to(completion, pose)
    assert completion.posterior.mirrored == left
    assert any("mirrored" in note for note in completion.posterior.fit.notes) == left
    depths = slab.depth(pose.inverse(completion.posterior.mean.vertices))
    assert completion.predicted[depths < -3].all() and not completion.predicted[depths > 3].any()


@pytest.mark.parametrize(
    "scanned",
    [
        lambda rng: closed(DISTAL.opened()),
        lambda rng: stepped_surface_of(DISTAL.label_map((1.5, 1.5, 3))),
        lambda rng: DISTAL.broken(rng, cortex_mm=5),
        lambda rng: DISTAL.broken(rng, voxel_mm=2, cortex_mm=5),
        lambda rng: joined(DISTAL.opened(), ball(12).transformed(psm.Rigid(translation=np.array([0, 90, 60.0])))),
        lambda rng: psm.Surface(
            (s := DISTAL.opened()).vertices[s.triangles[:, ::-1]].reshape(-1, 3),
            np.arange(s.triangles.size).reshape(-1, 3),
        ),
    ],
    ids=[
        "capped",
        "voxel steps",
        "hollow and broken",
        "on a 2 mm grid",
        "with an island",
        "loose triangles, inside out",
    ],
)
def test_what_is_not_anatomy_is_left_out(scanned, rng):
    completion = complete_surface(MODEL, scanned(rng))
    assert_true_to(completion)
    assert np.quantile(BONE.closest(completion.given.vertices).distances, 0.995) < 2
    assert completion.given.area > 0.88 * DISTAL.opened().area


MAY_BE_REFUSED = pytest.mark.xfail(
    raises=psm.InputError, strict=False, reason="with some versions of the libraries, the search finds a far rival pose"
)


@pytest.mark.parametrize("seed", [0, 1, pytest.param(2, marks=MAY_BE_REFUSED)])
def test_a_fracture_face_close_under_the_head_is_not_taken_for_bone(seed):
    top = Slab(BONE, UP, 0.93, 1).broken(np.random.default_rng(seed))
    fitted = complete_surface(MODEL, top).posterior.fit.residuals["points"]
    assert np.mean(BONE.signed_distances(fitted.points) < -1) < 0.01


def test_two_pieces_give_the_length_and_the_piece_between():
    gap = Slab(BONE, UP, 0.2, 0.8)
    completion = complete_surface(MODEL, joined(Slab(BONE, UP, 0, 0.2).opened(), Slab(BONE, UP, 0.8, 1).opened()))
    assert_true_to(completion, within_mm=3)
    piece = missing_piece(completion, repaired_surface(completion))
    assert topology(piece) == (1, 0, 0)
    assert piece.volume == pytest.approx(closed(gap.opened()).volume, rel=0.12)


def test_the_repaired_surface_is_the_patients_and_the_piece_fills_the_rest(rng):
    fragment = Slab(BONE, UP, 0, 0.75).broken(rng, voxel_mm=2)
    completion = complete_surface(MODEL, fragment)
    repaired = repaired_surface(completion)
    assert topology(repaired) == (1, 0, 0)
    assert np.quantile(repaired.closest(completion.given.vertices).distances, 0.95) < 0.15
    moved = completion.posterior.mean.signed_distances(repaired.vertices)
    assert np.abs(np.diff(moved[repaired.edges])).max() < 0.8  # no step
    piece = missing_piece(completion, repaired)
    assert piece.volume == pytest.approx(repaired.volume - fragment.volume, rel=0.03)
    assert fragment.signed_distances(piece.vertices).min() > -1


def test_a_crater_gets_a_plug_and_a_whole_bone_nothing():
    grid, centre = DISTAL.label_map((1.5,) * 3), PATIENT.landmarks["medial condyle"]
    bitten = np.linalg.norm(grid.to_lps(np.moveaxis(np.indices(grid.shape), 0, -1)) - centre, axis=-1) < 17
    cropped = MODEL.marginal("distal")
    completion = complete_surface(cropped, surface_of(grid.with_voxels(grid.voxels & ~bitten)))
    piece = missing_piece(completion, repaired_surface(completion))
    assert piece.volume == pytest.approx((grid.voxels & bitten).sum() * 1.5**3, rel=0.2)
    whole = complete_surface(cropped, BONE)
    assert missing_piece(whole, repaired_surface(whole)) is None


@pytest.fixture(scope="module")
def shaft():
    return Slab(BONE, UP, 0.48, 0.53).opened()


def test_a_ring_of_shaft_is_called_ambiguous(shaft, tmp_path):
    completion = complete_surface(MODEL, shaft)
    posterior = completion.posterior
    assert completion.ambiguous and "pose is not certain" in posterior.fit.notes[0]
    assert np.mean(BONE.closest(posterior.mean.vertices).distances < 2 * posterior.normal_sd) > 0.9
    assert np.median(posterior.normal_sd[~completion.predicted]) < 1
    posterior.save(tmp_path / "wide.h5")
    reopened = psm.load_model(tmp_path / "wide.h5")
    np.testing.assert_allclose(reopened.normal_sd, posterior.normal_sd, rtol=1e-3)
    np.testing.assert_allclose(reopened.prior.normal_sd, MODEL.normal_sd, rtol=1e-4)


def test_two_landmarks_and_the_side_settle_the_shaft(shaft):
    two = psm.Landmarks({name: PATIENT.landmarks[name] for name in ("fovea", "lateral condyle")})
    assert_true_to(complete_surface(MODEL, shaft, two, mirror=False))


def test_bare_points_find_their_pose(rng):
    pose = psm.Rigid.random(rng)
    points = pose(BONE.positions_at(BONE.random_places(80, rng)) + rng.normal(0, 0.3, (80, 3)))
    posterior = complete_points(MODEL, psm.SurfacePoints(points))
    assert np.linalg.norm(posterior.mean.vertices - pose(PATIENT.surface.vertices), axis=1).mean() < 4
    with pytest.raises(psm.InputError, match="8 separate points without names cannot fix the pose"):
        complete_points(MODEL, psm.SurfacePoints(points[:8]))


@pytest.mark.parametrize(
    ("surface", "cause"),
    [
        (BONE.with_vertices(BONE.vertices / 1000), "metres"),
        (BONE.with_vertices(BONE.vertices * 25.4), "millimetres"),
        (clipped(BONE, 6 - np.linalg.norm(BONE.vertices - BONE.vertices[0], axis=1)), "larger piece"),
        (lopsided_egg(500).with_vertices(lopsided_egg(500).vertices * 2), "does not fit"),
        (psm.Surface(np.zeros((3, 3)), [[0, 1, 2]]), "no triangles with any area"),
    ],
)
def test_what_cannot_be_this_bone_is_refused(surface, cause):
    with pytest.raises(psm.InputError, match=f"scan.stl: .*{cause}"):
        complete_surface(MODEL, surface, source="scan.stl")


def test_a_wrongly_stated_side_is_refused():
    with pytest.raises(psm.InputError, match="fits a right bone; check the stated side"):
        complete_surface(MODEL, BONE, mirror=True)


def test_the_classic_posterior_and_an_uncalibrated_model_take_a_fragment():
    fragment = Slab(BONE, UP, 0, 0.8).opened()
    for model, classic in ((MODEL, True), (replace(MODEL, residual=None).with_description(calibration=None), False)):
        posterior = complete_surface(model, fragment, classic=classic).posterior
        assert not posterior.calibrated and "not calibrated" in " ".join(posterior.fit.notes)
        assert BONE.closest(posterior.mean.vertices).distances.mean() < 2


def test_leaving_out_is_a_model_built_without_the_shape(rng):
    looks = rng.standard_normal((40, len(MODEL.basis))) / 50
    loadings = looks @ MODEL.basis
    rows, people = unexplained(MODEL, loadings.T @ loadings)
    shapes = MODEL.training_shapes.reshape(len(rows), -1)
    others = shapes[people != people[3]]
    modes = MODEL.coefficient_sd * (others - others.mean(axis=0)).T / np.sqrt(len(others))
    seen, offset = looks @ modes, shapes[3] - others.mean(axis=0)
    error = offset - modes @ seen.T @ np.linalg.solve(seen @ seen.T + np.eye(40), looks @ offset)
    np.testing.assert_allclose(MODEL.basis @ rows[3], error, atol=1e-2)


def test_real_wrong_bones_are_refused(data):
    vertebra = psm.read_surface(data / "vertebra-verse/raw/sub-verse013_segment_20.ply")
    patella = psm.read_surface(data / "knee-mri/right-knee-label.nrrd", segment=7)
    for bone in (vertebra, patella):
        with pytest.raises(psm.InputError, match="does not fit"):
            complete_surface(MODEL, bone)
