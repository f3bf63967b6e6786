"""The patient's radiographs, each in a slice view of its own, and the landmarks that are asked for on them."""

from __future__ import annotations

import os
from collections.abc import Sequence
from functools import partial
from itertools import count
from typing import TYPE_CHECKING, Any

import numpy as np

from PosteriorShapeModelLib.errors import InputError
from PosteriorShapeModelLib.evidence.protocols import Evidence
from PosteriorShapeModelLib.evidence.radiograph import Radiograph
from PosteriorShapeModelLib.files.names import FilePath, stem_of, suffix_of
from PosteriorShapeModelLib.gaussian.current_shape import UNPLACED
from PosteriorShapeModelLib.geometry.arrays import Floats
from PosteriorShapeModelLib.geometry.thinning import spread_subset
from PosteriorShapeModelLib.model.shape_model import Posterior

from ..calculations import header_geometry, opened_image, opened_radiograph
from ..i18n import tr as _
from ..job import Steps, done
from ..nodes import films
from ..nodes.frame import Node
from ..nodes.reading import points_of
from ..nodes.views import is_placing, look_at_in_3d, nodes_of, stop_placing
from ..part import Input, Part, Setting
from .film import VOLUME, Film
from .guide import ask_for, next_index, next_name_in

if TYPE_CHECKING:
    from ..logic import Logic

_CLICKS = 4


