"""Teaching the boundary network, on patches read a known distance from the training surfaces."""

from __future__ import annotations

from dataclasses import replace
from itertools import pairwise

import numpy as np
from scipy.spatial.distance import cdist

from ..geometry.arrays import Floats, norm_rows, unit_rows
from ..geometry.sampling import coarsened, contains
from ..geometry.surface import Surface
from ..progress import Progress
from .atlas import Atlas
from .boundary import BRIGHTEST, LEAST_SD, PATCH, Target, activations, features

EXAMPLES = 320_000

_MOST_STEPS = 6000
_ROUNDS = 7
_WIDTHS = (128, 64)
_BATCH = 256
_LEARNING_RATE = 3e-3
_DECAY = 0.1
# Each copy's voxels, in the atlas's, and its share of the examples: scans are often coarser than the training set.
_COPIES = {(1, 1, 1): 0.76, (1, 1, 3): 0.04, (1, 3, 1): 0.04, (3, 1, 1): 0.04, (2, 2, 2): 0.05, (3, 3, 3): 0.07}
_OFFSET_SDS = (1.0, 1.5, 3.0)
_SHARE_WITH_METAL = 0.06
_TILT_SD = 0.15
_GAIN_SD, _BRIGHTNESS_SD, _MOST_NOISE = 0.15, 0.12, 0.12


def examples_of(atlas: Atlas, target: Target, shape: Surface, count: int, rng: np.random.Generator) -> Floats:
    """Rows of features, each ending in its answer. `shape` is the true surface in the model's frame."""
    reference, rows = atlas.surface, []
    for voxels, share in _COPIES.items():
        image = coarsened(target.image, np.multiply(voxels, 1.2 * atlas.voxel_mm))
        places = reference.random_places(int(share * count), rng)
        places = places[contains(image, target.pose(shape.positions_at(places)))]
        true, size = shape.normals_at(places), (len(places), 1)
        answers = rng.normal(0, rng.choice(_OFFSET_SDS, size))
        points = shape.positions_at(places) - atlas.voxel_mm * answers * true
        # A fit knows neither the normal nor the place on the reference exactly.
        normals = true + rng.uniform(size=size) * (reference.normals_at(places) - true)
        normals = unit_rows(normals + rng.normal(0, _TILT_SD, true.shape))
        homes = reference.positions_at(places) + rng.normal(0, atlas.margin_mm / 6, true.shape)
        rows.append(np.hstack([features(atlas, replace(target, image=image), points, normals, homes), answers]))
    examples = np.vstack(rows).astype(np.float16)
    _add_metal(examples, rng)
    return examples


def _add_metal(examples: Floats, rng: np.random.Generator) -> None:
    """A bright ball in some patches, so that an implant nearby is not taken for the boundary."""
    chosen = np.flatnonzero(rng.uniform(size=len(examples)) < _SHARE_WITH_METAL)
    centres = rng.normal(0, np.abs(PATCH).max(), (len(chosen), 3))
    gaps = cdist(centres, PATCH) - rng.uniform(0.4, 0.9, (len(chosen), 1)) * norm_rows(centres)[:, None]
    glow = 2 * BRIGHTEST * np.clip(0.5 - gaps / 4, 0, 1)
    examples[chosen, : len(PATCH)] = np.minimum(examples[chosen, : len(PATCH)] + glow, BRIGHTEST)


def trained(examples: Floats, progress: Progress, start: list[Floats] | None = None) -> list[Floats]:
    """The layers that make the answers likeliest under a Laplace distribution, by Adam with weight decay."""
    rng, steps = np.random.default_rng(0), min(_MOST_STEPS, _ROUNDS * len(examples) // _BATCH)
    widths = (examples.shape[1] - 1, *_WIDTHS, 2)
    start = start or [rng.normal(0, (1 + before) ** -0.5, (before + 1, after)) for before, after in pairwise(widths)]
    layers = [layer.astype(np.float32) for layer in start]
    means, squares = ([np.zeros_like(layer) for layer in layers] for _ in range(2))
    noise = rng.standard_normal((16 * _BATCH, len(PATCH)), np.float32) * rng.uniform(0, _MOST_NOISE, (16 * _BATCH, 1))
    noise = noise.astype(np.float32)
    for step in range(1, steps + 1):
        batch = examples[rng.integers(len(examples), size=_BATCH)].astype(np.float32)
        patches, (gains, shifts) = batch[:, : len(PATCH)], rng.standard_normal((2, _BATCH, 1), np.float32)
        patches *= np.exp(_GAIN_SD * gains)
        patches += _BRIGHTNESS_SD * shifts + noise[rng.integers(len(noise), size=_BATCH)]
        rate = _LEARNING_RATE * min(step / 100, 1 - step / (steps + 1))
        for layer, gradient, mean, square in zip(layers, gradients(layers, batch), means, squares, strict=True):
            mean += 0.1 * (gradient - mean)
            square += 0.01 * (gradient**2 + 1e-16 - square)
            # The small number keeps the moments of idle units out of the slow denormal range.
            mean += 1e-20
            layer -= rate * (mean / np.sqrt(square / (1 - 0.99**step)) + _DECAY * layer)
        if step % 500 == 0 or step == steps:
            progress("Learning the boundary", step, steps)
    return layers


def gradients(layers: list[Floats], batch: Floats) -> list[Floats]:
    """Of the mean of |miss|/sd + log sd over the batch."""
    *inputs, output = activations(layers, batch[:, :-1])
    misses, spread = output[:, 0] - batch[:, -1], np.exp(np.minimum(output[:, 1], 3))
    sds = LEAST_SD + spread
    back = np.column_stack([np.sign(misses) / sds, (1 - np.abs(misses) / sds) * spread / sds]) / len(batch)
    found = []
    for layer, entering in zip(layers[::-1], inputs[::-1], strict=True):
        found.append(np.vstack([entering.T @ back, back.sum(axis=0)]))
        if layer is not layers[0]:
            back = back @ layer[:-1].T * (entering > 0)
    return found[::-1]
