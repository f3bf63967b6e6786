"""A symmetric bone's own other half, and learning how two sides differ."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

import PosteriorShapeModelLib as psm
from PosteriorShapeModelLib.fragments.own_half import with_own_half
from PosteriorShapeModelLib.gaussian.side_difference import SideDifference
from PosteriorShapeModelLib.geometry.cutting import subdivided
from PosteriorShapeModelLib.geometry.symmetry import mirror_places
from PosteriorShapeModelLib.training.sides import training_pairs, with_side_difference
from PosteriorShapeModelLib.training.training_record import named_pairs
from support.cohorts import EGG, eggs, named, symmetric_eggs
from support.fragments import ring_on, with_bump

MEAN = symmetric_eggs(1, np.random.default_rng(0))[0]


def lumpy(rng, asymmetry_mm=0.1):
    """Lumps that are the same on both sides, over a little that is not."""
    centres, folded = MEAN.vertices[rng.choice(len(MEAN.vertices), 40)], MEAN.vertices.copy()
    folded[:, 0], centres[:, 0] = np.abs(folded[:, 0]), np.abs(centres[:, 0])
    same, own = (
        np.exp(-((points[:, None] - centres) ** 2).sum(axis=2) / 14**2) @ rng.standard_normal(40)
        for points in (folded, MEAN.vertices)
    )
    return MEAN.displaced((same + asymmetry_mm * own)[:, None] * MEAN.normals)


@cache
def model():
    rng = np.random.default_rng(1)
    return with_side_difference(psm.train_model([lumpy(rng).vertices for _ in range(10)], MEAN.triangles))


def completed(seed, is_lost, pose=None):
    truth, pose = subdivided(lumpy(np.random.default_rng(seed))), pose or psm.Rigid()
    completion = psm.complete_surface(model(), truth.subset(~is_lost(truth.vertices)).transformed(pose))
    points = pose.inverse(completion.posterior.mean.vertices)
    lost = is_lost(points)
    return completion, truth.closest(points[lost]).distances, completion.posterior.normal_sd[lost]


def flank(points):
    return points[:, 0] > 17


def codes(completion):
    return [finding.code for finding in completion.posterior.fit.findings]


def test_each_place_is_mirrored_where_the_formula_says():
    assert np.abs(MEAN.positions_at(mirror_places(MEAN)) - MEAN.vertices * [-1, 1, 1]).mean() < 0.3
    assert mirror_places(EGG) is None


def test_the_other_half_is_used_unasked_and_beats_the_population(monkeypatch):
    poses = [psm.Rigid.random(np.random.default_rng(seed)) for seed in range(3)]
    completions, errors, sds = zip(*(completed(seed + 10, flank, pose) for seed, pose in enumerate(poses)), strict=True)
    assert all(codes(completion) == ["own-half"] for completion in completions)
    assert completions[0].difference.plain_mirror is None
    assert np.mean(np.concatenate(errors) < 1.96 * np.concatenate(sds)) > 0.88
    monkeypatch.setattr("PosteriorShapeModelLib.fragments.own_half.places_across", lambda prior: None)
    alone = [completed(seed + 10, flank, pose)[1] for seed, pose in enumerate(poses)]
    assert np.concatenate(errors).mean() < 0.6 * np.concatenate(alone).mean()


@pytest.mark.parametrize("is_lost", [lambda points: points[:, 2] > 99, lambda points: points[:, 2] > 35])
def test_it_is_not_used_where_it_shows_nothing_that_is_lacking(is_lost):
    truth = subdivided(lumpy(np.random.default_rng(10)))
    assert not codes(psm.complete_surface(model(), truth.subset(~is_lost(truth.vertices))))


def test_a_rival_fit_does_not_keep_it_from_being_used():
    completion = completed(10, flank)[0]
    doubtful = replace(completion.choice, rivals=[(completion.choice.best, 5.0)])
    choice = with_own_half(doubtful, lambda: completion.given)
    assert choice.best.problem.model.is_narrowed and choice.rivals == doubtful.rivals


def test_the_result_reopens_and_is_no_witness_of_a_later_surface(tmp_path):
    completion = completed(10, flank)[0]
    completion.posterior.save(tmp_path / "half.h5")
    opened = psm.load_model(tmp_path / "half.h5")
    assert np.allclose(opened.normal_sd, completion.posterior.normal_sd)
    assert not codes(psm.complete_surface(opened, subdivided(lumpy(np.random.default_rng(10)))))


def test_a_plan_takes_the_healthy_shape_from_the_other_half():
    truth = subdivided(lumpy(np.random.default_rng(10)))
    centre = truth.vertices[truth.vertices[:, 0].argmax()]
    plan = psm.plan_surface(model(), with_bump(truth, centre, 14, 4), region=ring_on(truth, centre, 19))
    planned = plan.posterior.mean.vertices
    assert "own-half" in codes(plan) and plan.to_remove.depth_mm == pytest.approx(4, abs=0.5)
    assert truth.closest(planned[np.linalg.norm(planned - centre, axis=1) < 14]).distances.mean() < 0.3


@pytest.mark.parametrize("offset_mm", [0.1, 0.8])
def test_the_difference_of_sides_is_learnt_from_named_pairs(offset_mm):
    rng = np.random.default_rng(2)
    rights, offsets = eggs(12, rng), rng.normal(0, offset_mm, 12)
    lefts = rights + offsets[:, None, None] * EGG.normals + rng.normal(0, 0.05, rights.shape)
    built = psm.train_model([*rights, *lefts], EGG.triangles)
    built = named(built, [f"{person:02}_{side}" for side in "RL" for person in range(12)])
    assert training_pairs(built) == [(12 + person, person) for person in range(12)]
    learnt = SideDifference.of(with_side_difference(built))
    assert learnt.people == 12 and learnt.offset_mm == pytest.approx(np.sqrt(np.mean(offsets**2)), rel=0.25)


def test_a_name_may_say_its_side_twice():
    assert list(named_pairs(["C01LFE left", "C02RFE right", "C01RFE right"])) == [(0, 2)]


def test_bones_with_a_side_and_no_pairs_keep_the_usual_difference():
    built = psm.train_model(eggs(8, np.random.default_rng(3)), EGG.triangles).with_description(side="right")
    assert SideDifference.of(with_side_difference(built)) == SideDifference.usual(built)
