"""Everything that interrupts the user: errors, file dialogs and offers to install a package."""

import logging
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import invalidate_caches
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import qt
import slicer

from PosteriorShapeModelLib.errors import InputError

from ..i18n import tr as _
from ..job import Steps
from ..worker import Worker

_FRAME_SECONDS = 0.05

TITLE = _("Posterior Shape Model")
MODEL_FILES = _("Shape models") + " (*.h5)"
WEB_PAGES = _("Web pages") + " (*.html)"


class Declined(Exception):
    """The user has closed a dialog: the action ends, and there is nothing to report."""


def sentence(message: str) -> str:
    """With a capital, unless it starts with the name of a file or node."""
    return message if ": " in message else message[:1].upper() + message[1:]


def plain_cause(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}."
    if isinstance(error, InputError | OSError):
        return sentence(str(error))
    if isinstance(error, MemoryError):
        return _("Not enough memory.")
    return _("Unexpected error: {cause}").format(cause=error).splitlines()[0]


@contextmanager
def errors_shown() -> Iterator[None]:
    try:
        yield
    except Declined:
        pass
    except (InputError, OSError) as error:
        slicer.util.errorDisplay(plain_cause(error), windowTitle=TITLE)
    except Exception as error:
        logging.exception("%s failed", TITLE)
        slicer.util.errorDisplay(plain_cause(error), windowTitle=TITLE, detailedText=traceback.format_exc())


@contextmanager
def waiting() -> Iterator[None]:
    qt.QApplication.setOverrideCursor(qt.QCursor(qt.Qt.WaitCursor))
    try:
        yield
    finally:
        qt.QApplication.restoreOverrideCursor()


def confirm(question: str) -> None:
    if not slicer.util.confirmOkCancelDisplay(question, windowTitle=TITLE):
        raise Declined


def need_packages(*names: str) -> None:
    """Offer to install those that are missing; raises `Declined` if the user does not want them."""
    missing = [name for name in names if find_spec(name) is None]
    if not missing:
        return
    listed = ", ".join(missing)
    confirm(
        _("This needs {packages}, which Slicer does not bring along. Download and install now?").format(packages=listed)
    )
    try:
        with waiting():
            slicer.util.pip_install([*missing, f"numpy=={np.__version__}"])  # pip must not replace Slicer's numpy
    except Exception as error:
        cause = _("{packages} could not be installed; check the internet connection.")
        raise InputError(cause.format(packages=listed)) from error
    invalidate_caches()
    Worker.dismiss()  # it has looked for them in vain


def ask_open(caption: str, filters: str) -> Path:
    return _chosen(qt.QFileDialog.getOpenFileName(slicer.util.mainWindow(), caption, "", filters))


def ask_folder(caption: str) -> Path:
    return _chosen(qt.QFileDialog.getExistingDirectory(slicer.util.mainWindow(), caption))


def ask_save(caption: str, name: str, filters: str) -> Path:
    """`name` is proposed, and gives its suffix to a name that is typed without one."""
    path = _chosen(qt.QFileDialog.getSaveFileName(slicer.util.mainWindow(), caption, name, filters))
    if not path.suffix:
        path = path.with_suffix(Path(name).suffix)
        if path.exists():
            confirm(_("Replace {name}?").format(name=path.name))
    return path


def _chosen(path: str) -> Path:
    if not path:
        raise Declined
    return Path(path)


def open_in_browser(path: Path) -> None:
    qt.QDesktopServices.openUrl(qt.QUrl.fromLocalFile(str(path)))


def show_chart(chart: Any) -> Steps[None] | None:
    """Beside the 3D view: from the usual layout, Slicer would put the plot in its place."""
    layout = chart.GetScene().GetFirstNodeByClass("vtkMRMLLayoutNode")
    if layout and layout.GetViewArrangement() not in (
        layout.SlicerLayoutFourUpPlotTableView,
        layout.SlicerLayoutConventionalPlotView,
    ):
        return _in_a_new_layout(layout, chart)
    slicer.modules.plots.logic().ShowChartInLayout(chart)
    return None


def _in_a_new_layout(layout: Any, chart: Any) -> Steps[None]:
    """Slicer takes long over a new view and over its first plot, so each gets a frame of its own."""
    layout.SetViewArrangement(layout.SlicerLayoutConventionalPlotView)
    drawn = time.monotonic() + _FRAME_SECONDS
    while time.monotonic() < drawn:
        yield None
    yield None
    slicer.modules.plots.logic().ShowChartInLayout(chart)
