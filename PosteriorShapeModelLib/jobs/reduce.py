"""`psm reduce`: from a model file and the pieces of a broken bone to the output folder."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice
from pathlib import Path

from ..errors import InputError
from ..evidence.patient_variables import Variables
from ..files.images import is_image
from ..files.models import load_model
from ..files.names import FilePath, stem_of
from ..files.segmentations import read_masks
from ..files.surfaces import read_surface, write_surface
from ..files.transforms import write_motion
from ..fragments.comparison import point_arrays
from ..fragments.solids import Printing
from ..geometry.surface import Surface
from ..geometry.volume import surface_of
from ..measuring.laying import laid_shapes
from ..measuring.questions import Questions
from ..measuring.shapes import MeasuredShape
from ..progress import Progress, silent
from ..reduction.islands import named_pieces
from ..reduction.reducing import MOST_PIECES, reduce_pieces
from ..reduction.result import Reduction
from .answering import with_answers
from .complete import mirror_for, read_other_side
from .outcome import Outcome
from .output_folder import USUAL_FILES, OutputFolder, Writer, check_folder

REDUCTION_FILES = ("reduced.stl", "repaired.stl", "missing.stl")


@dataclass(frozen=True, kw_only=True)
class ReductionCase:
    """The fields are the options of `psm reduce`."""

    surfaces: Sequence[FilePath]
    segments: Sequence[str] = ()
    islands: bool = False
    other_side: FilePath | None = None
    other_side_segment: str | None = None
    variables: Mapping[str, float | str] = field(default_factory=dict)
    side: str | None = None
    no_bone_lost: bool = False
    clearance: float | None = None
    least_thickness: float | None = None

    @property
    def settings(self) -> dict[str, object]:
        names = ("islands", "other_side_segment", "side", "no_bone_lost", "clearance", "least_thickness")
        return {"segments": list(self.segments), "variables": dict(self.variables)} | {
            n: getattr(self, n) for n in names
        }

    def pieces(self) -> dict[str, Surface]:
        if isinstance(self.surfaces, str | os.PathLike):
            raise InputError("surfaces must be a list of files.")
        if self.segments and not any(map(is_image, self.surfaces)):
            raise InputError("--segment chooses from a segmentation, and every --surface is a mesh.")
        given = list(islice((piece for path in self.surfaces for piece in self._pieces_in(path)), MOST_PIECES + 1))
        if len(given) > MOST_PIECES:
            raise InputError(f"there are more than {MOST_PIECES} pieces; choose those of one bone with --segment.")
        pieces = named_pieces(given, islands=self.islands)
        if len(pieces) == 1:
            raise InputError(
                f"{self.surfaces[0]}: this is one piece. Give the others with --surface too, or, where they touch, "
                "as labels of their own. For a single piece there is psm complete."
            )
        return pieces

    def _pieces_in(self, path: FilePath) -> Iterator[tuple[str, Surface]]:
        stem = stem_of(path)
        if not is_image(path):
            yield stem, read_surface(path)
            return
        holds_both = self.other_side is not None and os.path.realpath(self.other_side) == os.path.realpath(path)
        masks = read_masks(path, self.segments, without=self.other_side_segment if holds_both else None)
        for name, read in masks:
            own = stem if len(masks) == 1 else f"{stem} {name}" if name.replace("+", "").isdecimal() else name
            yield own, surface_of(read())


def reduce_files(
    model: FilePath,
    case: ReductionCase,
    folder: FilePath,
    *,
    only: Sequence[str] | None = None,
    progress: Progress = silent,
) -> Outcome:
    check_folder(Path(folder), (), None)
    printing = Printing(case.clearance or 0.0, case.least_thickness)
    prior, pieces = load_model(model), case.pieces()
    offered = (*USUAL_FILES, *REDUCTION_FILES, *map(_transform_file, range(len(pieces))))
    output = OutputFolder.checked(folder, offered, only, [model, *case.surfaces, case.other_side], case.settings)
    evidence = [*read_other_side(case.other_side, case.other_side_segment)]
    evidence += [Variables(case.variables)] if case.variables else []
    mirror = mirror_for(prior, case.side)
    reduction = reduce_pieces(
        prior, pieces, *evidence, mirror=mirror, no_bone_lost=case.no_bone_lost, progress=progress
    )

    inputs = {"model": os.fspath(model), "surfaces": [os.fspath(path) for path in case.surfaces]}
    inputs |= {"other_side": os.fspath(case.other_side)} if case.other_side else {}
    arrays = point_arrays(reduction.posterior, reduction.heights, reduction.predicted)
    asked, in_scene = {"inputs": inputs, "settings": case.settings}, {"reduction.no_bone_lost": case.no_bone_lost}
    outcome = Outcome("", reduction.posterior, arrays, summary=asked, scene_settings=in_scene)
    outcome = with_reduction(outcome, reduction, lost := reduction.missing_piece(printing))
    outcome = with_answers(outcome, Questions().put_to(outcome.posterior, [reduced_shape(reduction)]))
    output.write({**outcome.writers, **_writers(reduction, lost)})
    return outcome


def _transform_file(number: int) -> str:
    return f"piece-{number + 1}.tfm"


def reduced_shape(reduction: Reduction) -> MeasuredShape:
    """What is measured: the pieces' own surface, and the prediction across the gaps."""
    return laid_shapes(reduction.posterior, reduction.given, reduction.predicted)[0]


def with_reduction(outcome: Outcome, reduction: Reduction, lost: Surface | None) -> Outcome:
    def sections() -> list[str]:
        from ..report.reduction import reduction_section

        return [reduction_section(reduction, lost), *outcome.sections()]

    volume = {"missing_volume_mm3": reduction.missing_volume}
    return replace(
        outcome,
        title="Reduction of " + ", ".join(piece.name for piece in reduction.pieces),
        summary={**outcome.summary, "pieces": reduction.summary, **volume},
        surfaces={"Missing piece": lost} if lost else {},
        sections=sections,
        scene_settings={**outcome.scene_settings, "reduction.current": reduction},
    )


def _writers(reduction: Reduction, lost: Surface | None) -> dict[str, Writer]:
    """With nothing missing, missing.stl holds no triangle."""
    surfaces = (reduction.surface, reduction.difference.healthy, lost or Surface([], []))
    writers: dict[str, Writer] = {
        name: partial(write_surface, surface=surface) for name, surface in zip(REDUCTION_FILES, surfaces, strict=True)
    }
    return writers | {
        _transform_file(number): partial(write_motion, motion=piece.transform)
        for number, piece in enumerate(reduction.pieces)
    }
