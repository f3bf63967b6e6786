"""The same bone of the patient's other side, from a model node or a segment."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from PosteriorShapeModelLib.evidence.fitted_other_side import FittedOtherSide, fingerprint
from PosteriorShapeModelLib.evidence.protocols import Evidence
from PosteriorShapeModelLib.gaussian.population import Population
from PosteriorShapeModelLib.geometry.arrays import norm_rows
from PosteriorShapeModelLib.model.shape_model import Posterior

from ..calculations import fitted_other_side
from ..i18n import tr as _
from ..job import Steps
from ..nodes.reading import SurfaceSource
from ..part import Part, SurfaceInput

_SAME_FIT = 1e-4  # of the extent: what saving a scene may do to a fit


class OtherSide(Part):
    """It is laid on the model once, in the background, and then counts in every task."""

    surface = SurfaceInput(watched=False)

    def evidence(self) -> Sequence[Evidence]:
        if (source := self.surface) is None:
            return []
        prior = self.logic.models.prior
        key, steps = (fingerprint(prior), source.stamp), partial(self._fitting, prior, source)
        return [self.awaited("fitted", key, _("Fitting the other side"), steps)]

    def _fitting(self, prior: Population, source: SurfaceSource) -> Steps[FittedOtherSide]:
        surface = yield from source.reading()
        fitted = yield partial(fitted_other_side, prior, surface, source.name)
        # A result that was saved with this other side is shown as it was saved.
        for stored in FittedOtherSide.among(getattr(self.logic.model, "evidence", ())):
            if (
                stored.model == fitted.model
                and norm_rows(stored.centre - fitted.centre).mean() < _SAME_FIT * prior.extent
            ):
                return stored
        return fitted

    def model_changed(self) -> None:
        """An opened posterior is of a patient of its own, and brings its other side with it."""
        if isinstance(self.logic.model, Posterior):
            self.surface = None
