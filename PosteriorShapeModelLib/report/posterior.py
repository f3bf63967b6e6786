"""The report of a posterior: the shape, how sure it is, what was given and what can still vary."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from ..evidence.protocols import Residuals
from ..gaussian.current_shape import PATIENT
from ..geometry.thinning import spread_subset
from ..model.shape_model import Posterior, ShapeModel
from ..thresholds import SDS_95
from . import html
from .directions import Directions
from .figures import Scale
from .pictures import Tile, picture
from .radiographs import radiograph_section
from .rendering import PREDICTED, Layer, balls
from .views import standard_views

POINT_COLOUR = "#f08c00"
_MODES_SHOWN = 3
_MOST_POINTS_DRAWN = 400
_MOST_POINTS_LISTED = 15
_KINDS = {"landmarks": "Landmarks", "points": "Surface points", "part": "Corresponding vertices"}
_HOW_TO_READ = (
    "Read the coloured notes first. Red: do not use the result. Yellow: check what it says. Blue: for information.",
    "Where the patient's surface was given, the result follows it. The rest is predicted from other people's bones, "
    "and cannot show an osteophyte, a cyst or an old fracture.",
    "A 95 % interval holds the true value 95 times in 100, over many patients who are like the model's training "
    "bones. Ask whether you would decide the same at both of its ends. SD is the standard deviation: the usual size "
    "of the error, about half as far as the interval reaches each way.",
)


def posterior_page(posterior: Posterior, title: str, *sections: str, inputs: Mapping[str, object] | None = None) -> str:
    """A whole page. A job's own `sections` come first."""
    about = posterior.description
    subtitle = f"Model: {about.name or 'unnamed'}" + " (synthetic bones, not real anatomy)" * about.synthetic
    return html.page(
        title,
        html.notes(posterior.fit.findings),
        html.folded("How to read this report", *_HOW_TO_READ),
        radiograph_section(posterior.overlays),
        *sections,
        _shape_section(posterior),
        _evidence_section(posterior),
        _modes_section(posterior),
        _method_section(posterior, inputs or {}),
        subtitle=subtitle,
    )


def _point_layers(posterior: Posterior) -> list[Layer]:
    layers = []
    for own in (own for own in posterior.fit.residuals.values() if not own.is_of_rays):
        shown = np.union1d(spread_subset(own.points[:20_000], _MOST_POINTS_DRAWN), np.flatnonzero(own.stray)[:100])
        radius = posterior.mean.size * (0.026 if own.names else 0.014 if len(shown) < 150 else 0.006)
        near = shown[own.distances_mm[shown] < posterior.mean.size]
        frame = own.kind.partition(" (")[2][:-1] or PATIENT
        points = (posterior.pose @ posterior.poses.get(frame, posterior.pose).inverse)(own.points)
        for chosen, colour in ((near[~own.stray[near]], POINT_COLOUR), (near[own.stray[near]], PREDICTED)):
            if len(chosen):
                layers.append(balls(points[chosen], radius, colour))
    return layers


def _shape_section(posterior: Posterior) -> str:
    sd, mean = posterior.normal_sd, posterior.mean
    scale = Scale.of(sd, "Uncertainty, SD (mm)")
    landmarks = posterior.fit.residuals.get("landmarks")
    labels = (
        dict(zip(landmarks.names, landmarks.points, strict=True)) if landmarks and len(landmarks.names) < 30 else {}
    )
    layers, directions = [Layer(mean, scale.colours(sd)), *_point_layers(posterior)], Directions.of(posterior)
    drawn = picture(
        [Tile(layers, view, directions.name(view), labels) for view in directions.all_round(mean)], scale=scale
    )
    meaning = (
        "Double the number on the scale to get the 95 % interval at that place."
        if posterior.calibrated
        else "This uncertainty is not calibrated: the real surface is probably farther off than it says."
    )
    headline = {
        "Typical 95 % interval": f"± {SDS_95 * np.median(sd):.2g} mm",
        "Widest 95 % interval": f"± {SDS_95 * sd.max():.3g} mm",
        "Side": (posterior.description.side or "the model's") + ", mirrored" * posterior.mirrored,
        "Calibrated": posterior.calibrated,
    }
    caption = "The most likely shape, coloured by its uncertainty. Given points are orange, and red if set aside."
    return html.section(
        "The whole shape", html.facts(headline), html.figure(drawn, caption + directions.caveat), meaning
    )


