"""The page that shows why scans were left out of a model."""

from collections.abc import Mapping

from ..correspondence.corresponded import LeftOut
from ..geometry.surface import Surface
from .figures import Scale
from .html import figure, page, section
from .pictures import Tile, picture
from .rendering import Layer
from .views import standard_views


def misfit_picture(scan: Surface, fit: Surface) -> bytes:
    """A PNG of the scan and the usual shape laid on it, each coloured by its distance from the other."""
    distances = [fit.closest(scan.vertices, 2).distances, scan.closest(fit.vertices, 2).distances]
    scale = Scale.of(max(distances, key=lambda values: values.mean()), "Distance (mm)")
    panels = [
        Tile([Layer(surface, scale.colours(values))], view, title)
        for view in standard_views(scan)[:2]
        for surface, values, title in zip((scan, fit), distances, ("Scan", "Usual shape"), strict=True)
    ]
    return picture(panels, scale=scale)


def left_out_page(left_out: Mapping[str, LeftOut], scans: Mapping[str, Surface]) -> str:
    sections = []
    for name, out in left_out.items():
        pictures = (
            [figure(misfit_picture(scans[name], out.fit), "The scan, and the usual shape laid on it.")]
            if out.fit
            else []
        )
        sections.append(section(name, f"Left out because {out.reason}.", *pictures))
    return page("Scans left out of the model", *sections)
