"""One radiograph: its geometry, and what was drawn on it."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from itertools import combinations
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from ..errors import InputError, blaming
from ..gaussian.current_shape import PATIENT, UNPLACED
from ..gaussian.population import Population
from ..geometry.arrays import Floats
from ..geometry.camera import Camera, meeting_point
from ..geometry.picture import Picture
from ..thresholds import Radiographs
from .edges import Edges
from .outline_term import OutlineTerm
from .protocols import Evidence, Term, checked_sd
from .radiograph_checks import checked_known_length, checked_number, checked_outline, checked_pixel, checked_projection
from .view import Depth, View
from .view_landmarks import ViewLandmarkTerm

MOST_VIEWS = 8

# The directions in LPS of u, v and the beam. A PA view is shown as if from the front.
_AXES = {
    "AP": [[1, 0, 0], [0, 0, -1], [0, 1, 0]],
    "PA": [[1, 0, 0], [0, 0, -1], [0, -1, 0]],
    "lateral": [[0, 1, 0], [0, 0, -1], [-1, 0, 0]],
    "oblique": [[0.5**0.5, 0.5**0.5, 0], [0, 0, -1], [-(0.5**0.5), 0.5**0.5, 0]],
}
VIEWS = tuple(_AXES)
_SPELLINGS = {
    **{name.casefold(): name for name in _AXES},
    **dict.fromkeys(("anteroposterior", "frontal"), "AP"),
    **dict.fromkeys(("lat", "ll", "rl", "ml", "lm"), "lateral"),
    **dict.fromkeys(("rlo", "llo"), "oblique"),
}


@dataclass(frozen=True, eq=False, init=False)
class Radiograph(Evidence):
    """Positions are in pixels, with u to the right, v down, and (0, 0) in the middle of the first pixel.

    outline: polylines along any parts of the bone's outline. Only their points count, not the lines between.
    projection: 3×4, from LPS millimetres to pixels. Without it the view has a frame of its own, and needs
        `pixel_mm` on the detector and the `source_distance_mm` from it.
    view: roughly, one of `VIEWS`.
    flipped: whether the image is the mirror image of what the tube sees; for a PA view, of one shown from the front.
        None lets the fit decide.
    centre: where the beam meets the detector at a right angle; by default the middle of the image,
        or else of what is drawn.
    known_length: two pixels and the millimetres between them, at the level of the bone: a ruler, or a ball's diameter.
    magnification: of the bone, if it is known in another way.
    sd: the outline's precision in mm at the bone; None estimates it.
    image: rows of grey values or of colours.
    snap: whether to find the outline in the image, from the landmarks; what is drawn then corrects it. By default,
        if there is an image and no outline.
    edges: what that has found. The radiographs of a posterior have them.
    """

    kind = "radiograph"

    outline: tuple[Floats, ...]
    landmarks: Mapping[str, Floats]
    projection: Floats | None
    pixel_mm: float | None
    source_distance_mm: float | None
    view: str | None
    flipped: bool | None
    centre: Floats | None
    known_length: tuple[Floats, Floats, float] | None
    magnification: float | None
    sd: float | None
    image: Picture | None
    snap: bool
    edges: Edges | None = field(compare=False)
    source: str
    frame: str

    def __init__(
        self,
        outline: Iterable[ArrayLike] = (),
        *,
        landmarks: Mapping[str, ArrayLike] | None = None,
        projection: ArrayLike | None = None,
        pixel_mm: float | None = None,
        source_distance_mm: float | None = None,
        view: str | None = None,
        flipped: bool | None = None,
        centre: ArrayLike | None = None,
        known_length: tuple[ArrayLike, ArrayLike, float] | None = None,
        magnification: float | None = None,
        sd: float | None = None,
        image: ArrayLike | Picture | None = None,
        snap: bool | None = None,
        edges: Edges | None = None,
        source: str = "",
        frame: str | None = None,
    ) -> None:
        if projection is None and source_distance_mm is None:
            raise InputError("a radiograph needs a projection, or else source_distance_mm, which is often 1000.")
        if projection is None and pixel_mm is None and known_length is None:
            raise InputError("a radiograph without a projection needs pixel_mm, a ball or a known length.")
        if snap not in (None, True, False) or (snap and image is None):
            raise InputError("snap must be true or false, and needs an image.")
        if flipped not in (None, True, False) or (flipped and projection is not None):
            raise InputError("flipped must be true or false, and is only for a view without a projection.")
        lines = checked_outline(outline)
        if not isinstance(landmarks, Mapping | None):
            raise InputError("the landmarks must map names to [u, v].")
        if view is not None and not view_named(view) and projection is None:
            raise InputError(f"the view must be one of {', '.join(VIEWS)}, not {view!r}.")
        self._fill(
            outline=lines,
            landmarks={str(name): checked_pixel(at, f"landmark '{name}'") for name, at in (landmarks or {}).items()},
            projection=None if projection is None else checked_projection(projection),
            pixel_mm=checked_number(pixel_mm, "pixel_mm", 0.001, 10),
            source_distance_mm=checked_number(source_distance_mm, "source_distance_mm", 50, 20_000),
            view=view_named(view),
            flipped=None if flipped is None else bool(flipped),
            centre=None if centre is None else checked_pixel(centre, "the centre"),
            known_length=None if known_length is None else checked_known_length(known_length),
            magnification=checked_number(magnification, "the magnification", *Radiographs.magnifications),
            sd=checked_sd(sd),
            image=image if image is None or isinstance(image, Picture) else Picture.of(image),
            snap=image is not None and not lines if snap is None else bool(snap),
            edges=edges,
            source=source,
            frame=frame or (UNPLACED if projection is None else PATIENT),
        )
        if self.known_length and self.pixel_mm:
            first, second, length = self.known_length
            factor = float(np.linalg.norm(second - first)) * self.pixel_mm / length
            if not Radiographs.magnifications[0] <= factor <= Radiographs.magnifications[1]:
                raise InputError(
                    f"the ball or known length shows {factor:.2g} times as large as it is, which no radiograph does; "
                    "check its length in mm, and the pixel size."
                )

    @property
    def drawn(self) -> Floats:
        """All the pixels of the outline and of the landmarks."""
        return np.vstack([np.zeros((0, 2)), *self.outline, *self.landmarks.values()])

    @property
    def camera(self) -> Camera:
        """In its frame."""
        if self.projection is not None:
            return Camera.of(self.projection)
        assert self.source_distance_mm
        distance, pixel_mm, centre = self.source_distance_mm, self.pixel_mm, self.centre
        if pixel_mm is None:
            assert self.known_length
            first, second, length = self.known_length
            pixel_mm = length / float(np.linalg.norm(second - first)) * distance / _usual_depth(distance)
        if centre is None:
            corners = self.drawn if self.image is None else np.array([[0, 0], self.image.size - 1])
            centre = (corners.min(axis=0) + corners.max(axis=0)) / 2
        axes = np.array(_AXES[self.view or "AP"]) * [[1], [1], [-1 if self.flipped else 1]]
        return Camera.facing(axes, distance, pixel_mm, centre)

    @property
    def awaits_edges(self) -> bool:  # type: ignore[override]
        return self.snap and self.edges is None

    def shows_the_same(self, other: Radiograph) -> bool:
        """Whether only what is drawn differs."""
        ours, theirs = (own.image.values[::16, ::16] if own.image else () for own in (self, other))
        return np.array_equal(ours, theirs) and np.array_equal(self.camera.matrix, other.camera.matrix)

    @property
    def depth(self) -> Depth | None:
        """What the view itself tells of the bone's distance from the source."""
        focal = self.camera.focal_px
        if self.known_length:
            first, second, length = self.known_length
            depth = focal * length / float(np.linalg.norm(second - first))
            sd = math.hypot(Radiographs.ball_level_mm, depth * Radiographs.ball_reading_mm / length)
            return Depth(depth, sd, (first + second) / 2, is_measured=True)
        if not (detector := self.source_distance_mm or (self.pixel_mm and focal * self.pixel_mm)):
            return None
        if self.magnification:
            return Depth(detector / self.magnification, Radiographs.stated_level_mm, None, is_measured=True)
        return Depth(_usual_depth(detector), Radiographs.above_detector_sd_mm, None, is_measured=False)

    @classmethod
    def bind(cls, items: Sequence[Self], model: Population) -> list[Term]:
        for item in items:
            if item.projection is None and (distance := item.source_distance_mm or 0) < 2 * model.mean.size:
                with blaming(item.source):
                    raise InputError(f"the bone would not fit under a source {distance:g} mm away; is that in cm?")
        views = views_of(items)
        terms: list[Term] = [ViewLandmarkTerm(items, model, views)] if any(item.landmarks for item in items) else []
        if any(item.outline or (item.edges and item.edges.found.any()) for item in items):
            terms.append(OutlineTerm(items, model, views))
        return terms

    def to_record(self) -> dict[str, Any]:
        return super().to_record() | {
            "landmarks": [(name, at.tolist()) for name, at in self.landmarks.items()],
            "image": self.image and vars(self.image),
            "edges": self.edges and asdict(self.edges),
        }

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> Self:
        image, edges = record["image"] and Picture(**record["image"]), record["edges"] and Edges(**record["edges"])
        return super().from_record(record | {"landmarks": dict(record["landmarks"]), "image": image, "edges": edges})


