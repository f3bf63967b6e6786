"""`psm complete`."""

import argparse
from typing import Any

from ..case_options import add_case_settings, case_of
from ..options import add_defect_options, add_other_side, add_specimen, add_variables, variables_of
from ..progress import show_progress


def add_to(subparsers: Any) -> None:
    text = "the whole shape and its uncertainty, from what is known of a patient"
    parser = subparsers.add_parser("complete", help=text, description=f"Give {text}.")
    parser.add_argument("model", metavar="MODEL")
    parser.add_argument("--landmarks", metavar="FILE", help="points named as the model's landmarks")
    add_specimen(parser)
    parser.add_argument("--points", metavar="FILE", help="points anywhere on the surface")
    parser.add_argument("--surface", metavar="FILE", help="a mesh or segmentation of a part, in any pose")
    parser.add_argument(
        "--radiograph",
        action="append",
        default=[],
        metavar="VIEW.json",
        help="one radiograph's geometry, with its outline or with its image and a few landmarks; give each view",
    )
    add_other_side(parser)
    add_variables(parser)
    add_case_settings(parser)
    add_defect_options(parser)
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    from dataclasses import replace

    from ...jobs.complete import complete_files
    from ..printing import print_outcome

    files = {
        name: getattr(arguments, name)
        for name in ("landmarks", "specimen", "points", "surface", "other_side", "exclude")
    }
    case = replace(
        case_of(arguments), variables=variables_of(arguments), radiographs=tuple(arguments.radiograph), **files
    )
    outcome = complete_files(arguments.model, case, arguments.output, only=arguments.only, progress=show_progress)
    print_outcome(outcome, arguments.output)
