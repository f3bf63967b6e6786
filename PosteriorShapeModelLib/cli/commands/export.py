"""`psm export`."""

import argparse
from typing import Any

from ..options import names


def add_to(subparsers: Any) -> None:
    text = "a model's mean, modes, corresponded meshes and scores for other programs"
    parser = subparsers.add_parser("export", help=text, description=f"Write {text}, in LPS.")
    parser.add_argument("model", metavar="MODEL")
    parser.add_argument(
        "--parts",
        type=names,
        metavar="PART,...",
        help="among mean, modes, shapes, scores and scalismo (the model as JSON); default: all but scalismo",
    )
    parser.add_argument("--format", choices=("vtp", "vtk", "ply", "obj", "stl"), default="vtp", help="of the meshes")
    parser.add_argument("--modes", type=int, default=5, metavar="COUNT", help="how many modes (default: 5)")
    parser.add_argument("-o", "--output", required=True, metavar="DIR", help="the folder for the files")
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    from ...jobs.export import export_file

    written = export_file(
        arguments.model, arguments.output, arguments.parts, mesh_format=arguments.format, modes=arguments.modes
    )
    if arguments.format == "stl":
        print("Note: STL does not keep the order of the vertices, so these meshes are not in correspondence.")
    print(f"{len(written)} file{'s are' if len(written) != 1 else ' is'} in {arguments.output}")
