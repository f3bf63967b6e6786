from collections import Counter

import numpy as np
import pytest

from PosteriorShapeModelLib.correspondence.checking import check_correspondence
from PosteriorShapeModelLib.correspondence.corresponded import Correspondence
from PosteriorShapeModelLib.correspondence.finding import find_correspondence
from PosteriorShapeModelLib.correspondence.groupwise import best_slides, description_length
from PosteriorShapeModelLib.correspondence.landmark_transfer import carry_landmarks
from PosteriorShapeModelLib.correspondence.registration import folded
from PosteriorShapeModelLib.correspondence.scan_fit import sided
from PosteriorShapeModelLib.correspondence.screening import unusual_shapes
from PosteriorShapeModelLib.correspondence.template import make_template
from PosteriorShapeModelLib.errors import InputError
from PosteriorShapeModelLib.geometry.rigid import Rigid
from PosteriorShapeModelLib.training.build import model_from, side_by_names
from support.raw_scans import as_soup, distal_part, femora, torus
from support.small_models import lopsided_egg

LEFT = ("1_L", "4_L")


@pytest.fixture(scope="module")
def mixed():
    """Both sides, a soup, a scan with holes, a repeat and a stranger; no landmarks."""
    rng, surfaces = np.random.default_rng(0), [scan.surface for scan in femora()[1]]
    scans = {f"{k}_{'L' if k in (1, 4) else 'R'}": surfaces[k].transformed(sided(k in (1, 4))) for k in range(6)}
    scans["2_R"] = as_soup(scans["2_R"], rng)
    scans["3_R"] = scans["3_R"].subset(rng.random(len(scans["3_R"].vertices)) > 0.005)
    scans |= {"again": scans["0_R"], "ring": torus(radius=70, tube=20)}
    cache = {}
    return scans, cache, find_correspondence(scans, vertices=1200, groupwise=True, cache=cache, workers=2)


def test_sides_are_told_and_strangers_left_out(mixed):
    _, _, found = mixed
    assert found.mirrored == LEFT and len(found.names) == 6
    assert "same surface as 0_R" in found.left_out["again"].reason
    assert "unlike" in found.left_out["ring"].reason and found.left_out["ring"].fit is not None


def test_the_shapes_lie_on_their_scans_without_folds(mixed):
    _, _, found = mixed
    assert found.shapes.shape == (6, 1200, 3)
    for shape, scan in zip(found.shapes, femora()[1], strict=False):
        assert scan.surface.closest(shape).distances.mean() < 0.05
        assert not folded(found.template.with_vertices(shape)).any()


def test_unseen_landmarks_are_carried_over(mixed):
    _, _, found = mixed
    scans = femora()[1]
    places = found.template.with_vertices(found.shapes[0]).closest(list(scans[0].landmarks.values())).places
    for shape, scan in zip(found.shapes[1:], scans[1:], strict=False):
        assert np.linalg.norm(places.interpolate(shape) - list(scan.landmarks.values()), axis=1).mean() < 3


def test_the_groupwise_step_shortens_the_description(mixed):
    before, after = mixed[2].description_lengths
    assert after < before and mixed[2].pairwise.shape == mixed[2].shapes.shape


def test_adding_a_scan_registers_only_that_one(mixed):
    scans, cache, found = mixed
    steps = Counter()
    more = find_correspondence(
        {**scans, "6_R": femora()[1][6].surface},
        vertices=1200,
        cache=dict(cache),
        progress=lambda stage, *_: steps.update([stage]),
    )
    assert steps["Registering"] == 1 and not steps["Making the template"]
    assert np.array_equal(more.shapes[:6], found.pairwise)


def test_the_side_comes_from_the_names_or_is_chosen(mixed):
    right, left = model_from(mixed[2]), model_from(mixed[2], side="left")
    assert (right.description.side, left.description.side) == ("right", "left")
    assert left.mean.volume == pytest.approx(right.mean.volume) and left.mean.volume > 0
    assert np.allclose(left.mean.vertices * (-1, 1, 1), right.mean.vertices, atol=1e-3)
    assert [scan["name"] for scan in left.description.records["build"]["scans"] if not scan["mirrored"]] == list(LEFT)


def test_size_can_be_removed(mixed):
    model = model_from(mixed[2], remove_size=True)
    assert np.ptp([model.mean.with_vertices(shape).size for shape in model.training_shapes]) < 1e-3


@pytest.mark.parametrize(
    "names, side",
    [
        (("RightFemur1", "femur-left"), "right"),
        (("L_01", "02 r"), "left"),
        (("R_01", "R_02"), None),
        (("L1", "bright"), None),
    ],
)
def test_sides_in_names(names, side):
    assert side_by_names(Correspondence(names=names, shapes=None, template=None, mirrored=names[1:])) == side


