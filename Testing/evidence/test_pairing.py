"""Landmarks that have only numbers, no names, or names that nobody else has."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import PosteriorShapeModelLib as psm
from PosteriorShapeModelLib.correspondence.landmark_pairing import with_shared_names
from PosteriorShapeModelLib.files.point_list import PointList
from support.raw_scans import femora
from support.small_models import femur_example, noisy_points


def numbered(points, labels=None, placed=None):
    return PointList(labels or [""] * len(points), points, placed=placed).as_landmarks(source="mine")


def codes(posterior):
    return {finding.code for finding in posterior.fit.findings}


@pytest.fixture(scope="module")
def case():
    model, patient = femur_example()
    return model, list(model.landmarks), np.array([patient.landmarks[name] for name in model.landmarks])


@pytest.mark.parametrize(
    ("labels", "rows"),
    [
        (None, range(6)),
        ([f"F_1-{n}" for n in range(1, 7)], range(6)),
        ([f"S00{n}" for n in range(6)], range(6)),
        ([f"F-{n}" for n in (1, 2, 4, 5, 6, 7)], range(6)),  # the third was deleted and placed again at once
        ([f"F-{n}" for n in (1, 2, 4, 5, 6)], (0, 1, 3, 4, 5)),
        ([f"P{n}" for n in (6, 5, 4, 3, 2, 1)], (5, 4, 3, 2, 1, 0)),
    ],
)
def test_numbered_points_give_the_result_of_named_ones(case, labels, rows):
    model, names, points = case
    posterior = model.condition(numbered(points[list(rows)], labels))
    expected = model.condition(psm.Landmarks({names[row]: points[row] for row in rows}))
    assert_allclose(posterior.mean.vertices, expected.mean.vertices, atol=1e-6)
    assert codes(posterior) - codes(expected) == {"landmarks-paired-by-number"}


@pytest.mark.parametrize("lost", [0, 2, 5])
def test_a_missing_point_keeps_the_others_in_their_places_also_in_a_saved_posterior(case, lost, tmp_path):
    model, names, points = case
    model.condition(numbered(np.delete(points, lost, 0), placed=np.arange(6) != lost)).save(tmp_path / "p.h5")
    again = psm.load_model(tmp_path / "p.h5").condition(psm.SurfacePoints(points[[lost]], 1.0))
    assert list(again.fit.residuals["landmarks"].names) == names[:lost] + names[lost + 1 :]
    with pytest.raises(psm.InputError, match="mine: 5 numbered points cannot be paired with the 6 landmarks"):
        model.condition(numbered(np.delete(points, lost, 0)))


@given(st.permutations(range(6)).filter(lambda order: order != sorted(order)))
def test_any_other_order_is_refused(case, order):
    model, _, points = case
    with pytest.raises(psm.InputError, match="mine: taken in order, the points do not fit.*changed places"):
        model.condition(numbered(points[order]))


@pytest.mark.parametrize("label", ["OC-{}", "semi", ""])
@pytest.mark.parametrize("has_names", [True, False])
def test_semi_landmarks_are_passed_over_with_a_note(case, label, has_names, rng):
    model, names, points = case
    more = noisy_points(femur_example()[1].surface, 1200, rng)
    labels = [*(names if has_names else [""] * 6), *map(label.format, range(1200))]
    posterior = model.condition(numbered(np.vstack([points, more]), labels))
    expected = model.condition(psm.Landmarks(dict(zip(names, points, strict=True))))
    assert_allclose(posterior.mean.vertices, expected.mean.vertices, atol=1e-6)
    assert "landmarks-unknown" in codes(posterior)


def cohort():
    return {f"s{number}": np.array(list(scan.landmarks.values())) for number, scan in enumerate(femora()[1][:5])}


def test_scans_pair_by_number_and_one_in_another_order_goes_without():
    points = cohort()
    given = {scan: numbered(own, [f"{scan}-{n}" for n in range(1, 7)]) for scan, own in points.items()}
    given["s0"] = numbered(points["s0"][[1, 0, 2, 3, 4, 5]])
    given["s1"] = numbered(points["s1"][1:], placed=np.arange(6) > 0)
    given["s2"] = numbered(points["s2"][[*range(6), 0]], [*(f"a{n}" for n in range(6)), "OC-1"])
    picks, notes = with_shared_names(given)
    assert list(picks) == ["s1", "s2", "s3", "s4"] and len(picks["s1"].positions) == 5
    for scan, marks in picks.items():
        assert_allclose(marks.points, points[scan][[int(name) - 1 for name in marks.positions]])
    assert all(
        any(words in note for note in notes) for words in ("by their numbers", "not used in s2", "#1, #2 changed")
    )


def test_one_scan_with_names_names_the_points_of_the_others():
    points, names = cohort(), list(femora()[1][0].landmarks)
    picks, _ = with_shared_names({scan: numbered(own, names if scan == "s3" else None) for scan, own in points.items()})
    assert all(list(marks.positions) == names for marks in picks.values()) and len(picks) == 5


def test_names_pair_in_any_letter_case_and_one_scans_own_are_dropped():
    points, names = cohort(), list(femora()[1][0].landmarks)
    given = {scan: numbered(own, names) for scan, own in points.items()}
    given["s0"] = numbered(np.vstack([points["s0"], [0, 0, 900]]), [*map(str.upper, names), "elbow"])
    picks, notes = with_shared_names(given)
    assert list(picks["s0"].positions) == names and "'elbow'" in notes[0]
