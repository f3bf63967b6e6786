"""Simulated radiographs of a synthetic femur that the model has not seen."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from scipy.stats import multivariate_normal

import PosteriorShapeModelLib as psm
from PosteriorShapeModelLib.gaussian.propagation import assigned
from PosteriorShapeModelLib.geometry.rigid import fit_rigid
from support.femur_views import femur_views
from support.fragments import UP, Slab
from support.small_models import femur_example

MODEL, PATIENT = femur_example()
BONE = PATIENT.surface
(AP, AP_LINE, AP_IMAGE, AP_CLICKS, AP_BALL), (SIDE, SIDE_LINE, SIDE_IMAGE, SIDE_CLICKS, SIDE_BALL) = femur_views()


def misses(posterior):
    return BONE.closest(posterior.mean.vertices).distances


def codes(posterior):
    return {finding.code for finding in posterior.fit.findings}


def length(surface):
    centred = surface.vertices - surface.centroid
    return np.ptp(centred @ np.linalg.eigh(centred.T @ centred)[1][:, 2])


@pytest.fixture(scope="module")
def drawn():
    return MODEL.condition(AP.radiograph(AP_LINE), SIDE.radiograph(SIDE_LINE))


@pytest.fixture(scope="module")
def snapped():
    views = AP.radiograph(image=AP_IMAGE, landmarks=AP_CLICKS), SIDE.radiograph(image=SIDE_IMAGE, landmarks=SIDE_CLICKS)
    return MODEL.condition(*views)


@pytest.fixture(scope="module")
def unplaced():
    views = (
        AP.radiograph(AP_LINE, False, known_length=AP_BALL),
        SIDE.radiograph(SIDE_LINE, False, known_length=SIDE_BALL),
    )
    return MODEL.condition(*views, mirror=False)


@pytest.mark.parametrize("name", ["drawn", "snapped"])
def test_two_projections_give_the_bone_where_it_lies(name, request):
    posterior = request.getfixturevalue(name)
    assert misses(posterior).mean() < 0.6 and codes(posterior) == set()
    assert np.mean(misses(posterior) < 1.96 * posterior.normal_sd) > 0.88


def test_a_left_bone_is_told_whatever_the_matrix_is_multiplied_by():
    mirror = psm.Rigid.mirror()
    pairs = (AP_LINE, -2 * AP.projection), (SIDE_LINE, SIDE.projection / 700)
    posterior = MODEL.condition(*(psm.Radiograph(line, projection=matrix @ mirror.matrix) for line, matrix in pairs))
    assert posterior.mirrored and BONE.closest(mirror(posterior.mean.vertices)).distances.mean() < 0.6


def test_a_stretch_on_another_bone_is_set_aside(drawn):
    stray = AP_LINE[0][30:55] + [12 * AP.pixels_per_mm, 0]
    posterior = drawn.with_evidence(AP.radiograph([*AP_LINE, stray]), SIDE.radiograph(SIDE_LINE))
    assert codes(posterior) == {"outline-set-aside"} and misses(posterior).mean() < 0.6
    aside = posterior.overlays[0].set_aside
    assert len(aside) > 5 and np.linalg.norm(aside[:, None] - stray, axis=2).min(axis=1).max() < 4


def test_a_stretch_that_takes_the_place_of_the_bones_own_is_set_aside_whole():
    line = AP_LINE[0]
    is_astray = (np.abs(line[:, 1] - AP.size[1] / 2) < 70 * AP.pixels_per_mm) & (np.gradient(line[:, 1]) > 0)
    outwards = np.sign(line[is_astray, 0].mean() - line[np.abs(line[:, 1] - AP.size[1] / 2) < 100, 0].mean())
    moved = line + np.outer(is_astray, [outwards * 6 * AP.pixels_per_mm, 0])
    posterior = MODEL.condition(AP.radiograph([moved]), SIDE.radiograph(SIDE_LINE), mirror=False)
    assert codes(posterior) == {"outline-set-aside"} and misses(posterior).mean() < 0.6
    assert np.linalg.norm(posterior.overlays[0].used[:, None] - moved[is_astray], axis=2).min() > 2


def test_without_projections_the_angle_and_the_size_are_found(unplaced):
    true_angle = np.degrees(np.arccos(abs(AP.projection[2, :3] @ SIDE.projection[2, :3])))
    assert unplaced.overlays[1].angle_deg == pytest.approx(true_angle, abs=5)
    assert length(unplaced.mean) == pytest.approx(length(BONE), rel=0.015)
    assert codes(unplaced) == {"no-position"}
    for overlay, line in zip(unplaced.overlays, (AP_LINE, SIDE_LINE), strict=True):
        seen = np.column_stack([unplaced.mean.vertices, np.ones(len(unplaced.mean.vertices))]) @ overlay.projection.T
        np.testing.assert_allclose((seen[:, :2] / seen[:, 2:]).min(axis=0), np.vstack(line).min(axis=0), atol=3)


def mirror_image_of(view, setup):
    def turned(pixels):
        return np.multiply(pixels, [-1, 1]) + [setup.size[0] - 1, 0]

    first, second, length = view.known_length
    return replace(view, outline=list(map(turned, view.outline)), known_length=(turned(first), turned(second), length))


def test_a_mirrored_image_gives_the_same_bone_and_stays_so_in_a_drag_and_a_file(unplaced, tmp_path):
    views = unplaced.evidence[0], mirror_image_of(unplaced.evidence[1], SIDE)
    posterior = MODEL.condition(*views, mirror=False)
    assert [bool(view.flipped) for view in posterior.evidence] == [False, True]
    assert codes(posterior) == {"no-position", "radiograph-flipped"}
    posterior.save(tmp_path / "posterior.h5")
    dragged = psm.load_model(tmp_path / "posterior.h5").with_evidence(*views)
    as_it_is = posterior.with_evidence(views[0], replace(views[1], flipped=False))
    same, kept, bent = (
        unplaced.mean.closest(fit_rigid(own.mean.vertices, unplaced.mean.vertices)(own.mean.vertices)).distances.mean()
        for own in (posterior, dragged, as_it_is)
    )
    assert max(same, kept) < 0.2 and bent > 0.8 and "radiograph-flipped" in codes(dragged) - codes(as_it_is)


def test_a_wrongly_stated_side_is_pointed_out(unplaced):
    posterior = MODEL.condition(*unplaced.evidence, mirror=True)
    assert all(view.flipped for view in posterior.evidence) and "check the side" in " ".join(posterior.fit.notes)


def test_the_intervals_of_a_shape_alone_are_those_of_its_samples(unplaced, rng):
    """The samples lose their rigid motion by a route of their own."""
    mean = unplaced.mean
    heights = [((unplaced.sample(rng).vertices - mean.vertices) * mean.normals).sum(axis=1) for _ in range(40)]
    assert np.median(np.sqrt(np.mean(np.square(heights), axis=0)) / unplaced.normal_sd) == pytest.approx(1, abs=0.15)
    assert np.median(unplaced.normal_sd) < 1.5  # the ball leaves the depth open by 10 mm


def test_with_no_scale_the_size_is_the_populations_until_the_other_side_tells(unplaced):
    views = [replace(view, known_length=None) for view in unplaced.evidence]
    loose = unplaced.with_evidence(*views)
    assert "size-from-population" in codes(loose) and loose.normal_sd.mean() > 1.3 * unplaced.normal_sd.mean()
    told = MODEL.condition(*views, psm.OtherSide(BONE.transformed(psm.Rigid.mirror())))
    assert codes(told) == {"no-position"} and length(told.mean) == pytest.approx(length(BONE), rel=0.01)


def test_one_view_asks_for_the_side_and_allows_for_the_depth():
    view = AP.radiograph(AP_LINE, known_length=AP_BALL)
    with pytest.raises(psm.InputError, match="state the side"):
        MODEL.condition(view)
    posterior = MODEL.condition(view, mirror=False)
    assert codes(posterior) == {"depth-unknown"} and np.mean(misses(posterior) < 1.96 * posterior.normal_sd) > 0.95
    overlay = posterior.overlays[0]
    assert np.median(np.linalg.norm(overlay.band[1] - overlay.outline, axis=2)) * overlay.mm_per_pixel < 1.2


def test_landmarks_and_points_in_space_give_one_view_its_depth():
    evidence = AP.radiograph(AP_LINE), psm.Landmarks(PATIENT.landmarks), psm.SurfacePoints(BONE.vertices[::70], 0.3)
    posterior = MODEL.condition(*evidence)
    assert misses(posterior).mean() < 0.8 and codes(posterior) == set()


def test_the_other_side_tells_the_side_of_an_image_beside_a_surface():
    view = AP.radiograph((), False, image=AP_IMAGE, landmarks=AP_CLICKS, known_length=AP_BALL)
    other = psm.OtherSide(BONE.transformed(psm.Rigid.mirror()))
    posterior = psm.complete_surface(MODEL, Slab(BONE, UP, 0, 0.5).opened(), view, other).posterior
    assert codes(posterior) == set()
    assert not posterior.mirrored and posterior.overlays[0].edge_share > 0.8 and misses(posterior).mean() < 0.6


def test_bone_may_be_dark(snapped):
    first, second = (replace(view, edges=None) for view in snapped.evidence)
    posterior = MODEL.condition(replace(first, image=4095 - AP_IMAGE), second, mirror=False)
    assert np.abs(misses(posterior) - misses(snapped)).mean() < 0.1


def test_a_point_takes_the_whole_stretch_to_the_edge_that_it_lies_on():
    """Along 100 mm of the shaft there is a second edge, 3.5 mm farther out."""
    shadow, image, row = AP.thickness(BONE) > 0, AP_IMAGE.copy(), len(AP_IMAGE) // 2
    edges = {v: np.flatnonzero(shadow[v])[-1] for v in range(row - 90, row + 90)}
    for v, edge in edges.items():
        image[v, edge - 14 : edge + 7] = [3900] * 15 + [3810] * 6
    view = AP.radiograph(image=image, landmarks=AP_CLICKS, known_length=AP_BALL)
    before = MODEL.condition(view, mirror=False)
    after = before.with_evidence(replace(view, outline=[[[edges[row] + 6.5, row]]]))
    for posterior, wanted_mm in ((before, 0), (after, 3.5)):
        beyond = np.array(
            [u - edges[int(v)] - 0.5 for u, v in posterior.overlays[0].outline[:, 0] if abs(v - row) < 60]
        )
        assert np.median(beyond[beyond > -15]) / AP.pixels_per_mm == pytest.approx(wanted_mm, abs=0.5)


def test_an_image_without_the_bone_is_a_failure(rng):
    view = AP.radiograph(image=rng.normal(size=AP_IMAGE.shape), landmarks=AP_CLICKS)
    assert MODEL.condition(view, mirror=False).fit.findings[0].code == "fit-failed"


def test_an_outline_of_something_else_is_no_result():
    turns = np.linspace(0, 2 * np.pi, 150)
    star = (200 + 70 * np.sin(7 * turns))[:, None] * np.column_stack([np.cos(turns), np.sin(turns)])
    with pytest.raises(psm.InputError, match="does not fit"):
        MODEL.condition(AP.radiograph([star], False), mirror=False)


def test_a_saved_result_reopens_with_its_images_and_goes_on(snapped, tmp_path):
    snapped.save(tmp_path / "posterior.h5")
    opened = psm.load_model(tmp_path / "posterior.h5")
    np.testing.assert_allclose(opened.normal_sd, snapped.normal_sd, rtol=1e-4)
    np.testing.assert_allclose(opened.overlays[1].band, snapped.overlays[1].band, atol=1e-2)
    np.testing.assert_array_equal(opened.evidence[0].image.values, snapped.evidence[0].image.values)
    top = BONE.vertices[BONE.vertices @ UP > np.quantile(BONE.vertices @ UP, 0.8)]
    assert misses(opened.condition(psm.SurfacePoints(top[::6], 0.1))).mean() < misses(snapped).mean()


def test_refusals():
    with pytest.raises(psm.InputError, match="given twice"):
        MODEL.condition(AP.radiograph(AP_LINE, False), AP.radiograph(AP_LINE, False), mirror=False)
    with pytest.raises(psm.InputError, match="outside the image"):
        MODEL.condition(AP.radiograph([AP_LINE[0][:, ::-1]], image=AP_IMAGE), mirror=False)
    with pytest.raises(psm.InputError, match="100 mm away; is that in cm"):
        MODEL.condition(replace(AP.radiograph(AP_LINE, False), source_distance_mm=100), mirror=False)
    with pytest.raises(psm.InputError, match="too little"):
        MODEL.condition(AP.radiograph([AP_LINE[0][:1]]), mirror=False)


def test_candidates_are_weighed_as_by_trying_every_combination():
    """The middle number is torn, and its neighbours decide."""
    covariance, sd = 9 * 0.95 ** np.abs(np.subtract.outer(range(3), range(3))), 0.4
    candidates, odds = np.array([[2.0, 9], [-2, 2.3], [2.4, -8]]), np.full((3, 2), 60.0)
    weights = {}
    for picks in product((None, 0, 1), repeat=3):
        rows = [row for row, pick in enumerate(picks) if pick is not None]
        noisy = covariance[np.ix_(rows, rows)] + sd**2 * np.eye(len(rows))
        values = [candidates[row, picks[row]] for row in rows]
        weights[picks] = 60.0 ** len(rows) * multivariate_normal.pdf(values, cov=noisy) if rows else 1.0
    result, total = assigned(np.zeros(3), covariance, candidates, odds, sd), sum(weights.values())
    assert result.log_evidence == pytest.approx(np.log(total), abs=0.1)
    assert result.chances[1, 1] == pytest.approx(
        sum(w for picks, w in weights.items() if picks[1] == 1) / total, abs=0.02
    )
