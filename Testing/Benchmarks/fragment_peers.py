"""rustcpd and gias3 on one of our models. Both need `pip install rustcpd gias3.registration gias3.learning`.

Each takes points in the frame where it is to start, and gives the completed vertices there. Their
settings were chosen on femur-vsd.
"""

import numpy as np

from PosteriorShapeModelLib.geometry.thinning import spread_subset


def _unit_modes(model):
    return model.basis.astype(float) / np.sqrt(model.variances), np.array(model.variances)


def rustcpd_fit(model, points, *, search):
    """The vertices and their predictive variances, by the recipe for fragments in rustcpd's README."""
    import rustcpd

    modes, variances = _unit_modes(model)
    kept = spread_subset(model.mean.vertices, 2500)
    mean, few_modes = model.mean.vertices[kept], modes.reshape(-1, 3, model.rank)[kept].reshape(-1, model.rank)
    options = {"with_scale": False, "adaptive_mixing": 1.0, "outlier_weight": 0.05, "parallel": False}
    options["lambda_regularization"] = 1.0
    if search:
        found = rustcpd.pose_initialize(mean, points, few_modes, variances, translation_anchor_count=6, **options)
        options |= {"initial_state": found.state, "normalize": True}
    else:
        options["sigma2"] = 25.0
    fit = rustcpd.register_atlas(points, mean, few_modes, variances, **options)
    posterior = fit.posterior(points, np.array(model.mean.vertices), modes, variances)
    return posterior.predict(), posterior.predictive_variance()


def gias3_fit(model, points):
    """gias3 has no pose search and no uncertainty."""
    from gias3.learning.PCA import PrincipalComponents
    from gias3.registration.shapemodel import fitSSMTo3DPoints

    (unit, variances), modes = _unit_modes(model), 10
    components = PrincipalComponents(model.mean.vertices.ravel(), variances, np.asfortranarray(unit[:, :modes]))
    as_points = {"recon2coords": lambda flat: flat.reshape(-1, 3)}
    return fitSSMTo3DPoints(points, components, list(range(modes)), "ts", mw=0.4, **as_points)[1], None
