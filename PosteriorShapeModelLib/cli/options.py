"""Options that several commands share."""

import argparse
import math


def millimetres(text: str) -> float:
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if not 0 < value < math.inf:
        raise argparse.ArgumentTypeError(f"'{text}' is not a positive number of millimetres")
    return value


def names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]


def add_output_folder(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-o", "--output", required=True, metavar="DIR", help="the folder for the results")
    parser.add_argument("--only", type=names, metavar="NAME,...", help="write just these files, such as mean.vtp")


def add_side(parser: argparse._ActionsContainer) -> None:
    parser.add_argument(
        "--side",
        type=str.lower,
        choices=("left", "right", "same", "other"),
        help="the patient's side, by name or relative to the model (default: decided from the evidence)",
    )
