"""Segmenting synthetic scans that the atlas has not seen, against their true labels."""

import numpy as np
import pytest

import PosteriorShapeModelLib as psm
from PosteriorShapeModelLib.errors import InputError
from PosteriorShapeModelLib.evidence.landmarks import Landmarks
from PosteriorShapeModelLib.evidence.patient_variables import Variables
from PosteriorShapeModelLib.evidence.surface_points import SurfacePoints
from PosteriorShapeModelLib.geometry.rigid import Rigid
from PosteriorShapeModelLib.geometry.sampling import centres_of, coarsened, contains, cropped, values_at
from PosteriorShapeModelLib.geometry.volume import Volume
from PosteriorShapeModelLib.images.segmenting import segment
from support.phantoms import phantom, phantom_atlas
from support.simulated_clicks import dice


@pytest.fixture(scope="module")
def atlas():
    return phantom_atlas()


@pytest.fixture(scope="module")
def case():
    return phantom(10)


@pytest.fixture(scope="module")
def plain(atlas, case):
    return segment(atlas, case.image)


def moved(volume, motion):
    return Volume(volume.voxels, motion.matrix @ volume.index_to_lps)


def test_both_labels_are_found_on_the_images_grid(plain, case):
    assert (plain.failed, plain.notes, plain.posterior.calibrated) == (False, (), True)
    np.testing.assert_array_equal(plain.label.index_to_lps, case.image.index_to_lps)
    assert dice(plain.label.voxels, case.label.voxels) > 0.94
    assert min(dice(plain.label.voxels == value, case.label.voxels == value) for value in (3, 7)) > 0.88


def test_the_label_is_the_reference_seen_through_the_inverse_field(atlas, plain, case):
    inside = atlas.surface.signed_distances(plain.deformation.inverse(centres_of(case.image))[::3]) < 0
    assert dice(inside, plain.label.voxels.ravel()[::3]) > 0.95


def test_the_intervals_hold_about_what_they_claim(atlas):
    fits = [(segment(atlas, each.image, mirror=False), each) for each in map(phantom, range(11, 15))]
    scores = np.hstack(
        [true.surface.closest(fit.surface.vertices).distances / fit.posterior.normal_sd for fit, true in fits]
    )
    assert 0.87 < np.mean(scores < 1.96) < 0.995 and 0.35 < np.mean(scores < 0.674) < 0.7


@pytest.mark.parametrize(("method", "least"), [("information", 0.9), ("distance", 0.8)])
def test_the_published_methods_fit_and_say_that_they_are_not_calibrated(atlas, case, method, least):
    result = segment(atlas.condition(Landmarks(case.landmarks, 1.0)), case.image, method=method)
    assert dice(result.label.voxels, case.label.voxels) > least
    assert not result.posterior.calibrated and list(result.posterior.fit.residuals) == ["landmarks"]


def test_neither_the_intensity_scale_nor_missing_corners_matter(atlas, case, plain):
    voxels = case.image.voxels * 1e-4 - 3
    voxels[:3, :3] = np.nan
    assert dice(segment(atlas, case.image.with_voxels(voxels)).label.voxels, plain.label.voxels) > 0.98


def test_an_oblique_image_of_thick_slices(atlas, case):
    turn = Rigid.about(np.zeros(3), np.array([0.5, -0.3, 0.4]), 200.0)
    image = moved(coarsened(case.image, (1, 3, 1)), turn)
    truth = values_at(moved(case.label, turn), centres_of(image), order=0)
    assert dice(segment(atlas, image).label.voxels.ravel(), truth) > 0.9


def test_the_other_side_is_found_and_named(atlas, case):
    result = segment(atlas, case.image.with_voxels(case.image.voxels[::-1]))
    assert result.posterior.description.side == "left" and result.surface.volume > 0
    assert dice(result.label.voxels, case.label.voxels[::-1]) > 0.94


def test_landmarks_find_any_pose_and_an_unknown_name_is_refused(atlas, case, rng):
    pose = Rigid.random(rng)
    image = Volume(case.image.voxels.transpose(2, 0, 1), pose.matrix @ case.image.index_to_lps[:, [2, 0, 1, 3]])
    result = segment(atlas, image, Landmarks({name: pose(point) for name, point in case.landmarks.items()}))
    assert dice(result.label.voxels.transpose(1, 2, 0), case.label.voxels) > 0.94
    with pytest.raises(InputError, match="no landmark 'nose'"):
        result.corrected(Landmarks({"nose": result.surface.centroid}))


def test_what_the_image_does_not_show_is_predicted_with_wider_intervals(atlas, case):
    box = np.s_[0:, 0:24, 0:]
    image = cropped(case.image, box)
    result = segment(atlas, image, mirror=False)
    shown, sd = contains(image, result.surface.vertices), result.posterior.normal_sd
    assert dice(result.label.voxels, case.label.voxels[box]) > 0.93
    assert np.median(sd[~shown]) > 2 * np.median(sd[shown]) and "the rest is predicted" in result.notes[-1]


