"""A ready model of synthetic femora, for a first look and for tests."""

import numpy as np

from ..gaussian.description import Landmark
from ..model.shape_model import Prior
from .synthetic import SyntheticFemur, synthetic_femora
from .training import train_model


def example(count: int = 30, *, vertices: int = 2500, seed: int = 0) -> tuple[Prior, SyntheticFemur]:
    """A calibrated model of `count` synthetic right femora, and a further one that it has not seen."""
    patient, *bones = synthetic_femora(count + 1, np.random.default_rng(seed), vertices=vertices)
    first = bones[0]
    landmarks = {name: Landmark(first.surface.closest(point).places) for name, point in first.landmarks.items()}
    model = train_model([bone.surface.vertices for bone in bones], first.surface.triangles, landmarks=landmarks)
    return model.with_description(name="synthetic femur", side="right", synthetic=True, regions=first.regions), patient
