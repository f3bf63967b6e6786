"""How a patient's bone differs from the healthy one. Completing and planning both take their amounts from here."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.spatial import cKDTree

from ..geometry.arrays import Floats, Mask, dot_rows, norm_rows
from ..geometry.connectivity import averaging, joined, patches
from ..geometry.cutting import closed, subdivided
from ..geometry.surface import Surface
from ..model.shape_model import Posterior
from ..thresholds import Defects, Solids
from .amounts import Amount, amount_of
from .comparison import carried_on, distance_sd, edge_mm, heights_over, reach_of
from .gaps import evenness_of, is_clear
from .mirror_image import borrowed_surface
from .solids import Bone, Printing, Site, clusters, heights_above, site_at, without_crumbs

_FINEST_EDGE = 1 / 110  # of the extent, before the last subdivision
_MOST_VERTICES = 30_000  # likewise
_PROJECTIONS = 3
_POINTS_OF_A_SOLID = 4000


@dataclass(frozen=True, eq=False)
class _Solids:
    """The volumes include what is too thin for the surfaces. `gaps_mm` are those of the places that count."""

    to_add: Surface | None
    to_remove: Surface | None
    lacking_mm3: float
    excess_mm3: float
    gaps_mm: Floats


@dataclass(frozen=True, eq=False)
class Difference:
    """Everything is worked out when it is first asked for. The masks are of the posterior mean's vertices.

    native: the part of the patient's surface that is its own, sound outside.
    hidden: where the healthy shape is predicted, whatever surface the patient has there.
    asked: where to take the difference; by default, wherever the healthy shape clearly leaves the bone.
    beyond: what the scan does not reach, and is not to be added.
    """

    posterior: Posterior
    native: Surface
    bone: Bone
    hidden: Mask | None = None
    asked: Mask | None = None
    beyond: Mask | None = None

    @property
    def healthy(self) -> Surface:
        """The model's mesh, subdivided. It lies on the native surface, and passes smoothly into the prediction."""
        return self._laid[0]

    @property
    def to_add(self) -> Amount:
        return self._amounts[0]

    @property
    def to_remove(self) -> Amount:
        return self._amounts[1]

    def solids(self, printing: Printing | None = None) -> tuple[Surface | None, Surface | None]:
        """What to add and what to remove, closed; None for one that is nowhere thick enough."""
        own = self._plain if printing is None or printing == Printing() else self._solids(printing)
        return own.to_add, own.to_remove

    def on_healthy(self, mask: Mask) -> Mask:
        """A mask of the mean's vertices, for those of `healthy`."""
        return _on_subdivisions(self._meshes, mask)

    @property
    def on_native(self) -> Mask:
        """The vertices of `healthy` that lie on the native surface."""
        return self._laid[1]

    @cached_property
    def _meshes(self) -> list[Surface]:
        meshes, finest = [self.posterior.mean], _FINEST_EDGE * self.posterior.prior.extent
        while len(meshes[-1].vertices) <= _MOST_VERTICES and edge_mm(meshes[-1]) > finest or len(meshes) == 1:
            meshes.append(subdivided(meshes[-1]))
        return meshes

    @cached_property
    def _laid(self) -> tuple[Surface, Mask]:
        shape, reach = self._meshes[-1], reach_of(self.posterior.prior)
        hidden = np.zeros(len(shape.vertices), dtype=bool) if self.hidden is None else self.on_healthy(self.hidden)
        if borrowed := borrowed_surface(self.posterior):
            shape = laid_on(shape, borrowed, reach / 5, np.zeros_like(hidden))[0]
        return laid_on(shape, self.native, reach, hidden)

    @cached_property
    def gaps_mm(self) -> Floats:
        """At each vertex of `healthy` where the difference is taken, its signed distance out of the bone; else 0."""
        healthy, gaps = self.healthy, np.zeros(len(self.healthy.vertices))
        taken = ~self.on_native & (True if self.asked is None else self.on_healthy(self.asked))
        # At the rim of a cropped model the two surfaces are capped differently, and what lies between is no bone.
        taken &= ~self.on_healthy(averaging(self.posterior.mean) @ self.posterior.mean.boundary > 0)
        cutter = self.bone.cutter(Solids.linked * self.posterior.prior.extent)
        gaps[taken] = heights_above(healthy.vertices[taken], [self.bone.outline], cutter)
        return gaps if self.asked is not None else gaps * self._near_clear(gaps)

    def _near_clear(self, gaps: Floats) -> Mask:
        """The patches around places where the gap stands out, and where the model itself is not crumpled."""
        healthy, mean = self.healthy, self.posterior.mean
        own = gaps[: len(mean.vertices)]
        clear = is_clear(self.posterior, own) | (_area_of_patch(mean, own != 0) > Defects.large_face * mean.area)
        clear = (clear & (self._evenness > Defects.evenness)) | (False if self.hidden is None else self.hidden)
        reach = reach_of(self.posterior.prior)
        near = np.isfinite(cKDTree(mean.vertices[clear]).query(healthy.vertices, distance_upper_bound=reach)[0])
        near &= gaps != 0
        labels = patches(healthy, near)
        is_seeded = np.bincount(labels[: len(own)], clear, len(labels))[labels] > 0
        return near & is_seeded & (_area_of_patch(healthy, near) > Defects.smallest_face * mean.area)

    @cached_property
    def _evenness(self) -> Floats:
        return evenness_of(self.posterior.mean)

    def _is_sound(self, face: Mask) -> bool:
        """Whether the model knows this part's shape."""
        areas = self.posterior.mean.vertex_areas * face[: len(self._evenness)]
        is_large = areas.sum() > Defects.large_face * self.posterior.mean.area
        return bool(is_large or areas @ self._evenness > Defects.evenness * areas.sum())

    @cached_property
    def _plain(self) -> _Solids:
        return self._solids(Printing())

    def _solids(self, printing: Printing) -> _Solids:
        healthy, extent = self.healthy, self.posterior.prior.extent
        whole = closed(healthy if self.beyond is None else healthy.subset(~self.on_healthy(self.beyond)))
        face = self.gaps_mm != 0
        sites = [
            site_at(whole, self.bone, healthy, own, seat, extent, printing)
            for own, seat in (clusters(healthy, self.bone, face, extent) if face.any() else ())
            if self.asked is not None or self._is_sound(own)
        ]
        sites = self._believed(sites) if self.asked is None else sites
        thickness, removes = printing.thickness_on(extent), self._removes

        def gathered(parts: Iterable[Surface | None]) -> Surface | None:
            present = [part for part in parts if part]
            return without_crumbs(joined(present), (Solids.smallest * extent) ** 3) if present else None

        return _Solids(
            gathered(site.to_add(printing.clearance_mm, thickness) for site in sites),
            gathered(site.excess.solid(0.0, thickness) for site in sites if removes),
            sum(site.lacking.volume_mm3 for site in sites),
            sum(site.excess.volume_mm3 for site in sites if removes),
            self.gaps_mm * np.any([np.zeros_like(face), *(site.face for site in sites)], axis=0),
        )

    def _believed(self, sites: list[Site]) -> list[Site]:
        """Beside a real defect, a small and shallow one that nobody marked is likelier the patient's own build."""
        volumes = [site.lacking.volume_mm3 + site.excess.volume_mm3 * self._removes for site in sites]
        minor, reach = Defects.minor * max(volumes, default=0), reach_of(self.posterior.prior)
        hidden = False if self.hidden is None else self.on_healthy(self.hidden)
        return [
            site
            for site, volume in zip(sites, volumes, strict=True)
            if volume > minor or np.abs(self.gaps_mm[site.face]).max() > reach or (site.face & hidden).any()
        ]

    @cached_property
    def _removes(self) -> bool:
        """Unasked, only bone that clearly stands over the healthy surface is too much. The rest is the fit's error."""
        if self.asked is not None or self.bone.foreign is not None:
            return True
        heights = -self.gaps_mm[: len(self._evenness)]
        return self.hidden is not None and bool(is_clear(self.posterior, heights * self.hidden).any())

    @cached_property
    def _amounts(self) -> tuple[Amount, Amount]:
        own = self._plain
        standing = -own.gaps_mm if self.bone.foreign is None else np.abs(own.gaps_mm)
        return self._amount(own.to_add, own.lacking_mm3, own.gaps_mm), self._amount(
            own.to_remove, own.excess_mm3, standing
        )

    def _amount(self, solid: Surface | None, volume_mm3: float, gaps: Floats) -> Amount:
        """The depth is the greater of the two surfaces' distances from each other, as a pit and a gap each need one."""
        if not volume_mm3:
            return Amount()
        points, depths = self.healthy.vertices, gaps
        if solid:
            own = solid.vertices[:: len(solid.vertices) // _POINTS_OF_A_SOLID + 1]
            points, depths = np.vstack([points, own]), np.append(gaps, self.healthy.closest(own, 2).distances)
        deepest = float(depths.max()), points[depths.argmax()]
        return amount_of(self.posterior, gaps[: len(self.posterior.mean.vertices)], volume_mm3, deepest)

    @property
    def summary(self) -> dict[str, Any]:
        """For summary.json."""
        return {
            "missing_volume_mm3": self.to_add.volume_range,
            "excess_volume_mm3": self.to_remove.volume_range,
            "to_add": vars(self.to_add),
            "to_remove": vars(self.to_remove),
        }


def _area_of_patch(surface: Surface, chosen: Mask) -> Floats:
    labels = patches(surface, chosen)
    return np.bincount(labels, surface.vertex_areas)[labels]


def _on_subdivisions(meshes: list[Surface], mask: Mask) -> Mask:
    for mesh in meshes[:-1]:
        mask = np.append(mask, mask[mesh.edges].any(axis=1))
    return mask


def laid_on(shape: Surface, given: Surface, reach_mm: float, hidden: Mask) -> tuple[Surface, Mask]:
    """`shape` on the `given` surface but for the `hidden` vertices, and which of its vertices lie there."""
    heights = heights_over(shape, given, reach_mm)
    own, smooth = heights.measured & ~hidden, averaging(shape)
    points = shape.vertices + carried_on(shape, heights.mm, own)[:, None] * shape.normals
    # Normals cross over a growth, and the triangles with them: ease those out along the patient's surface.
    for _ in range(_PROJECTIONS):
        folded = dot_rows(shape.with_vertices(points).triangle_normals, shape.triangle_normals) < 0.2
        eased = own & (smooth @ np.bincount(shape.triangles[folded].ravel(), minlength=len(own)) > 0)
        points[eased] = given.closest((smooth @ (smooth @ points))[eased]).points
    return shape.with_vertices(points), own
