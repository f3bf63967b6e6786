"""`psm build-atlas`."""

import argparse
from statistics import mean
from typing import Any

from ..progress import show_progress


def add_to(subparsers: Any) -> None:
    text = "a deformation model for psm segment, from labelled images"
    parser = subparsers.add_parser("build-atlas", help=text, description=f"Build {text}.")
    parser.add_argument("--images", required=True, metavar="DIR", help="NRRD, NIfTI, MetaImage or DICOM images")
    parser.add_argument("--labels", required=True, metavar="DIR", help="label maps named after the images")
    parser.add_argument("--landmarks", metavar="DIR", help="point files named after the images; some may be missing")
    parser.add_argument("--segment", metavar="NAME", help='a segment, a label or "1+2" (default: all labels)')
    parser.add_argument("--side", type=str.lower, choices=("left", "right"), help="the side of most of the structures")
    parser.add_argument("-o", "--output", required=True, metavar="MODEL", help="the atlas file, such as femur.h5")
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    from ...jobs.build_atlas import build_atlas_files

    atlas = build_atlas_files(
        arguments.images,
        arguments.labels,
        arguments.output,
        landmarks=arguments.landmarks,
        segment=arguments.segment,
        side=arguments.side,
        progress=show_progress,
    )
    record = atlas.record
    lines = [f"Note: {note}" for note in record["notes"]]
    lines += [f"Left out {name}: {reason}." for name, reason in record["left_out"].items()]
    lines += [f"Mirrored: {', '.join(record['mirrored'])}"] * bool(record["mirrored"])
    errors = [each["error_mm"] for each in record["unseen"].values()]
    print(
        *lines,
        f"Tested on {len(errors)} of the images before it learned them: {mean(errors):.2f} mm from their labels.",
        f"Wrote {arguments.output}: {len(record['images'])} images, {atlas.prior.rank} modes, "
        f"{len(atlas.model.landmarks)} landmarks, labels {', '.join(map(str, record['labels']))}.",
        sep="\n",
    )
