"""Reducing simulated breaks of real bones, and five real fractures of the pelvis."""

from functools import cache

import numpy as np
from common import bones, kept

import PosteriorShapeModelLib as psm
from support.fractures import fractured

SMIR, VSD, TIBIA, HIP = "femur-smir50", "femur-vsd", "tibia-imperial", "hip-vsd"
SPACINGS = ((1.0, 1.0, 1.0), (1.0, 1.0, 2.0), (1.5, 1.5, 1.5))


@cache
def half_of(name, index):
    people = list(dict.fromkeys(map(bones(name).person, range(len(bones(name))))))
    return people.index(bones(name).person(index)) % 2


@cache
def model_for(name, index):
    """Femora leave one person out; tibiae and hip bones get the model of every other person."""
    data = bones(name)
    if name in (SMIR, VSD):
        return data.model_without(index)
    half = 1 - half_of(name, index)
    others = [other for other in range(len(data)) if half_of(name, other) == half]
    return kept(f"reduction/{name}-model-{half}", lambda: psm.train_model(data.shapes[others], data.template.triangles))


def fracture_of(name, index, count, lost=False, **options):
    """Every other bone is a left one."""

    def simulated():
        rng = np.random.default_rng([index, count, bool(lost)])
        bone = bones(name).scan(index).transformed(psm.Rigid.mirror() if rng.random() < 0.5 else psm.Rigid())
        chosen = {"stumps": lost, "lost_mm": bool(lost) * rng.uniform(10, 30), "cortex_mm": rng.uniform(3, 6)}
        return fractured(bone, count, rng, spacing=SPACINGS[rng.integers(3)], **chosen, **options)

    return kept(f"reduction/{name}-{index}-{count}-{lost}" + "".join(options.get("kinds", ())), simulated)
