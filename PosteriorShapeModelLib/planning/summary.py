"""A plan's three answers as plain values and in words, for the summary, the report, the command and the panel."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..deformity.summary import deformity_answers
from ..fragments.difference import amounts_summary
from ..thresholds import SDS_95, Abnormality
from .healthy import Plan

DISCLAIMER = "This is a research tool, not a medical device."


def plan_summary(plan: Plan) -> dict[str, Any]:
    mean, finding, judged = (
        plan.posterior.mean,
        plan.finding,
        plan.region & (plan.heights.measured | plan.damaged | plan.excluded),
    )
    intervals = SDS_95 * plan.distance_sd[judged]
    return {
        "deformity": plan.deformity and dict(plan.deformity.values),
        "p_value": plan.p_value,
        "abnormal": plan.abnormal,
        "damaged": plan.damaged,
        "excluded": plan.excluded,
        "searched": plan.searched,
        "examined_share": float(mean.vertex_areas[plan.heights.measured].sum() / mean.area),
        "most_unusual": {
            "vertex": finding.vertex,
            "point": mean.vertices[finding.vertex].tolist(),
            "radius_mm": finding.radius_mm,
            "z_score": finding.z_score,
        },
        "region_area_mm2": float(mean.vertex_areas[plan.region].sum()),
        **amounts_summary(plan.to_add, plan.to_remove),
        "interval_mm": {"median": float(np.median(intervals)), "largest": float(intervals.max())}
        if judged.any()
        else None,
    }


def answers(summary: Mapping[str, Any]) -> dict[str, str]:
    """Each question with its answer, from `plan_summary` or from summary.json."""
    first, asked = deformity_answers(summary.get("deformity")), ("Is it abnormal?", "What is to be done?")
    if (summary.get("deformity") or {}).get("deformed"):
        if not summary["region_area_mm2"]:
            return first | {"Is it abnormal besides?": "No clear bump or dent was found. Mark a region to test it."}
        is_unusual = summary["p_value"] < Abnormality.significance
        summary = {**summary, "abnormal": is_unusual or summary.get("damaged") or summary.get("excluded")}
        asked = "Is it abnormal besides?", "What else is to be done?"
    return first | {asked[0]: _verdict(summary), asked[1]: _amounts(summary), "How sure?": _certainty(summary)}


def _verdict(summary: Mapping[str, Any]) -> str:
    p_value = summary["p_value"]
    chance = "p < 0.001" if p_value < 0.001 else f"p = {p_value:.2g}"
    where = "anywhere on the given surface" if summary["searched"] else "in this region"
    if summary.get("damaged"):
        return "Yes. Bone is lost here, or its surface is not native, far beyond how healthy bones differ."
    if summary.get("excluded") and p_value >= Abnormality.significance:
        return f"It was marked as not native bone. Its shape alone would not show that ({chance})."
    if summary["abnormal"]:
        return (
            f"Yes ({chance}). Fewer than {Abnormality.significance:.0%} of bones like the model's have, {where}, "
            "a shape as unusual as this one."
        )
    return (
        f"Not shown to be ({chance}). About {p_value:.0%} of bones like the model's have something as unusual "
        f"{where}. This does not rule out a small lesion."
    )


def _amounts(summary: Mapping[str, Any]) -> str:
    if not summary["region_area_mm2"]:
        return "Nothing: no region was found."
    sentences = [] if summary["abnormal"] else ["Nothing follows from differences that healthy bones have too."]
    sides = (("Remove", "Above the prediction:", "to_remove"), ("Add", "Below it:", "to_add"))
    for verb, side, key in sorted(sides, key=lambda each: -summary[each[2]]["volume_mm3"] * summary["abnormal"]):
        amount = summary[key]
        is_sure = amount["sure_area_mm2"] or (
            summary.get("excluded") and amount["volume_mm3"] > amount["volume_interval_mm3"]
        )
        if summary["abnormal"] and not is_sure:
            sentences.append(f"There is nothing to {verb.lower()} beyond the uncertainty.")
        else:
            sentences.append(
                f"{verb if summary['abnormal'] else side} up to {amount['depth_mm']:.1f} mm "
                f"over {amount['area_mm2'] / 100:.3g} cm², {amount['volume_mm3'] / 1000:.3g} cm³ in all."
            )
    return " ".join(sentences)


def _certainty(summary: Mapping[str, Any]) -> str:
    if not summary["interval_mm"]:
        return f"The search covered {summary['examined_share']:.0%} of the model's surface."
    interval, larger = summary["interval_mm"], max(summary["to_remove"], summary["to_add"], key=_volume)
    return (
        f"The 95 % interval of the distance is ± {interval['median']:.1f} mm at a typical point of the region and "
        f"± {interval['largest']:.1f} mm at most. "
        f"The larger volume is good to ± {larger['volume_interval_mm3'] / 1000:.2g} cm³."
    )


def _volume(amount: Mapping[str, Any]) -> float:
    return float(amount["volume_mm3"])
