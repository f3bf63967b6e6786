from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import PosteriorShapeModelLib as psm
from PosteriorShapeModelLib.cli.main import main
from PosteriorShapeModelLib.evidence.fitted_other_side import FittedOtherSide, fingerprint
from PosteriorShapeModelLib.fragments.mirror_image import borrowed_surface, plain_mirror
from PosteriorShapeModelLib.gaussian.side_difference import SideDifference
from support.small_models import dense_posterior, diagonal_blocks, femur_example, random_model
from support.two_sides import two_femora

CUT = 290


@cache
def case():
    (right, left), model = two_femora(), femur_example()[0]
    given, other = right.surface.subset(right.surface.vertices[:, 2] < CUT), psm.OtherSide(left, "left.stl")
    return model, right, given, other, psm.complete_surface(model, given, other)


def error_of(surface, truth):
    return truth.closest(surface.vertices[surface.vertices[:, 2] > CUT]).distances.mean()


def codes(posterior):
    return [finding.code for finding in posterior.fit.findings]


def test_the_posterior_is_that_of_the_dense_sum_of_other_side_and_difference(rng):
    model = random_model(rng)
    count, centre, modes = len(model.mean.vertices), model.sample(rng), rng.normal(0, 0.3, (180, 2))
    seen, nothing = np.ones(count, dtype=bool), np.zeros(count)
    other = FittedOtherSide(
        fingerprint(model), centre.vertices, seen, modes, nothing, centre.vertices, centre.triangles, None
    )
    difference = SideDifference(0.3, 0.25, 0.0, 0.2, [0.5, 0.2], 0.05)
    model = model.with_description(records=difference.record)
    given, points = np.arange(0, 60, 6), centre.vertices[::6] + rng.normal(0, 0.3, (10, 3))
    posterior = model.condition(other, psm.CorrespondingPart(given, points, 0.4), fixed_pose=True, robust=False)

    columns = np.column_stack([0.3 * model.basis, 0.2 * model.mean.normals.ravel(), modes])
    covariance, squares = columns @ columns.T, cdist(centre.vertices, centre.vertices, "sqeuclidean")
    size = ((model.mean.vertices - model.mean.centroid) * model.mean.vertex_areas[:, None]).ravel()
    population = model.basis @ model.basis.T
    with_size = population @ size
    covariance += 0.25**2 * (population - np.outer(with_size, with_size) / (size @ with_size))
    for length, amplitude, profile in zip((60, 20), (0.5, 0.2), model.residual.amplitudes_mm.T, strict=True):
        own = amplitude * profile / np.sqrt(np.mean(profile**2))
        covariance += np.kron(np.outer(own, own) * np.exp(-squares / length**2), np.eye(3))
    rows = np.append(np.arange(3 * count), (3 * given[:, None] + np.arange(3)).ravel())
    mean, left = dense_posterior(
        centre.vertices.ravel()[rows], covariance[np.ix_(rows, rows)], points.ravel(), (0.4**2 + 0.05**2) * np.eye(30)
    )
    assert np.allclose(posterior.mean.vertices.ravel(), mean, atol=1e-6)
    assert np.allclose(posterior.vertex_covariance, diagonal_blocks(left) + 0.05**2 * np.eye(3), atol=1e-6)


def test_it_beats_the_model_alone():
    model, right, given, _, completion = case()
    posterior, alone = completion.posterior, psm.complete_surface(model, given).posterior
    assert error_of(posterior.mean, right.surface) < 0.6 * error_of(alone.mean, right.surface)
    assert posterior.normal_sd.max() < alone.normal_sd.max() and not codes(posterior)


@pytest.mark.xfail(reason="for sides that differ only where nothing is given, 0.66 mm against the mirror's 0.60")
def test_it_beats_the_plain_mirror():
    _, right, _, _, completion = case()
    mirror = plain_mirror(completion.posterior, completion.given)
    assert error_of(borrowed_surface(completion.posterior), right.surface) < error_of(mirror, right.surface) < 1.5


def test_it_combines_with_landmarks_in_one_step_or_two_and_is_saved(tmp_path):
    model, right, _, other, _ = case()
    landmarks = psm.Landmarks(dict(list(right.landmarks.items())[::2]))
    at_once = model.condition(other, landmarks)
    model.condition(other).save(tmp_path / "first.h5")
    in_turn = psm.load_model(tmp_path / "first.h5").condition(landmarks)
    assert np.abs(in_turn.mean.vertices - at_once.mean.vertices).max() < 0.01
    assert error_of(at_once.mean, right.surface) < error_of(model.condition(landmarks).mean, right.surface)
    at_once.save(tmp_path / "both.h5")
    opened = psm.load_model(tmp_path / "both.h5")
    assert np.allclose(opened.mean.vertices, at_once.mean.vertices) and np.allclose(opened.normal_sd, at_once.normal_sd)
    assert np.allclose(opened.with_evidence(landmarks).normal_sd, model.condition(landmarks).normal_sd, atol=0.01)