def check_together(evidence: Iterable[object]) -> None:
    """Of all frames. A view that is given twice would count as two that agree."""
    items = [item for item in evidence if isinstance(item, Radiograph)]
    if len(items) > MOST_VIEWS:
        raise InputError(f"{len(items)} radiographs are more than the limit of {MOST_VIEWS}.")
    for first, second in combinations(items, 2):
        if len(first.drawn) and np.array_equal(first.drawn, second.drawn) and first.shows_the_same(second):
            with blaming(second.source):
                raise InputError("this radiograph is given twice.")


def view_named(name: object) -> str | None:
    """One of `VIEWS`, also for DICOM's abbreviations. RLD and LLD say how the patient lay, and not how the beam ran."""
    return _SPELLINGS.get(str(name).strip().casefold())


def views_of(items: Sequence[Radiograph]) -> list[View]:
    """The radiographs of one frame. Where their beams cross, that tells how far the bone is from each source."""
    views = []
    for number, item in enumerate(items, 1):
        with blaming(item.source):
            if not len(item.drawn):
                raise InputError("nothing is marked on the radiograph; give an outline, or three landmarks or more.")
            if item.image and not item.image.holds(item.drawn, -0.05 * item.image.size.max()).all():
                size = "{} × {}".format(*item.image.size)
                raise InputError(f"a point lies outside the image of {size} pixels; each must be [u, v] in its pixels.")
        name = item.source or (f"radiograph {number}" if item.frame == PATIENT else item.frame.removeprefix(UNPLACED))
        label = item.view if item.projection is None else None
        drawn = item.outline, item.landmarks
        views.append(
            View(name.strip(), item.camera, *drawn, item.depth, item.sd, label, item.edges, bool(item.flipped))
        )
    rays = np.array([view.middle_ray for view in views])
    if np.abs(rays @ rays.T).min() > math.cos(Radiographs.least_angle):
        return views
    middle = meeting_point([view.camera.source for view in views], list(rays))
    return [_looking_at(view, middle) for view in views]


def _usual_depth(detector_mm: float) -> float:
    return detector_mm - min(Radiographs.above_detector_mm, detector_mm / 3)


def _looking_at(view: View, middle: Floats) -> View:
    """A matrix and its negative are the same projection."""
    depth = float(view.camera.depths(middle))
    if abs(depth) < Radiographs.nearest_source_mm:
        raise InputError(f"{view.name}: the beams cross at its source; each projection must be in the patient's frame.")
    return replace(view, camera=Camera(np.sign(depth) * view.camera.matrix), depth=None, crossing_mm=abs(depth))
