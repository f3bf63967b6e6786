"""How well a model completes shapes that it has not seen, tried on its own training shapes in turn."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from ..correspondence.corresponded import MOST_MISSED
from ..errors import InputError
from ..evidence.landmarks import Landmarks
from ..evidence.protocols import Evidence
from ..evidence.surface_points import SurfacePoints
from ..fragments.completion import complete_surface
from ..gaussian.population import principal_turn
from ..geometry.arrays import Floats, Integers, Mask, dot_rows
from ..geometry.rigid import Rigid, fit_rigid
from ..geometry.surface import Surface
from ..model.shape_model import Prior
from ..progress import Progress
from ..thresholds import SDS_50, SDS_95, Precision
from .calibration import calibrate_by_leaving_out
from .raw_scans import points_by, scan_points
from .scoring import Misses, coverage
from .training_record import missed_share

CALIBRATED_95, CALIBRATED_50 = (0.91, 0.985), (0.40, 0.65)
CANDIDATES = 3
"""For closest points on a model's even mesh, where more change a mean distance by 0.0001 mm."""

_FOLDS = 5
_MOST_POINTS = 10_000
_POINTS_BACK = 1000
_FEWEST_OF_A_SCAN = 20  # with fewer in a small region, the mesh stands in for the scan
_POINT_SD = 1 / 300  # of the size: half a millimetre on a femur


@dataclass(frozen=True, kw_only=True)
class Task:
    """What is known of each test shape.

    landmarks: names of the model's landmarks that are given.
    points: how many unnamed points are digitised on the known part.
    hidden, given: names of a region that is missing, and of the only region that is there. With
    either, the error is measured on the missing part, and without `points` the rest is given as a surface.
    """

    landmarks: tuple[str, ...] = ()
    points: int = 0
    hidden: str | None = None
    given: str | None = None

    @property
    def has_region(self) -> bool:
        return self.hidden is not None or self.given is not None

    @property
    def is_surface(self) -> bool:
        return self.has_region and not self.points

    @property
    def title(self) -> str:
        part = (f'"{self.given}"' if self.given else "the surface") + (f' without "{self.hidden}"' * bool(self.hidden))
        parts = [f"{len(self.landmarks)} landmarks"] * bool(self.landmarks)
        if self.points:
            parts.append(f"{self.points} points" + f" on {part}" * self.has_region)
        return " + ".join(parts + [part] * self.is_surface)

    def known_part(self, model: Prior) -> Mask:
        """The vertices that are there. Refuses a task that the model cannot be set."""
        for name in self.landmarks:
            model.description.find_landmark(name)
        if len({name.casefold() for name in self.landmarks}) < len(self.landmarks):
            raise InputError("a landmark is named twice in the trial.")
        if not 0 <= self.points <= _MOST_POINTS:
            raise InputError(f"a trial takes up to {_MOST_POINTS:,} points, not {self.points:,}.")
        if len(self.landmarks) < 3 and not self.is_surface and self.points < 6:
            raise InputError("a trial needs at least three landmarks, six points or a region.")
        known = np.full(len(model.mean.vertices), self.given is None)
        for region, is_there in ((self.given, True), (self.hidden, False)):
            if region is not None:
                known[model.vertices_of(region)] = is_there
        if self.has_region and (known.all() or not known[model.mean.triangles].all(axis=1).any()):
            raise InputError(f"{self.title} leaves nothing to predict, or nothing to predict it from.")
        return known


@dataclass(frozen=True, eq=False)
class TaskScore:
    """Pooled over the test shapes. An error is the mean of both ways, from the prediction to the truth and back.

    coverage_95, coverage_50: the shares of the distances within 1.96 and 0.674 normal SDs, each in the
    direction where it is lower; NaN if every trial failed.
    errors_mm: the mean error of each test shape, by name.
    failures: the reason, by name, for each shape that could not be completed.
    vertex_errors_mm: N, the mean distance to the true surfaces; NaN on the given part.
    holds_scans: whether the training shapes lie on their raw scans; if not, no trial on them can show calibration.
    """

    title: str
    error_mm: float
    coverage_95: float
    coverage_50: float
    normal_sd_mm: float
    errors_mm: dict[str, float]
    failures: dict[str, str]
    vertex_errors_mm: Floats = field(repr=False)
    holds_scans: bool = True

    @property
    def verdict(self) -> str:
        if not self.errors_mm:
            return "failed"
        if not self.holds_scans:
            return "misses its own scans"
        if self.coverage_95 < CALIBRATED_95[0] or self.coverage_50 < CALIBRATED_50[0]:
            return "too confident"
        too_wide = self.coverage_95 > CALIBRATED_95[1] or self.coverage_50 > CALIBRATED_50[1]
        return "too cautious" if too_wide else "calibrated"


