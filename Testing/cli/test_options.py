"""No option of any command is dropped when it is repeated."""

import argparse

import pytest

from PosteriorShapeModelLib.cli.main import build_parser
from PosteriorShapeModelLib.cli.options import names

COMMANDS = next(a for a in build_parser()._actions if isinstance(a, argparse._SubParsersAction)).choices


def words(option, which):
    """A value of the option, in a form that all types take."""
    if option.choices:
        return [str(list(option.choices)[which])]
    value = f"a{which}={which}" if "=" in str(option.metavar) else str(which + 1)
    return [value] * (option.nargs if isinstance(option.nargs, int) else 1)


@pytest.mark.parametrize("command", COMMANDS)
def test_a_repeated_option_is_used_or_refused(command, capsys):
    parser = COMMANDS[command]
    for option in (each for each in parser._actions if each.option_strings and each.nargs != 0):
        others = [each for each in parser._actions if each.required and each is not option]
        required = [word for each in others for word in (*each.option_strings[:1], *words(each, 0))]
        once, other = ([option.option_strings[-1], *words(option, which)] for which in (0, 1))
        first, second = (getattr(parser.parse_args([*required, *given]), option.dest) for given in (once, other))
        if option.type is names or isinstance(option, argparse._AppendAction):
            assert getattr(parser.parse_args([*required, *once, *other]), option.dest) == first + second
            continue
        assert getattr(parser.parse_args([*required, *once, *once]), option.dest) == first
        with pytest.raises(SystemExit, match="2"):
            parser.parse_args([*required, *once, *other])
        assert f"{option.option_strings[-1]}: it is given twice" in capsys.readouterr().err


def test_two_surfaces_get_advice(capsys):
    with pytest.raises(SystemExit):
        build_parser().parse_args(["complete", "m.h5", "--surface", "a.stl", "--surf=b.stl", "-o", "out"])
    assert "pieces of one bone into one file" in capsys.readouterr().err
