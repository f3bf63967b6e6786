"""From scans to a calibrated model."""

from __future__ import annotations

import re
import warnings
from typing import Any

import numpy as np

from ..correspondence.corresponded import Correspondence, Scans
from ..correspondence.finding import find_correspondence
from ..errors import InputError
from ..geometry.arrays import Floats, norm_rows
from ..geometry.rigid import fit_rigid
from ..model.shape_model import Prior
from ..progress import Progress, silent
from .raw_scans import kept_of_scans
from .sides import with_side_difference
from .training import train_model
from .training_record import centroid_size

_SHARED_FRAME = 0.5  # the mean distance between the shapes and their plain average, over the size
_OTHER_SIDE = {"left": "right", "right": "left"}
_SIDE_IN_NAME = re.compile(r"(?<![a-z0-9])(l|r)(?![a-z0-9])|(?<![a-z])(left|right)(?![a-z])")


def build_model(
    scans: Scans, *, side: str | None = None, remove_size: bool = False, progress: Progress = silent, **options: Any
) -> Prior:
    """`find_correspondence`, which takes the other options (such as `landmarks`), then `model_from`.

    Each note, and each scan left out, gives a warning. `model.description.records["build"]` has the account.
    """
    check_side(side)
    found = find_correspondence(scans, progress=progress, **options)
    for name, out in found.left_out.items():
        warnings.warn(f"{name} was left out of the model: {out.reason}.", stacklevel=2)
    for note in found.notes:
        warnings.warn(note, stacklevel=2)
    return model_from(found, side=side, remove_size=remove_size, progress=progress)


def model_from(
    found: Correspondence, *, side: str | None = None, remove_size: bool = False, progress: Progress = silent
) -> Prior:
    """The model, calibrated if it holds its scans. It lies where they do if they share a frame, else as the template.

    `side` is "left" or "right". Where the scans' names tell their sides, the model is made of that
    side; otherwise it states the side of the shapes as they are.
    """
    check_side(side)
    named_side = side_by_names(found)
    if side and named_side == _OTHER_SIDE[side]:
        found = found.on_other_side()
    shapes, held_out, points = found.shapes, found.pairwise, found.scan_points
    if remove_size:
        sizes = np.array([found.template.with_vertices(shape).size for shape in shapes])
        scales = (sizes.mean() / sizes)[:, None, None]
        shapes, (held_out, points) = shapes * scales, (None if a is None else a * scales for a in (held_out, points))
    model = train_model(
        shapes, found.triangles, landmarks=found.landmarks, held_out=held_out, gaps=found.gaps, progress=progress
    )
    model = model.transformed(fit_rigid(model.mean.vertices, _usual_place(found)))
    model = model.with_description(
        side=side or named_side,
        calibration=model.description.calibration if found.holds_scans else None,
        regions=dict(found.regions),
        records={**model.description.records, "build": {**_record(found), "size_removed": remove_size}},
        arrays={
            **model.description.arrays,
            **({} if held_out is None else {"held_out": held_out.astype(np.float32)}),
            **({} if points is None else kept_of_scans(model, shapes, points)),
        },
    )
    return with_side_difference(model)


def _usual_place(found: Correspondence) -> Floats:
    """Vertices to lay the mean on: the shapes' plain average if they share a frame, or else the template's."""
    shapes = [shape for name, shape in zip(found.names, found.shapes, strict=True) if name not in found.mirrored]
    if found.posed_by_reference or len(shapes) < 2:
        return found.template.vertices
    average = np.divide(sum(shapes), len(shapes))
    apart = np.mean([norm_rows(shape - average).mean() for shape in shapes])
    return average if apart < _SHARED_FRAME * found.template.size else found.template.vertices


def _record(found: Correspondence) -> dict[str, object]:
    scans: list[dict[str, object]] = [{"name": name, "mirrored": name in found.mirrored} for name in found.names]
    for index, (name, scan) in enumerate(zip(found.names, scans, strict=True)):
        scan["centroid_size_mm"] = centroid_size(found.shapes[index])
        if found.distances is not None:
            scan["surface_distances_mm"] = found.distances[index].tolist()
        if name in found.landmark_distances:
            scan["landmark_distances_mm"] = dict(found.landmark_distances[name])
    return {
        "scans": scans,
        "left_out": {name: out.reason for name, out in found.left_out.items()},
        "landmarks_guided": bool(found.landmarks) and found.distances is not None,
        "description_lengths": found.description_lengths and list(found.description_lengths),
        "missed": found.missed,
        "intricate": found.gaps is not None,
        "notes": list(found.notes),
    }


def check_side(side: str | None) -> None:
    if side is not None and side not in _OTHER_SIDE:
        raise InputError(f"the side must be left or right, not '{side}'.")


def side_by_names(found: Correspondence) -> str | None:
    """The shapes' side, if most names hold a side (as in "07_L" or "RightFemur") and they agree with the shapes."""
    votes = []
    for name in found.names:
        words = re.sub(r"(?<=[a-z0-9])(?=[A-Z])", " ", name).lower()
        letters = {match[0][0] for match in _SIDE_IN_NAME.finditer(words)}
        if len(letters) == 1:
            votes.append(("l" in letters) != (name in found.mirrored))
    if len(votes) <= len(found.names) / 2 or 0.1 < np.mean(votes) < 0.9:
        return None
    return "left" if np.mean(votes) > 0.5 else "right"
