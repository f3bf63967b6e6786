"""`psm reduce`."""

import argparse
from typing import Any

from ..options import add_other_side, add_output_folder, add_printing, add_side, add_variables, variables_of
from ..progress import show_progress


def add_to(subparsers: Any) -> None:
    text = "where the pieces of a broken bone belong, and how each has moved"
    parser = subparsers.add_parser("reduce", help=text, description=f"Find {text}. For research only.")
    parser.add_argument("model", metavar="MODEL")
    parser.add_argument(
        "--surface",
        action="append",
        required=True,
        metavar="FILE",
        help="a piece, or a segmentation with a segment for each; once for each file. The first piece stays",
    )
    parser.add_argument(
        "--segment",
        action="append",
        default=[],
        metavar="NAME",
        help='a piece in a segmentation: a name, a label or "2+3"; once for each (default: every segment)',
    )
    parser.add_argument("--islands", action="store_true", help="every island is a piece, as it is in a single surface")
    add_other_side(parser)
    add_variables(parser)
    add_side(parser)
    parser.add_argument("--no-bone-lost", action="store_true", help="never leave a gap between faces that fit")
    add_printing(parser)
    add_output_folder(parser)
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    from ...jobs.reduce import ReductionCase, reduce_files
    from ...jobs.summaries import volumes_in_words
    from ...reduction.result import piece_sentence
    from ..printing import print_measurements

    names = ("islands", "other_side", "other_side_segment", "side", "no_bone_lost", "clearance", "least_thickness")
    case = ReductionCase(
        surfaces=arguments.surface,
        segments=arguments.segment,
        variables=variables_of(arguments),
        **{name: getattr(arguments, name) for name in names},
    )
    outcome = reduce_files(arguments.model, case, arguments.output, only=arguments.only, progress=show_progress)
    for note in outcome.posterior.fit.notes:
        print(f"Note: {note}")
    for piece in outcome.summary["pieces"]:
        print(f"{piece['name']}: {piece_sentence(piece)}.")
    for sentence in volumes_in_words(outcome.summary):
        print(sentence)
    print_measurements(outcome.summary)
    print(f"Results are in {arguments.output}")
