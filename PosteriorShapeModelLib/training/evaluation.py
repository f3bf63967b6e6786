"""A model's quality as plain numbers. Distances run to surfaces, so a slide along one is no error."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
from scipy.special import ndtri

from ..correspondence.corresponded import MOST_MISSED
from ..errors import InputError
from ..gaussian.subject_groups import related_groups
from ..geometry.arrays import Floats, Integers, dot_rows
from ..geometry.rigid import fit_rigid
from ..geometry.surface import Surface
from ..model.shape_model import Prior, ShapeModel
from ..progress import Progress, silent
from .training_record import missed_share, scan_records, training_names
from .trials import CANDIDATES, Task, TaskScore, try_completions

MOST_SHAPES_TESTED = 40
_FEWEST_GROUPS = 3
_MOST_MODE_COUNTS = 12
_VERTICES_MEASURED = 600
_SAMPLES = 40
_NEIGHBOURS_MEASURED = 2
_USUAL_POINTS = 30


@dataclass(frozen=True)
class Curve:
    """A measure for each number of modes, with its standard error."""

    modes: list[int]
    values: list[float]
    errors: list[float]

    @classmethod
    def of_means(cls, modes: Integers, trials: Floats) -> Curve:
        errors = trials.std(axis=0, ddof=1) / np.sqrt(len(trials))
        return cls(modes.tolist(), trials.mean(axis=0).tolist(), errors.tolist())


@dataclass(frozen=True)
class LandmarkDistances:
    """From where a landmark was picked on each scan to where the correspondence carries it."""

    name: str
    scans: int
    mean_mm: float
    least_mm: float
    largest_mm: float


@dataclass(frozen=True, eq=False)
class Evaluation:
    """compactness: the share of the variance in the first modes.

    generalisation: mm from a left-out shape's reconstruction to its surface.
    specificity: mm from a random instance to the nearest training surface.
    scores: for each of `names`, its coefficients in standard deviations.
    notes: what was left out and why, and what to bear in mind.
    scan_distances_mm: from the training shapes to their raw scans and back, as the build measured them.
    """

    compactness: Curve
    generalisation: Curve | None = None
    specificity: Curve | None = None
    landmarks: list[LandmarkDistances] = field(default_factory=list)
    completions: list[TaskScore] = field(default_factory=list)
    names: list[str] = field(default_factory=list)
    scores: list[list[float]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    scan_distances_mm: list[float] | None = None

    def as_dict(self) -> dict[str, Any]:
        """JSON values, without the errors at each vertex."""
        plain = asdict(self)
        plain["completions"] = [
            {key: None if value != value else value for key, value in entry.items() if key != "vertex_errors_mm"}
            | {"verdict": completion.verdict}
            for entry, completion in zip(plain["completions"], self.completions, strict=True)
        ]
        return plain


def usual_tasks(model: ShapeModel) -> list[Task]:
    names = tuple(model.description.landmarks)
    if len(names) < 3:
        return [Task(points=_USUAL_POINTS)]
    return [Task(landmarks=names), Task(landmarks=names, points=_USUAL_POINTS)]


def evaluate(model: ShapeModel, tasks: Sequence[Task] | None = None, *, progress: Progress = silent) -> Evaluation:
    """Everything that the model's training shapes can tell of it. `tasks` default to `usual_tasks`."""
    if not isinstance(model, Prior):
        raise InputError("this is a posterior; evaluate the model that it came from.")
    if not model.rank:
        raise InputError("the model has no modes to evaluate.")
    if model.scores is None:
        if tasks:
            raise InputError("the model does not hold its training shapes, so none can be left out and completed.")
        note = "The model does not hold its training shapes, so only its compactness and modes can be shown."
        return Evaluation(_compactness(model), notes=[note])
    tasks = usual_tasks(model) if tasks is None else tasks
    for task in tasks:
        task.known_part(model)
    shapes, names = model.training_shapes, training_names(model)
    groups = related_groups(shapes, model.mean)
    unseen = _as_unseen(model, shapes)
    tested = np.unique(np.arange(MOST_SHAPES_TESTED) * len(shapes) // MOST_SHAPES_TESTED)
    can_leave_out = groups.max() + 1 >= _FEWEST_GROUPS
    return Evaluation(
        _compactness(model),
        _generalisation(model, unseen, tested, groups, progress) if can_leave_out else None,
        _specificity(model, shapes, progress),
        _landmark_distances(model),
        try_completions(model, tasks, unseen, tested, groups, names, progress) if can_leave_out and tasks else [],
        names,
        model.scores.tolist(),
        _notes(model, groups, len(tested)),
        _scan_distances(model),
    )


def _as_unseen(model: Prior, shapes: Floats) -> Floats:
    """The training shapes as they were before any groupwise optimisation made them look alike."""
    before = model.description.arrays.get("held_out")
    if before is None or before.shape != shapes.shape:
        return shapes
    misfits = [np.abs(fit_rigid(before[0], shapes[0], mirror=m)(before[0]) - shapes[0]).sum() for m in (False, True)]
    mirror = bool(misfits[1] < misfits[0])  # the model may have been mirrored since
    return np.array([fit_rigid(own, shape, mirror=mirror)(own) for own, shape in zip(before, shapes, strict=True)])


def _notes(model: Prior, groups: Integers, tested: int) -> list[str]:
    count, people = len(groups), int(groups.max()) + 1
    missed = missed_share(model)
    candidates = {
        f"The training shapes and their scans lie far apart on {missed:.0%} of the surface.": missed > MOST_MISSED,
        "The model is not calibrated, so its intervals are probably too narrow.": not model.calibrated,
        f"Leaving shapes out needs at least {_FEWEST_GROUPS} unrelated ones.": people < _FEWEST_GROUPS,
        f"The {count} shapes fall into {people} groups of similar ones, as one person's two sides would; "
        "each group was left out as a whole.": people < count,
        f"{tested} of the {count} training shapes were left out in turn.": tested < count,
        f"The model keeps {model.rank} modes of {count} shapes. The shapes were rebuilt from those, without their "
        "finer detail, so the errors here are too low.": model.rank < people - 1,
    }
    return [note for note, applies in candidates.items() if applies]


def _mode_counts(most: int) -> Integers:
    """From none to all, closer together at the start, where the curves bend."""
    if most <= _MOST_MODE_COUNTS:
        return np.arange(most + 1)
    return np.unique(np.append(0, np.geomspace(1, most, _MOST_MODE_COUNTS).round()).astype(int))


def _measured(mean: Surface) -> Integers:
    on_surface = np.flatnonzero(mean.vertex_areas > 0)
    return np.random.default_rng(0).permutation(on_surface)[:_VERTICES_MEASURED]


def _compactness(model: Prior) -> Curve:
    """The errors are the jackknife's, and zero without training shapes."""
    shares, errors = model.variances.cumsum() / model.variances.sum(), np.zeros(model.rank)
    if model.scores is not None and (count := len(model.scores)) > 2:
        offsets = (model.scores - model.scores.mean(axis=0)) * np.sqrt(model.variances)
        scatter = offsets.T @ offsets
        left_out = offsets[np.unique(np.arange(64) * count // 64)]
        sums = np.cumsum(
            [np.linalg.eigvalsh(scatter - np.outer(o, o) * count / (count - 1))[::-1] for o in left_out], 1
        )
        errors = (sums / sums[:, -1:].clip(1e-300)).std(axis=0) * np.sqrt(count - 1)
    return Curve(list(range(1, model.rank + 1)), shares.tolist(), errors.tolist())


def _generalisation(model: Prior, unseen: Floats, tested: Integers, groups: Integers, progress: Progress) -> Curve:
    assert model.scores is not None
    sds, vertices = np.sqrt(model.variances), _measured(model.mean)
    training, directions = model.scores * sds, model.vertex_basis[vertices] / sds
    modes = _mode_counts(min(model.rank, len(groups) - int(np.bincount(groups).max()) - 1))
    errors = []
    for done, index in enumerate(tested, 1):
        truth, others = model.mean.with_vertices(unseen[index]), training[groups != groups[index]]
        centre = others.mean(axis=0)
        axes = np.linalg.svd(others - centre, full_matrices=False)[2]
        steps = (axes @ (model.coefficients(truth) * sds - centre))[:, None] * axes
        reached = centre + np.vstack([np.zeros_like(centre), steps.cumsum(axis=0)])[modes]
        rebuilt = model.mean.vertices[vertices] + np.tensordot(reached, directions, (1, 2))
        errors.append(truth.closest(rebuilt, CANDIDATES).distances.reshape(len(modes), -1).mean(axis=1))
        progress("Generalisation", done, len(tested))
    return Curve.of_means(modes, np.array(errors))


def _specificity(model: Prior, shapes: Floats, progress: Progress) -> Curve:
    """Offsets along the normals shortlist each sample's nearest shapes; true distances then decide."""
    vertices, modes = _measured(model.mean), _mode_counts(model.rank)[1:]
    mean, normals = model.mean.vertices[vertices], model.mean.normals[vertices]
    # One draw from each equal share of every mode's bell curve steadies the mean of so few samples.
    shares = np.tile((np.arange(_SAMPLES) + 0.5)[:, None, None] / _SAMPLES, (1, 1, model.rank))
    draws = ndtri(np.random.default_rng(0).permuted(shares, axis=0)) * (np.arange(model.rank) < modes[:, None])
    samples = mean + np.tensordot(draws.reshape(-1, model.rank), model.vertex_basis[vertices], (1, 2))
    heights = dot_rows(shapes[:, vertices] - mean, normals)
    rough = np.array([np.abs(heights - height).mean(axis=1) for height in dot_rows(samples - mean, normals)])
    shortlists = rough.argsort(axis=1)[:, :_NEIGHBOURS_MEASURED]
    nearest, listed = np.full(len(samples), np.inf), np.unique(shortlists)
    for done, index in enumerate(listed, 1):
        near = (shortlists == index).any(axis=1)
        distances = model.mean.with_vertices(shapes[index]).closest(samples[near], CANDIDATES).distances
        nearest[near] = np.minimum(nearest[near], distances.reshape(-1, len(vertices)).mean(axis=1))
        progress("Specificity", done, len(listed))
    return Curve.of_means(modes, nearest.reshape(_SAMPLES, -1))


def _scan_distances(model: Prior) -> list[float] | None:
    measured = [scan["surface_distances_mm"] for scan in scan_records(model) if "surface_distances_mm" in scan]
    return np.mean(measured, axis=0).tolist() if measured else None


def _landmark_distances(model: Prior) -> list[LandmarkDistances]:
    scans = [scan.get("landmark_distances_mm", {}) for scan in scan_records(model)]
    by_name = {name: [scan[name] for scan in scans if name in scan] for name in model.description.landmarks}
    return [
        LandmarkDistances(name, len(found), float(np.mean(found)), min(found), max(found))
        for name, found in by_name.items()
        if found
    ]
