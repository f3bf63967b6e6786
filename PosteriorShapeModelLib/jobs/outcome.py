"""A posterior with what goes with it, and the files that every job makes of one."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import InputError
from ..files.atomic import write_text
from ..files.points import write_points
from ..files.surfaces import write_surface
from ..geometry.arrays import Floats
from ..geometry.surface import Surface
from ..measuring.shapes import MeasuredShape
from ..model.shape_model import Posterior
from .output_folder import USUAL_FILES, Writer
from .summaries import posterior_summary


class LazySurfaces(Mapping[str, Surface]):
    """Surfaces that are made only if an output needs them. One that turns out as None is not there."""

    def __init__(self, makers: Mapping[str, Callable[[], Surface | None]]) -> None:
        self._makers = makers

    def __getitem__(self, name: str) -> Surface:
        if (surface := self._makers[name]()) is None:
            raise KeyError(name)
        return surface

    def __iter__(self) -> Iterator[str]:
        return (name for name, make in self._makers.items() if make() is not None)

    def __len__(self) -> int:
        return sum(1 for _ in self)


@dataclass(frozen=True, eq=False)
class Outcome:
    """point_arrays: for mean.vtp and the scene, besides NormalSD.

    surfaces: by name, further surfaces to show in the scene, such as the patient's own.
    summary: entries for summary.json, besides those of any posterior.
    scene_settings: fields of the Slicer module's logic, as "part.field", for scene.mrb.
    sections: makes the report's own sections, which stand before those of any posterior.
    measured_shapes: the mean as laid on the patient's surface, if one is given.
    solids: by name, closed surfaces for the scene to hold as segments.
    """

    title: str
    posterior: Posterior
    point_arrays: Mapping[str, Floats] = field(default_factory=dict)
    surfaces: Mapping[str, Surface] = field(default_factory=dict)
    summary: Mapping[str, Any] = field(default_factory=dict)
    sections: Callable[[], Sequence[str]] = tuple
    scene_settings: Mapping[str, Any] = field(default_factory=dict)
    measured_shapes: Sequence[MeasuredShape] = ()
    solids: Mapping[str, Surface] = field(default_factory=dict)

    @property
    def writers(self) -> dict[str, Writer]:
        """Refused if any number of the result is not finite, whichever files are then written."""
        for name, value in {**self.whole_summary, **self.point_arrays}.items():
            if not _is_finite(value):
                raise InputError(f"the result's {name} is not finite; the model or the input holds absurd numbers.")
        writers = (self._write_mean, self.posterior.save, self._write_summary, self._write_report, self._write_scene)
        return dict(zip(USUAL_FILES, (*writers, self._write_landmarks), strict=True))

    @property
    def whole_summary(self) -> dict[str, Any]:
        return {**posterior_summary(self.posterior), **self.summary}

    def _write_mean(self, path: Path) -> None:
        write_surface(path, self.posterior.mean, {"NormalSD": self.posterior.normal_sd, **self.point_arrays})

    def _write_summary(self, path: Path) -> None:
        text = json.dumps(self.whole_summary, indent=2, ensure_ascii=False, default=lambda value: value.tolist())
        write_text(path, text + "\n")

    def _write_landmarks(self, path: Path) -> None:
        write_points(path, self.summary.get("landmarks", self.posterior.landmarks))

    def _write_report(self, path: Path) -> None:
        from ..report.posterior import posterior_page

        inputs = self.summary.get("inputs", {})
        write_text(path, posterior_page(self.posterior, self.title, *self.sections(), inputs=inputs))

    def _write_scene(self, path: Path) -> None:
        from PosteriorShapeModelSlicer.scene_file import write_scene  # the module's own node code

        write_scene(
            path,
            self.posterior,
            point_arrays=self.point_arrays,
            surfaces=self.surfaces,
            solids=self.solids,
            settings=self.scene_settings,
        )


def _is_finite(value: object) -> bool:
    if isinstance(value, Mapping):
        return all(map(_is_finite, value.values()))
    if isinstance(value, list | tuple):
        return all(map(_is_finite, value))
    return not isinstance(value, float | np.floating | np.ndarray) or bool(np.isfinite(value).all())
