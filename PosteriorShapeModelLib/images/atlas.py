"""A deformation model with the images that go with it."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from os import PathLike
from typing import Any

import numpy as np

from ..errors import InputError
from ..evidence.protocols import Evidence
from ..geometry.arrays import Floats
from ..geometry.deformation import Deformation
from ..geometry.rigid import Rigid
from ..geometry.sampling import centres_of, values_at
from ..geometry.surface import Surface
from ..geometry.volume import Volume
from ..model.shape_model import Posterior, Prior, ShapeModel

KEY = "atlas"
"""Of the atlas's record in the model's description, and the start of its arrays' names there."""

_BAND_POINTS = 12_000


@dataclass(frozen=True, eq=False)
class Atlas:
    """`model` is a prior or a posterior like any other. Its vertices are those of the reference's
    surface and then the nodes of a grid, so whatever conditions the surface moves the space around it.

    All that follows is kept in the model's description, and lies in the prior's frame.
    """

    model: ShapeModel

    def __post_init__(self) -> None:
        if not is_atlas(self.model):
            raise InputError("this is a model of surfaces; segmenting needs an atlas, which psm build-atlas makes.")

    def __repr__(self) -> str:
        return (
            f"Atlas({'×'.join(map(str, self.grid.shape))} nodes, {self.prior.rank} modes, labels {self.label_values})"
        )

    def condition(self, *evidence: Evidence, **options: Any) -> Atlas:
        """As `ShapeModel.condition`."""
        return Atlas(self.model.condition(*evidence, **options))

    def save(self, path: str | PathLike[str]) -> None:
        """In statismo's image layout; `load_atlas` gives it back whole."""
        self.model.save(path)

    @property
    def prior(self) -> Prior:
        prior = self.model.prior if isinstance(self.model, Posterior) else self.model
        assert isinstance(prior, Prior)
        return prior

    @property
    def record(self) -> dict[str, Any]:
        return self.prior.description.records[KEY]

    def array(self, name: str) -> Floats:
        return self.prior.description.arrays[f"{KEY} {name}"]

    def with_parts(self, record: dict[str, Any], arrays: dict[str, Floats | Volume]) -> Atlas:
        return Atlas(with_atlas_parts(self.prior, record, arrays))

    def _volume(self, name: str) -> Volume:
        return Volume(self.array(name), self.array(f"{name} frame"))

    @cached_property
    def grid(self) -> Volume:
        """The nodes, with the reference's signed distance in mm."""
        return self._volume("distance")

    @cached_property
    def mean_image(self) -> Volume:
        """The mean of the training images, warped to the reference and scaled by `normalised`."""
        return self._volume("mean image")

    @cached_property
    def labels(self) -> Volume:
        """Every voxel holds the label of the nearest part of the structure, so none is background."""
        return self._volume("labels")

    @property
    def label_values(self) -> list[int]:
        return list(self.record["labels"])

    @property
    def voxel_mm(self) -> float:
        """The finest detail that the atlas looks at."""
        return float(self.record["voxel_mm"])

    @property
    def margin_mm(self) -> float:
        """How far from the surface images are compared."""
        return float(self.record["margin_mm"])

    @property
    def vertex_count(self) -> int:
        """Of the surface alone."""
        return len(self.prior.mean.vertices) - self.grid.voxels.size

    @cached_property
    def surface(self) -> Surface:
        return self.surface_at(self.prior.mean.vertices)

    def surface_at(self, positions: Floats) -> Surface:
        return Surface(positions[: self.vertex_count], self.prior.mean.triangles)

    def deformation_at(self, positions: Floats, pose: Rigid) -> Deformation:
        """From the positions of all the model's vertices before the pose."""
        moves = (positions[self.vertex_count :] - centres_of(self.grid)).astype(np.float32)
        return Deformation(self.grid.with_voxels(moves.reshape(*self.grid.shape, 3)), pose)

    @cached_property
    def band(self) -> Floats:
        """Points on both sides of the surface, of which any first part is spread all over it."""
        rng, surface = np.random.default_rng(0), self.surface
        places = surface.random_places(_BAND_POINTS, rng)
        heights = rng.triangular(-1, 0, 1, (_BAND_POINTS, 1)) * self.margin_mm
        return surface.positions_at(places) + heights * surface.normals_at(places)

    @cached_property
    def band_values(self) -> Floats:
        return values_at(self.mean_image, self.band)

    @cached_property
    def surface_prior(self) -> Prior:
        """The prior of the surface alone."""
        return self._without_images().marginal(np.arange(self.vertex_count))

    @property
    def surface_model(self) -> ShapeModel:
        """The model of the surface alone, which is what `load_model` gives of an atlas's file."""
        if isinstance(self.model, Posterior):
            return replace(self.model, prior=self._without_images()).marginal(np.arange(self.vertex_count))
        return self.surface_prior

    def _without_images(self) -> Prior:
        arrays = self.prior.description.arrays
        return self.prior.with_description(arrays={n: v for n, v in arrays.items() if not n.startswith(f"{KEY} ")})


def is_atlas(model: ShapeModel) -> bool:
    """A part of an atlas, from `marginal`, has lost its grid and is none."""
    grid = model.description.arrays.get(f"{KEY} distance")
    return grid is not None and len(model.mean.vertices) == model.mean.triangles.max(initial=-1) + 1 + grid.size


def with_atlas_parts(prior: Prior, record: dict[str, Any], arrays: dict[str, Floats | Volume]) -> Prior:
    about, named = prior.description, dict[str, Floats]()
    for name, value in arrays.items():
        parts = {"": value.voxels, " frame": value.index_to_lps} if isinstance(value, Volume) else {"": value}
        named |= {f"{KEY} {name}{ending}": part for ending, part in parts.items()}
    records = {**about.records, KEY: {**about.records.get(KEY, {}), **record}}
    return prior.with_description(records=records, arrays={**about.arrays, **named})
