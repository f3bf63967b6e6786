"""`psm name`."""

import argparse
from typing import Any

from ...errors import InputError
from ..progress import show_progress


def add_to(subparsers: Any) -> None:
    text = "store landmarks, regions and measurements on a model"
    parser = subparsers.add_parser("name", help=text, description=f"{text.capitalize()}.")
    parser.add_argument("model", metavar="MODEL")
    parser.add_argument("--landmarks", metavar="FILE", help="named points; a name that exists is moved")
    parser.add_argument(
        "--region", action="append", default=[], metavar="NAME=FILE", help="a closed curve, a mesh or a segmentation"
    )
    parser.add_argument("--measurements", metavar="FILE", help='TOML, with lines such as width = "distance(A, B)"')
    parser.add_argument("--on", metavar="SURFACE", help="the scan that they are marked on (default: the model's mean)")
    parser.add_argument(
        "--segment", metavar="NAME", help='if that scan is a segmentation: a name, a label, "1+2" or "all"'
    )
    parser.add_argument("-o", "--output", required=True, metavar="MODEL", help="the model with the new names")
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    from ...jobs.naming import name_files
    from ...jobs.summaries import model_summary

    pairs = [text.partition("=") for text in arguments.region]
    regions = {name.strip(): path for name, _, path in pairs if name.strip() and path}
    if len(regions) < len(pairs):
        raise InputError("each region needs a name of its own and a file, as in trochlea=curve.mrk.json.")
    files = {name: getattr(arguments, name) for name in ("landmarks", "measurements", "on", "segment")}
    summary = model_summary(
        name_files(arguments.model, arguments.output, regions=regions, progress=show_progress, **files)
    )
    for kind in ("landmarks", "regions", "measurements"):
        print(f"{kind.capitalize()}: {', '.join(summary[kind]) or 'none'}")
    print(f"Wrote {arguments.output}")
