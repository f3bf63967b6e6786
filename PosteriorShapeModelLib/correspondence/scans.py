"""Checking and cleaning the scans before any long work, and choosing among them."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from ..errors import InputError, blaming
from ..evidence.landmarks import Landmarks
from ..geometry.arrays import Floats
from ..geometry.cleaning import clean, holes_filled, without_caps
from ..geometry.connectivity import topology
from ..geometry.surface import Surface
from ..progress import Progress
from .landmark_transfer import check_on_surface
from .workers import Workers

_SIZES_MM = (0.6, 2000.0)  # a stapes is larger than the first, and a femur in metres smaller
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
) -> list[Scan]:
    scans = []
    for scan in pool.each(
        partial(
            prepare, name, sources.get(name, name), surfaces[name], picks.get(name), folder / f"{number}.npz", posed
        )
        for number, name in enumerate(surfaces)
    ):
        scans.append(scan)
        progress("Checking scans", len(scans), len(surfaces))
    return scans


def prepare(
    name: str, source: str, surface: Surface, landmarks: Landmarks | None, file: Path, posed: bool = False
) -> Scan:
    with blaming(source):
        whole = clean(surface)
        check_size(whole)
    if landmarks:
        check_on_surface(landmarks, surface, source)
    opened = whole if posed else without_caps(whole)
    try:
        np.savez(file, vertices=opened.vertices, triangles=opened.triangles)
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
    if not _SIZES_MM[0] < surface.size < _SIZES_MM[1]:
        unit = "metres" if surface.size < 1 else "micrometres"
        across = np.ptp(surface.vertices, axis=0).max()
        raise InputError(
            f"the surface is {across:.3g} mm across, so it seems to be in {unit}; scale it to millimetres."
        )


def check_same_unit(extents: Mapping[str, float]) -> None:
    usual = float(np.quantile(list(extents.values()), 0.5, method="higher"))
    source, ratio = max(((source, own / usual) for source, own in extents.items()), key=lambda it: abs(np.log(it[1])))
    if not 1 / _WIDEST_RATIO < ratio < _WIDEST_RATIO:
        raise InputError(
            f"{source}: the surface is {ratio:.2g} times the size of the others; check that all are in millimetres."
        )


def by_typicality(scans: Sequence[Scan]) -> list[Scan]:
    """The best reference first: of usual proportions, whole, without spurious handles, and with landmarks."""
    proportions = np.array([scan.proportions for scan in scans])
    topologies = np.array([scan.topology for scan in scans])
    flaws = np.abs(topologies - np.quantile(topologies, 0.25, axis=0, method="lower")).sum(axis=1)
    costs = np.abs(proportions - np.median(proportions, axis=0)).mean(axis=1) + 0.2 * flaws
    costs -= [0.05 * (len(scan.landmarks) >= 3) for scan in scans]
    return [scans[index] for index in np.lexsort(([scan.digest for scan in scans], costs.round(9)))]


def repeats(scans: Sequence[Scan]) -> dict[str, str]:
    """For each scan that repeats an earlier one, that one's name."""
    first: dict[str, str] = {}
    return {scan.name: name for scan in scans if (name := first.setdefault(scan.digest, scan.name)) != scan.name}
