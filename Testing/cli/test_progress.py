import io
import sys

import pytest

from PosteriorShapeModelLib.cli.progress import progress_shown, show_progress


class Terminal(io.StringIO):
    def isatty(self):
        return True

    @property
    def screen(self):
        """Each line as it stands after every return of the carriage."""
        lines = []
        for line in self.getvalue().split("\n"):
            shown = ""
            for drawn in line.split("\r"):
                shown = drawn + shown[len(drawn) :]
            lines.append(shown.rstrip())
        return lines


def test_a_log_gets_one_line_for_each_stage(capsys):
    with progress_shown():
        for done in range(41):
            show_progress("Registering", done, 40)
            show_progress("Writing", 0, 1)
    assert capsys.readouterr() == ("", "Registering (40)\nWriting\n")


def test_a_terminal_gets_one_bar_that_makes_way_for_messages(monkeypatch):
    monkeypatch.setattr(sys, "stdout", terminal := Terminal())
    monkeypatch.setattr(sys, "stderr", terminal)
    monkeypatch.setenv("COLUMNS", "50")
    with pytest.raises(KeyboardInterrupt), progress_shown():
        show_progress("A stage whose name is too long for the window", 0, 0)
        assert terminal.screen == ["[........................] A stage whose name is"]
        show_progress("Fitting", 1, 4)
        assert terminal.screen == ["[######..................] Fitting 1/4"]
        print("A note")
        show_progress("Fitting", 2, 4)
        assert terminal.screen == ["A note", "[############............] Fitting 2/4"]
        raise KeyboardInterrupt
    assert terminal.screen == ["A note", ""]
