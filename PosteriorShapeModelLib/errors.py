"""The error that users see."""

from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike


class InputError(ValueError):
    """Input that cannot be used. The message is one plain sentence that names the cause."""


class NothingThere(InputError):
    """A sound file that does not hold the structure, such as an empty mask. A cohort can do without it."""


@contextmanager
def blaming(source: str | PathLike[str]) -> Iterator[None]:
    """Put the name of a file or node, if there is one, in front of any `InputError` raised inside."""
    try:
        yield
    except InputError as error:
        if not source or str(error).startswith(f"{source}: "):
            raise
        raise type(error)(f"{source}: {error}") from error


class Problems:
    """Gathers refusals, so that a user with many files can mend them all before the next run."""

    def __init__(self) -> None:
        self.messages: list[str] = []

    def add(self, message: str) -> None:
        """One refusal, or a list that `refuse` made."""
        self.messages += message.split("\n  ")[1:] or [message]

    @contextmanager
    def gathering(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            self.add(str(error))

    def refuse(self) -> None:
        if messages := list(dict.fromkeys(self.messages)):
            heading = [f"{len(messages)} things must be mended first:"] * (len(messages) > 1)
            raise InputError("\n  ".join([*heading, *messages]))
