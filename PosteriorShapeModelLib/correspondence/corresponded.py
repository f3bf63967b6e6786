"""Shapes in correspondence, with the account of how they came to be."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from numpy.typing import ArrayLike

from ..errors import InputError, blaming
from ..evidence.landmarks import Landmarks
from ..gaussian.description import Landmark
from ..geometry.arrays import Floats, Integers
from ..geometry.rigid import Rigid
from ..geometry.surface import Surface
from .landmark_pairing import with_shared_names

MOST_MISSED = 0.1

Scans = Mapping[str, Surface] | Sequence[Surface]
"""By name, or in a list, where they are named "1", "2" and so on. A mapping may read each one when asked."""

Picks = Landmarks | Mapping[str, ArrayLike] | None
ScanLandmarks = Mapping[str, Picks] | Sequence[Picks]
"""Named points for some of the scans: by the scan's name, or in a list as long as the scans'."""


@dataclass(frozen=True, eq=False)
class OnDemand(Mapping[str, Surface]):
    """Surfaces that are made when asked for and not kept."""

    names: Sequence[str]
    make: Callable[[str], Surface]

    def __getitem__(self, name: str) -> Surface:
        if name not in self.names:
            raise KeyError(name)
        return self.make(name)

    def __iter__(self) -> Iterator[str]:
        return iter(self.names)

    def __len__(self) -> int:
        return len(self.names)


@dataclass(frozen=True, eq=False)
class LeftOut:
    """`fit` is the template, moved and scaled onto the scan but not bent, which would hide the difference."""

    reason: str
    fit: Surface | None = None


@dataclass(frozen=True, eq=False, kw_only=True)
class Correspondence:
    """`shapes` (n×N×3) share the triangles of `template`, and each lies in its scan's frame.

    The shapes named in `mirrored` lie on their scan's mirror image in x. `distances` (n×2, mm) are
    the means from each shape to its scan and back, and `landmark_distances` lie between a scan's
    picks and the model's landmarks on its shape. After a groupwise optimisation, `pairwise` holds
    the shapes before it, and `description_lengths` the lengths before and after.

    `scan_points` (n×K×3) lie on the scans themselves, in the shapes' frames. `missed` is the share of
    the scans that lies far from the shapes, or of the shapes far from the scans. Intricate shapes
    have `gaps`: the mean squared distance from the scans near each vertex.
    """

    names: tuple[str, ...]
    shapes: Floats
    template: Surface
    mirrored: tuple[str, ...] = ()
    landmarks: Mapping[str, Landmark] = field(default_factory=dict)
    landmark_distances: Mapping[str, Mapping[str, float]] = field(default_factory=dict)
    distances: Floats | None = None
    missed: float = 0.0
    scan_points: Floats | None = None
    gaps: Floats | None = None
    posed_by_reference: bool = False
    regions: Mapping[str, Integers] = field(default_factory=dict)
    left_out: Mapping[str, LeftOut] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    pairwise: Floats | None = None
    description_lengths: tuple[float, float] | None = None

    @property
    def triangles(self) -> Integers:
        return self.template.triangles

    @property
    def holds_scans(self) -> bool:
        return self.missed <= MOST_MISSED

    def on_other_side(self) -> Correspondence:
        mirror = Rigid.mirror()
        return replace(
            self,
            shapes=mirror.rotate(self.shapes),
            template=self.template.transformed(mirror),
            mirrored=tuple(name for name in self.names if name not in self.mirrored),
            scan_points=None if self.scan_points is None else mirror.rotate(self.scan_points),
            pairwise=None if self.pairwise is None else mirror.rotate(self.pairwise),
        )

    def on_usual_side(self) -> Correspondence:
        """On the side of most scans; in a tie, on the first one's."""
        votes = 2 * len(self.mirrored) + (self.names[0] in self.mirrored)
        return self.on_other_side() if votes > len(self.names) else self


def named(
    scans: Scans, landmarks: ScanLandmarks | None, *, fewest: int = 2, notes: list[str] | None = None
) -> tuple[Mapping[str, Surface], dict[str, Landmarks]]:
    """Both by the scans' names, checked. What was done to pair the landmarks is added to `notes`."""
    if not isinstance(scans, Mapping):
        scans = {str(number): scan for number, scan in enumerate(scans, 1)}
    if len(scans) < fewest:
        raise InputError(f"at least {fewest} scans are needed, not {len(scans)}.")
    if landmarks is not None and not isinstance(landmarks, Mapping):
        if len(landmarks) != len(scans):
            raise InputError(f"there are {len(landmarks)} sets of landmarks for {len(scans)} scans.")
        landmarks = dict(zip(scans, landmarks, strict=True))
    names, checked = set(scans), {}
    for name, picks in (landmarks or {}).items():
        if name not in names:
            raise InputError(f"there are landmarks for '{name}', but no scan of that name.")
        if picks:
            with blaming(name):
                checked[name] = picks if isinstance(picks, Landmarks) else Landmarks(picks)
    checked, said = with_shared_names(checked)
    if notes is not None:
        notes += said
    return scans, checked
