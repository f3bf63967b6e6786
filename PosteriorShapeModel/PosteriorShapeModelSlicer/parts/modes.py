"""What can still vary: the result moved along its modes."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from PosteriorShapeModelLib.errors import InputError
from PosteriorShapeModelLib.geometry.arrays import Floats, norm_rows
from PosteriorShapeModelLib.geometry.thinning import spread_subset
from PosteriorShapeModelLib.model.shape_model import ShapeModel

from ..calculations import drawn_sample
from ..i18n import tr as _
from ..job import Steps, done
from ..nodes import display
from ..nodes.edits import is_edited
from ..nodes.writing import ARROW_LENGTH, move_vertices, put_arrows
from ..part import Part, Setting

SLIDERS = 10
USUAL_SD, WIDEST_SD = 3, 9
_ARROWS = 200
_USUAL_ARROW = 0.14  # of the model's size
_OPACITY_UNDER_ARROWS = 0.25


class Modes(Part):
    """coefficients: of the first modes, in standard deviations. `move` is the quick way to set them.

    seed: of the random sample that is shown, or None.
    """

    coefficients = Setting([])
    seed = Setting()
    wide = Setting(False)
    arrows = Setting(False)

    @property
    def moved(self) -> bool:
        return any(self.coefficients) or self.seed is not None

    @property
    def shows_arrows(self) -> bool:
        return self.arrows and self.moved

    def shares(self) -> Floats:
        """Each mode's share of the modes' variance."""
        variances = self._shown.variances
        return variances / variances.sum()

    def move(self, coefficients: ArrayLike) -> None:
        """Show the shape at these standard deviations along the first modes; the others are zero."""
        values, most = np.atleast_1d(np.asarray(coefficients, dtype=float)), len(self._rows())
        if values.ndim != 1 or len(values) > most or not (np.abs(values) <= WIDEST_SD).all():
            raise InputError(
                _("give at most {most} coefficients, each between −{widest} and {widest}.").format(
                    most=most, widest=WIDEST_SD
                )
            )
        if not (self.moved and values.any() and (node := self.logic.result.node) and not is_edited(node)):
            self.coefficients = values  # colours and notes change too
            return
        self.logic.state.set_value(f"{self.name}.coefficients", values)
        self.show()
        self.logic.notify()

    def set_mode(self, index: int, deviations: float) -> None:
        """Move one mode, counted from 0, and leave the others."""
        values = np.pad(np.array(self.coefficients, dtype=float), (0, max(0, index + 1 - len(self.coefficients))))
        values[index] = deviations
        self.move(values)

    def reset(self) -> None:
        with self.logic.paused():
            self.coefficients, self.seed = [], None

    def sample(self, rng: np.random.Generator) -> None:
        """Show a random shape with the whole covariance: also what the sliders do not reach."""
        done(self.sampling(rng))

    def sampling(self, rng: np.random.Generator) -> Steps[None]:
        shown, seed = self._shown, int(rng.integers(2**31))
        drawn = yield partial(drawn_sample, shown, seed, SLIDERS, WIDEST_SD)
        with self.logic.paused():
            self._remembered["sample"] = (shown, seed), drawn
            self.coefficients, self.seed = drawn[0], seed

    def displacement(self) -> Floats:
        """N×3, from the mean to the shape that is shown."""
        rows = self._rows()
        values = np.array(self.coefficients[: len(rows)], dtype=rows.dtype)
        moves = (values @ rows[: len(values)]).reshape(-1, 3)
        return moves if self.seed is None else moves + self._drawn(self.seed)[1]

    @property
    def _shown(self) -> ShapeModel:
        return self.logic.posterior or self.logic.need_model()

    def _rows(self) -> Floats:
        """The sliders' modes, each in one piece of memory."""
        shown = self._shown
        return self.remember("rows", (shown,), lambda: np.ascontiguousarray(shown.basis[:, :SLIDERS].T))

    def _drawn(self, seed: int) -> tuple[Floats, Floats]:
        """A sample, as the sliders' coefficients and the rest of its displacement."""
        shown = self._shown
        return self.remember("sample", (shown, seed), partial(drawn_sample, shown, seed, SLIDERS, WIDEST_SD))

    def show(self) -> None:
        node, arrows = self.logic.result.node, self.logic.shown and self.shows_arrows
        if node and bool(arrows) != bool(self.existing_output("arrows")):
            node.GetDisplayNode().SetOpacity(_OPACITY_UNDER_ARROWS if arrows else 1.0)
        if not arrows:
            self.remove_output("arrows")
        if node and self.moved:
            moves = self.displacement()
            move_vertices(node, self._shown.mean.vertices + moves)
            if arrows:
                self._show_arrows(moves)

    def _show_arrows(self, moves: Floats) -> None:
        vertices = self._shown.mean.vertices
        chosen = self.remember("chosen", (self.logic.model, len(vertices)), lambda: spread_subset(vertices, _ARROWS))
        node = self.output("arrows", "vtkMRMLModelNode", "Displacement", lambda node: node.SetSelectable(False))
        put_arrows(node, vertices[chosen], moves[chosen], self._magnification())
        display.colour_by(node, ARROW_LENGTH, _("Displacement (mm)"), display.round_limit(norm_rows(moves[chosen])))

    def _magnification(self) -> int:
        """A posterior moves by a millimetre or two, and an arrow of that length cannot be seen on a whole bone."""
        shown = self._shown
        usual = USUAL_SD * np.sqrt(shown.variances[0] / len(shown.mean.vertices)) if shown.rank else np.inf
        return max(1, round(_USUAL_ARROW * self.logic.need_model().mean.size / usual))

    def notes(self) -> Sequence[str]:
        if not (self.logic.shown and self.moved):
            return []
        notes = [_("The shape in the views is moved along its modes: it is not the most likely one.")]
        if self.arrows and (times := self._magnification()) > 1:
            told = _("Arrows are drawn {times} times as long as the movement; their colour tells its true size.")
            notes.append(told.format(times=times))
        return notes

    def model_changed(self) -> None:
        self.reset()
