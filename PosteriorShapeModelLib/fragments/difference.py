"""How a patient's bone differs from the healthy one. Completing and planning both take their amounts from here."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np
from scipy.spatial import cKDTree

from ..geometry.arrays import Floats, Mask, dot_rows
from ..geometry.connectivity import averaging, joined, patches
from ..geometry.cutting import closed, subdivided
from ..geometry.stitching import patched
from ..geometry.surface import Surface
from ..model.shape_model import Posterior
from ..thresholds import SDS_95, Defects, Solids
from .amounts import Amount, amount_of
from .comparison import carried_on, edge_mm, heights_over, reach_of
from .gaps import evenness_of, is_clear
from .mirror_image import borrowed_surface, plain_mirror
from .solids import Between, Bone, Printing, Site, clusters, heights_above, site_at, without_crumbs

_FINEST_EDGE = 1 / 110  # of the extent
_MOST_VERTICES = 30_000  # before the last subdivision
_PROJECTIONS = 3
_POINTS_OF_A_SEAT = 5000


@dataclass(frozen=True, eq=False)
class Difference:
    """Everything is worked out when it is first asked for. The masks are of the posterior mean's vertices.

    native: the part of the patient's surface that is its own, sound outside.
    hidden: where the patient's surface is not native, or is to be replaced.
    asked: where to take the difference; by default, at the hidden vertices and wherever bone is clearly lacking.
    beyond: what the scan does not reach, and is not to be added.
    is_marked: the user has marked what is hidden, so less proof is needed that some of it is too much.
    """

    posterior: Posterior
    native: Surface
    bone: Bone
    hidden: Mask | None = None
    asked: Mask | None = None
    beyond: Mask | None = None
    is_marked: bool = False

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_sites"}  # grids are slow to send

    @property
    def healthy(self) -> Surface:
        """The model's mesh, subdivided. It lies on the native surface, and passes smoothly into the prediction."""
        return self._laid[0]

    @property
    def on_native(self) -> Mask:
        """The vertices of `healthy` that lie on the native surface."""
        return self._laid[1]

    @cached_property
    def gaps_mm(self) -> Floats:
        """At each vertex of `healthy` that bounds a difference, its signed distance out of the bone; else 0."""
        return self._gaps * np.any([np.zeros(len(self._gaps), dtype=bool), *(s.face for s in self._sites)], axis=0)

    @cached_property
    def to_add(self) -> Amount:
        return self._amount([site.lacking for site in self._sites], 1)

    @cached_property
    def to_remove(self) -> Amount:
        return self._amount([site.excess for site in self._sites if self._removes], -1)

    def solids(self, printing: Printing | None = None) -> tuple[Surface | None, Surface | None]:
        """What to add and what to remove, closed; None for one that is nowhere thick enough."""
        if printing is None or printing == Printing():
            return self._usual_solids
        return self._solids(self._sites_for(printing, self.gaps_mm != 0), printing)

    def restored(self, scanned: Surface, changed: Mask) -> Surface:
        """The `scanned` surface with the healthy one at these vertices of the mean, and else as it is."""
        healthy, allowed = self.healthy, ~self._on_healthy(self.beyond)
        changed = self._on_healthy(changed) & allowed
        # A seam needs the two surfaces to coincide, so the patch takes in the rounded edge of a break too.
        for _ in range(Solids.rings_of_an_edge):
            changed |= ~self.on_native & allowed & (averaging(healthy) @ changed > 0)
        return patched(scanned, healthy, changed, allowed)

    @cached_property
    def plain_mirror(self) -> Surface | None:
        """The other side as planners lay it on the native bone by hand, to compare with."""
        return plain_mirror(self.posterior, self.native)

    @property
    def summary(self) -> dict[str, Any]:
        return amounts_summary(self.to_add, self.to_remove)

    def _on_healthy(self, mask: Mask | None) -> Mask:
        if mask is None:
            return np.zeros(len(self._meshes[-1].vertices), dtype=bool)
        for mesh in self._meshes[:-1]:
            mask = np.append(mask, mask[mesh.edges].any(axis=1))
        return mask

    @cached_property
    def _meshes(self) -> list[Surface]:
        meshes, finest = [self.posterior.mean], _FINEST_EDGE * self.posterior.prior.extent
        while len(meshes[-1].vertices) <= _MOST_VERTICES and (len(meshes) == 1 or edge_mm(meshes[-1]) > finest):
            meshes.append(subdivided(meshes[-1]))
        return meshes

    @cached_property
    def _laid(self) -> tuple[Surface, Mask]:
        shape, reach = self._meshes[-1], reach_of(self.posterior.prior)
        if borrowed := borrowed_surface(self.posterior):
            shape = laid_on(shape, borrowed, reach / 5, self._on_healthy(None))[0]
        return laid_on(shape, self.native, reach, self._on_healthy(self.hidden))

    @cached_property
    def _gaps(self) -> Floats:
        mean, healthy = self.posterior.mean, self.healthy
        taken = ~self.on_native & ~self._on_healthy(self.beyond)
        taken &= True if self.asked is None else self._on_healthy(self.asked)
        # At the rim of a cropped model the two surfaces are capped differently, and what lies between is no bone.
        taken &= ~self._on_healthy(averaging(mean) @ mean.boundary > 0)
        gaps, cutter = np.zeros(len(taken)), self.bone.cutter(Solids.linked * self.posterior.prior.extent)
        gaps[taken] = heights_above(healthy.vertices[taken], [self.bone.outline], cutter)
        return gaps if self.asked is not None else gaps * self._near_clear(gaps)

    def _near_clear(self, gaps: Floats) -> Mask:
        """The patches around places where the gap stands out, and where the model itself is not crumpled."""
        healthy, mean, reach = self.healthy, self.posterior.mean, reach_of(self.posterior.prior)
        own = gaps[: len(mean.vertices)]
        clear = is_clear(self.posterior, own) | (_area_of_patch(mean, own != 0) > Defects.large_face * mean.area)
        clear = (clear & (self._evenness > Defects.evenness)) | (False if self.hidden is None else self.hidden)
        near = gaps != 0
        near[near] = np.isfinite(cKDTree(mean.vertices[clear]).query(healthy.vertices[near], 1, 0, 2, reach)[0])
        labels = patches(healthy, near)
        is_seeded = np.bincount(labels[: len(own)], clear, len(labels))[labels] > 0
        return near & is_seeded & (_area_of_patch(healthy, near) > Defects.smallest_face * mean.area)

    @cached_property
    def _evenness(self) -> Floats:
        return evenness_of(self.posterior.mean)

    @cached_property
    def _sites(self) -> list[Site]:
        """Beside a real defect, a small and shallow one that nobody marked is likelier the patient's own build."""
        sites = self._sites_for(Printing(), self._gaps != 0)
        volumes = [site.lacking.volume_mm3 + site.excess.volume_mm3 * self._removes for site in sites]
        is_local = [
            self.healthy.vertex_areas[site.face].sum() < Defects.large_face * self.healthy.area for site in sites
        ]
        minor, reach = Defects.minor * max(compress(volumes, is_local), default=0), reach_of(self.posterior.prior)
        return [
            site
            for site, volume in zip(sites, volumes, strict=True)
            if self._is_wanted(site.face) or volume > minor or np.abs(self._gaps[site.face]).max() > reach
        ]

    def _sites_for(self, printing: Printing, face: Mask) -> list[Site]:
        if not face.any():
            return []
        healthy, extent = self.healthy, self.posterior.prior.extent
        whole = closed(healthy if self.beyond is None else healthy.subset(~self._on_healthy(self.beyond)))
        return [
            site_at(whole, self.bone, healthy, own, seat, extent, printing)
            for own, seat in clusters(healthy, self.bone, face, extent)
            if self._is_wanted(own) or self._is_sound(own)
        ]

    def _is_wanted(self, face: Mask) -> bool:
        return self.asked is not None or bool((face & self._on_healthy(self.hidden)).any())

    def _is_sound(self, face: Mask) -> bool:
        areas = self.posterior.mean.vertex_areas * face[: len(self._evenness)]
        is_large = areas[self._evenness > Defects.evenness].sum() > Defects.large_face * self.posterior.mean.area
        return bool(is_large or areas @ self._evenness > Defects.evenness * areas.sum())

    @cached_property
    def _removes(self) -> bool:
        """Unasked, only bone that clearly stands over the healthy surface is too much. The rest is the fit's error."""
        if self.asked is not None or self.bone.foreign is not None:
            return True
        heights = -self._gaps[: len(self._evenness)]
        heights = heights * (False if self.hidden is None else self.hidden)
        if self.is_marked:
            return bool((heights > SDS_95 * self.posterior.normal_sd).any())
        return bool(
            heights.max() > Defects.growth * self.posterior.prior.extent / 2 or is_clear(self.posterior, heights).any()
        )

    @cached_property
    def _usual_solids(self) -> tuple[Surface | None, Surface | None]:
        return self._solids(self._sites, Printing())

    def _solids(self, sites: list[Site], printing: Printing) -> tuple[Surface | None, Surface | None]:
        extent = self.posterior.prior.extent
        thickness = printing.thickness_on(extent)

        def gathered(parts: Iterable[Surface | None]) -> Surface | None:
            present = [part for part in parts if part]
            return without_crumbs(joined(present), (Solids.smallest * extent) ** 3) if present else None

        return (
            gathered(site.to_add(printing.clearance_mm, thickness) for site in sites),
            gathered(site.excess.solid(0.0, thickness) for site in sites if self._removes),
        )

    def _amount(self, bodies: list[Between], sign: int) -> Amount:
        """The depth is the greater of the two surfaces' distances from each other, as a pit and a gap each need one."""
        if not (volume_mm3 := sum(body.volume_mm3 for body in bodies)):
            return Amount()
        healthy, bone = self.healthy, self.bone
        gaps = np.abs(self.gaps_mm) if sign < 0 and bone.foreign else sign * self.gaps_mm
        seat = np.vstack([own.vertices for own in (bone.outline, bone.foreign) if own])
        seat = seat[np.any([body.is_bounded_at(seat) for body in bodies], axis=0)]
        seat = seat[:: len(seat) // _POINTS_OF_A_SEAT + 1]
        points, depths = np.vstack([healthy.vertices, seat]), np.append(gaps, healthy.closest(seat).distances)
        deepest = float(depths.max()), points[depths.argmax()]
        count = len(self.posterior.mean.vertices)
        return amount_of(self.posterior, gaps[:count], volume_mm3, deepest, self._on_healthy(self.hidden)[:count])


def amounts_summary(to_add: Amount, to_remove: Amount) -> dict[str, Any]:
    """For summary.json."""
    volumes = {"missing_volume_mm3": to_add.volume_range, "excess_volume_mm3": to_remove.volume_range}
    return {**volumes, "to_remove": asdict(to_remove), "to_add": asdict(to_add)}


def _area_of_patch(surface: Surface, chosen: Mask) -> Floats:
    labels = patches(surface, chosen)
    return np.bincount(labels, surface.vertex_areas)[labels]


def laid_on(shape: Surface, given: Surface, reach_mm: float, hidden: Mask) -> tuple[Surface, Mask]:
    """`shape` on the `given` surface but for the `hidden` vertices, and which of its vertices lie there."""
    heights = heights_over(shape, given, reach_mm, np.flatnonzero(~hidden))
    own, smooth = heights.measured, averaging(shape)
    points = shape.vertices + carried_on(shape, heights.mm, own)[:, None] * shape.normals
    # Normals cross over a growth, and the triangles with them: ease those out along the patient's surface.
    for _ in range(_PROJECTIONS):
        folded = dot_rows(shape.with_vertices(points).triangle_normals, shape.triangle_normals) < 0.2
        eased = own & (smooth @ np.bincount(shape.triangles[folded].ravel(), minlength=len(own)) > 0)
        if not eased.any():
            break
        points[eased] = given.closest((smooth @ (smooth @ points))[eased]).points
    return shape.with_vertices(points), own
