"""Models and posteriors as plain values, for summary.json and `psm info`."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import numpy as np

from .. import __version__
from ..evidence.protocols import Residuals
from ..measuring.definitions import usable
from ..model.shape_model import Posterior, ShapeModel

_MOST_POINTS_LISTED = 1000


def model_summary(model: ShapeModel) -> dict[str, Any]:
    prior = model.prior if isinstance(model, Posterior) else model
    about, scores, residual = model.description, getattr(prior, "scores", None), getattr(prior, "residual", None)
    summary: dict[str, Any] = {
        "name": about.name,
        "kind": "posterior" if isinstance(model, Posterior) else "prior",
        "synthetic": about.synthetic,
        "side": about.side,
        "vertices": len(model.mean.vertices),
        "triangles": len(model.mean.triangles),
        "size_mm": model.mean.size,
        "modes": model.rank,
        "variances_mm2": model.variances.tolist(),
        "training_shapes": None if scores is None else len(scores),
        "noise_sd_mm": model.noise_sd,
        "calibrated": model.calibrated,
        "calibration": about.calibration,
        "residual": None,
        "landmarks": {name: position.tolist() for name, position in model.landmarks.items()},
        "regions": {name: len(vertices) for name, vertices in model.regions.items()},
        "variables": {
            v.name: list(v.levels) or "number" for v in (model.variables.variables if model.variables else ())
        },
        "measurements": {name: own for name, own in usable(about).items() if "unit" in own},
        "credit": dict(about.credit),
        "records": dict(about.records),
    }
    if residual:
        summary["residual"] = {
            "lengths_mm": residual.lengths_mm.tolist(),
            "amplitudes_mm": np.sqrt((residual.amplitudes_mm**2).mean(axis=0)).tolist(),
            "white_sd_mm": residual.white_sd_mm,
            "scale_sd": residual.scale_sd,
            "coefficient_sd": residual.coefficient_sd,
        }
    return summary


def posterior_summary(posterior: Posterior) -> dict[str, Any]:
    about, fit = posterior.description, posterior.fit
    return {
        "version": __version__,
        "frame": "LPS",
        "method": "classic" if fit.classic else "default",
        "calibrated": posterior.calibrated,
        "synthetic": about.synthetic,
        **({"credit": dict(about.credit)} if about.credit else {}),
        "notes": list(fit.notes),
        "findings": [asdict(finding) for finding in fit.findings],
        "mirrored": posterior.mirrored,
        "side": about.side,
        "side_log_odds": fit.side_log_odds,
        "pose": posterior.pose.matrix.tolist(),
        "poses": {frame: pose.matrix.tolist() for frame, pose in posterior.poses.items()},
        "sigma_mm": {kind: own.sd_mm for kind, own in fit.residuals.items()},
        "normal_sd_mm": {"mean": float(posterior.normal_sd.mean()), "largest": float(posterior.normal_sd.max())},
        "log_evidence": fit.log_evidence,
        "residuals": {kind: _residual_summary(own) for kind, own in fit.residuals.items()},
        "landmarks": {name: position.tolist() for name, position in posterior.landmarks.items()},
        **({"radiographs": [own.summary for own in posterior.overlays]} if posterior.overlays else {}),
    }


def _residual_summary(own: Residuals) -> dict[str, Any]:
    fitted = own.distances_mm[~own.stray]
    summary: dict[str, Any] = {
        "given": len(own.points),
        "used": int((own.used & ~own.stray).sum()),
        "stray": int(own.stray.sum()),
        "sigma_estimated": own.sd_estimated,
        "rms_mm": float(np.sqrt(np.mean(fitted**2))) if len(fitted) else None,
    }
    if len(own.points) <= _MOST_POINTS_LISTED:
        names = own.names or range(1, len(own.points) + 1)
        summary["points"] = [
            {"name": str(name), "distance_mm": float(distance), "stray": bool(stray)}
            for name, distance, stray in zip(names, own.distances_mm, own.stray, strict=True)
        ]
    return summary


def volumes_in_words(summary: Mapping[str, Any]) -> list[str]:
    """A sentence for each of the volumes of summary.json that is not zero."""
    volumes = (
        (words, summary.get(f"{key}_volume_mm3")) for words, key in (("Missing", "missing"), ("Too much", "excess"))
    )
    return [
        f"{words}: {own['value'] / 1000:.3g} cm³ (95 % interval {own['low'] / 1000:.3g} to {own['high'] / 1000:.3g})."
        for words, own in volumes
        if own and own["value"]
    ]
