"""How long work tells its caller where it stands."""

from collections.abc import Callable

Progress = Callable[[str, int, int], None]
"""Called with the stage's name, the steps done and the steps in the stage. It may raise to cancel."""


def silent(stage: str, done: int, total: int) -> None:
    """The default `Progress`."""
