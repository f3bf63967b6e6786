"""`psm compare`."""

import argparse
from typing import Any

from ..options import add_output_folder, names
from ..progress import show_progress


def add_to(subparsers: Any) -> None:
    text = "how a model's training shapes differ between groups, along a number, or between sides"
    parser = subparsers.add_parser("compare", help=text, description=f"Test and map {text}.")
    parser.add_argument("model", metavar="MODEL")
    parser.add_argument(
        "--by", required=True, metavar="VARIABLE", help="a column of the table, size (allometry) or side (asymmetry)"
    )
    parser.add_argument(
        "--adjust", action="append", default=[], metavar="VARIABLE", help="hold this one equal; may be repeated"
    )
    parser.add_argument("--variables", metavar="CSV", help="the table, if the model was not built with it")
    parser.add_argument(
        "--groups", type=names, default=[], metavar="VALUE,...", help="compare just these groups, in this order"
    )
    parser.add_argument("--remove-size", action="store_true", help="scale all shapes to one centroid size first")
    parser.add_argument("--permutations", type=int, metavar="COUNT", help="default: 4999")
    add_output_folder(parser)
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    from ...comparing.comparison import PERMUTATIONS
    from ...comparing.summary import summary_of
    from ...jobs.compare import compare_file

    comparison = compare_file(
        arguments.model,
        arguments.output,
        arguments.by,
        arguments.adjust,
        variables=arguments.variables,
        groups=arguments.groups,
        remove_size=arguments.remove_size,
        permutations=PERMUTATIONS if arguments.permutations is None else arguments.permutations,
        only=arguments.only,
        progress=show_progress,
    )
    for note in comparison.notes:
        print(f"Note: {note}")
    print(*summary_of(comparison)["sentences"], f"Results are in {arguments.output}", sep="\n")
