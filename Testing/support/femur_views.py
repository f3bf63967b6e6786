"""Two simulated radiographs of the small example's patient."""

import json
from functools import cache

import numpy as np

from .fragments import UP
from .simulated_radiographs import Setup, cortex_of
from .small_models import femur_example


@cache
def femur_views():
    """For AP and lateral: the geometry, the outline, the image, four clicks and a ball."""
    patient, rng, views = femur_example()[1], np.random.default_rng(5), []
    heights = sorted(patient.landmarks, key=lambda name: patient.landmarks[name] @ UP)
    marks = {name: patient.landmarks[name] for name in (*heights[:2], *heights[-2:])}
    for view in ("AP", "lateral"):
        setup = Setup.aimed_at(patient.surface.vertices, view, rng, off_deg=6, pixel_mm=0.7)
        image = setup.image([(patient.surface, cortex_of(patient.surface, UP))], rng)
        ball = setup.ball(patient.surface, rng, level_sd_mm=0)
        views.append((setup, setup.outline(patient.surface, rng), image, setup.clicks(marks, rng), ball))
    return views


def write_view(path, **content):
    path.write_text(json.dumps(content, default=np.ndarray.tolist))
    return path
