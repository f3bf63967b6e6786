"""Landmarks and corrective clicks derived from a true label, in place of a user's."""

import numpy as np


def dice(first, second):
    """Of the non-zero voxels."""
    return 2 * np.count_nonzero(np.logical_and(first, second)) / (np.count_nonzero(first) + np.count_nonzero(second))


def hippocampus_landmarks(label, surface, rng, noise_mm=1.0):
    """Six simulated landmarks: both ends, both sides of the head, and the top and bottom of the body's middle."""
    head, body = (label.to_lps(np.argwhere(label.voxels == value)).mean(axis=0) for value in (1, 2))
    forwards = (head - body) / np.linalg.norm(head - body)
    points, along = surface.vertices, (surface.vertices - body) @ forwards
    in_head, in_body = np.abs((points - head) @ forwards) < 2, np.abs(along) < 2
    extremes = {
        "front": (forwards, True),
        "tail": (-forwards, True),
        "head left": ((1, 0, 0), in_head),
        "head right": ((-1, 0, 0), in_head),
        "body top": ((0, 0, 1), in_body),
        "body bottom": ((0, 0, -1), in_body),
    }
    landmarks = {}
    for name, (direction, among) in extremes.items():
        heights = np.where(among, points @ direction, -np.inf)
        tip = surface.closest(points[heights > heights.max() - 0.7].mean(axis=0)).points[0]
        landmarks[name] = tip + rng.normal(0, noise_mm, 3)
    return landmarks


def corrective_click(truth, fit, image, rng, noise_mm=0.3):
    """The point of the true boundary at the largest gap between the two surfaces, with the noise of a hand."""
    missed, beyond = fit.closest(truth.vertices, 2), truth.closest(fit.vertices, 2)
    points = np.vstack([truth.vertices, beyond.points])
    # Where the image cuts the label, its flat end is no boundary.
    indices = image.to_index(np.vstack([truth.vertices, fit.vertices]))
    ends = image.to_index(points)
    inner = ((np.minimum(indices, ends) > 0) & (np.maximum(indices, ends) < np.subtract(image.shape, 1))).all(axis=1)
    gaps = np.append(missed.distances, beyond.distances) * inner
    return points[gaps.argmax()] + rng.normal(0, noise_mm, 3)


def hip_landmarks(label, value):
    """The fovea and the tip of the greater trochanter, taken by rule from a label of the top of a femur."""
    points = label.to_lps(np.argwhere(label.voxels == value))
    inwards = np.sign(label.to_lps(np.array(label.shape) / 2)[0] - points[:, 0].mean())
    across = inwards * points[:, 0]
    outer = points[across < across.min() + 0.3 * np.ptp(across)]
    medial = points @ (inwards, 0, 0.15)
    return points[medial > medial.max() - 2].mean(axis=0), outer[outer[:, 2] > outer[:, 2].max() - 2].mean(axis=0)
