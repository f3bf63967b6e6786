"""The outcome of completing a surface, for `psm complete --surface` and for the panel."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from functools import cache
from pathlib import Path

from ..files.surfaces import write_surface
from ..fragments.comparison import point_arrays
from ..fragments.completion import Completion
from ..fragments.repair import missing_piece, repaired_surface
from ..geometry.surface import Surface
from ..measuring.laying import completed_shape
from .outcome import Outcome
from .output_folder import Writer

FRAGMENT_FILES = ("repaired.stl", "missing.stl")


class _LazySurfaces(Mapping[str, Surface]):
    """Surfaces that are made only if an output needs them. One that turns out as None is not there."""

    def __init__(self, makers: Mapping[str, Callable[[], Surface | None]]) -> None:
        self._makers = makers

    def __getitem__(self, name: str) -> Surface:
        if (surface := self._makers[name]()) is None:
            raise KeyError(name)
        return surface

    def __iter__(self) -> Iterator[str]:
        return (name for name, make in self._makers.items() if make() is not None)

    def __len__(self) -> int:
        return sum(1 for _ in self)


def fragment_outcome(completion: Completion, name: str) -> tuple[Outcome, dict[str, Writer]]:
    """The outcome, and the writers of FRAGMENT_FILES. With nothing missing, missing.stl holds no triangle."""
    repaired = cache(lambda: repaired_surface(completion))
    missing = cache(lambda: missing_piece(completion, repaired()))

    def sections() -> list[str]:
        from ..report.fragment import fragment_section

        return [fragment_section(completion, missing())]

    def write_repaired(path: Path) -> None:
        write_surface(path, repaired())

    def write_missing(path: Path) -> None:
        write_surface(path, missing() or Surface([], []))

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
        _LazySurfaces(
            {"Given surface": lambda: completion.given, "Repaired surface": repaired, "Missing piece": missing}
        ),
        {"surface": surface},
        sections,
        measured_shapes=[completed_shape(completion)],
    )
    return outcome, dict(zip(FRAGMENT_FILES, (write_repaired, write_missing), strict=True))
