import numpy as np
import pytest

from PosteriorShapeModelLib.geometry.connectivity import topology, twin_sides
from PosteriorShapeModelLib.geometry.rigid import align_shapes
from PosteriorShapeModelLib.training.pca import pca
from PosteriorShapeModelLib.training.synthetic import synthetic_femora


@pytest.fixture(scope="module")
def bones():
    return synthetic_femora(60, np.random.default_rng(1))


def sharpest_fold_cosine(surface):
    normals = np.repeat(surface.triangle_normals, 3, axis=0)
    return (normals * normals[twin_sides(surface.triangles)]).sum(axis=1).min()


def test_bones_are_closed_unfolded_and_of_real_size(bones):
    assert topology(bones[0].surface) == (1, 0, 0)
    for bone in bones:
        assert len(bone.surface.vertices) == 2500
        assert sharpest_fold_cosine(bone.surface) > 0
        assert 360 < np.ptp(bone.surface.vertices[:, 2]) < 540
        assert 250e3 < bone.surface.volume < 900e3


def test_they_are_right_femora_in_lps(bones):
    for bone in bones:
        marks = bone.landmarks
        assert marks["fovea"][0] > marks["greater trochanter"][0] + 35  # medial is the patient's left
        assert marks["medial condyle"][0] > marks["lateral condyle"][0] + 30
        assert marks["fovea"][2] > marks["lesser trochanter"][2] > marks["intercondylar notch"][2]
        assert bone.surface.vertices[bone.regions["trochlea"], 1].max() < marks["intercondylar notch"][1]
        assert np.isin(bone.regions["head"], bone.regions["proximal"]).all()


def test_length_follows_height_and_anteversion_brings_the_head_forwards(bones):
    lengths = [np.ptp(bone.surface.vertices[:, 2]) for bone in bones]
    forwards = [bone.landmarks["greater trochanter"][1] - bone.landmarks["fovea"][1] for bone in bones]
    assert np.corrcoef(lengths, [bone.height_cm for bone in bones])[0, 1] > 0.85
    assert np.corrcoef(forwards, [bone.anatomy.anteversion_degrees for bone in bones])[0, 1] > 0.85


def test_twenty_bones_do_not_span_the_next(bones):
    shapes = align_shapes(np.array([bone.surface.vertices for bone in bones[:21]]))
    rebuilt = pca(shapes[:20], bones[0].surface.triangles).project(shapes[20])
    assert 0.4 < np.linalg.norm(rebuilt.vertices - shapes[20], axis=1).mean() < 2


def test_a_seed_gives_the_same_people_at_any_resolution(bones):
    coarse = synthetic_femora(2, np.random.default_rng(1), vertices=800)[1]
    assert coarse.height_cm == bones[1].height_cm
    assert bones[1].surface.closest(coarse.surface.vertices).distances.mean() < 0.2


def test_scans_are_the_same_bone_with_their_own_mesh_and_pose(bones, rng):
    scans = [bones[0].as_scan(rng) for _ in range(3)]
    assert len({len(scan.surface.vertices) for scan in scans}) == 3
    for scan in scans:
        assert topology(scan.surface) == (1, 0, 0)
        assert sharpest_fold_cosine(scan.surface) > 0
        assert scan.surface.closest(scan.pose(bones[0].surface.vertices)).distances.mean() < 0.15
        assert np.linalg.norm(scan.landmarks["fovea"] - scan.pose(bones[0].landmarks["fovea"])) < 1
