"""What a model remembers of the scans that it was built from."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ..geometry.arrays import Floats, norm_rows
from ..model.shape_model import Prior
from ..thresholds import Statistics

_LEFT_TO_RIGHT = {"left": "right", "l": "r"}


def scan_records(model: Prior) -> list[dict[str, Any]]:
    """One for each row of the scores; empty ones if the model was not built here."""
    count = 0 if model.scores is None else len(model.scores)
    scans = model.description.records.get("build", {}).get("scans", [])
    return list(scans) if len(scans) == count else [{} for _ in range(count)]


def missed_share(model: Prior) -> float:
    """Of the surface, where the training shapes and their raw scans lie far apart; zero if that is not known."""
    return float(model.description.records.get("build", {}).get("missed", 0.0))


def training_names(model: Prior) -> list[str]:
    """Distinct names for the training shapes: their files' stems, or else their numbers."""
    names = [str(scan.get("name") or number) for number, scan in enumerate(scan_records(model), 1)]
    distinct = len({name.casefold() for name in names}) == len(names)
    return names if distinct else [f"{number}-{name}" for number, name in enumerate(names, 1)]


def named_pairs(names: Sequence[str]) -> Iterator[tuple[int, int]]:
    """The positions of names that differ only in their side, as C01LFE and C01RFE, or 07/left and 07/right."""
    positions = {name.casefold(): position for position, name in enumerate(names)}
    for name, position in positions.items():
        others = {name}
        for left, right in _LEFT_TO_RIGHT.items():  # in turn, since a name may say its side both ways
            for own in list(others):
                others |= {own[: found.start()] + right + own[found.end() :] for found in re.finditer(left, own)}
                others.add(own.replace(left, right))
        for other in sorted(others & positions.keys() - {name}):
            yield position, positions[other]


def believed_pairs(model: Prior) -> list[tuple[int, int]]:
    """The named pairs, or none if they are hardly more alike than strangers: each side may have its own numbering."""
    pairs = list(named_pairs(training_names(model)))
    if len(pairs) < Statistics.fewest_named_pairs:
        return pairs
    left, right = likeness_coordinates(model)[np.array(pairs).T]
    distances = np.array([norm_rows(right - own) for own in left])
    nearer_share = (distances < distances.diagonal()[:, None]).sum(axis=1).mean() / (len(pairs) - 1)
    return pairs if nearer_share <= Statistics.most_nearer_share else []


def likeness_coordinates(model: Prior) -> Floats:
    """Of the training shapes. One person's lie close, since the detail counts beside the large modes."""
    return np.asarray(model.scores) * model.variances**0.25


def centroid_size(vertices: Floats) -> float:
    """As morphometrics defines it: the root of the summed squared distances from the vertices' mean."""
    return float(np.linalg.norm(vertices - vertices.mean(axis=0)))


def centroid_sizes(model: Prior) -> Floats:
    """Of the training shapes at their scans' size. NaN if the build removed that without recording it."""
    if model.description.records.get("build", {}).get("size_removed"):
        return np.array([scan.get("centroid_size_mm", np.nan) for scan in scan_records(model)])
    scores = np.zeros((0, model.rank)) if model.scores is None else model.scores
    return np.array([centroid_size(model.mean.vertices + model.displacement(row)) for row in scores])
