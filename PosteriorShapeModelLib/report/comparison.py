"""The report of `psm compare`."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..comparing.comparison import Comparison
from ..comparing.difference_map import VertexTests
from ..comparing.terms import LEVEL, SIZE, p_text
from ..geometry.surface import Surface
from . import html
from .figures import Scale, new_plots, plain, png_of
from .pictures import Tile, all_round, picture
from .rendering import ACCENT, PREDICTED, Layer
from .views import standard_views

_VISIBLE = 0.08  # of the size: a difference below this is also shown magnified


def comparison_page(comparison: Comparison, summary: Mapping[str, Any], subtitle: str) -> str:
    first, second = comparison.shapes
    headline = {
        "People": summary["people"],
        "Whole shape, p": p_text(summary["p"]),
        "Share explained (R²)": f"{summary['r_squared']:.3f}",
        "Single places, p": p_text(summary["map"]["p"]),
        "Surface that differs": f"{summary['map']['significant_share']:.1%}",
    }
    return html.page(
        "Asymmetry" if comparison.asymmetry else f"Shape by {summary['by']}",
        html.section("Result", html.facts(headline), *summary["sentences"], html.notes(comparison.findings)),
        html.section(
            "Where it differs",
            f"Red is where {second} lies outside {first}. In the lower row of each picture, all is grey but the "
            f"places whose corrected p is at most {LEVEL}: if {summary['by']} made no difference, the chance of any "
            "colour in the two lower rows together would be no more than that. A place that is labelled but shows no "
            "colour is hidden behind other bone.",
            html.figure(_map(comparison.mean, comparison.map.overall), "The distance between the two shapes."),
            html.figure(
                _map(comparison.mean, comparison.map.local),
                f"How far each place stands out from its surroundings of about {comparison.map.reach_mm:.2g} mm. This "
                "shows a lump or a groove that differences in length, girth and bend hide.",
            ),
        ),
        html.section("The two shapes", html.figure(_shapes(comparison), "Other variables are at their means.")),
        _tests(comparison, summary),
        _asymmetry(comparison),
        subtitle=subtitle,
    )


def _map(mean: Surface, tests: VertexTests) -> bytes:
    scale, views = Scale.of(tests.difference, "Difference (mm)", signed=True), standard_views(mean)
    # At full strength, or a small significant difference would be as pale as none.
    significant = np.where(tests.p <= LEVEL, np.copysign(scale.high, tests.difference), np.nan)
    layers = [Layer(mean, scale.colours(values)) for values in (tests.difference, significant)]
    surest = {"surest place": mean.vertices[tests.p.argmin()]} if tests.p.min() <= LEVEL else {}  # it may be a speck
    rows = zip(layers, ({}, surest), strict=True)
    tiles = [Tile([layer], view, labels=labels) for layer, labels in rows for view in views]
    return picture(tiles, scale=scale, columns=len(views), row_height=330)


def _shapes(comparison: Comparison) -> bytes:
    mean, (first, second) = comparison.mean, comparison.shapes.values()
    gap = np.linalg.norm(second.vertices - first.vertices, axis=1).max()
    gain = int(np.clip(_VISIBLE * mean.size / max(gap, 1e-12), 1, 10))
    shapes = dict(comparison.shapes)
    if gain > 1:
        for label, shape in comparison.shapes.items():
            shapes[f"{label}, ×{gain}"] = mean.displaced(gain * (shape.vertices - mean.vertices))
    tiles = [Tile([Layer(shape)], view, label) for view in standard_views(mean)[:2] for label, shape in shapes.items()]
    return picture(tiles, columns=4, row_height=330)


def _tests(comparison: Comparison, summary: Mapping[str, Any]) -> str:
    rows = [
        (
            *(test[key] for key in ("variable", "of")),
            f"{test['df']}, {test['residual_df']}",
            *(f"{test[key]:.3f}" for key in ("r_squared", "partial_r_squared")),
            test["f"],
            p_text(test["p"]),
        )
        for test in summary["tests"]
    ]
    variation = "between each person's bones" if summary["within_people"] else "between people"
    return html.section(
        "Tests of the whole shape",
        f"Each variable is tested besides all the others, with {summary['permutations']:,} permutations of the "
        f"residuals. R² is its share of the variation {variation}. These p-values are not corrected for each other.",
        html.table(("Variable", "Effect on", "Degrees of freedom", "R²", "Partial R²", "F", "p"), rows),
        html.figure(
            _plots(comparison),
            "Right: each scan's place along the difference. That direction was fitted to these scans, so they "
            "separate along it even by chance; the test on the left decides.",
        ),
    )


def _plots(comparison: Comparison) -> bytes:
    figure, (shuffles, scans) = new_plots(2)
    test, tested = comparison.tests[0], comparison.design.predictors[0]
    shuffles.hist(test.null, 50, color=ACCENT)
    shuffles.axvline(test.f, color=PREDICTED)
    shuffles.set(xlabel="F of the permutations, and the one observed (red)", yticks=[])
    scores = comparison.scores[comparison.design.used]
    if levels := tested.variable.levels:
        places = tested.values @ np.arange(1, len(levels)) + np.random.default_rng(0).uniform(-0.15, 0.15, len(scores))
        scans.set_xticks(range(len(levels)), [plain(level) for level in levels])
        scans.set_xlim(-0.5, len(levels) - 0.5)
    else:
        places = np.exp(tested.values[:, 0]) if test.variable == SIZE else tested.values[:, 0]
    scans.scatter(places, scores, 14, ACCENT)
    scans.set(xlabel=plain(test.variable), ylabel="Score (mm)")
    return png_of(figure)


def _asymmetry(comparison: Comparison) -> str:
    if (asymmetry := comparison.asymmetry) is None:
        return ""
    total = sum(squares for squares, _ in asymmetry.squares.values())
    meanings = ("differences between people", "directional asymmetry", "fluctuating asymmetry, and error")
    rows = [
        (effect, meaning, freedom, squares, squares / freedom, f"{squares / total:.4f}")
        for meaning, (effect, (squares, freedom)) in zip(meanings, asymmetry.squares.items(), strict=True)
    ]
    scale = Scale.of(asymmetry.fluctuating_sd, "SD of the side difference (mm)")
    drawn = all_round([Layer(comparison.mean, scale.colours(asymmetry.fluctuating_sd))], scale=scale)
    return html.section(
        "Directional and fluctuating asymmetry",
        "Each bone is compared with its own mirror image, along the normals, so the maps show each difference on "
        "both sides with opposite signs."
        if asymmetry.symmetric
        else "Each person's two bones are compared after mirroring one.",
        html.table(("Effect", "Meaning", "Degrees of freedom", "Sum of squares (mm²)", "Mean square", "Share"), rows),
        html.figure(drawn, "Fluctuating asymmetry along the normal."),
    )
