"""`psm evaluate`."""

import argparse
from typing import Any

from ..options import add_output_folder, names
from ..progress import show_progress


def add_to(subparsers: Any) -> None:
    text = "a model's quality, and how well it completes shapes that it has not seen"
    parser = subparsers.add_parser("evaluate", help=text, description=f"Measure {text}.")
    parser.add_argument("model", metavar="MODEL")
    trial = parser.add_argument_group("what is known in the trials (default: all landmarks, then with 30 points)")
    trial.add_argument("--landmarks", type=names, default=[], metavar="NAME,...", help="these of the model's landmarks")
    trial.add_argument("--points", type=int, default=0, metavar="COUNT", help="this many digitised points")
    trial.add_argument("--region", metavar="NAME", help="this region is missing and must be predicted")
    trial.add_argument("--given-region", metavar="NAME", help="only this region is there")
    add_output_folder(parser)
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    from ...jobs.evaluate import evaluate_file
    from ...training.trials import Task

    task = Task(
        landmarks=tuple(arguments.landmarks),
        points=arguments.points,
        hidden=arguments.region,
        given=arguments.given_region,
    )
    tasks = None if task == Task() else [task]
    evaluation = evaluate_file(arguments.model, arguments.output, tasks, only=arguments.only, progress=show_progress)
    for note in evaluation.notes:
        print(f"Note: {note}")
    if evaluation.scan_distances_mm:
        print(
            "From the training shapes to their scans: {:.2g} mm, and back: {:.2g} mm".format(
                *evaluation.scan_distances_mm
            )
        )
    for name, curve in (("Generalisation", evaluation.generalisation), ("Specificity", evaluation.specificity)):
        if curve:
            print(f"{name} with {curve.modes[-1]} modes: {curve.values[-1]:.2f} ± {curve.errors[-1]:.2f} mm")
    for each in evaluation.completions:
        failed = f"; {len(each.failures)} could not be completed" * bool(each.failures)
        print(
            f"Given {each.title}: error {each.error_mm:.2f} mm, coverage {each.coverage_95:.2f} at 95 % and "
            f"{each.coverage_50:.2f} at 50 % ({each.verdict}{failed})"
        )
    print(f"Results are in {arguments.output}")
