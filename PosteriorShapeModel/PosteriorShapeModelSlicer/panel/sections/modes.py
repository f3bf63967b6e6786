"""Sliders along the modes."""

from __future__ import annotations

import math
import time
from functools import partial

import ctk
import numpy as np

from ...i18n import tr as _
from ...job import Steps
from ...parts.modes import SLIDERS, USUAL_SD, WIDEST_SD
from ..dialogs import errors_shown
from ..form import Action, Form, Widget
from ..section import Section

_SLIDERS_IN_SIGHT = 3
_FRAME_MS, _SWING_SECONDS = 33, 4.0
_CALM_MS = 250


class ModesSection(Section):
    title = _("What can still vary")
    purpose = _("Move the shape along what the evidence leaves open.")
    starts_open = True

    def build(self) -> None:
        self._touched, self._swing_start = 0, 0.0
        self._labelled: object = None
        self.sliders = [self._slider(self, index) for index in range(_SLIDERS_IN_SIGHT)]
        self.buttons(
            Action(_("Reset"), _("Back to the most likely shape."), self._reset, "reset"),
            Action(_("Random sample"), _("Draw a shape from the whole uncertainty."), self._sample, "sample"),
            Action(
                lambda: _("Stop") if self._frames.active else _("Animate"),
                _("Swing the mode that was moved last."),
                self._toggle,
                "animate",
            ),
        )
        self._notes = self.text(severity="warning")
        self._more = self.fold(_("More modes"), _("The smaller ones."))
        self.sliders += [self._slider(self._more, index) for index in range(_SLIDERS_IN_SIGHT, SLIDERS)]
        self._frames = self.panel.timer(_FRAME_MS, self._next_frame)
        # A posterior's modes are slow to find, so their shares wait until a dragged point has come to rest.
        self._calm = self.panel.timer(_CALM_MS, self._label, single_shot=True)

    def _slider(self, form: Form, index: int) -> Widget:
        slider = ctk.ctkSliderWidget()
        slider.decimals, slider.singleStep, slider.pageStep, slider.suffix = 2, 0.01, 1.0, " SD"
        slider.minimum, slider.maximum = -USUAL_SD, USUAL_SD
        self.connect(slider, "valueChanged(double)", partial(self._moved, index))
        return form.row(_mode(index), slider, _("In standard deviations. The share is of the modes' variance."))

    def _moved(self, index: int) -> None:
        self._touched = index
        self.rest()
        self.logic.modes.set_mode(index, self.sliders[index].value)

    def refresh(self) -> None:
        values = np.pad(np.array(self.logic.modes.coefficients, dtype=float), (0, SLIDERS))
        reach = WIDEST_SD if self.logic.modes.wide or np.abs(values).max() > USUAL_SD else USUAL_SD
        for slider, value in zip(self.sliders, values, strict=False):
            if slider.maximum != reach:
                slider.minimum, slider.maximum = -reach, reach
            if abs(slider.value - value) > 0.005:
                slider.value = float(value)
        self.say(self._notes, "\n".join(self.logic.modes.notes()))
        if self.logic.shown is not self._labelled:
            self._calm.start()

    def _label(self) -> None:
        self._labelled = self.logic.shown
        shares = self.logic.modes.shares() if self._labelled else np.zeros(0)
        for index, slider in enumerate(self.sliders):
            share = f" ({100 * shares[index]:.1f} %)" if index < len(shares) else ""
            slider.enabled = bool(share)
            (self if index < _SLIDERS_IN_SIGHT else self._more).relabel(slider, _mode(index) + share)

    def _reset(self) -> None:
        self.rest()
        self.logic.modes.reset()

    def _sample(self) -> Steps[None]:
        self.rest()
        return self.logic.modes.sampling(np.random.default_rng())

    def _toggle(self) -> None:
        if self._frames.active:
            self.rest()
            self.logic.modes.set_mode(self._touched, 0.0)
        else:
            self._swing_start = time.monotonic()
            self._frames.start()

    def _next_frame(self) -> None:
        turn = math.tau * (time.monotonic() - self._swing_start) / _SWING_SECONDS
        with errors_shown():
            try:
                self.logic.modes.set_mode(
                    self._touched, (WIDEST_SD if self.logic.modes.wide else USUAL_SD) * math.sin(turn)
                )
            except Exception:
                self.rest()
                raise

    def rest(self) -> None:
        self._frames.stop()
        self.panel.schedule_refresh()


def _mode(index: int) -> str:
    return _("Mode {number}").format(number=index + 1)
