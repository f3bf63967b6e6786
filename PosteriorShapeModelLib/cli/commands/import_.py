"""`psm import`."""

import argparse
from typing import Any


def add_to(subparsers: Any) -> None:
    text = "a model of statismo or scalismo, or ShapeWorks particles, into a model file"
    parser = subparsers.add_parser("import", help=f"turn {text}", description=f"Turn {text}.")
    parser.add_argument("sources", nargs="+", metavar="FILE", help="one model, or each subject's particles")
    parser.add_argument("--template", metavar="SURFACE", help="for particles: the mesh of one of the subjects")
    parser.add_argument(
        "--template-particles", metavar="FILE", help="the template's own, if it is none of the subjects"
    )
    parser.add_argument(
        "--frame", type=str.upper, choices=("LPS", "RAS"), default="LPS", help="of files that do not say (default: LPS)"
    )
    parser.add_argument(
        "--landmarks", metavar="FILE", help="named points on the model's reference or mean, or the template"
    )
    parser.add_argument("--side", type=str.lower, choices=("left", "right"), help="which side the model is of")
    parser.add_argument("-o", "--output", required=True, metavar="MODEL")
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    from ...jobs.importing import import_files

    options = ("frame", "template", "template_particles", "landmarks", "side")
    model = import_files(arguments.sources, arguments.output, **{name: getattr(arguments, name) for name in options})
    print(f"{arguments.output}: {len(model.mean.vertices)} vertices, {model.rank} modes, read as {arguments.frame}.")
    if model.description.records["import"].get("sizes_equal"):
        print("Note: all the shapes have one size. If ShapeWorks scaled them, import the local particles instead.")
    print("Note: the model is not calibrated, so its uncertainty is probably too narrow; see psm calibrate.")