class Radiographs(Part):
    """chosen: the number of the one that the panel works on, which is `logic.radiograph`.

    volume: the one that the panel would add.
    """

    chosen = Setting(0, choices=range(len(films.SLICE_VIEWS)))
    volume = Input(VOLUME, "vtkMRMLVectorVolumeNode", refits=False, watched=False)
    _arranged: Sequence[Node] = ()
    _looked_at: Floats | None = None

    def __init__(self, logic: Logic, name: str) -> None:
        super().__init__(logic, name)
        self.slots = [Film(logic, f"{name}.{number}", number) for number in range(len(films.SLICE_VIEWS))]

    @property
    def films(self) -> list[Film]:
        return [film for film in self.slots if film.image]

    def open(self, path: FilePath) -> Film:
        """An image, or a radiograph's JSON file with all that it holds."""
        return done(self.opening(path))

    def opening(self, path: FilePath) -> Steps[Film]:
        self._free()
        if suffix_of(path) == ".json":
            return self.add((yield partial(opened_radiograph, os.fspath(path))))
        picture, geometry = yield partial(opened_image, os.fspath(path))
        with self.logic.paused():
            film = self._begun()
            film.put_image(picture, stem_of(path), geometry)
        return film

    def add(self, source: Radiograph | Node, **geometry: Any) -> Film:
        """From the library, or a volume node of one slice. `geometry` holds settings such as `pixel_mm`."""
        if not isinstance(source, Radiograph):
            films.Sheet.of(source, 1)
            if source in [film.image for film in self.films]:
                raise InputError(_("{name} is among the radiographs already.").format(name=source.GetName()))
            file, spacing = source.GetStorageNode() and source.GetStorageNode().GetFileName(), source.GetSpacing()
            geometry = (header_geometry(file) if file else {}) | geometry
            if not np.isclose(spacing[0], spacing[1], rtol=0.002):
                raise InputError(_("{name}: its pixels are not square; resample it.").format(name=source.GetName()))
        with self.logic.paused():
            film = self._begun()
            if isinstance(source, Radiograph):
                film.put(source, stem_of(source.source) or _("Radiograph"))
                if film.frame == UNPLACED or film.frame in [
                    own.frame for own in self.films if own is not film and own.projection is None
                ]:
                    film.frame = None
            else:
                film.image = source
            film.put_geometry(geometry)
        return film

    def _free(self) -> Film:
        if (film := next((film for film in self.slots if film.image is None), None)) is None:
            raise InputError(
                _("there are slice views for {count} radiographs; remove one first.").format(count=len(self.slots))
            )
        return film

    def _begun(self) -> Film:
        (film := self._free()).clear()
        film.view = "lateral" if [own.view for own in self.films] in (["AP"], ["PA"]) else "AP"
        self.chosen = film.number
        return film

    def remove(self, film: Film) -> None:
        with self.logic.paused():
            film.clear()
            self.chosen = next((own.number for own in self.films), 0)

    def own_frame(self, film: Film) -> str:
        """For one that has no projection. Those of an opened result keep their names."""
        taken = [own.frame for own in self.films]
        free = (name for number in count(1) if (name := f"{UNPLACED} view {number}") not in taken)
        return [next(free) for _ in self.slots][film.number]

    def takes(self, item: Evidence) -> bool:
        """Whether an opened result's evidence has become one of the films."""
        if is_taken := isinstance(item, Radiograph) and len(self.films) < len(self.slots):
            self.add(item)
        return is_taken

    def clear(self) -> None:
        for film in self.films:
            self.remove(film)

    @property
    def is_arranged(self) -> bool:
        return list(self._arranged) == [film.image for film in self.films]

    def arrange(self) -> None:
        """Lay the views out. Call `fill_views` once they have their new sizes."""
        self._arranged = [film.image for film in self.films]
        films.lay_out(self.logic.scene, [film.number for film in self.films])
        self.fill_views()

    def fill_views(self) -> None:
        for film in self.films:
            film.show_in_view()

    @property
    def next_name(self) -> str | None:
        """The landmark that the next click on the chosen radiograph places."""
        node = self.logic.radiograph.landmarks
        return next_name_in(node) if is_placing(node) else None

    def unplaced_names(self) -> list[str]:
        """The model's landmarks that the chosen radiograph lacks: first those of the others, then far-spread ones."""
        marks, placed = self.logic.need_model().landmarks, self._placed(self.logic.radiograph)
        spread = [list(marks)[at] for at in spread_subset(np.reshape(list(marks.values()), (-1, 3)), len(marks))]
        ordered = dict.fromkeys([*(name for film in self.films for name in self._placed(film)), *spread, *marks])
        return [name for name in ordered if name in marks and name not in placed]

    def _placed(self, film: Film) -> Sequence[str]:
        return points_of(film.landmarks).names if film.landmarks else ()

    def ask(self) -> None:
        """The next clicks on the chosen radiograph place four landmarks, or one more."""
        film, names = self.logic.radiograph, self.unplaced_names()
        if not self.logic.need_model().landmarks:
            raise InputError(_("the model has no named landmarks; name three on it, or draw the outline."))
        with self.logic.paused():
            self.stop()
            film.snap = film.snap or not (film.curves or self._placed(film))
            ask_for(film.need_landmarks(), names[: max(_CLICKS - len(self._placed(film)), 1)])

    def ask_instead(self, name: str) -> None:
        """For a landmark that does not show on this radiograph."""
        node, before = self.logic.radiograph.landmarks, self.next_name
        if before is not None and (index := next_index(node)) is not None:
            with self.logic.paused():
                if (waiting := node.GetControlPointIndexByLabel(name)) >= 0:
                    node.SetNthControlPointLabel(waiting, before)
                node.SetNthControlPointLabel(index, name)

    def stop(self) -> None:
        """The landmarks that were still to be placed leave the list."""
        if (node := self.logic.radiograph.landmarks) is not None:
            stop_placing(node)
            for index in reversed(range(node.GetNumberOfControlPoints())):
                if node.GetNthControlPointPositionStatus(index) != node.PositionDefined:
                    node.RemoveNthControlPoint(index)

    def show(self) -> None:
        if is_placing(node := self.logic.radiograph.landmarks) and next_name_in(node) is None:
            stop_placing(node)
        if (posterior := self.logic.posterior) and posterior.overlays:
            self.remember("camera", (posterior,), partial(self._keep_in_sight, posterior))

    def _keep_in_sight(self, posterior: Posterior) -> None:
        """The bone appears wherever the geometry puts it, and a scale may move it far along the beam."""
        mean = posterior.mean
        if self._looked_at is None or np.linalg.norm(mean.centroid - self._looked_at) > mean.size:
            look_at_in_3d(self.logic.scene, mean, facing=-posterior.overlays[0].projection[2, :3])
            self._looked_at = mean.centroid
        for camera in nodes_of(self.logic.scene, "vtkMRMLCameraNode"):
            camera.ResetClippingRange()

    def notes(self) -> Sequence[str]:
        waiting = _("{name} is not in use yet: it needs three landmarks, or ten points of its outline.")
        films_waiting = [film for film in self.films if not film.is_marked] if self.logic.posterior else []
        return [waiting.format(name=film.image.GetName()) for film in films_waiting]

    def forget(self) -> None:
        super().forget()
        self._arranged, self._looked_at = (), None
        films.lay_out(self.logic.scene, [])
