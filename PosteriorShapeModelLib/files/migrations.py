"""From the tree of an earlier format to that of the next. docs/model-file.md lists the differences."""

from __future__ import annotations

import json
from typing import Any

from ..gaussian.current_shape import PATIENT

Tree = dict[str, Any]


def from_format_1(tree: Tree) -> Tree:
    prior, records = tree["prior"], json.loads(tree["prior"]["records"])
    is_widened = records.pop("widened", False)
    prior |= {
        "uncropped_area_mm2": records.pop("uncropped_area_mm2", None),
        "of_one_patient": "segmentation" in records,
    }
    prior["records"] = json.dumps(records)
    extra_sd = _without_last_term(prior, tree.get("posterior")) if is_widened else None
    if posterior := tree.get("posterior"):
        posterior |= {"poses": [(PATIENT, posterior["pose"])], "centre": None, "departures": None}
        posterior["widened"] = {"extra_sd": extra_sd}
        posterior["findings"] = [{"code": "note", "severity": "warning", "text": text} for text in posterior["notes"]]
        if is_widened and not prior["of_one_patient"]:  # its rivals were not kept, so a further fit searches again
            posterior["fit"]["ambiguous"], posterior["settings"]["pose"] = True, None
    return tree


def _without_last_term(prior: Tree, posterior: Tree | None) -> Any:
    """Format 1 kept one patient's extra SD as the last term of the population's residual process."""
    residual = prior["residual"]
    extra_sd = residual["amplitudes_mm"][:, -1]
    residual |= {"lengths_mm": residual["lengths_mm"][:-1], "amplitudes_mm": residual["amplitudes_mm"][:, :-1]}
    if not len(residual["lengths_mm"]):
        prior["residual"] = None
    if posterior:
        sites = posterior["sites"]
        sites |= {"lengths": sites["lengths"][:-1], "amplitudes": sites["amplitudes"][:, :-1]}
    return extra_sd