def _evidence_section(posterior: Posterior) -> str:
    listed = [own for own in posterior.fit.residuals.values() if own.names or not own.is_of_rays]
    files = {own.radiograph.frame: Path(own.name).name for own in posterior.overlays if own.radiograph.frame != PATIENT}
    parts = [part for own in listed for part in _residual_parts(own, files)]
    return html.section("How the given points fit", *parts) if parts else ""


def _residual_parts(own: Residuals, names_of_frames: Mapping[str, str]) -> list[str]:
    noise = f"their precision (SD) is {own.sd_mm:.2g} mm" + ", estimated" * own.sd_estimated
    kind, _, frame = own.kind.removesuffix(")").partition(" (")
    title = _KINDS.get(kind, kind.capitalize()) + f" ({names_of_frames.get(frame, frame)})" * bool(frame)
    text = f"{title}: {len(own.points)} given, {(own.used & ~own.stray).sum()} used; {noise}."
    listed = np.arange(len(own.points))
    if not own.names:
        text += f" Half of them lie within {np.median(own.distances_mm):.2g} mm of the result."
        listed = np.flatnonzero(own.stray)
        listed = listed[np.argsort(-own.distances_mm[listed])][:_MOST_POINTS_LISTED]
    rows = [
        (
            own.names[index] if own.names else f"Point {index + 1}",
            own.distances_mm[index],
            own.surprise[index] if own.used[index] else None,
            "set aside" if own.stray[index] else "",
        )
        for index in listed
    ]
    header = ("Name", "Distance from the result (mm)", "Distance from where the others put it (SD)", "")
    return [text, html.table(header, rows) if rows else ""]


def _modes_section(model: ShapeModel) -> str:
    count = min(_MODES_SHOWN, model.rank)
    if not count:
        return ""
    view, shares = standard_views(model.mean)[0], model.variances / model.variances.sum()
    shapes = [(index, deviations, model.mode(index, deviations)) for index in range(count) for deviations in (-3, 3)]
    moves = [((shape.vertices - model.mean.vertices) * model.mean.normals).sum(axis=1) for *_, shape in shapes]
    scale = Scale.of(np.concatenate(moves), "Outwards from the most likely shape (mm)", signed=True)
    panels = [
        Tile([Layer(shape, scale.colours(move))], view, f"Mode {index + 1} ({shares[index]:.0%})\n{deviations:+d} SD")
        for (index, deviations, shape), move in zip(shapes, moves, strict=True)
    ]
    caption = "The largest ways in which shape and pose can still vary, each with its share of the modes' variance."
    return html.section("What can still vary", html.figure(picture(panels, scale=scale, row_height=420), caption))


def _method_section(posterior: Posterior, inputs: Mapping[str, object]) -> str:
    prior = posterior.prior
    listed = {name: ", ".join(value) if isinstance(value, list) else value for name, value in inputs.items()}
    rows = [(name.capitalize().replace("_", " "), str(value)) for name, value in listed.items() if value]
    rows += [(name.capitalize(), str(text)) for name, text in prior.description.credit.items()]
    rows += [
        ("Model size", f"{len(prior.mean.vertices):,} vertices, {prior.rank} modes"),
        ("Training shapes", "not recorded" if prior.scores is None else str(len(prior.scores))),
        ("Calibration", prior.description.calibration or "none"),
        ("Method", "classic (Albrecht et al. 2013)" if posterior.fit.classic else "pose and residual in the posterior"),
    ]
    return html.section("Inputs and model", html.table(("", ""), rows))
