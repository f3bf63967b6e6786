"""The result of fitting an atlas to an image."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.spatial import cKDTree

from ..evidence.protocols import Evidence
from ..geometry.arrays import Mask
from ..geometry.cleaning import holes_filled
from ..geometry.deformation import Deformation
from ..geometry.sampling import box_around, cropped, values_at
from ..geometry.surface import Surface
from ..geometry.volume import Volume, rasterise
from ..model.shape_model import Posterior
from ..progress import Progress, silent
from .atlas import Atlas
from .presence import as_dark_as


@dataclass(frozen=True, eq=False, repr=False)
class Segmentation:
    """Made by `segment`. `again` is that call, with the same atlas, image and options.

    posterior: of the surface, in the image's frame, and a model like any other.
    deformation: from the atlas to the image.
    absent: the vertices of a part that the image should show, but does not hold.
    """

    atlas: Atlas
    image: Volume
    evidence: tuple[Evidence, ...]
    again: Callable[..., Segmentation]
    posterior: Posterior
    deformation: Deformation
    absent: Mask

    def __repr__(self) -> str:
        return f"Segmentation({'FAILED, ' * self.failed}agreement {self.record['agreement']:.2f})"

    @property
    def record(self) -> Mapping[str, Any]:
        """agreement: the correlation with the atlas's mean image around the surface.

        doubt_mm: the median SD of where the image puts the boundary.
        absent: the share of the surface under which the structure seems to be missing.
        visible: the share of the surface that lies in the image; the rest is predicted.
        costs: for each resolution level, the cost after each step.
        """
        return self.posterior.fit.record

    @property
    def failed(self) -> bool:
        return bool(self.record["failed"])

    @property
    def notes(self) -> tuple[str, ...]:
        """What to read before trusting the result."""
        return self.posterior.fit.notes

    @property
    def surface(self) -> Surface:
        return self.posterior.mean

    @cached_property
    def label(self) -> Volume:
        """On the image's own grid. Voxels inside the surface read the atlas's labels through the inverse field."""
        box, labels = box_around(self.image, self.surface.vertices, 0), self.atlas.labels
        inside = rasterise(holes_filled(self.surface, longest_rim=np.inf), cropped(self.image, box))
        where = np.argwhere(inside.voxels)
        if self.absent.any():
            is_absent = self.absent[cKDTree(self.surface.vertices).query(inside.to_lps(where))[1]]
            if self.failed:  # such a fit does not follow the hole, so the image must say how far that reaches
                is_absent |= as_dark_as(is_absent, cropped(self.image, box), where)
            where = where[~is_absent]
        values: Any = self.atlas.label_values[0]
        if len(self.atlas.label_values) > 1 and len(where):
            values = values_at(labels, self.deformation.inverse(inside.to_lps(where)), order=0)
        voxels = np.zeros(self.image.shape, labels.voxels.dtype, order="F")
        voxels[box][tuple(where.T)] = values
        return self.image.with_voxels(voxels)

    def corrected(self, *evidence: Evidence, progress: Progress = silent) -> Segmentation:
        """With further landmarks or boundary points. The fit resumes from here."""
        return self.with_evidence(*self.evidence, *evidence, progress=progress)

    def with_evidence(self, *evidence: Evidence, progress: Progress = silent) -> Segmentation:
        """With these clicks in place of the earlier ones: for points that move, come and go."""
        return self.again(*evidence, resume=self.posterior, progress=progress)
