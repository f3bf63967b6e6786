"""Checking and cleaning the scans before any long work, and choosing among them."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import InputError, NothingThere, Problems, blaming
from ..evidence.landmarks import Landmarks
from ..geometry.arrays import Floats
from ..geometry.cleaning import clean, holes_filled, without_caps
from ..geometry.connectivity import topology
from ..geometry.surface import Surface
from ..progress import Progress
from .landmark_transfer import check_on_surface
from .pieces import main_and_small, pieces_of
from .workers import Workers

_LEAST_ACROSS_MM = 0.7  # no human bone is this long in metres, and an ant's head is longer
_LARGEST_SIZE_MM = 2000.0
_WIDEST_RATIO = 5.0


@dataclass(frozen=True, eq=False)
class Scan:
    """What is remembered of a scan. Its clean surface waits in a file, so that hundreds fit in memory.

    `source` is what messages call it, `digest` tells its content from any other, and `proportions`
    are the logarithms of its extent and of its spread along its principal axes.
    """

    name: str
    source: str
    digest: str
    file: Path
    landmarks: Mapping[str, Floats]
    proportions: Floats
    topology: tuple[int, int, int]
    capped: bool
    posed: bool

    def load(self) -> Surface:
        with np.load(self.file) as stored:
            return Surface(stored["vertices"], stored["triangles"])

    def small_pieces(self) -> list[Surface]:
        """What `load` leaves out."""
        with np.load(self.file) as stored:
            return pieces_of(Surface(stored["small_vertices"], stored["small_triangles"]))


def digest_of(*parts: np.ndarray | str) -> str:
    digest = hashlib.sha256()
    for part in parts:
        digest.update(part.encode() if isinstance(part, str) else part.tobytes())
    return digest.hexdigest()[:24]


def prepare_all(
    surfaces: Mapping[str, Surface],
    picks: Mapping[str, Landmarks],
    sources: Mapping[str, str],
    folder: Path,
    pool: Workers,
    progress: Progress,
    *,
    posed: bool = False,
    absent: dict[str, str] | None = None,
) -> list[Scan]:
    """All that is wrong is refused at once. With `absent`, a few scans that hold nothing go there, with the reason."""
    scans, problems = [], Problems()
    empty: dict[str, str] = {}

    def calls() -> Iterator[Callable[[], Scan | InputError]]:
        for number, name in enumerate(surfaces):
            try:
                given = name, sources.get(name, name), surfaces[name], picks.get(name), folder / f"{number}.npz", posed
                yield partial(_prepared_or_refused, *given)
            except NothingThere as error:
                empty[name] = str(error)
            except InputError as error:
                problems.add(str(error))

    for done, result in enumerate(pool.each(calls()), 1):
        if isinstance(result, InputError):
            problems.add(str(result))
        else:
            scans.append(result)
        progress("Checking scans", done, len(surfaces) - len(empty))
    if absent is None or len(surfaces) - len(empty) < max(2, len(empty)):
        problems.messages += empty.values()
    else:
        absent |= {name: told.removeprefix(f"{sources.get(name, name)}: ").rstrip(".") for name, told in empty.items()}
    if problems.messages and scans:
        with problems.gathering():
            check_same_unit({scan.source: np.exp(scan.proportions[0]) for scan in scans})
    problems.refuse()
    return scans


def _prepared_or_refused(*arguments: Any) -> Scan | InputError:
    try:
        return prepare(*arguments)
    except InputError as error:
        return error


def prepare(
    name: str, source: str, surface: Surface, landmarks: Landmarks | None, file: Path, posed: bool = False
) -> Scan:
    with blaming(source):
        whole, small = main_and_small(clean(surface, smallest_piece=0))
        check_size(whole)
    if landmarks:
        check_on_surface(landmarks, surface, source)
    opened = whole if posed else without_caps(whole)
    try:
        np.savez(
            file,
            vertices=opened.vertices,
            triangles=opened.triangles,
            small_vertices=small.vertices,
            small_triangles=small.triangles,
        )
    except OSError as error:  # a full disk names no file, and this need not be the output's disk
        raise OSError(error.errno, error.strerror, str(file)) from error
    spreads = np.linalg.eigvalsh(np.cov(opened.vertices.T, aweights=opened.vertex_areas))
    return Scan(
        name=name,
        source=source,
        digest=digest_of(surface.vertices, surface.triangles),
        file=file,
        landmarks=dict(landmarks.positions) if landmarks else {},
        proportions=np.log([opened.area, *np.maximum(spreads, 1e-6 * spreads.max())]) / 2,
        topology=topology(holes_filled(opened)),
        capped=opened is not whole,
        posed=posed,
    )


def check_size(surface: Surface) -> None:
    across = np.ptp(surface.vertices, axis=0).max()
    if across < _LEAST_ACROSS_MM or surface.size > _LARGEST_SIZE_MM:
        unit = "metres" if across < _LEAST_ACROSS_MM else "micrometres"
        raise InputError(
            f"the surface is {across:.3g} mm across, so it seems to be in {unit}; scale it to millimetres."
        )


def check_same_unit(extents: Mapping[str, float]) -> None:
    usual, problems = float(np.quantile(list(extents.values()), 0.5, method="higher")), Problems()
    for source, own in extents.items():
        if not 1 / _WIDEST_RATIO < (ratio := own / usual) < _WIDEST_RATIO:
            problems.add(
                f"{source}: the surface is {ratio:.2g} times the size of the others; check that all are in millimetres."
            )
    problems.refuse()


def by_typicality(scans: Sequence[Scan]) -> list[Scan]:
    """The best reference first: of usual proportions, whole, without spurious handles, and with landmarks."""
    proportions = np.array([scan.proportions for scan in scans])
    topologies = np.array([scan.topology for scan in scans])
    usual = np.quantile(topologies, 0.25, axis=0, method="lower")
    flaws = (np.abs(topologies - usual) / np.maximum(usual, 1)).sum(axis=1)
    costs = np.abs(proportions - np.median(proportions, axis=0)).mean(axis=1) + 0.2 * flaws
    costs -= [0.05 * (len(scan.landmarks) >= 3) for scan in scans]
    return [scans[index] for index in np.lexsort(([scan.digest for scan in scans], costs.round(9)))]


def repeats(scans: Sequence[Scan]) -> dict[str, str]:
    """For each scan that repeats an earlier one, that one's name."""
    first: dict[str, str] = {}
    return {scan.name: name for scan in scans if (name := first.setdefault(scan.digest, scan.name)) != scan.name}
