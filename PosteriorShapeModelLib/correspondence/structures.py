"""Several structures of each scan in one mesh, so that one can be predicted from another."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ..errors import InputError, blaming
from ..geometry.arrays import Floats
from ..geometry.cleaning import clean, without_caps
from ..geometry.connectivity import joined
from ..geometry.rigid import Rigid, fit_rigid
from ..geometry.surface import Surface
from ..progress import Progress, silent
from .corresponded import Correspondence, LeftOut, OnDemand, ScanLandmarks, Scans, named
from .finding import FEWEST_VERTICES, NOT_HELD, check_vertex_count, find_correspondence
from .landmark_transfer import carry_landmarks
from .meshing import VERTEX_COUNTS, is_thin_walled
from .pieces import main_and_small
from .resuming import Arrays, Cache
from .scan_fit import sided
from .scans import digest_of

_VERTICES_FOR_POSE = 2000


def whole_scans(structures: Mapping[str, Mapping[str, Surface]]) -> Mapping[str, Surface]:
    """Each scan's structures as one surface."""
    names = list(next(iter(structures.values())))
    return OnDemand(names, lambda name: joined([scans[name] for scans in structures.values()]))


def find_joint_correspondence(
    structures: Mapping[str, Scans],
    *,
    landmarks: ScanLandmarks | None = None,
    vertices: int | None = None,
    groupwise: bool = False,
    cache: Cache | None = None,
    sources: Mapping[str, str] | None = None,
    workers: int | None = None,
    progress: Progress = silent,
) -> Correspondence:
    """As `find_correspondence`, with a region for each structure; they share the `vertices` by area.

    Without `vertices` they share 5,000, but a thin-walled one takes as many as it needs.
    Each structure has its surface in every scan. All together decide a scan's pose and side, which
    one alone, such as a patella, may not; then each is registered by itself.
    """
    check_vertex_count(vertices)
    parts = {structure: named(scans, None)[0] for structure, scans in structures.items()}
    if len(parts) < 2 or len({frozenset(scans) for scans in parts.values()}) > 1:
        raise InputError("a joint model needs at least two structures, each with a surface in every scan.")
    on_pairing: list[str] = []
    wholes, picks = named(whole_scans(parts), landmarks, notes=on_pairing)
    find = partial(find_correspondence, sources=sources, workers=workers)
    cache = {} if cache is None else cache
    together = find(wholes, landmarks=picks, vertices=_VERTICES_FOR_POSE, cache=_Shelf(cache, ""), progress=progress)
    poses = {
        name: fit_rigid(shape, together.template.vertices)
        for name, shape in zip(together.names, together.shapes, strict=True)
    }
    sides = {name: sided(name in together.mirrored) for name in poses}

    def posed(structure: str, name: str) -> Surface:
        with blaming((sources or {}).get(name, name)):
            main, small = main_and_small(clean(parts[structure][name], smallest_piece=0))
        own = joined([without_caps(main, neighbours=wholes[name].vertices), small])
        return own.transformed(poses[name] @ sides[name])

    # The shares come from the cache if they can, or an added scan would change every template.
    shelf = _Shelf(cache, f"{vertices} {list(parts)}")
    key = digest_of(together.template.vertices)
    if not (shares := shelf.get(key)):
        own = [posed(structure, together.names[0]) for structure in parts]
        shares = {"areas": np.array([s.area for s in own]), "thin": np.array([is_thin_walled(s) for s in own])}
        shelf[key] = shares
    counts = np.diff(
        np.round((vertices or VERTEX_COUNTS[0]) * np.cumsum([0, *shares["areas"]]) / shares["areas"].sum())
    )
    found = {
        structure: find(
            OnDemand(together.names, partial(posed, structure)),
            vertices=None if thin and not vertices else max(int(count), FEWEST_VERTICES),
            groupwise=groupwise,
            posed=True,
            cache=_Shelf(cache, structure),
            progress=partial(_of_structure, progress, structure),
        )
        for structure, count, thin in zip(parts, counts, shares["thin"], strict=True)
    }
    guides = {name: {n: sides[name](p) for n, p in picks[name].positions.items()} for name in poses if name in picks}
    return _combined(replace(together, notes=(*on_pairing, *together.notes)), found, poses, guides)


def _combined(
    together: Correspondence,
    found: Mapping[str, Correspondence],
    poses: Mapping[str, Rigid],
    picks: Mapping[str, Mapping[str, Floats]],
) -> Correspondence:
    left_out = dict(together.left_out)
    for structure, part in found.items():
        for name, out in part.left_out.items():
            fit = out.fit and out.fit.transformed((poses[name] @ sided(name in together.mirrored)).inverse)
            left_out[name] = LeftOut(f"in {structure}, {out.reason}", fit)
    names = tuple(name for name in together.names if name not in left_out)
    if len(names) < 2:
        raise InputError("fewer than two scans have a good fit for every structure.")
    parts = list(found.values())

    def in_scan_frames(stacks: Sequence[Floats]) -> Floats:
        rows = ([stack[part.names.index(name)] for part, stack in zip(parts, stacks, strict=True)] for name in names)
        return np.array([poses[name].inverse(np.vstack(row)) for name, row in zip(names, rows, strict=True)])

    shapes, template = in_scan_frames([part.shapes for part in parts]), joined([part.template for part in parts])
    carried = carry_landmarks(template, dict(zip(names, shapes, strict=True)), picks)
    sizes = [len(part.template.vertices) for part in parts]
    before = [part.pairwise for part in parts if part.pairwise is not None]
    points = [
        part.scan_points[:, : part.scan_points.shape[1] * size // sum(sizes)]
        for part, size in zip(parts, sizes, strict=True)
        if part.scan_points is not None
    ]
    gaps = [np.zeros(size) if part.gaps is None else part.gaps for part, size in zip(parts, sizes, strict=True)]
    on_wholes = [note for note in together.notes if not note.startswith(NOT_HELD)]  # its mesh only found the pose
    lengths = np.sum([part.description_lengths or (0, 0) for part in parts], axis=0)
    distances = [part.distances[list(map(part.names.index, names))] for part in parts if part.distances is not None]
    return Correspondence(
        names=names,
        shapes=shapes,
        template=template,
        mirrored=tuple(name for name in together.mirrored if name in names),
        landmarks=carried.landmarks,
        landmark_distances=carried.distances,
        distances=np.average(distances, axis=0, weights=sizes),
        missed=max(part.missed for part in parts),
        scan_points=in_scan_frames(points),
        gaps=np.concatenate(gaps) if any(part.gaps is not None for part in parts) else None,
        regions=dict(zip(found, np.split(np.arange(sum(sizes)), np.cumsum(sizes)[:-1]), strict=True)),
        left_out=left_out,
        notes=tuple(dict.fromkeys([*on_wholes, *(note for part in parts for note in part.notes), *carried.notes])),
        pairwise=in_scan_frames(before) if len(before) == len(parts) else None,
        description_lengths=(float(lengths[0]), float(lengths[1])) if len(before) == len(parts) else None,
    )


def _of_structure(progress: Progress, structure: str, stage: str, done: int, total: int) -> None:
    progress(f"{stage} ({structure})", done, total)


@dataclass(frozen=True)
class _Shelf:
    """A part of a cache that is one structure's alone."""

    cache: Cache
    owner: str

    def get(self, key: str) -> Arrays | None:
        return self.cache.get(f"{key}-{digest_of(self.owner)[:8]}")

    def __setitem__(self, key: str, value: Arrays) -> None:
        self.cache[f"{key}-{digest_of(self.owner)[:8]}"] = value
