"""The page that `psm evaluate` writes."""

import numpy as np

from ..model.shape_model import ShapeModel
from ..training.evaluation import Evaluation
from ..training.trials import CALIBRATED_50, CALIBRATED_95, TaskScore
from . import html
from .figures import INK, Scale, new_plots, plain, png_of
from .modes import mode_picture
from .pictures import all_round
from .rendering import ACCENT, Layer

_MODES_SHOWN = 4
_NAMED_BEYOND_SD = 2.2


def evaluation_page(model: ShapeModel, evaluation: Evaluation) -> str:
    about, shares = model.description, np.array(evaluation.compactness.values)
    facts: dict[str, object] = {
        "Training shapes": len(evaluation.names) or None,
        "Vertices": len(model.mean.vertices),
        "Modes": model.rank,
        "Modes for 95 % of the variance": int((shares < 0.95).sum()) + 1,
    }
    if evaluation.scan_distances_mm:
        facts["Training shapes to their scans, and back"] = "{:.2g} and {:.2g} mm".format(*evaluation.scan_distances_mm)
    if evaluation.generalisation:
        facts["Generalisation, all modes"] = f"{evaluation.generalisation.values[-1]:.2f} mm"
    modes = (
        html.figure(mode_picture(model, index), f"Mode {index + 1}: {100 * share:.1f} % of the variance.")
        for index, share in enumerate(np.diff(shares, prepend=0)[:_MODES_SHOWN])
    )
    return html.page(
        f"Quality of {about.name or 'the model'}",
        html.section("Summary", html.facts(facts), html.warnings(evaluation.notes)),
        _completion_section(model, evaluation.completions),
        html.section(
            "Compactness, generalisation and specificity",
            html.figure(
                curves_picture(evaluation),
                "Compactness is the share of the variance in the first modes. Generalisation is the distance from a "
                "left-out shape's reconstruction to its surface, and specificity that from a random instance to the "
                "nearest training surface; lower is better. Bars are one standard error.",
            ),
        ),
        _landmark_section(model, evaluation),
        html.section("Modes", "Arrows show where the mean moves at +3 standard deviations.", *modes),
        _score_section(evaluation),
        subtitle="Synthetic shapes, not real anatomy." * about.synthetic,
    )


def curves_picture(evaluation: Evaluation) -> bytes:
    titled = {
        "Compactness (share of variance)": evaluation.compactness,
        "Generalisation (mm)": evaluation.generalisation,
        "Specificity (mm)": evaluation.specificity,
    }
    curves = {title: curve for title, curve in titled.items() if curve}
    figure, plots = new_plots(len(curves), width=max(560, 367 * len(curves)), height=340)
    for plot, (title, curve) in zip(plots, curves.items(), strict=True):
        plot.errorbar(curve.modes, curve.values, curve.errors, color=ACCENT, marker="o", markersize=2.5, linewidth=1.2)
        plot.set_title(title, size=10, color=INK)
        plot.set_xlabel("Modes", size=9)
        plot.set_ylim(bottom=0)
        plot.xaxis.get_major_locator().set_params(integer=True)
    return png_of(figure)


def _completion_section(model: ShapeModel, completions: list[TaskScore]) -> str:
    if not completions:
        return ""
    header = ["Given", "Shapes", "Error (mm)", "Worst shape", "Stated SD (mm)", "In 95 %", "In 50 %", "Verdict"]
    rows, pictures = [], []
    for each in completions:
        worst = max(each.errors_mm.items(), key=lambda entry: entry[1], default=None)
        figures = [each.normal_sd_mm, each.coverage_95, each.coverage_50, each.verdict]
        rows.append(
            [each.title, len(each.errors_mm), each.error_mm, worst and f"{worst[1]:.2f} ({worst[0]})", *figures]
        )
        if worst:
            scale = Scale.of(each.vertex_errors_mm, "Mean error (mm)")
            png = all_round([Layer(model.mean, scale.colours(each.vertex_errors_mm))], scale=scale)
            grey = " Grey is given." * bool(np.isnan(each.vertex_errors_mm).any())
            pictures.append(html.figure(png, f"Where the errors lie, given {each.title}.{grey}"))
    failures = (
        f"Given {each.title}, {name} could not be completed and is not counted: {reason}"
        for each in completions
        for name, reason in each.failures.items()
    )
    return html.section(
        "Completing unseen shapes",
        "Each shape was completed by a model of the others. The error is the mean distance from the predicted "
        "vertices to the true surface and back, and a share is that of the direction where it is lower. The stated "
        "intervals are calibrated if the 95 % interval holds "
        "{} to {} of the distances, and the 50 % interval {:.2f} to {}.".format(*CALIBRATED_95, *CALIBRATED_50),
        html.table(header, rows),
        html.warnings(failures),
        *pictures,
    )


def _landmark_section(model: ShapeModel, evaluation: Evaluation) -> str:
    if not evaluation.landmarks:
        return ""
    guided = model.description.records["build"].get("landmarks_guided", True)
    return html.section(
        "Landmarks",
        "The distance from each landmark as picked on a scan to where the correspondence carries it. It includes the "
        "picks' own scatter." + " These landmarks guided the fit, so they flatter it." * bool(guided),
        html.table(
            ["Landmark", "Scans", "Mean (mm)", "Least (mm)", "Largest (mm)"],
            ([each.name, each.scans, each.mean_mm, each.least_mm, each.largest_mm] for each in evaluation.landmarks),
        ),
    )


def _score_section(evaluation: Evaluation) -> str:
    scores = np.array(evaluation.scores)
    if not scores.size or scores.shape[1] < 2:
        return ""
    figure, plots = new_plots(min(scores.shape[1] // 2, 2), height=480)
    angles = np.linspace(0, 2 * np.pi, 100)
    for number, plot in enumerate(plots):
        pairs = scores[:, 2 * number : 2 * number + 2]
        plot.plot(2.448 * np.cos(angles), 2.448 * np.sin(angles), color="#9aa5b1", linewidth=1, linestyle="--")
        plot.scatter(*pairs.T, s=16, color=ACCENT)
        radii = np.hypot(*pairs.T)
        for index in radii.argsort()[-8:]:
            if radii[index] > _NAMED_BEYOND_SD:
                name = plain(evaluation.names[index][:24])
                plot.annotate(name, pairs[index], xytext=(4, 3), textcoords="offset points", size=8, color=INK)
        plot.set_aspect("equal", adjustable="datalim")
        plot.set_xlabel(f"Mode {2 * number + 1} (SD)", size=9)
        plot.set_ylabel(f"Mode {2 * number + 2} (SD)", size=9)
    caption = (
        "The circle holds 95 % of a Gaussian population. Separate clusters, or a shape far outside, suggest mixed "
        "sides, mixed structures or a scan that fitted badly."
    )
    return html.section("Training shapes", html.figure(png_of(figure), caption))
