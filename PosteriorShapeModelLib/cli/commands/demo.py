"""`psm demo`."""

import argparse
from typing import Any

from ..progress import show_progress


def add_to(subparsers: Any) -> None:
    text = "build a model of synthetic femora and complete an unseen one"
    parser = subparsers.add_parser("demo", help=text, description=f"{text.capitalize()}. Needs no download.")
    parser.add_argument("-o", "--output", default="psm-demo", metavar="DIR", help="default: psm-demo")
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    from ...jobs.demo import TRAINING_BONES, run_demo

    results, report = run_demo(arguments.output, progress=show_progress)
    print(f"Built a model from {TRAINING_BONES} synthetic femora, and completed one that it had not seen.")
    for result in results:
        print(f"  {result.given}: mean error {result.error_mm:.2f} mm, coverage {result.coverage:.0%}")
    print("Coverage is the share of the surface whose 95 % interval holds the true bone.")
    print(f"The report is {report}, and {report.with_name('scene.mrb')} opens in 3D Slicer.")
