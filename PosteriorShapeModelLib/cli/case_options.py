"""The settings of a completion, which `psm complete` and `psm batch` share."""

from __future__ import annotations

import argparse
from typing import TYPE_CHECKING

from .options import add_output_folder, add_side, millimetres

if TYPE_CHECKING:
    from ..jobs.complete import Case


def add_case_settings(parser: argparse.ArgumentParser) -> None:
    add_output_folder(parser)
    group = parser.add_argument_group("how to read the evidence")
    group.add_argument("--landmark-sd", type=millimetres, metavar="MM", help="default: suits the model's size")
    group.add_argument("--point-sd", type=millimetres, metavar="MM", help="of points and surfaces; default: estimated")
    group.add_argument("--segment", metavar="NAME", help='in a segmentation: a name, a label, "1+2" or "all"')
    group.add_argument("--on", metavar="REGION", help="the structure or region that the points or surface are of")
    add_side(group)
    group.add_argument("--in-place", action="store_true", help="separate pieces lie as they did in the whole bone")
    group.add_argument("--classic", action="store_true", help="the published posterior, which is not calibrated")
    group = parser.add_argument_group("measurements, each with its 95 percent interval")
    group.add_argument("--distance", nargs=2, action="append", default=[], metavar=("A", "B"), help="of two landmarks")
    group.add_argument(
        "--angle", nargs="+", action="append", default=[], metavar="NAME", help="A B C: at B; A B C D: AB to CD"
    )
    group.add_argument("--sphere", nargs=1, action="append", default=[], metavar="REGION", help="centre and radius")
    group = parser.add_argument_group("where to touch next")
    group.add_argument("--next-point", action="store_true", help="suggest it; the options below imply this")
    group.add_argument("--reachable", metavar="REGION", help="where the pointer can touch")
    group.add_argument("--target", metavar="REGION", help="the part whose shape matters")
    group.add_argument("--tolerance", type=millimetres, metavar="MM", help="the expected error that is enough")


def case_of(arguments: argparse.Namespace) -> Case:
    """With the settings alone."""
    from ..jobs.complete import Case
    from ..measuring.questions import Questions

    kinds = ("distance", "angle", "sphere")
    questions = Questions(
        measurements=tuple((kind, *names) for kind in kinds for names in getattr(arguments, kind)),
        next_point=arguments.next_point,
        reachable=arguments.reachable,
        target=arguments.target,
        tolerance_mm=arguments.tolerance,
    )
    names = ("landmark_sd", "point_sd", "segment", "on", "side", "in_place", "classic", "other_side_segment")
    of_defects = ("exclude_segment", "clearance", "least_thickness")
    return Case(questions=questions, **{name: getattr(arguments, name) for name in (*names, *of_defects)})
