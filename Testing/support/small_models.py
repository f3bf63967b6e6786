"""Models small enough for dense matrices, and the dense formulas to hold them against."""

from dataclasses import replace
from functools import cache

import numpy as np
from scipy.spatial import ConvexHull
from scipy.spatial.distance import cdist

import PosteriorShapeModelLib as psm
from PosteriorShapeModelLib.gaussian.description import Landmark
from PosteriorShapeModelLib.gaussian.residual import ResidualProcess


@cache
def femur_example():
    return psm.example(24, vertices=1500)


def lopsided_egg(count=60):
    turns = np.arange(count) * np.pi * (3 - np.sqrt(5))
    z = 1 - (2 * np.arange(count) + 1) / count
    sphere = np.column_stack([np.sqrt(1 - z**2) * np.cos(turns), np.sqrt(1 - z**2) * np.sin(turns), z])
    triangles = ConvexHull(sphere).simplices
    inward = np.linalg.det(sphere[triangles]) < 0
    triangles[inward] = triangles[inward, ::-1]
    x, y, z = sphere.T
    return psm.Surface(np.column_stack([30 * x + 8 * z**2, 20 * y + 6 * x * z, 50 * z + 9 * x * y]), triangles)


def random_model(rng, rank=8, residual=True, count=60):
    """In double precision, with the landmarks "0" to "7" inside triangles."""
    mean = lopsided_egg(count)
    smooth = np.exp(-cdist(mean.vertices, mean.vertices, "sqeuclidean") / 40**2)
    factor = (
        (smooth @ rng.standard_normal((count, 3 * rank))).reshape(3 * count, rank) * 0.4 / np.sqrt(rank * count / 60)
    )
    places = psm.Places(mean.triangles[:: len(mean.triangles) // 8][:8], rng.dirichlet(np.ones(3), 8))
    model = psm.Prior.from_factor(mean, factor, noise_sd=0.1)
    if residual:
        amplitudes = rng.uniform(0.8, 1.2, (count, 2)) * (0.7, 0.3)
        model = replace(
            model, residual=ResidualProcess(np.array([60.0, 20.0]), amplitudes, 0.05, 0.8, 0.02, np.ones(3))
        )
    return model.with_description(landmarks={str(k): Landmark(places[k]) for k in range(8)}, calibration="by hand")


def dense_joint(model, places):
    """Mean and covariance of all the vertices followed by the places, without the white noise."""
    count = len(model.mean.vertices)
    picks = np.zeros((len(places), count))
    np.add.at(picks, (np.arange(len(places))[:, None], places.corners), places.weights)
    stacked = np.vstack([np.eye(count), picks])
    positions, basis = stacked @ model.mean.vertices, np.kron(stacked, np.eye(3)) @ model.basis
    covariance = model.coefficient_sd**2 * basis @ basis.T
    if model.residual:
        growth = model.residual.scale_sd * (positions - model.residual.scale_centre).ravel()
        covariance = covariance + np.outer(growth, growth)
        for length, amplitudes in zip(
            model.residual.lengths_mm, (stacked @ model.residual.amplitudes_mm).T, strict=True
        ):
            bump = np.exp(-cdist(positions, positions, "sqeuclidean") / length**2)
            covariance = covariance + np.kron(np.outer(amplitudes, amplitudes) * bump, np.eye(3))
    return positions.ravel(), covariance


def dense_posterior(mean, covariance, values, noise):
    """Gaussian conditioning of the first entries on the last `len(values)`."""
    free = len(mean) - len(values)
    gain = np.linalg.solve(covariance[free:, free:] + noise, covariance[free:, :free]).T
    return mean[:free] + gain @ (values - mean[free:]), covariance[:free, :free] - gain @ covariance[free:, :free]


def diagonal_blocks(covariance):
    count = len(covariance) // 3
    return covariance.reshape(count, 3, count, 3)[np.arange(count), :, np.arange(count)]


def landmarks_on(model, surface, names=None):
    marks = model.description.landmarks
    return {name: surface.positions_at(marks[name].place)[0] for name in names or marks}


def noisy_points(surface, count, rng, sd=0.5, within=None):
    return surface.positions_at(surface.random_places(count, rng, within)) + rng.normal(0, sd, (count, 3))