@pytest.mark.parametrize("method", ["learned", "information"])
def test_a_click_overrules_the_image_and_can_be_taken_back(atlas, case, method):
    before = segment(atlas, case.image, method=method, mirror=False)
    vertex = before.surface.vertices[:, 1].argmin()
    click = before.surface.vertices[vertex] + 1.5 * before.surface.normals[vertex]
    after = before.corrected(SurfacePoints([click]))
    assert after.record["resumed"] and after.surface.closest(click).distances[0] < 0.6
    far = np.linalg.norm(before.surface.vertices - click, axis=1) > 12
    assert before.surface.closest(after.surface.vertices[far]).distances.mean() < 0.1
    assert after.with_evidence().surface.closest(click).distances[0] > 1.2


def test_a_fit_does_not_resume_from_another_image(atlas, plain):
    assert not segment(atlas, phantom(11).image, resume=plain.posterior).record["resumed"]


def test_conditioning_the_result_again_remembers_the_image(plain):
    again = plain.posterior.condition(SurfacePoints(plain.surface.vertices[:1], 0.3))
    assert plain.surface.closest(again.mean.vertices).distances.mean() < 0.05
    assert again.normal_sd.mean() == pytest.approx(plain.posterior.normal_sd.mean(), rel=0.15)


@pytest.mark.parametrize("spoil", [lambda voxels, rng: rng.normal(size=voxels.shape), lambda voxels, rng: -voxels])
def test_a_fit_that_failed_says_so(atlas, case, rng, spoil):
    result = segment(atlas, case.image.with_voxels(spoil(case.image.voxels, rng)))
    assert result.failed and not result.posterior.calibrated and result.notes[0].startswith("The fit failed")
    point, posterior = SurfacePoints(result.surface.vertices[:1], 0.5), result.posterior
    again = posterior.condition(point, pose=posterior.pose)
    assert not again.calibrated and again.fit.findings[0].code == "fit-failed"
    assert posterior.with_description(name="renamed").prior.calibrated
    with pytest.raises(InputError, match="The fit failed"):
        psm.complete_points(posterior, point)


def test_without_the_image_nothing_of_it_remains(plain, case):
    marks, posterior = Landmarks(case.landmarks), plain.posterior
    afresh = posterior.prior.condition(marks)
    assert np.allclose(posterior.with_evidence(marks).mean.vertices, afresh.mean.vertices, atol=1e-5)


def test_cancelling_ends_the_fit(atlas, case):
    def cancel(stage, done, total):
        if stage == "Fitting":
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        segment(atlas, case.image, progress=cancel)


def test_what_cannot_be_segmented_is_refused_with_the_cause(atlas, case, plain):
    far = moved(case.image, Rigid(translation=np.array([100.0, 80, 0])))
    refused = {
        "same value everywhere": lambda: segment(atlas, case.image.with_voxels(np.ones(case.image.shape))),
        "several numbers": lambda: segment(atlas, case.image.with_voxels(np.stack([case.image.voxels] * 2, -1))),
        "a volume is needed": lambda: segment(atlas, cropped(case.image, np.s_[0:, 0:, 9:10])),
        "check its voxel size": lambda: segment(atlas, Volume(case.image.voxels, np.diag([1e-3] * 3 + [1]))),
        "LPS and RAS": lambda: segment(atlas, far, SurfacePoints([(-100, -80, 0)])),
        "point 1 lies 2. mm from the fit": lambda: plain.corrected(SurfacePoints([(17, 21, -15)])),
        "not in 'ct'": lambda: segment(atlas, case.image, Landmarks(case.landmarks, frame="ct")),
        "not by Variables": lambda: segment(atlas, case.image, Variables(age=3)),
        "only the method 'distance'": lambda: segment(atlas, case.image, threshold=3),
        "does not divide": lambda: segment(atlas, case.image, method="distance", threshold=1e9),
    }
    for cause, attempt in refused.items():
        with pytest.raises(InputError, match=cause):
            attempt()


def test_planning_from_a_segmentation_judges_by_the_population(atlas, case, plain, tmp_path):
    """The image is warped, so that the segmentation itself has the bump."""
    centre, points = case.landmarks["belly"], centres_of(case.image)
    push = 4 * np.exp(-((points - centre) ** 2).sum(axis=1, keepdims=True) / 5**2) * (0, 0, 1)
    swollen = case.image.with_voxels(values_at(case.image, points + push).reshape(case.image.shape))
    result = segment(atlas, swollen, mirror=False)
    result.posterior.save(tmp_path / "posterior.h5")
    reopened = psm.load_model(tmp_path / "posterior.h5")
    np.testing.assert_array_equal(reopened.prior.mean.vertices, atlas.surface.vertices)
    np.testing.assert_allclose(reopened.mean.vertices, result.surface.vertices, atol=1e-4)
    from_atlas, from_result = (psm.plan_surface(model, result.surface) for model in (atlas.surface_model, reopened))
    assert from_result.finding.z_score == pytest.approx(from_atlas.finding.z_score, rel=0.01)


@pytest.mark.parametrize("values", [(3, 7), (7,)], ids=["all", "half"])
def test_what_was_removed_is_not_labelled(atlas, case, rng, values):
    gone, voxels = np.isin(case.label.voxels, values), case.image.voxels
    dark = rng.normal(np.quantile(voxels, 0.01), 0.2 * voxels.std(), voxels.shape)
    result = segment(
        atlas, case.image.with_voxels(np.where(gone, dark, voxels)), Landmarks(case.landmarks), mirror=False
    )
    assert (result.failed or len(values) == 1) and not result.posterior.calibrated
    assert (result.label.voxels[gone] > 0).mean() < 0.15
