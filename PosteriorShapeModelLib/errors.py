"""The error that users see."""

from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike


class InputError(ValueError):
    """Input that cannot be used. The message is one plain sentence that names the cause."""


@contextmanager
def blaming(source: str | PathLike[str]) -> Iterator[None]:
    """Put the name of a file or node, if there is one, in front of any `InputError` raised inside."""
    try:
        yield
    except InputError as error:
        if not source or str(error).startswith(f"{source}: "):
            raise
        raise type(error)(f"{source}: {error}") from error
