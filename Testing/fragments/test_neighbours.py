import numpy as np

import PosteriorShapeModelLib as psm
from support.small_models import lopsided_egg


def pair(rng, egg):
    """Two bodies end to end: the second is as wide as the first, and of a length of its own."""
    width, first, second = 1 + rng.normal(0, (0.12, 0.05, 0.02))
    lower = egg.vertices * (width, width, first)
    upper = egg.vertices * (width, width, 0.6 * second) + (0, 0, 50 * first + 32)
    both = np.vstack([lower, upper])
    return both + 0.3 * np.sin(both @ rng.normal(0, 0.06, (3, 3)) + rng.uniform(0, 7, 3))


def test_one_structure_predicts_its_neighbour(rng):
    egg = lopsided_egg(500)
    triangles, (lower, upper) = np.vstack([egg.triangles, egg.triangles + 500]), np.arange(1000).reshape(2, 500)
    model = psm.train_model([pair(rng, egg) for _ in range(15)], triangles)
    model = model.with_region("lower", lower).with_region("upper", upper)
    truth = psm.Surface(pair(rng, egg) * (1.12, 1.12, 1), triangles).transformed(psm.Rigid.random(rng))
    posterior = psm.complete_from_structure(model, "lower", truth.subset(lower), mirror=False)
    errors = truth.subset(upper).closest(posterior.mean.vertices[upper]).distances
    unconditioned = truth.subset(upper).closest(posterior.pose(model.mean.vertices[upper])).distances
    assert errors.mean() < 0.5 * unconditioned.mean()
    assert np.mean(errors < 1.96 * posterior.normal_sd[upper]) > 0.8
