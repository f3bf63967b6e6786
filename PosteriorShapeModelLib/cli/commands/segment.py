"""`psm segment`."""

import argparse
from typing import Any

from ..options import add_output_folder, add_side, add_specimen, millimetres
from ..progress import show_progress

FAILED_FIT = 3


def add_to(subparsers: Any) -> None:
    text = "an image with an atlas, corrected by any clicks"
    parser = subparsers.add_parser(
        "segment",
        help=f"segment {text}",
        description=f"Segment {text}.",
        epilog=f"A fit that failed is written for you to look at, and the exit status is {FAILED_FIT}.",
    )
    parser.add_argument("model", metavar="MODEL", help="from psm build-atlas")
    parser.add_argument("image", metavar="IMAGE")
    parser.add_argument("--landmarks", metavar="FILE", help="points named as the atlas's landmarks")
    add_specimen(parser)
    parser.add_argument("--points", metavar="FILE", help="points anywhere on the true boundary")
    parser.add_argument("--landmark-sd", type=millimetres, metavar="MM", help="default: one voxel")
    parser.add_argument("--point-sd", type=millimetres, metavar="MM", help="default: a quarter of a voxel")
    add_side(parser)
    parser.add_argument(
        "--method",
        choices=("learned", "information", "distance"),
        default="learned",
        help="the learned boundary (default), mutual information alone, or the distance image of a threshold",
    )
    parser.add_argument("--threshold", type=float, metavar="VALUE", help="for --method distance (default: estimated)")
    parser.add_argument("--resume", metavar="DIR", help="go on from an earlier output for this image")
    add_output_folder(parser)
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> int:
    from ...jobs.complete import Case
    from ...jobs.segment import label_volumes, segment_files

    clicks = Case(
        **{
            name: getattr(arguments, name)
            for name in ("landmarks", "specimen", "points", "landmark_sd", "point_sd", "side")
        }
    )
    options = {name: getattr(arguments, name) for name in ("method", "threshold", "resume", "only")}
    result = segment_files(
        arguments.model, arguments.image, arguments.output, clicks, progress=show_progress, **options
    )
    for note in result.notes:
        print(f"Note: {note}")
    if not result.failed:
        print("; ".join(f"Label {value}: {mm3 / 1000:.4g} ml" for value, mm3 in label_volumes(result).items()))
    print(f"Results are in {arguments.output}")
    return FAILED_FIT * result.failed
