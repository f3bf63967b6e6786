"""`psm calibrate`."""

import argparse
from typing import Any

from ..progress import show_progress


def add_to(subparsers: Any) -> None:
    text = "make an imported model's uncertainty fit new patients"
    parser = subparsers.add_parser("calibrate", help=text, description=f"{text.capitalize()}.")
    parser.add_argument("model", metavar="MODEL")
    parser.add_argument(
        "scans",
        nargs="*",
        metavar="SURFACE",
        help="three or more scans from outside the model (default: its own training shapes)",
    )
    parser.add_argument("--segment", metavar="NAME", help='in segmentations: a name, a label, "1+2" or "all"')
    parser.add_argument("-o", "--output", required=True, metavar="MODEL", help="the calibrated model")
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    from ...jobs.calibrate import calibrate_files

    model = calibrate_files(
        arguments.model, arguments.output, arguments.scans, segment=arguments.segment, progress=show_progress
    )
    print(f"Wrote {arguments.output}, calibrated {model.description.calibration}.")
