"""The report's sections on a segmentation: its outline on the slices, and how the fit went."""

from collections.abc import Mapping

import numpy as np

from ..geometry.arrays import Floats
from ..geometry.sampling import contains
from ..images.segmentation import Segmentation
from ..thresholds import SDS_95
from . import html
from .figures import new_plots, png_of
from .rendering import ACCENT, PREDICTED
from .slices import Outline, slice_picture

_LONG_STRUCTURE = 3.0  # its length over the width of a picture that shows the boundary well
_WIDEST_VOXELS = 45


def segmentation_sections(result: Segmentation, volumes_mm3: Mapping[int, float]) -> list[str]:
    record, unseen = result.record, result.atlas.record["unseen"].values()
    headline = {
        "Fit": "failed" if result.failed else "passed its checks",
        **{f"Label {value}": f"{mm3 / 1000:.4g} ml" for value, mm3 in volumes_mm3.items()},
        "In the image": f"{record['visible']:.0%} of the surface",
        "Agreement with the atlas": record["agreement"],
        "Usual agreement": float(np.median([each["agreement"] for each in unseen])),
    }
    return [
        html.section("The segmentation", html.facts(headline), *_slices(result)),
        html.section("Convergence", html.figure(_cost_picture(record["costs"]), "The cost at each resolution level.")),
    ]


def _slices(result: Segmentation) -> list[str]:
    surface, sd = result.surface, result.posterior.normal_sd
    shown = contains(result.image, surface.vertices)
    outlines = [Outline(surface, PREDICTED, "Segmentation")]
    for sign, label in ((1, "95 % interval" if result.posterior.calibrated else "± 1.96 SD, not calibrated"), (-1, "")):
        outlines.append(Outline(surface.displaced(sign * SDS_95 * sd[:, None] * surface.normals), ACCENT, label, True))
    points, widest = surface.vertices[shown], _WIDEST_VOXELS * result.atlas.voxel_mm
    reach = min(np.ptp(points, axis=0).max() / 2 + result.atlas.margin_mm, 1.4 * widest)
    centres = _centres(points, widest)
    centres["Where the boundary is least sure: a good place to check and click."] = points[sd[shown].argmax()]
    return [html.figure(slice_picture(result.image, outlines, at, reach), text) for text, at in centres.items()]


def _centres(points: Floats, reach_mm: float) -> dict[str, Floats]:
    """The middle; for a long structure, both ends too."""
    middle = points.mean(axis=0)
    along = (points - middle) @ np.linalg.svd(points - middle, full_matrices=False)[2][0]
    centres = {"Through the middle.": points[np.abs(along) <= max(reach_mm, np.abs(along).min())].mean(axis=0)}
    if np.ptp(along) > _LONG_STRUCTURE * reach_mm:
        centres["Through one end."] = points[along < along.min() + reach_mm].mean(axis=0)
        centres["Through the other end."] = points[along > along.max() - reach_mm].mean(axis=0)
    return centres


def _cost_picture(costs: list[list[float]]) -> bytes:
    figure, plots = new_plots(len(costs), height=260)
    for plot, name, values in zip(plots, ("Coarse", "Middle", "Fine"), costs, strict=True):
        plot.plot(np.arange(1, len(values) + 1), values, color=ACCENT, marker=".")
        plot.set_title(name, size=9)
        plot.set_xlabel("Step", size=9)
        plot.xaxis.get_major_locator().set_params(integer=True)
    plots[0].set_ylabel("Cost", size=9)
    return png_of(figure)
