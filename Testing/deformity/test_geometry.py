"""The wedge against the formulas for a cylinder, and the hinge against dense Gaussian densities."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import multivariate_normal

from PosteriorShapeModelLib.deformity import hinge
from PosteriorShapeModelLib.deformity.offsets import Offsets
from PosteriorShapeModelLib.deformity.osteotomy import Cut, Osteotomy
from PosteriorShapeModelLib.fragments.bone_axes import BoneAxes
from PosteriorShapeModelLib.geometry.arrays import unit_rows
from PosteriorShapeModelLib.geometry.connectivity import joined
from PosteriorShapeModelLib.geometry.cutting import closed
from PosteriorShapeModelLib.geometry.rigid import Rigid
from PosteriorShapeModelLib.geometry.surface import Surface
from PosteriorShapeModelLib.thresholds import Healing

RADIUS, Z, ORIGIN = 14.0, np.array([0.0, 0, 1]), np.zeros(3)


def mitred_pipe(turn):
    """Two cylinders that meet at the origin, the second turned by a rotation vector."""
    angles = np.linspace(0, 2 * np.pi, 60, endpoint=False)
    ring, bend = RADIUS * np.column_stack([np.cos(angles), np.sin(angles), 0 * angles]), Rigid.about(ORIGIN, turn)
    halving = unit_rows(Z + bend(Z))
    rings = [ring - 80 * Z, ring - np.outer(ring @ halving / halving[2], Z), bend(ring + 80 * Z)]
    here = np.arange(180).reshape(3, 60)
    beside = np.roll(here, -1, axis=1)
    quads = np.stack([here[:-1], beside[:-1], beside[1:], here[1:]], axis=-1)
    return closed(Surface(np.vstack(rings), quads[..., [0, 1, 2, 0, 2, 3]].reshape(-1, 3))), bend


@settings(max_examples=15, derandomize=True, deadline=None)
@given(st.floats(5, 35), st.floats(0, 6.28), st.floats(-40, 40), st.integers(0, 99))
def test_a_closing_wedge_is_the_ungula_of_a_cylinder_and_its_faces_meet(degrees, towards, twist, seed):
    pipe, bend = mitred_pipe(np.radians(degrees) * np.array([np.cos(towards), np.sin(towards), 0]))
    pose, back = Rigid.random(np.random.default_rng(seed)), Rigid.about(ORIGIN, np.radians(twist) * Z) @ bend.inverse
    cut = Osteotomy.of("closing", pipe.transformed(pose), Cut(pose(ORIGIN), pose.rotate(Z)), pose @ back @ pose.inverse)
    lost = 2 * RADIUS * np.tan(np.radians(degrees) / 2)
    assert cut.length_change_mm == pytest.approx(-lost, abs=0.3)
    assert cut.wedge.volume == pytest.approx(-np.pi * RADIUS**2 * cut.length_change_mm, rel=0.03)
    assert (cut.wedge.edge_uses == 2).all() and cut.summary["wedge"]["angle_deg"] == pytest.approx(degrees)
    assert sum(part.volume for part in cut.parts) + cut.wedge.volume == pytest.approx(pipe.volume, rel=0.003)
    moved = cut.parts[1].transformed(cut.transform).vertices
    assert cut.cuts[0].heights(moved).min() == pytest.approx(0, abs=0.02)


@pytest.mark.parametrize("short", [0.0, 15.0])
def test_an_opening_wedge_fills_the_gap_and_the_parts_do_not_overlap(short):
    pipe, bend = mitred_pipe(np.radians([12.0, 0, 0]))
    back = Rigid.about(ORIGIN, 0.5 * Z, short * Z) @ bend.inverse
    cut, half = Osteotomy.of("opening", pipe, Cut(ORIGIN, Z), back), RADIUS * np.tan(np.radians(12))
    assert cut.thickness_mm == pytest.approx((max(short - half, 0), max(short, half) + half), abs=0.4)
    assert cut.length_change_mm == pytest.approx(0 if short else half, abs=0.4)
    assert cut.wedge.volume == pytest.approx(np.pi * RADIUS**2 * np.mean(cut.thickness_mm), rel=0.04)
    assert cut.parts[1].transformed(cut.transform).vertices[:, 2].min() > 0


def test_the_wedge_leaves_out_a_fibula_and_the_marrow_cavity():
    pipe, bend = mitred_pipe(np.radians([12.0, 0, 0]))
    shank = joined([pipe.with_vertices(pipe.vertices / 3 + (30, 0, 0)), pipe, pipe.with_vertices(pipe.vertices / 2)])
    alone, among = (Osteotomy.of("closing", bone, Cut(ORIGIN, Z), bend.inverse).wedge for bone in (pipe, shank))
    assert among.volume == pytest.approx(alone.volume)


def test_a_cut_through_a_gap_has_no_wedge():
    pipe, bend = mitred_pipe(np.radians([12.0, 0, 0]))
    assert Osteotomy.of("closing", pipe, Cut(200 * Z, Z), bend.inverse).wedge is None


def test_the_evidence_of_each_hinge_is_its_gaussian_density():
    rng, count, extent = np.random.default_rng(0), 130, 250.0
    shares, normals, root = (
        np.linspace(0, 1, count),
        unit_rows(rng.normal(size=(count, 3))),
        rng.normal(size=(count, 9)),
    )
    positions, levels = np.outer(400 * shares, Z) + 14 * normals, np.array([0.3, 0.6])
    mm, covariance, axes = rng.normal(0, 2, count), root @ root.T + np.eye(count), BoneAxes(np.eye(3), True)
    given = mm, covariance, normals, positions, shares, levels, np.outer(400 * levels, Z)
    offsets = Offsets(axes, extent, Healing.among_people, np.arange(count), *given)
    natural = hinge._natural_sds(offsets)
    evidence, means, _ = hinge._weighed(*hinge._information(offsets), natural, extent)

    lumps = np.exp(-np.square(positions[:, None] - positions).sum(axis=2) / (Healing.lump * extent) ** 2)
    lumps, dense = 0.55 + 0.4 * lumps + 0.05 * np.eye(count), []
    for level, callus, bent in ((0, 0, False), (1, 1, True), (0, 2, True)):
        (reach, height), beyond = Healing.calluses[callus], shares - levels[level]
        heights = height * extent * np.cos(np.pi / 2 * (beyond / reach).clip(-1, 1)) ** 2
        response = offsets.response(offsets.pivots[level]) * (beyond > 0)[:, None]
        variances = natural[level] ** 2 + bent * Healing.bend**2 * np.array([0, 0, 0, 1, 1, 0])
        whole = covariance + lumps * np.outer(heights, heights) + response * variances @ response.T
        dense.append(multivariate_normal(cov=whole).logpdf(mm) - evidence[level, callus, 8 * bent])
        assert means[level, callus, 8 * bent] == pytest.approx(variances * (response.T @ np.linalg.solve(whole, mm)))
    assert np.ptp(dense) < 1e-6
