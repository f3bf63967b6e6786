"""A comparison in numbers, sentences and point arrays: what every interface shows of it."""

from __future__ import annotations

from dataclasses import asdict
from typing import Any

import numpy as np

from ..geometry.arrays import Floats
from .comparison import Comparison, TermTest
from .terms import LEVEL, p_text

TEST_COLUMNS = ("variable", "of", "df", "residual_df", "sum_of_squares", "r_squared", "partial_r_squared", "f", "p")


def summary_of(comparison: Comparison) -> dict[str, Any]:
    found, design, asymmetry = comparison.map, comparison.design, comparison.asymmetry
    areas = comparison.mean.vertex_areas
    tests = [_row(test, "shape") for test in comparison.tests]
    tests += [_row(comparison.size_test, "log centroid size")] if comparison.size_test else []
    strongest = int(np.maximum(found.overall.f, found.local.f).argmax())
    summary = {
        "by": comparison.tests[0].variable,
        "adjusted_for": [test.variable for test in comparison.tests[1:]],
        "kind": "asymmetry" if asymmetry else "groups" if comparison.groups else "regression",
        "within_people": design.within,
        "size_removed": comparison.size_removed,
        "people": comparison.people,
        "scans": len({name for name, used in zip(comparison.cohort.names, design.used, strict=True) if used}),
        "groups": dict(comparison.groups),
        "shapes": list(comparison.shapes),
        "permutations": len(comparison.tests[0].null),
        "p": comparison.p,
        "r_squared": comparison.r_squared,
        "tests": tests,
        "map": {
            "level": LEVEL,
            "p": float(found.p.min()),
            "significant_share": float(areas @ found.significant / areas.sum()),
            "significant_mm2": float(areas @ found.significant),
            "strongest": {
                "vertex": strongest,
                "position": comparison.mean.vertices[strongest].tolist(),
                "difference_mm": float(found.overall.difference[strongest]),
                "local_difference_mm": float(found.local.difference[strongest]),
            },
            "detectable_mm": {
                name: float(np.median(own.detectable))
                for name, own in (("overall", found.overall), ("local", found.local))
            },
            "reach_mm": found.reach_mm,
        },
        "asymmetry": asymmetry
        and {
            "symmetric_bone": asymmetry.symmetric,
            "directional_mm": asymmetry.directional_mm,
            "fluctuating_mm": asymmetry.fluctuating_mm,
            "anova": [
                {"effect": effect, "sum_of_squares": squares, "df": freedom}
                for effect, (squares, freedom) in asymmetry.squares.items()
            ],
        },
        "notes": comparison.notes,
        "findings": [asdict(finding) for finding in comparison.findings],
    }
    return {**summary, "sentences": _sentences(summary)}


def point_arrays(comparison: Comparison) -> dict[str, Floats]:
    """On `comparison.mean`. Lengths are in mm, outwards from the first shape to the second."""
    found = comparison.map
    arrays = {"SignificantDifference": found.significant_difference, "P": found.p}
    for kind, own in (("", found.overall), ("Local", found.local)):
        arrays |= {f"{kind}Difference": own.difference, f"{kind}StandardError": own.standard_error}
    arrays |= {"OverallP": found.overall.p, "LocalP": found.local.p}
    return arrays | ({"FluctuatingAsymmetry": comparison.asymmetry.fluctuating_sd} if comparison.asymmetry else {})


def _row(test: TermTest, of: str) -> dict[str, Any]:
    numbers = test.freedom, test.residual_freedom, test.squares, test.r_squared, test.partial_r_squared, test.f, test.p
    return dict(zip(TEST_COLUMNS, (test.variable, of, *numbers), strict=True))


def _sentences(summary: dict[str, Any]) -> list[str]:
    found, by = summary["map"], summary["by"]
    counts = ", ".join(f"{group}: {count}" for group, count in summary["groups"].items())
    adjusted = f", adjusted for {' and '.join(summary['adjusted_for'])}" * bool(summary["adjusted_for"])
    design = ", each compared with themselves" if summary["within_people"] else f" ({counts})" * bool(counts)
    whole = "The whole shape, " + ("with size removed," if summary["size_removed"] else "size included,")
    verdict = "depends on" if summary["p"] <= LEVEL else "shows no dependence on"
    sentences = [
        f"{summary['scans']} scans of {summary['people']} people{design}.",
        f"{whole} {verdict} {by}{adjusted}: p = {p_text(summary['p'])}, R² = {summary['r_squared']:.3f}.",
    ]
    if found["significant_mm2"]:
        area = np.format_float_positional(found["significant_mm2"], 3, fractional=False, trim="-")
        sentences.append(
            f"Single places differ (p = {p_text(found['p'])}, allowing for having looked everywhere): "
            f"{area} mm², or {100 * found['significant_share']:.2f} % of the surface."
        )
    else:
        sentences.append(
            f"No single place differs (p = {p_text(found['p'])}). At a typical place, that would "
            "have taken {overall:.2g} mm, or {local:.2g} mm against its surroundings.".format(**found["detectable_mm"])
        )
    if asymmetry := summary["asymmetry"]:
        sentences.append(
            "As root mean squares, directional asymmetry is {directional_mm:.2g} mm beyond chance. Fluctuating "
            "asymmetry is {fluctuating_mm:.2g} mm, with the error of segmenting and fitting.".format(**asymmetry)
        )
    return sentences
