"""What the boundary looks like: a small network that tells from a patch of image how far away it is."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..geometry.arrays import Floats, dot_rows, unit_rows
from ..geometry.rigid import Rigid
from ..geometry.sampling import values_at
from ..geometry.volume import Volume
from .atlas import Atlas

BRIGHTEST = 3.0
_OCTAVES = 2.0 ** np.arange(4)


def _rings(radius: float, count: int, heights: tuple[float, ...]) -> Floats:
    angles = 2 * np.pi * np.arange(count) / count
    return np.array([(height, radius * np.cos(a), radius * np.sin(a)) for height in heights for a in angles])


PATCH = np.vstack(
    [
        _rings(0, 1, (-7, -5, -4, -3, -2, -1, 0, 1, 2, 3, 4, 5, 7)),
        _rings(1.6, 6, (-3.5, -2, -1, 0, 1, 2, 3.5)),
        _rings(3.8, 8, (-4.5, -2, 0, 2, 4.5)),
    ]
)
"""Where the image is read, in the atlas's voxels: along the normal, and two ways across it.

Stored networks depend on this and on `features`, so a change to either needs a new file format.
"""


@dataclass(frozen=True, eq=False)
class Target:
    """An image with the offset and the unit of its intensities, and the model's pose in it."""

    image: Volume
    offset: float
    unit: float
    pose: Rigid


def features(atlas: Atlas, target: Target, points: Floats, normals: Floats, homes: Floats) -> Floats:
    """A row for each point (model's frame): the patch, the voxels' depth, and its home on the reference."""
    reference = atlas.surface.vertices
    longest = np.eye(3)[np.ptp(reference, axis=0).argmax()]
    across = unit_rows(longest - normals * (normals @ longest)[:, None])
    frames = target.pose.rotate(np.stack([normals, across, np.cross(normals, across)], axis=1))
    patches = values_at(target.image, target.pose(points)[:, None] + atlas.voxel_mm * PATCH @ frames)
    patches = np.clip((patches - target.offset) / target.unit, -BRIGHTEST, BRIGHTEST)
    steps = frames[:, 0] @ target.image.index_to_lps[:3, :3]
    depths = np.log(np.maximum(dot_rows(steps, steps) / atlas.voxel_mm**2, 1))
    phases = np.pi * ((homes - reference.min(axis=0)) / np.ptp(reference, axis=0))[:, :, None] * _OCTAVES
    phases = phases.reshape(len(points), -1)
    return np.column_stack([patches, depths, normals, np.cos(phases), np.sin(phases)]).astype(np.float32)


def activations(layers: list[Floats], inputs: Floats) -> list[Floats]:
    """The inputs and each layer's output. A layer's last row is its bias; all but the last are rectified."""
    outputs = [inputs]
    for layer in layers:
        summed = outputs[-1] @ layer[:-1] + layer[-1]
        outputs.append(summed if layer is layers[-1] else np.maximum(summed, 0, out=summed))
    return outputs


LEAST_SD = 0.15
"""In voxels, added to what the network says."""


def boundary_offsets(atlas: Atlas, rows: Floats) -> tuple[Floats, Floats]:
    """For rows of `features`: how many mm outwards the boundary lies, and the SD of that."""
    layers = [atlas.array(f"layer {index}") for index in range(atlas.record["layers"])]
    offsets, logs = activations(layers, rows)[-1].T.astype(np.float64)
    return atlas.voxel_mm * offsets, atlas.voxel_mm * (LEAST_SD + np.exp(np.minimum(logs, 3)))
