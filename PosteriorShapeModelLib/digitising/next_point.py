"""Where to touch the bone next, and when to stop."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..errors import InputError
from ..evidence.point_term import lacks_landmarks
from ..fitting.assessment import POSE_UNCERTAIN, SIDE_CONTRADICTED, SIDE_UNCERTAIN, UNUSUAL
from ..geometry.arrays import Floats, Integers
from ..geometry.places import Places
from ..model.shape_model import Posterior, ShapeModel
from ..model.spreading import Region, spread_over
from ..thresholds import Precision

_MEAN_ERROR_PER_SD = np.sqrt(2 / np.pi)
_CANDIDATES = 350
_TARGETS = 350
_MARGIN = 0.1  # of the size
MOST_POINTS_AHEAD = 1000
_REASONS_TO_GO_ON = {
    UNUSUAL.code: "the shape is unlike those the model was built from",
    POSE_UNCERTAIN.code: "the pose is in doubt",
    SIDE_UNCERTAIN.code: "the side is in doubt",
    SIDE_CONTRADICTED.code: "the side is in doubt",
}


@dataclass(frozen=True, eq=False)
class Suggestion:
    """The places that most reduce the target's error, in the order to touch them.

    vertices, positions: those places on the posterior mean; the first is the best next point.
    expected_errors_mm: the target's expected mean distance from the true surface, now and after each.
    doubt: why the expected error is no reason to stop, if it is not.
    """

    vertices: Integers
    positions: Floats
    normal: Floats
    expected_errors_mm: Floats
    tolerance_mm: float | None
    doubt: str | None

    @property
    def position(self) -> Floats:
        return self.positions[0]

    @property
    def expected_error_mm(self) -> float:
        return float(self.expected_errors_mm[0])

    @property
    def points_needed(self) -> int | None:
        """How many more reach the tolerance; None without one, or if the points looked ahead do not."""
        enough = np.flatnonzero(self.expected_errors_mm <= (self.tolerance_mm or 0))
        return int(enough[0]) if len(enough) else None

    @property
    def tolerance_reached(self) -> bool:
        return not self.doubt and self.points_needed == 0

    @property
    def advice(self) -> str:
        now, needed = f"The expected error is {self.expected_error_mm:.2f} mm", self.points_needed
        if self.doubt:
            return f"{now}, but that is no reason to stop: {self.doubt}."
        if self.tolerance_mm is None:
            return f"{now}, and {self.expected_errors_mm[1]:.2f} mm after the next point."
        tolerance = f"the tolerance of {self.tolerance_mm:g} mm"
        if needed is None:
            ahead = len(self.positions)
            return f"{now}; {ahead} more points would give {self.expected_errors_mm[-1]:.2f} mm, short of {tolerance}."
        if needed == 0:
            return f"{now}: {tolerance} is reached."
        return f"{now}; about {needed} more point{'s' * (needed > 1)} should reach {tolerance}."


def expected_error(model: ShapeModel, target: Region = None) -> float:
    """The expected mean distance in mm of the target region from the true surface."""
    chosen = slice(None) if target is None else model.vertices_of(target)
    return float(_MEAN_ERROR_PER_SD * np.average(model.normal_sd[chosen], weights=model.mean.vertex_areas[chosen]))


def suggest_next_point(
    model: ShapeModel,
    *,
    reachable: Region = None,
    target: Region = None,
    sd: float | None = None,
    tolerance_mm: float | None = None,
    ahead: int = 50,
) -> Suggestion:
    """Among the `reachable` places, for the sake of the `target`, looking `ahead` so many points.

    sd: the pointer's precision; by default that of the points so far.
    """
    if not 1 <= ahead <= MOST_POINTS_AHEAD:
        raise InputError(f"the number of points to look ahead must be from 1 to {MOST_POINTS_AHEAD}.")
    if not all(value is None or 0 < value < np.inf for value in (sd, tolerance_mm)):
        raise InputError("the precision and the tolerance must be positive numbers of millimetres.")
    so_far = model.fit.residuals.get("points") if isinstance(model, Posterior) else None
    noise = (sd or (so_far.sd_mm if so_far else Precision.point * model.mean.size)) ** 2 + model.white_sd**2
    candidates = _clear_of_open_edges(model, spread_over(model, reachable, _CANDIDATES))
    vertices = np.concatenate([candidates, spread_over(model, target, _TARGETS)])
    places, normals, count = Places.at_vertices(vertices), model.mean.normals[vertices], len(candidates)
    covariance = model.cross_covariance(places, normals, places[:count], normals[:count]).astype(np.float32)
    variances = model.normal_sd[vertices[count:]] ** 2
    chosen, errors = [], [np.sqrt(variances).mean()]
    for _ in range(ahead):
        # A small fall in variance lowers the mean error by itself over twice the SD.
        gains = (variances**-0.5).astype(np.float32) @ covariance[count:] ** 2 / (covariance.diagonal() + noise)
        best = int(gains.argmax())
        shift = covariance[:, best] / np.float32(np.sqrt(covariance[best, best] + noise))
        covariance -= shift[:, None] * shift[:count]
        variances = np.maximum(variances - shift[count:] ** 2, 1e-12)
        chosen.append(candidates[best])
        errors.append(np.sqrt(variances).mean())
    expected = np.array(errors) * expected_error(model, target) / errors[0]
    return Suggestion(
        np.array(chosen),
        model.mean.vertices[chosen],
        model.mean.normals[chosen[0]],
        expected,
        tolerance_mm,
        _doubt(model),
    )


def _clear_of_open_edges(model: ShapeModel, vertices: Integers) -> Integers:
    """A touch that slips past the edge of a cropped model would tell nothing."""
    whole = model.prior.mean if isinstance(model, Posterior) and model.window is None else model.mean
    edge = whole.vertices[whole.boundary]
    gaps = np.linalg.norm(whole.vertices[vertices, None] - edge, axis=2).min(axis=1, initial=np.inf)
    clear = gaps > _MARGIN * whole.size
    return vertices[clear] if clear.any() else vertices


def _doubt(model: ShapeModel) -> str | None:
    if not model.calibrated:
        return "the model is not calibrated"
    if not isinstance(model, Posterior):
        return None
    for finding in model.fit.findings:
        if finding.code in _REASONS_TO_GO_ON:
            return _REASONS_TO_GO_ON[finding.code]
    landmarks = model.fit.residuals.get("landmarks")
    if landmarks and lacks_landmarks(landmarks.stray):
        return f"the landmark {landmarks.names[int(landmarks.stray.argmax())]} does not fit, so touch it again"
    return None
