"""Small populations in correspondence, for the statistics."""

import numpy as np
from scipy.spatial.distance import cdist

import PosteriorShapeModelLib as psm

from .small_models import lopsided_egg

EGG = lopsided_egg(400)


def eggs(count, rng, mean=EGG, stretch=0.03):
    """They differ much in their proportions, and a little in everything else."""
    waves = np.exp(-cdist(mean.vertices, mean.vertices, "sqeuclidean") / 18**2)
    detail = 0.12 * waves @ rng.standard_normal((count, len(waves), 3))
    return mean.vertices * rng.normal(1, stretch, (count, 1, 3)) + detail


def symmetric_eggs(count, rng):
    """Their mean is its own mirror image in x, though its mesh is not."""
    rows = np.arange(len(EGG.vertices))
    z = 1 - (2 * rows + 1) / len(rows)
    x, y = (np.sqrt(1 - z**2) * wave(rows * np.pi * (3 - np.sqrt(5))) for wave in (np.cos, np.sin))
    mean = EGG.with_vertices(np.column_stack([x * (30 + 8 * z), 20 * y + 12 * z**2 + 6 * x**2, 50 * z]))
    return mean, eggs(count, rng, mean)


def lump_at(surface, vertex, radius):
    """The height at each vertex, 1 mm on top."""
    return 0.5 ** (((np.linalg.norm(surface.vertices - surface.vertices[vertex], axis=1)) / radius * 1.5) ** 4)


def model_of(shapes):
    return psm.train_model(shapes, EGG.triangles, calibrate=False)


def named(model, names):
    return model.with_description(records={"build": {"scans": [{"name": name} for name in names]}})
