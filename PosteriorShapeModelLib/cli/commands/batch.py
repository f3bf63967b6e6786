"""`psm batch`."""

import argparse
import sys
from typing import Any

from ..case_options import add_case_settings, case_of
from ..options import add_defect_options, add_other_side_segment
from ..progress import show_progress


def add_to(subparsers: Any) -> None:
    text = "complete many patients on all cores, into one table"
    parser = subparsers.add_parser("batch", help=text, description=f"{text.capitalize()}. Files pair by their stem.")
    parser.add_argument("model", metavar="MODEL")
    parser.add_argument("--landmarks", metavar="DIR", help="a point file for each patient, or one file of specimens")
    parser.add_argument("--points", metavar="DIR", help="a file of surface points for each patient")
    parser.add_argument("--surfaces", metavar="DIR", help="a mesh or segmentation for each patient")
    parser.add_argument("--other-sides", metavar="DIR", help="the opposite bone of each patient, under the same stem")
    add_other_side_segment(parser)
    parser.add_argument("--variables", metavar="CSV", help="a table with a row for each patient")
    add_case_settings(parser)
    add_defect_options(parser, of_many=True)
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> int:
    from ...jobs.batch import complete_folders

    inputs = {
        name: getattr(arguments, name)
        for name in ("landmarks", "points", "surfaces", "other_sides", "exclude", "variables", "only")
    }
    batch = complete_folders(
        arguments.model, arguments.output, like=case_of(arguments), progress=show_progress, **inputs
    )
    for name, error in batch.failures.items():
        print(f"Failed {name}: {error}", file=sys.stderr)
    for row in (row for row in batch.rows if row["lacks"]):
        print(f"Note: {row['case']} has no {row['lacks']}.")
    done = len(batch.rows) - len(batch.failures)
    print(f"{done} of {len(batch.rows)} cases are done, {batch.skipped} of them earlier. The table is {batch.table}")
    return 1 if batch.failures else 0
