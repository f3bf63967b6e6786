"""Options that several commands share."""

import argparse
import math
from contextlib import suppress
from typing import Any

from ..errors import InputError

_JOINED_SEGMENTS = 'join several segments as in "5+6"'
_INSTEAD_OF_REPEATING = {
    "surface": (
        "put the pieces of one bone into one file, or give them to psm reduce if they have moved; "
        "give several patients to psm batch"
    ),
    "points": "put all the points into one file or folder",
    "landmarks": "put all the landmarks into one file or folder",
    "segment": _JOINED_SEGMENTS,
    "region_segment": _JOINED_SEGMENTS,
    "other_side_segment": _JOINED_SEGMENTS,
    "exclude": "put all that is to be excluded into one segmentation",
    "exclude_segment": _JOINED_SEGMENTS,
}


class Parser(argparse.ArgumentParser):
    """No repeated option is dropped: lists of names add up, and any other second value is refused."""

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        super().__init__(*arguments, **keywords)
        for action in (None, "store"):
            self.register("action", action, _StoreOnce)


class _StoreOnce(argparse.Action):
    def __call__(self, parser: Any, namespace: argparse.Namespace, values: Any, option: str | None = None) -> None:
        given = vars(namespace).setdefault("_given", set())
        if self.dest in given and (earlier := getattr(namespace, self.dest)) != values:
            if self.type is not names:
                advice = _INSTEAD_OF_REPEATING.get(self.dest) if self.type is None else None
                raise argparse.ArgumentError(self, f"it is given twice, and takes one value; {advice or 'keep one'}")
            values = list(dict.fromkeys([*earlier, *values]))
        given.add(self.dest)
        setattr(namespace, self.dest, values)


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


def add_other_side(parser: argparse._ActionsContainer) -> None:
    parser.add_argument(
        "--other-side", metavar="FILE", help="the patient's opposite bone, or a part, as it was scanned"
    )
    add_other_side_segment(parser)


def add_other_side_segment(parser: argparse._ActionsContainer) -> None:
    parser.add_argument("--other-side-segment", metavar="NAME", help="its segment, if its file holds several")


def add_defect_options(parser: argparse.ArgumentParser, *, of_many: bool = False) -> None:
    group = parser.add_argument_group("what is not native bone, and the solids for printing")
    group.add_argument(
        "--exclude",
        metavar="DIR" if of_many else "FILE",
        help="a segmentation, mesh or closed curve that marks a tumour, cement, metal or wear"
        + ", under each patient's stem" * of_many,
    )
    group.add_argument(
        "--exclude-segment", metavar="NAME", help="its segment; without --exclude, of the surface's file"
    )
    add_printing(group)


def add_printing(group: argparse._ActionsContainer) -> None:
    group.add_argument(
        "--clearance", type=_zero_or_more, metavar="MM", help="between missing.stl and the bone (default: 0)"
    )
    group.add_argument("--least-thickness", type=millimetres, metavar="MM", help="of the solids (default: 1)")


def _zero_or_more(text: str) -> float:
    with suppress(ValueError):
        if float(text) == 0:
            return 0.0
    return millimetres(text)


def add_variables(parser: argparse._ActionsContainer) -> None:
    parser.add_argument(
        "--variable", type=_variable, action="append", default=[], metavar="NAME=VALUE", help="such as height=172"
    )


def _variable(text: str) -> tuple[str, str]:
    name, _, value = text.partition("=")
    if not (name.strip() and value.strip()):
        raise argparse.ArgumentTypeError(f"'{text}' is not of the form NAME=VALUE")
    return name.strip(), value.strip()


def variables_of(arguments: argparse.Namespace) -> dict[str, str]:
    if len(variables := dict(arguments.variable)) < len(arguments.variable):
        raise InputError("a variable is given twice.")
    return variables


def add_specimen(parser: argparse._ActionsContainer) -> None:
    parser.add_argument("--specimen", metavar="NAME", help="whose landmarks, if their file holds several specimens")
