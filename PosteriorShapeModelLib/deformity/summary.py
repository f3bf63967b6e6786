"""A deformity as plain values and in words, for the summary, the report, the command and the panel."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..fragments.malalignment import SHIFT, malalignment_phrases, motion_of
from ..geometry.arrays import Floats, unit_rows
from .hinge import PARTS, Hinge
from .straightening import Straightening

AMOUNTS = {"bend": "bend_deg", "twist": "twist_deg", "shortening": "shortening_mm", "shift": "shift_mm"}
_COMPONENTS = {"bend": ("varus_deg", "procurvatum_deg"), "twist": ("internal_rotation_deg",)}
_OF_A_LEVEL = ("point", "axis", "bend_towards", "shift_towards")


def deformity_values(state: Straightening, hinge: Hinge, marked: Floats | None) -> dict[str, Any]:
    """The part that holds the `marked` points stays."""
    values = hinge.measured.summary(state.fit.shape.pose)
    for part in set(PARTS) - set(hinge.found):  # it may be natural, and then there is none
        values.pop(f"{part}_words", None)
        for own in filter(None, map(values.get, (AMOUNTS[part], *_COMPONENTS.get(part, ())))):
            own.update(low=min(own["low"], 0.0), high=max(own["high"], 0.0))
    verdict = {
        "deformed": bool(hinge.found),
        "found": list(hinge.found),
        "against": "other side" if state.problem.model.is_narrowed else "population",
        "both_ends_given": hinge.saw_both_ends,
        "log_odds": hinge.log_odds,
    }
    if not hinge.found:
        return verdict | {name: value for name, value in values.items() if name not in _OF_A_LEVEL}
    return verdict | values | _correction(state, hinge, marked)


def _correction(state: Straightening, hinge: Hinge, marked: Floats | None) -> dict[str, Any]:
    """Of the amounts that were found. The shift goes with any, since it says where they turn."""
    measured, pose, amounts = hinge.measured, state.fit.shape.pose, np.zeros(6)
    for part in (SHIFT, *map(PARTS.__getitem__, hinge.found)):
        amounts[part] = measured.amounts[part]
    motion = pose @ motion_of(amounts, state.axes, measured.pivot) @ pose.inverse
    pivot, axis = pose(measured.pivot), pose.rotate(state.axes.along)
    point, heights = (pivot + motion(pivot)) / 2, state.fit.shape.surface.vertices @ axis
    far_stays = marked is not None and (marked.mean(axis=0) - point) @ axis > 0
    level, length = float(point @ axis - heights.min()), float(np.ptp(heights))
    low, high = (level + (share - hinge.level) * length for share in hinge.level_range)
    near, far = ("proximal", "distal") if state.axes.knows_ends else ("upper", "lower")
    towards = pose.rotate(measured.amounts[PARTS["bend"]] @ state.axes.basis[:2])
    return {
        "point": point.tolist(),
        "level_mm": {"value": level, "low": low, "high": high},
        "level_from": near,
        "plane_normal": unit_rows(np.cross(axis, towards)).tolist(),
        "callus_mm": hinge.callus * length,
        "moves": near if far_stays else far,
        "cut_normal": (-motion.rotate(axis) if far_stays else axis).tolist(),
        "correction": (motion if far_stays else motion.inverse).matrix.tolist(),
    }


def kinds_in_words(values: Mapping[str, Any]) -> str:
    length = "short" if values["shortening_mm"]["value"] > 0 else "long"
    words = {"bend": "bent", "twist": "twisted", "shortening": f"too {length}", "shift": "shifted sideways"}
    return _listed([words[part] for part in values["found"]])


def deformity_answers(values: Mapping[str, Any] | None) -> dict[str, str]:
    """Each question with its answer; none for a bone that was not examined."""
    if not values:
        return {}
    question = "Is it bent, twisted or short?"
    if not values["deformed"]:
        return {question: f"Not shown to be, against the {values['against']}. {_not_ruled_out(values)}"}
    phrases, level = malalignment_phrases(values), values["level_mm"]
    found = (
        f"Yes. Against the {values['against']} it is {_listed([phrases[AMOUNTS[part]] for part in values['found']])}, "
        f"{level['value']:.0f} mm ({level['low']:.0f} to {level['high']:.0f}) from the {values['level_from']} end."
    )
    return {question: f"{found} {_not_ruled_out(values)}".strip(), "How is that corrected?": _operation(values)}


def _not_ruled_out(values: Mapping[str, Any]) -> str:
    words = {"bend": "a bend of {:.0f}°", "twist": "a twist of {:.0f}°", "shortening": "{:.0f} mm of length"}
    limits = [
        wording.format(max(abs(values[AMOUNTS[part]][end]) for end in ("low", "high")))
        for part, wording in words.items()
        if part not in values["found"] and (values["both_ends_given"] or part == "bend")
    ]
    sentences = [f"This does not rule out {_listed(limits, 'or')}."] * bool(limits)
    return " ".join(sentences + ["Twist and length need both ends of the bone."] * (not values["both_ends_given"]))


def _operation(values: Mapping[str, Any]) -> str:
    osteotomy, found, part = values["osteotomy"], values["found"], f"the {values['moves']} part"
    steps = ["Cut across at that level"]
    if wedge := osteotomy["wedge"]:
        size = f"a wedge of {wedge['angle_deg']:.1f}°" if "bend" in found else "a segment"
        thinnest, thickest = round(wedge["thinnest_mm"]), round(wedge["thickest_mm"])
        thickness = f"{thinnest} to {thickest} mm thick" if 0 < thinnest < thickest else f"{thickest} mm thick"
        thickness += " at its base" * (not thinnest)
        if osteotomy["kind"] == "closing":
            steps = [f"At that level, take out {size} that is {thickness}"]
        else:
            steps.append(f"put in {size} that is {thickness}")
    elif {"bend", "shortening"} & set(found):
        steps = [f"No bone was scanned at that level, so there is no wedge: move {part} by the transform"]
    if "twist" in found:
        steps.append(f"turn {part} back by {values['twist_deg']['value']:.0f}°")
    if "shift" in found:
        steps.append(f"shift {part} back by {values['shift_mm']['value']:.0f} mm")
    change = round(osteotomy["length_change_mm"])
    left = f" That leaves the bone {abs(change)} mm {'longer' if change > 0 else 'shorter'} than the healthy shape."
    return f"{_listed(steps)}.{left * bool(change)}"


def _listed(words: list[str], last: str = "and") -> str:
    return f" {last} ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))
