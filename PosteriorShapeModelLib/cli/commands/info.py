"""`psm info`."""

import argparse
import json
from itertools import accumulate
from typing import Any


def add_to(subparsers: Any) -> None:
    text = "a model's size, modes, landmarks and calibration"
    parser = subparsers.add_parser("info", help=text, description=f"Show {text}.")
    parser.add_argument("model", metavar="MODEL")
    parser.add_argument("--json", action="store_true", help="everything, for programs")
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    from ...files.models import load_model
    from ...jobs.summaries import model_summary

    summary = model_summary(load_model(arguments.model))
    if arguments.json:
        print(json.dumps(summary, indent=2))
        return
    variances = summary["variances_mm2"]
    most = sum(total < 0.95 * sum(variances) for total in accumulate(variances)) + bool(variances)
    lines = {
        "Name": f"{summary['name'] or 'unnamed'} ({'synthetic ' * summary['synthetic']}{summary['kind']})",
        "Side": summary["side"] or "not stated",
        "Surface": f"{summary['vertices']} vertices, {summary['triangles']} triangles, in LPS",
        "Size": f"{summary['size_mm']:.4g} mm (root mean square radius)",
        "Modes": f"{summary['modes']}; the first {most} hold 95 % of the variance",
        "Training shapes": summary["training_shapes"] or "not recorded",
        "Calibration": summary["calibration"] or "none, so its uncertainty is probably too narrow; see psm calibrate",
        **{kind.capitalize(): ", ".join(summary[kind]) or "none" for kind in ("landmarks", "regions", "variables")},
        "Measurements": ", ".join(summary["measurements"]) or "none",
        **{name.capitalize(): text for name, text in summary["credit"].items()},
    }
    if atlas := summary["records"].get("atlas"):
        lines["Atlas"] = f"of {len(atlas['images'])} images, with the labels {atlas['labels']}; for psm segment"
    for name, value in lines.items():
        print(f"{name:<17}{value}")
