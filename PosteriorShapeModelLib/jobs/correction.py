"""What the plan of a deformed bone adds to the output folder."""

from __future__ import annotations

from dataclasses import replace

from ..deformity.deformity import Deformity
from ..files.surfaces import write_surface
from ..files.transforms import write_motion
from .outcome import Outcome
from .output_folder import Writer

CORRECTION_FILES = ("wedge.stl", "corrected.stl", "correction.tfm")


def correction_writers(deformity: Deformity | None) -> dict[str, Writer]:
    if not (deformity and deformity.deformed):
        return {}
    osteotomy = deformity.osteotomy
    writers: dict[str, Writer] = {
        "corrected.stl": lambda path: write_surface(path, osteotomy.corrected),
        "correction.tfm": lambda path: write_motion(path, osteotomy.transform),
    }
    if (wedge := osteotomy.wedge) is not None:
        writers["wedge.stl"] = lambda path: write_surface(path, wedge)
    return writers


def with_correction(outcome: Outcome, deformity: Deformity | None) -> Outcome:
    """In the report it follows the answers."""
    if not (deformity and deformity.deformed):
        return outcome

    def sections() -> list[str]:
        from ..report.deformity import deformity_section

        own = outcome.sections()
        return [*own[:1], deformity_section(deformity, outcome.posterior.mean), *own[1:]]

    # The scene shows the two parts, and the corrected surface would speckle through them.
    surfaces = {name: surface for name, surface in outcome.surfaces.items() if name != "Patient's surface"}
    settings = {**outcome.scene_settings, "deformity.bone": deformity.bone}
    return replace(outcome, sections=sections, surfaces=surfaces, scene_settings=settings)
