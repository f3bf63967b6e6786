"""A flat grey image, no finer than is of use."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ..errors import InputError
from .arrays import Floats, Integers, Mask, read_only

MOST_PIXELS = 200_000_000
_MOST_KEPT = 2_600_000  # 0.28 mm on the largest detectors, which is finer than any edge is found
_LEVELS = 65535


@dataclass(frozen=True, eq=False)
class Picture:
    """values: [v, u], each the mean of `step` × `step` pixels. Positions are always in the original's pixels."""

    values: Integers
    step: int = 1

    @classmethod
    def of(cls, pixels: ArrayLike) -> Picture:
        """From rows of grey values or of colours."""
        array = np.asarray(pixels)
        if array.ndim == 3 and array.shape[2] <= 4:
            array = array[..., :3] if array.shape[2] > 2 else array[..., :1]  # without the transparency
        elif array.ndim == 2:
            array = array[..., None]
        if array.ndim != 3 or array.shape[2] > 3 or array.dtype.kind not in "buif" or min(array.shape[:2]) < 8:
            raise InputError("an image must be rows of grey values or of colours, at least 8 pixels each way.")
        step = min(math.ceil(math.sqrt(array[..., 0].size / _MOST_KEPT)), min(array.shape[:2]))
        rows, columns = array.shape[0] // step, array.shape[1] // step
        strips = array[: rows * step, : columns * step].reshape(rows, step, -1).sum(axis=1, dtype=np.float32)
        sums = strips.reshape(rows, columns, -1) @ np.ones(step * array.shape[2], np.float32)
        if not np.isfinite(sums).all():
            raise InputError("the image has a pixel that is NaN or infinite.")
        sums -= sums.min()
        return cls(read_only(np.rint(sums * (_LEVELS / (sums.max() or 1))).astype(np.uint16)), step)

    @property
    def size(self) -> Floats:
        """As (u, v)."""
        return self.step * np.array(self.values.shape[::-1])

    def holds(self, pixels: Floats, margin: float = 0.0) -> Mask:
        return np.asarray(((pixels >= margin - 0.5) & (pixels <= self.size - 0.5 - margin)).all(axis=-1))

    def at(self, pixels: Floats) -> Floats:
        """Beyond its border the last value goes on."""
        from scipy.ndimage import map_coordinates

        indices = np.moveaxis((pixels[..., ::-1] + 0.5) / self.step - 0.5, -1, 0)
        return map_coordinates(self.values, indices, np.float32, order=1, mode="nearest")