def test_two_scans_give_the_same_result_on_one_worker_or_two_and_keep_a_reference_mesh():
    bones, scans = femora()
    reference = bones[6].surface
    options = {"reference": reference, "vertices": len(reference.vertices), "landmarks": [scans[0].landmarks, None]}
    one, two = (find_correspondence([s.surface for s in scans[:2]], workers=n, **options) for n in (1, 2))
    assert np.array_equal(one.shapes, two.shapes) and np.array_equal(one.triangles, reference.triangles)
    for shape, bone, scan in zip(one.shapes, bones, scans, strict=False):
        assert np.linalg.norm(shape - scan.pose(bone.surface.vertices), axis=1).mean() < 3.5
    assert set(one.landmarks) == set(scans[0].landmarks) and min(m.scatter_mm for m in one.landmarks.values()) > 1


def test_where_a_scan_ends_does_not_become_a_mode():
    scans, lengths = femora()[1][:4], (110, 200, 150, 180)
    parts = [distal_part(scan, mm, capped=mm > 160) for scan, mm in zip(scans, lengths, strict=True)]
    found = find_correspondence(parts, vertices=800)
    modelled = [np.ptp(scan.pose.inverse(shape)[:, 2]) for scan, shape in zip(scans, found.shapes, strict=True)]
    assert not found.mirrored and np.ptp(modelled) < 30 and min(modelled) > 85


def test_a_callback_can_cancel():
    def cancel(*_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        find_correspondence([scan.surface for scan in femora()[1]], progress=cancel)


def test_slides_undo_a_scrambling_of_one_surface(rng):
    egg = lopsided_egg(400)
    basis, unit = make_template(egg).basis, np.sqrt(egg.area)
    moved = [egg.closest(egg.vertices + unit * basis[:, 6:20] @ rng.standard_normal((14, 3))).points for _ in range(8)]
    points, normals = np.array(moved) / unit, np.array([egg.with_vertices(m).normals for m in moved])
    slides = best_slides(points, normals, basis)
    moves = basis @ slides
    slid = points + moves - normals * (moves * normals).sum(axis=2, keepdims=True)
    assert np.abs(slides.sum(axis=0)).max() < 1e-4
    assert slid.std(axis=0).mean() < points.std(axis=0).mean()
    assert description_length(slid) < description_length(points) - 1


def test_a_lump_is_named():
    bones = femora()[0]
    shapes = {str(k): bone.surface.vertices for k, bone in enumerate(bones)}
    assert not unusual_shapes(bones[0].surface, shapes)
    bone = bones[3].surface
    reach = np.linalg.norm(bone.vertices - bone.closest(bone.centroid).points, axis=1, keepdims=True)
    shapes["3"] = bone.vertices + 15 * np.exp(-((reach / 20) ** 2)) * bone.normals
    assert [note[0] for note in unusual_shapes(bones[0].surface, shapes)] == ["3"]


def test_landmark_scatter_is_that_of_the_picks_and_ignores_a_misnamed_one(rng):
    egg = lopsided_egg(600)
    shapes = dict.fromkeys(map(str, range(200)), egg.vertices)
    picks = {name: {"A": egg.closest(egg.vertices[300] + rng.normal(0, 1.5, 3)).points[0]} for name in shapes}
    picks["7"] = {"A": egg.vertices[0], "typo": egg.vertices[1]}
    carried = carry_landmarks(egg, shapes, picks)
    assert list(carried.landmarks) == ["A"] and carried.landmarks["A"].scatter_mm == pytest.approx(1.5, rel=0.1)
    assert "'A' of 7" in carried.notes[0] and "'typo'" in carried.notes[1]


def test_a_true_claim_of_correspondence_passes_in_any_pose_and_side(rng):
    surfaces = [bone.surface.transformed(Rigid.random(rng) @ sided(k == 0)) for k, bone in enumerate(femora()[0])]
    found = check_correspondence(surfaces)
    assert found.mirrored == ("1",) and np.array_equal(found.shapes[1], surfaces[1].vertices)
    assert found.template.with_vertices(found.shapes[1]).volume > 0


@pytest.mark.parametrize("fault", ["count", "triangles", "shuffled", "turned"])
def test_a_false_claim_of_correspondence_is_refused(fault, rng):
    surfaces = [bone.surface for bone in femora()[0]]
    bone, order = surfaces[2], rng.permutation(len(surfaces[2].vertices))
    twist = Rigid.about(bone.centroid, np.array([0, 0, np.pi / 2]))
    lower = (bone.vertices[:, 2] < bone.centroid[2])[:, None]
    surfaces[2] = {
        "count": femora()[1][2].surface,
        "triangles": bone.subset(order),
        "shuffled": bone.with_vertices(bone.vertices[order]),
        "turned": bone.with_vertices(
            bone.closest(np.where(lower, twist(bone.vertices), twist.inverse(bone.vertices))).points
        ),
    }[fault]
    with pytest.raises(InputError, match="^3: .*not in correspondence"):
        check_correspondence(surfaces)