def test_it_tells_the_side_and_the_patient_s_variables():
    model, right, _, other, _ = case()
    three = psm.Landmarks(dict(list(right.landmarks.items())[:3]))
    assert "side-uncertain" in codes(model.condition(three))
    assert not model.condition(three, other).fit.ambiguous
    heights = [bone.height_cm for bone in psm.synthetic_femora(25, np.random.default_rng(0), vertices=300)[1:]]
    model = psm.with_variables(model, {"height": heights})
    alone, whole = model.condition(other).estimate("height"), psm.complete_surface(model, other.surface).posterior
    assert alone.value == pytest.approx(model.estimate("height", whole.mean).value, abs=0.5)
    assert alone.interval[0] < psm.synthetic_femora(1, np.random.default_rng(5))[0].height_cm < alone.interval[1]
    assert model.condition(other, psm.Variables(height=alone.value)).mean.size == pytest.approx(whole.mean.size, 0.002)


def test_the_same_side_is_refused():
    model, _, given, other, _ = case()
    with pytest.raises(psm.InputError, match=r"left.stl: the other side is a left bone like the patient's"):
        psm.complete_surface(model, given.transformed(psm.Rigid.mirror()), other)
    with pytest.raises(psm.InputError, match="without mirroring"):
        model.condition(other, mirror=True)


def test_a_stranger_s_bone_is_not_used():
    model, _, _, other, _ = case()
    stranger = two_femora(6)[0].surface
    stranger = stranger.subset(stranger.vertices[:, 2] < CUT)
    posterior = psm.complete_surface(model, stranger, other).posterior
    assert codes(posterior) == ["other-side-unlike"]
    assert np.allclose(posterior.mean.vertices, psm.complete_surface(model, stranger).posterior.mean.vertices, atol=0.5)


@pytest.mark.parametrize(("seed", "expected"), [(5, []), (6, ["other-side-unlike"])])
def test_a_dense_surface_whose_pose_is_given_tells_its_own_other_side_from_a_stranger_s(seed, expected):
    model, _, _, other, _ = case()
    bone = two_femora(seed)[0].surface
    chosen = np.flatnonzero(bone.vertices[:, 2] < CUT)[::3]
    points = psm.SurfacePoints(bone.vertices[chosen], normals=bone.normals[chosen])
    assert codes(model.condition(points, other, pose=psm.Rigid())) == expected


def test_an_other_side_that_lacks_the_same_end_claims_nothing_of_it():
    model, right, given, _, whole = case()
    short = right.surface.subset(right.surface.vertices[:, 2] < CUT - 40).transformed(psm.Rigid.mirror())
    posterior, alone = (psm.complete_surface(model, given, *own).posterior for own in ([psm.OtherSide(short)], []))
    assert codes(posterior) == ["other-side-partial"]
    assert 0.8 < posterior.normal_sd[whole.predicted].mean() / alone.normal_sd[whole.predicted].mean() < 1.4


def test_it_is_tied_to_its_model():
    model, *_, completion = case()
    with pytest.raises(psm.InputError, match="fitted to another model"):
        replace(model, mean=model.mode(0, 1)).condition(completion.posterior.evidence[0])
    with pytest.raises(psm.InputError, match="must be a Surface"):
        psm.OtherSide("left.stl")


def test_the_commands_take_it_from_a_file_or_a_folder(tmp_path, monkeypatch, capsys):
    model, right, _, other, _ = case()
    monkeypatch.chdir(tmp_path)
    model.save("femur.h5")
    for folder in ("marks", "others"):
        (tmp_path / folder).mkdir()
    psm.write_points("marks/ada.mrk.json", right.landmarks)
    psm.write_surface("others/ada.vtp", other.surface)
    only = ["--only", "mean.vtp,summary.json"]
    given = ["--landmarks", "marks/ada.mrk.json", "--other-side"]
    assert main(["complete", "femur.h5", *given, "others/ada.vtp", "-o", "one", *only]) == 0
    psm.write_points("marks/bo.mrk.json", right.landmarks)
    folders = ["--landmarks", "marks", "--other-sides", "others", "--other-side-segment", "femur"]
    assert main(["batch", "femur.h5", *folders, "-o", "all", *only]) == 0
    assert "bo has no other side" in capsys.readouterr().out
    expected = model.condition(psm.Landmarks(right.landmarks), other).mean.vertices
    for path in ("one/mean.vtp", "all/ada/mean.vtp"):
        assert np.abs(psm.read_surface(path).vertices - expected).max() < 0.3
    assert main(["complete", "femur.h5", *given, "absent.stl", "-o", "two"]) == 2
    assert "absent.stl" in capsys.readouterr().err
    assert main(["complete", "femur.h5", "--surface", "others/ada.vtp", "--exclude-segment", "2", "-o", "two"]) == 2
    assert "ada.vtp: this is no segmentation" in capsys.readouterr().err
