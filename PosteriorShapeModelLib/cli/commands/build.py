"""`psm build`."""

import argparse
from typing import Any

from ...errors import InputError
from ..figures import length
from ..progress import show_progress


def add_to(subparsers: Any) -> None:
    text = "a calibrated model from scans of any meshing, pose and side"
    parser = subparsers.add_parser("build", help=text, description=f"Build {text}.")
    parser.add_argument("scans", nargs="+", metavar="SURFACE", help="meshes or segmentations, folders or patterns")
    parser.add_argument(
        "--landmarks", metavar="DIR", help="point files named after the scans, or one file of specimens"
    )
    parser.add_argument("--reference", metavar="SURFACE", help="gives the model its pose, side and topology")
    parser.add_argument(
        "--in-correspondence", action="store_true", help="check that the scans share one mesh, and keep it"
    )
    parser.add_argument("--variables", metavar="CSV", help="a table of height, sex and the like, one row a patient")
    parser.add_argument(
        "--vertices",
        type=int,
        metavar="N",
        help="the model's number of vertices (default: 5000, or more if the scans need them)",
    )
    parser.add_argument(
        "--side",
        type=str.lower,
        choices=("left", "right"),
        help="the model's side: that of the reference or of most scans, unless the file names tell the sides",
    )
    parser.add_argument("--remove-size", action="store_true", help="scale all scans to their mean size")
    parser.add_argument("--groupwise", action="store_true", help="also minimise the description length")
    parser.add_argument("--segment", metavar="NAME", help='in segmentations: a name, a label, "1+2" or "all"')
    parser.add_argument(
        "--structure",
        action="append",
        default=[],
        metavar="NAME=SEGMENT",
        help="one of several structures in each segmentation, such as head=1",
    )
    parser.add_argument("-o", "--output", required=True, metavar="MODEL", help="the model file, such as femur.h5")
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    from ...jobs.build import build_files

    pairs = [text.partition("=") for text in arguments.structure]
    structures = {name.strip(): segment.strip() for name, _, segment in pairs if name.strip() and segment.strip()}
    if len(structures) < len(pairs):
        raise InputError("each structure needs a name of its own and a segment, as in head=1 or body=2+3.")
    built = build_files(
        arguments.scans,
        arguments.output,
        landmarks=arguments.landmarks,
        reference=arguments.reference,
        in_correspondence=arguments.in_correspondence,
        vertices=arguments.vertices,
        variables=arguments.variables,
        structures=structures,
        side=arguments.side,
        remove_size=arguments.remove_size,
        groupwise=arguments.groupwise,
        segment=arguments.segment,
        progress=show_progress,
    )
    model, found = built.model, built.correspondence
    side = model.description.side
    if mirrored := [scan["name"] for scan in model.description.records["build"]["scans"] if scan["mirrored"]]:
        print(f"Mirrored to the {side or 'same'} side: {', '.join(mirrored)}")
    for note in built.notes:
        print(f"Note: {note}")
    for name, out in found.left_out.items():
        print(f"Left out {name}: {out.reason}. See {built.report}")
    if found.distances is not None:
        each = found.distances.mean(axis=1)
        worst = f"{length(each.max())} mm at worst ({found.names[each.argmax()]})"
        print(f"The fits lie {length(each.mean())} mm from the scans on average, and {worst}.")
    print(
        f"Wrote {arguments.output}: {len(found.names)} scans, {len(model.mean.vertices)} vertices, {model.rank} modes, "
        f"{len(found.landmarks)} landmarks, {f'{side} side' if side else 'side not stated'}."
    )
