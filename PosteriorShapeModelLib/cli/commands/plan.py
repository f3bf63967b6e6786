"""`psm plan`."""

import argparse
from typing import Any

from ..options import add_defect_options, add_other_side, add_output_folder, add_side, add_specimen, millimetres
from ..progress import show_progress


def add_to(subparsers: Any) -> None:
    text = "the healthy shape of a crooked bone or a diseased region, and what to cut, remove or add"
    parser = subparsers.add_parser("plan", help=text, description=f"Predict {text}. For research only.")
    parser.add_argument("model", metavar="MODEL")
    parser.add_argument("--surface", required=True, metavar="FILE", help="the patient's mesh or segmentation")
    parser.add_argument("--segment", metavar="NAME", help='in a segmentation: a name, a label, "1+2" or "all"')
    parser.add_argument(
        "--region",
        metavar="NAME_OR_FILE",
        help="a region of the model, or a closed curve, segmentation or mesh on the patient (default: find it)",
    )
    parser.add_argument("--region-segment", metavar="NAME", help="the region's segment, if its file holds several")
    parser.add_argument("--crop", metavar="NAME", help="use only this region of the model")
    parser.add_argument("--image", metavar="FILE", help="the patient's CT or MRI, for the report's slices")
    parser.add_argument("--landmarks", metavar="FILE", help="points named as the model's landmarks; they help the pose")
    add_specimen(parser)
    add_other_side(parser)
    parser.add_argument("--landmark-sd", type=millimetres, metavar="MM", help="default: suits the model's size")
    parser.add_argument("--point-sd", type=millimetres, metavar="MM", help="of the surface; default: estimated")
    parser.add_argument(
        "--wedge", choices=("closing", "opening"), help="for a bent bone; default: opening if it is short, else closing"
    )
    add_side(parser)
    add_output_folder(parser)
    add_defect_options(parser)
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    from dataclasses import fields

    from ...jobs.plan import PlanCase, planned_into
    from ...planning.summary import DISCLAIMER, answers, plan_summary
    from ..printing import print_measurements

    case = PlanCase(**{field.name: getattr(arguments, field.name) for field in fields(PlanCase)})
    plan, measured = planned_into(arguments.model, case, arguments.output, arguments.only, show_progress)
    for note in plan.posterior.fit.notes:
        print(f"Note: {note}")
    for question, answer in answers(plan_summary(plan)).items():
        print(question, answer)
    print_measurements(measured.summary)
    print(f"{DISCLAIMER} Results are in {arguments.output}")
