"""Thin walls, small pieces, shared frames, and a build's judgement of itself."""

from dataclasses import replace

import numpy as np
import pytest

from PosteriorShapeModelLib.correspondence.finding import find_correspondence
from PosteriorShapeModelLib.correspondence.meshing import is_thin_walled, mesh_of
from PosteriorShapeModelLib.correspondence.pieces import pieces_of
from PosteriorShapeModelLib.errors import InputError
from PosteriorShapeModelLib.files.models import load_model
from PosteriorShapeModelLib.fragments.completion import complete_surface
from PosteriorShapeModelLib.geometry.connectivity import joined, topology
from PosteriorShapeModelLib.geometry.rigid import Rigid
from PosteriorShapeModelLib.training.build import model_from
from PosteriorShapeModelLib.training.evaluation import evaluate
from PosteriorShapeModelLib.training.raw_scans import scan_points
from PosteriorShapeModelLib.training.recalibration import calibrate_on_scores
from PosteriorShapeModelLib.training.trials import Task
from support.raw_scans import femora, perforated_shell, torus
from support.small_models import lopsided_egg


@pytest.fixture(scope="module")
def shells():
    scans = [perforated_shell(stretch) for stretch in (0.94, 1.0, 1.07)]
    found = find_correspondence(scans, vertices=1500, workers=1)
    return scans, found, model_from(found)


def test_a_thin_perforated_shell_keeps_its_area_its_wall_and_its_windows(shells):
    scans, found, model = shells
    assert model.calibrated and not found.notes and not found.left_out
    assert topology(model.mean) == topology(scans[1]) == (1, 11, 0)
    assert model.mean.area == pytest.approx(scans[1].area, rel=0.03)
    assert model.mean.volume == pytest.approx(scans[1].volume, rel=0.05)
    for shape, scan in zip(found.shapes, scans, strict=True):
        assert model.mean.with_vertices(shape).closest(scan.vertices[::10]).distances.mean() < 0.04


def test_the_model_of_a_shell_takes_its_own_scan(shells):
    scans, _, model = shells
    completion = complete_surface(model, scans[0])
    assert completion.left_out < 0.02 and completion.given_share > 0.95
    assert completion.posterior.mean.closest(scans[0].vertices[::10]).distances.mean() < 0.06


def test_the_points_of_the_scans_follow_a_saved_and_mirrored_model(shells, tmp_path, rng):
    shells[2].save(tmp_path / "shell.h5")
    model = load_model(tmp_path / "shell.h5").transformed(Rigid.random(rng) @ Rigid.mirror())
    for shape, points in zip(model.training_shapes, scan_points(model), strict=True):
        assert model.mean.with_vertices(shape).closest(points).distances.mean() < 0.04
    assert scan_points(model.marginal(np.arange(700))) is None


def test_the_mesh_gets_more_vertices_only_where_the_scan_needs_them(monkeypatch):
    monkeypatch.setattr("PosteriorShapeModelLib.correspondence.meshing.VERTEX_COUNTS", (1000, 2000, 4000))
    plain = torus(around=100, across=50)
    turns = np.arctan2(plain.vertices[:, 1], plain.vertices[:, 0])
    ribbed = plain.with_vertices(
        plain.vertices + 1.5 * (np.sin(20 * turns) * np.sin(plain.vertices[:, 2]))[:, None] * plain.normals
    )
    few, many = (len(mesh_of(scan, None, intricate=True).vertices) for scan in (plain, ribbed))
    assert few < many


def test_thin_walls_are_told_from_solid_bone():
    ring = torus(radius=30, tube=20)
    assert is_thin_walled(ring.with_vertices(ring.vertices * (1, 1, 0.02))) and not is_thin_walled(ring)


def ball(radius, centre):
    egg = lopsided_egg(100)
    return egg.with_vertices((egg.vertices - egg.centroid) * radius / egg.size + centre)


@pytest.fixture(scope="module")
def in_one_frame():
    """Four femora; three have a small piece that strays by more than its width, and one has an island."""
    scans = []
    for number, bone in enumerate(femora()[0][:4]):
        low = bone.surface.vertices[bone.surface.vertices[:, 2].argmin()]
        pieces = [ball(3, low + (3 * number, 0, -25))] if number else [ball(12, bone.surface.centroid + (80, 0, 0))]
        scans.append(joined([bone.surface, *pieces]).transformed(Rigid(np.eye(3), np.array([0, 0, 12.0 * number]))))
    return scans, find_correspondence(scans, vertices=700, workers=1)


def test_a_piece_that_most_scans_have_is_kept_and_an_island_is_named(in_one_frame):
    scans, found = in_one_frame
    assert topology(found.template) == (2, 0, 0) and len(found.template.vertices) == 700 and not found.left_out
    for shape, scan in zip(found.shapes[1:], scans[1:], strict=True):
        fitted, true = (pieces_of(surface)[1] for surface in (found.template.with_vertices(shape), scan))
        assert fitted.closest(true.vertices).distances.mean() < 0.3
    assert any(note.startswith("Separate pieces that most scans lack were dropped from 1 (") for note in found.notes)


def test_scans_in_one_frame_give_a_mean_in_it(in_one_frame):
    scans, found = in_one_frame
    middle = np.mean([pieces_of(scan)[0].centroid for scan in scans], axis=0)
    assert np.linalg.norm(pieces_of(model_from(found).mean)[0].centroid - middle) < 2
    by_reference = model_from(replace(found, posed_by_reference=True)).mean
    assert np.linalg.norm(by_reference.centroid - found.template.centroid) < 1


def test_a_model_that_does_not_hold_its_scans_is_never_called_calibrated():
    """Each scan has a ring round its shaft, and the mesh that the reference prescribes has none."""
    bones = [bone.surface for bone in femora()[0]]
    rings = (torus(radius=36, tube=8).transformed(Rigid(np.eye(3), bone.centroid)) for bone in bones[:3])
    scans = [joined(parts) for parts in zip(bones, rings, strict=False)]
    found = find_correspondence(scans, reference=bones[5], vertices=len(bones[5].vertices), workers=1)
    model = model_from(found)
    assert not model.calibrated and any("does not hold its own scans" in note for note in found.notes)
    with pytest.raises(InputError, match="does not hold its own scans"):
        calibrate_on_scores(model)
    (trial,) = evaluate(model, [Task(points=30)]).completions
    assert trial.verdict == "misses its own scans" and trial.error_mm > 1.3 * np.mean(trial.vertex_errors_mm)
