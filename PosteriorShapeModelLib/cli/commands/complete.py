"""`psm complete`."""

import argparse
from typing import Any

from ..options import add_output_folder, add_side, millimetres


def add_to(subparsers: Any) -> None:
    text = "the whole shape and its uncertainty, from what is known of a patient"
    parser = subparsers.add_parser("complete", help=text, description=f"Give {text}.")
    parser.add_argument("model", metavar="MODEL")
    parser.add_argument("--landmarks", metavar="FILE", help="points named as the model's landmarks")
    parser.add_argument("--points", metavar="FILE", help="points anywhere on the surface")
    parser.add_argument(
        "--variable", type=_variable, action="append", default=[], metavar="NAME=VALUE", help="such as height=172"
    )
    parser.add_argument("--landmark-sd", type=millimetres, metavar="MM", help="default: suits the model's size")
    parser.add_argument("--point-sd", type=millimetres, metavar="MM", help="default: estimated from the points")
    add_side(parser)
    parser.add_argument("--classic", action="store_true", help="the published posterior, which is not calibrated")
    add_output_folder(parser)
    parser.set_defaults(run=run)


def _variable(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not (name.strip() and equals):
        raise argparse.ArgumentTypeError(f"'{text}' is not of the form NAME=VALUE")
    return name.strip(), value.strip()


def run(arguments: argparse.Namespace) -> None:
    from ...jobs.complete import Case, complete_files
    from ..printing import print_outcome

    case = Case(
        landmarks=arguments.landmarks,
        points=arguments.points,
        variables=dict(arguments.variable),
        landmark_sd=arguments.landmark_sd,
        point_sd=arguments.point_sd,
        side=arguments.side,
        classic=arguments.classic,
    )
    print_outcome(complete_files(arguments.model, case, arguments.output, only=arguments.only), arguments.output)
