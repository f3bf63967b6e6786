"""Which training shapes are one person's, and of which side each is."""

from __future__ import annotations

import re
from collections.abc import Sequence

import numpy as np
from scipy.spatial.distance import pdist, squareform

from ..findings import Finding, FindingKind
from ..gaussian.subject_groups import related_groups
from ..geometry.arrays import Floats, Integers
from ..model.shape_model import Prior
from ..thresholds import Statistics
from ..training.training_record import believed_pairs, likeness_coordinates, named_pairs, scan_records, training_names
from ..training.variables import joined_people

PEOPLE_BY_LIKENESS = FindingKind(
    "people-by-likeness",
    "warning",
    "Many shapes are as alike as two sides of one person, so the {shapes} shapes count as {people} people. "
    "A column 'person' in the table states who is who.",
)
NAMES_NOT_PAIRS = FindingKind(
    "names-not-pairs",
    "warning",
    "Scans whose names differ only in left and right are no more alike than strangers, so they count as different "
    "people. A column 'person' in the table states who is who.",
)

_SIDE_WORD = re.compile(r"(?<![a-z])(l|r|lt|rt|left|right)(?![a-z])")


def people_of(model: Prior, shapes: Floats) -> tuple[Integers, list[Finding]]:
    """A number for each training shape's person, and a finding if that rests on the shapes alone."""
    known = model.description.records.get("variables", {})
    if known.get("people"):
        return joined_people(known["people"]), []
    names = training_names(model)
    partners, pairs = list(range(len(names))), believed_pairs(model)
    findings = [NAMES_NOT_PAIRS()] if not pairs and any(named_pairs(names)) else []
    for left, right in pairs:
        partners[right] = left
    people = joined_people(partners, known.get("rows") or partners)
    with_lookalikes = joined_people(people, related_groups(shapes, model.mean))
    if people.max() - with_lookalikes.max() <= max(
        Statistics.chance_lookalikes, Statistics.chance_lookalike_share * len(names)
    ):
        return people, findings
    with_lookalikes = joined_people(with_lookalikes, _nearest_singles(model, with_lookalikes))
    return with_lookalikes, [*findings, PEOPLE_BY_LIKENESS(shapes=len(names), people=int(with_lookalikes.max()) + 1)]


def _nearest_singles(model: Prior, people: Integers) -> Integers:
    """In a cohort of pairs, two shapes that are left over and each other's nearest are a pair too."""
    distances = squareform(pdist(likeness_coordinates(model)))
    np.fill_diagonal(distances, np.inf)
    nearest, own, single = distances.argmin(axis=1), np.arange(len(people)), np.bincount(people)[people] == 1
    return np.where(single & single[nearest] & (nearest[nearest] == own), np.minimum(own, nearest), own)


def sides_of(model: Prior) -> list[str | None]:
    """From the mirroring at the build, or else from the names. None where neither tells."""
    named = _sides_by_name(training_names(model))
    mirrored = [bool(scan.get("mirrored")) for scan in scan_records(model)]
    if len(set(mirrored)) < 2:
        return named
    votes = [(side == "left") != flipped for side, flipped in zip(named, mirrored, strict=True) if side]
    if model.description.side is None and len(set(votes)) != 1:
        return ["other side" if flipped else "model's side" for flipped in mirrored]
    model_is_left = model.description.side == "left" if model.description.side else votes[0]
    return ["left" if model_is_left != flipped else "right" for flipped in mirrored]


def _sides_by_name(names: Sequence[str]) -> list[str | None]:
    sides: list[str | None] = []
    for name in names:
        letters = {word[0] for word in _SIDE_WORD.findall(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())}
        sides.append({"l": "left", "r": "right"}[letters.pop()] if len(letters) == 1 else None)
    for left, right in named_pairs(names):
        sides[left], sides[right] = "left", "right"
    return sides
