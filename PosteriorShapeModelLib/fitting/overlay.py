"""What a result looks like on each of its radiographs."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..evidence.outline_term import OutlineTerm
from ..evidence.radiograph import Radiograph
from ..geometry.arrays import Floats, dot_rows, unit_rows
from ..geometry.silhouette import Silhouette
from ..thresholds import SDS_95, Outlines
from .fit import Fitted


@dataclass(frozen=True, eq=False)
class Overlay:
    """Positions are in the radiograph's pixels.

    outline: n×2×2, the segments of the result's outline. band: 2×n×2×2, the same at both ends of its 95 % interval.
    used, set_aside: the points of the given outline, and the edges that were found.
    landmarks: where the result has those that were clicked.
    rms_mm: of the used points from the result; None without any.
    mm_per_pixel: at the bone. projection: from the result's frame to pixels. angle_deg: of its beam to the first's.
    """

    radiograph: Radiograph
    name: str
    outline: Floats
    band: Floats
    used: Floats
    set_aside: Floats
    landmarks: dict[str, Floats]
    rms_mm: float | None
    mm_per_pixel: float
    projection: Floats
    angle_deg: float

    @property
    def edge_share(self) -> float | None:
        """Of the outline that was looked for in the image."""
        return float(self.radiograph.edges.found.mean()) if self.radiograph.edges else None

    @property
    def summary(self) -> dict[str, object]:
        return {
            "name": self.name,
            "frame": self.radiograph.frame,
            "used": len(self.used),
            "set_aside": len(self.set_aside),
            **{name: getattr(self, name) for name in ("rms_mm", "edge_share", "mm_per_pixel", "angle_deg")},
            "projection": self.projection.tolist(),
        }


def overlays_of(posterior: Fitted) -> tuple[Overlay, ...]:
    items = Radiograph.among(posterior.evidence)
    found: dict[int, Overlay] = {}
    for frame in dict.fromkeys(item.frame for item in items):
        own = [item for item in items if item.frame == frame]
        found |= dict(zip(map(id, own), _of_a_frame(posterior, own), strict=True))
    return tuple(found[id(item)] for item in items)


def _of_a_frame(posterior: Fitted, items: list[Radiograph]) -> list[Overlay]:
    shape, frame, terms = posterior.shape, items[0].frame, Radiograph.bind(items, posterior.shape.model)
    mean, pose, result = shape.model.mean, shape.poses[frame], []
    surface = mean.displaced(shape.vertices - mean.vertices)
    first = Radiograph.among(posterior.evidence)[0]
    first_beam = first.camera.before(shape.poses[first.frame]).beam
    fitted = next((term for term in terms if isinstance(term, OutlineTerm)), None)
    residuals = fitted and posterior.fit.residuals.get(fitted.key)
    for number, (item, view) in enumerate(zip(items, terms[0].views, strict=True)):  # type: ignore[attr-defined]
        camera = view.camera.before(pose)
        lines = Silhouette.of(surface, camera.source).longer_than(Outlines.shortest_line * shape.model.extent)
        rays = unit_rows(lines.ends - camera.source)
        outwards = unit_rows(lines.end_normals - dot_rows(lines.end_normals, rays)[..., None] * rays)
        moves = SDS_95 * posterior.sd_in(frame, lines.places, lines.normals)[:, None, None] * outwards
        used, set_aside, rms = np.zeros((0, 2)), np.zeros((0, 2)), None
        if fitted and residuals and len(residuals.stray) == len(fitted.owners):
            is_used, is_stray = (own & (fitted.owners == number) for own in (~residuals.stray, residuals.stray))
            used, set_aside = fitted.pixels[is_used], fitted.pixels[is_stray]
            rms = float(np.sqrt(np.mean(residuals.distances_mm[is_used] ** 2))) if len(used) else None
        marks = {name: posterior.prior.description.find_landmark(name).place for name in item.landmarks}
        result.append(
            Overlay(
                item,
                view.name,
                camera.pixels(lines.ends),
                camera.pixels(np.array([lines.ends - moves, lines.ends + moves])),
                used,
                set_aside,
                {name: camera.pixels(surface.positions_at(place)[0]) for name, place in marks.items()},
                rms,
                float(np.abs(camera.depths(surface.centroid)) / camera.focal_px),
                camera.before(shape.pose.inverse).matrix,
                round(float(np.degrees(np.arccos(min(abs(camera.beam @ first_beam), 1)))), 3),
            )
        )
    return result
