"""The outcome of completing a surface, for `psm complete --surface` and for the panel."""

from __future__ import annotations

from functools import cache

from ..files.surfaces import write_surface
from ..fragments.comparison import point_arrays
from ..fragments.completion import Completion
from ..fragments.repair import repaired_surface
from ..fragments.solids import Printing
from ..measuring.laying import completed_shape
from .outcome import LazySurfaces, Outcome
from .output_folder import Writer
from .solids import SOLID_FILES, solid_segments, solid_writers, solids_of

FRAGMENT_FILES = ("repaired.stl", *SOLID_FILES)


def fragment_outcome(
    completion: Completion, name: str, printing: Printing | None = None
) -> tuple[Outcome, dict[str, Writer]]:
    """The outcome, and the writers of FRAGMENT_FILES."""
    repaired, solids = cache(lambda: repaired_surface(completion)), solids_of(completion.difference, printing)

    def sections() -> list[str]:
        from ..report.fragment import fragment_sections

        return fragment_sections(completion, solids())

    posterior, predicted = completion.posterior, completion.predicted
    surface = {
        "ambiguous": completion.ambiguous,
        "given_share": completion.given_share,
        "left_out_share": completion.left_out,
    }
    outcome = Outcome(
        f"Completed shape of {name}",
        posterior,
        point_arrays(posterior, completion.heights, predicted),
        LazySurfaces({"Given surface": lambda: completion.given, "Repaired surface": repaired}),
        {"surface": surface, **completion.difference.summary},
        sections,
        measured_shapes=[completed_shape(completion)],
        solids=solid_segments(solids),
    )
    return outcome, {FRAGMENT_FILES[0]: lambda path: write_surface(path, repaired()), **solid_writers(solids)}