def model_of_some(model: Prior, kept: Mask) -> Prior:
    """The PCA of some of the training shapes, from their scores. It has no residual process."""
    assert model.scores is not None
    centre = model.scores[kept].mean(axis=0)
    spread = (model.scores[kept] - centre).T / np.sqrt(kept.sum())
    turn = principal_turn(spread * np.sqrt(model.variances)[:, None])
    return Prior(
        model.instance(centre),
        model.basis @ (spread @ turn).astype(model.basis.dtype),
        noise_sd=model.noise_sd,
        scores=turn * np.sqrt(kept.sum()),
        description=replace(model.description, calibration=None),
    )


def try_completions(
    model: Prior,
    tasks: Sequence[Task],
    unseen: Floats,
    tested: Integers,
    groups: Integers,
    names: Sequence[str],
    progress: Progress,
) -> list[TaskScore]:
    """Each tested shape and its group are left out of the modes; its whole fold, out of the calibration.

    `unseen` holds all the training shapes as a new patient would show them.
    """
    known = [task.known_part(model) for task in tasks]
    folds = groups % _FOLDS
    results: list[dict[str, Misses]] = [{} for _ in tasks]
    failures: list[dict[str, str]] = [{} for _ in tasks]
    residuals, raw = {}, scan_points(model)
    for done, index in enumerate(tested):
        progress("Completing left-out shapes", done, len(tested))
        truth, fold = model.mean.with_vertices(unseen[index]), int(folds[index])
        if fold not in residuals:
            kept = folds != fold
            residuals[fold] = (
                model.residual and calibrate_by_leaving_out(model_of_some(model, kept), unseen[kept]).residual
            )
        others = replace(model_of_some(model, groups != groups[index]), residual=residuals[fold])
        points = None if raw is None else raw[index]
        for task, part, result, failed in zip(tasks, known, results, failures, strict=True):
            try:
                result[names[index]] = _trial(others, truth, points, task, part, np.random.default_rng(index))
            except InputError as error:
                failed[names[index]] = str(error)
    progress("Completing left-out shapes", len(tested), len(tested))
    scores = (_pooled(*each) for each in zip(tasks, known, results, failures, strict=True))
    return [replace(score, holds_scans=missed_share(model) <= MOST_MISSED) for score in scores]


def _predicted(task: Task, known: Mask) -> Integers:
    return np.flatnonzero(~known) if task.has_region else np.arange(len(known))


def _trial(
    model: Prior, shape: Surface, raw: Floats | None, task: Task, known: Mask, rng: np.random.Generator
) -> Misses:
    """`raw` are points of the scan that the shape was fitted to."""
    pose = Rigid.random(rng)
    truth, size = shape.transformed(pose), model.mean.size
    evidence: list[Evidence] = []
    if task.landmarks:
        picks = {}
        for name in task.landmarks:
            mark = model.description.find_landmark(name)
            normal, slip = truth.normals_at(mark.place), rng.normal(0, mark.scatter_mm, (1, 3))
            slip += rng.normal(0, Precision.click_across_surface * size, 3) - normal * dot_rows(slip, normal)
            picks[name] = truth.positions_at(mark.place) + slip
        evidence.append(Landmarks(picks, Precision.click_across_surface * size))
    if task.points:
        points = truth.positions_at(truth.random_places(task.points, rng, known))
        evidence.append(SurfacePoints(points + rng.normal(0, _POINT_SD * size, points.shape), _POINT_SD * size))
    if task.is_surface:  # by the route that a patient's fragment takes: no pose and no vertex numbers
        posterior = complete_surface(model, truth.subset(known), *evidence, mirror=False).posterior
    else:
        start = None if len(task.landmarks) >= 3 else fit_rigid(model.mean.vertices[known], truth.vertices[known])
        posterior = model.condition(*evidence, pose=start, mirror=False)
    predicted = _predicted(task, known)
    on_scan = np.zeros((0, 3)) if raw is None else pose(points_by(shape, predicted, raw))
    on_mesh = truth.vertices[rng.permutation(predicted)[: _POINTS_BACK * (len(on_scan) < _FEWEST_OF_A_SCAN)]]
    return Misses.of(posterior.mean, posterior.normal_sd, predicted, truth, np.vstack([on_scan, on_mesh]), CANDIDATES)


def _pooled(task: Task, known: Mask, results: dict[str, Misses], failures: dict[str, str]) -> TaskScore:
    at_vertices = np.full(len(known), np.nan)
    if not results:
        return TaskScore(task.title, np.nan, np.nan, np.nan, np.nan, {}, failures, at_vertices)
    errors, sds = np.stack([misses.there for misses in results.values()], axis=1)
    at_vertices[_predicted(task, known)] = errors.mean(axis=0)
    return TaskScore(
        task.title,
        float(np.mean([misses.error_mm for misses in results.values()])),
        coverage(results.values(), SDS_95),
        coverage(results.values(), SDS_50),
        float(sds.mean()),
        {name: misses.error_mm for name, misses in results.items()},
        failures,
        at_vertices,
    )
