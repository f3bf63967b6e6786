"""The notation of a measurement, as in `angle(line(head centre, knee centre), shaft axis)`."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass

from ..errors import InputError

_LONGEST = 600  # characters; this also bounds the nesting
_TOKEN = re.compile(r'\s*"[^"]*"\s*|[(),]|[^(),]+')
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)")


@dataclass(frozen=True)
class Call:
    operation: str
    arguments: tuple[Formula, ...]


Formula = Call | str | float
"""An operation, a name or a number."""


def parse(text: str) -> Formula:
    """A name needs quotes only if it holds a comma or a bracket, or looks like a number."""
    if len(text) > _LONGEST:
        raise InputError(f"the formula has more than {_LONGEST} characters; give names to its parts.")
    tokens = [token.strip() for token in reversed(_TOKEN.findall(text)) if token.strip()]

    def formula() -> Formula:
        if not tokens or tokens[-1] in ("(", ")", ","):
            raise InputError(f"a name is missing in '{text}'.")
        word = tokens.pop()
        if not tokens or tokens[-1] != "(":
            return float(word) if _NUMBER.fullmatch(word) else word.strip('"')
        arguments: list[Formula] = []
        while tokens and tokens[-1] == ("," if arguments else "("):
            tokens.pop()
            arguments.append(formula())
        if not tokens or tokens.pop() != ")":
            raise InputError(f"a comma or a closing bracket is missing in '{text}'.")
        return Call(word.lower(), tuple(arguments))

    whole = formula()
    if tokens:
        raise InputError(f"'{text}' goes on after its end, with '{tokens[-1]}'.")
    return whole


def names_in(formula: Formula, under: str | None = None) -> Iterator[str]:
    """All of them, or those among the arguments of one operation."""
    if isinstance(formula, str) and under is None:
        yield formula
    elif isinstance(formula, Call):
        for argument in formula.arguments:
            yield from names_in(argument, None if formula.operation == under else under)
