"""The completed shape in the views: its colours, its envelope and the model's mean beside it."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial

from PosteriorShapeModelLib.errors import InputError
from PosteriorShapeModelLib.geometry.arrays import Floats
from PosteriorShapeModelLib.geometry.surface import Surface
from PosteriorShapeModelLib.model.shape_model import Posterior, ShapeModel

from ..calculations import distances_to
from ..i18n import tr as _
from ..job import Steps
from ..nodes import display
from ..nodes.frame import Node
from ..nodes.reading import SurfaceSource
from ..nodes.views import bring_into_view, look_at, look_at_in_3d
from ..nodes.writing import put_surface
from ..part import Part, Setting, SurfaceInput

SDS_IN_95_PERCENT = 1.959964
UNCERTAINTY, DISTANCE, REGION = "NormalSD", "Distance", "Region"
TITLES = {
    UNCERTAINTY: _("Uncertainty, SD (mm)"),
    DISTANCE: _("Signed distance (mm)"),
    REGION: _("In the region (1)"),
    "ZScore": _("Distance (SD)"),
    "Predicted": _("Predicted (1) or given (0)"),
}
_MOST_MEASURED_AT_ONCE = 15_000  # triangles and vertices: about a twentieth of a second
_NAMES = ("Model mean", "Completed shape")


class Result(Part):
    """colouring: the name of a point array, or None for plain.

    compared_with: the surface that "Distance" is measured to; it is positive where that has more bone.
    """

    colouring = Setting(UNCERTAINTY)
    compared_with = SurfaceInput(refits=False)
    envelope = Setting(False)
    prior = Setting(False)

    @property
    def node(self) -> Node:
        """The model node that shows the result; None without a model."""
        return self.existing_output("shape")

    def centre_views(self) -> None:
        if self.logic.shown:
            (look_at_in_3d if self.logic.radiographs.films else look_at)(self.logic.scene, self.logic.shown.mean)

    def distances(self) -> Floats:
        """From each vertex of the result to `compared_with`, in mm."""
        mean, source = self.logic.need_posterior().mean, self.compared_with
        if source is None:
            raise InputError(_("choose a surface or a segment to measure the distance to."))
        other = self.awaited("other", source.stamp, _("Reading the surface"), source.reading)

        def measuring() -> Steps[Floats]:
            return (yield partial(distances_to, other, mean.vertices))

        slow = len(other.triangles) + len(mean.vertices) > _MOST_MEASURED_AT_ONCE
        return self.awaited("distances", (mean, other), _("Measuring the distances"), measuring, slow=slow)

    def arrays(self) -> dict[str, Floats]:
        """All parts' point arrays."""
        return {name: values for part in self.logic.parts for name, values in part.point_arrays().items()}

    def point_arrays(self) -> Mapping[str, Floats]:
        return {UNCERTAINTY: self.logic.posterior.normal_sd} if self.logic.posterior else {}

    def show(self) -> None:
        shown, posterior = self.logic.shown, self.logic.posterior
        self._beside("inner", "95 % inner bound", self.envelope, partial(_bound, sign=-1))
        self._beside("outer", "95 % outer bound", self.envelope, partial(_bound, sign=1))
        self._beside("prior", "Model mean, for comparison", self.prior, _posed_prior)
        if shown is None:
            self.remove_output("shape")
            return
        node = self.output("shape", "vtkMRMLModelNode", _NAMES[0], _style_result)
        evidence = self.logic.evidence
        if posterior and node.GetName() == _NAMES[0] and (evidence.landmarks or evidence.points):
            bring_into_view(self.logic.scene, posterior.mean)  # the views were on the mean, in the model's frame
        if node.GetName() in _NAMES:
            node.SetName(_NAMES[posterior is not None])
        # The model's own frame has nothing to do with the patient's images.
        has_other_outlines = self.logic.fragment.has_outlines or self.logic.radiographs.films
        display.outline_of(node).SetVisibility2D(posterior is not None and not has_other_outlines)
        arrays = self.arrays()
        try:
            if posterior and self.colouring == DISTANCE and (self.compared_with or DISTANCE not in arrays):
                self._make_way(self.compared_with)
                arrays.pop(DISTANCE, None)
                arrays[DISTANCE] = self.distances()
        finally:
            self._draw(node, shown, arrays)

    def _make_way(self, other: SurfaceSource | None) -> None:
        """A surface that is compared with lies on the result. It is hidden once, so the user may bring it back."""
        stage = self.logic.stage
        if other and other not in stage.surfaces():
            stage.add(other)
            if other in stage.surfaces():
                stage.bring_forward()

    def _draw(self, node: Node, shown: ShapeModel, arrays: Mapping[str, Floats]) -> None:
        if node.GetPolyData() is None:
            self.logic.end_turn_if_due()
        put_surface(node, shown.mean, arrays)
        name = REGION if REGION in arrays else self.colouring
        if name not in arrays or self.logic.modes.shows_arrows:
            display.colour_plainly(node)
            return
        if display.legend_of(node) is None:
            self.logic.end_turn_if_due()
        values, title = arrays[name], TITLES.get(name, name)
        if name == UNCERTAINTY and not shown.calibrated:
            title = _("SD, not calibrated (mm)")
        signed = name == DISTANCE or bool((values < 0).any())
        display.colour_by(node, name, title, display.round_limit(values), signed=signed)

    def _beside(self, role: str, name: str, wanted: bool, surface_of: Callable[[Posterior], Surface]) -> None:
        if not (wanted and self.logic.posterior):
            self.remove_output(role)
            return
        colour = display.POINT if role == "prior" else display.ACCENT
        style = partial(display.style_surface, colour=colour, opacity=0.25, line_width=1)
        put_surface(self.output(role, "vtkMRMLModelNode", name, style), surface_of(self.logic.posterior))

    def notes(self) -> Sequence[str]:
        model = self.logic.model
        return (
            [_("The model is of synthetic bones, not of real anatomy.")]
            if model and model.description.synthetic
            else []
        )


def _style_result(node: Node) -> None:
    display.style_surface(node, display.BONE)
    display.outline_of(node).SetColor(*display.PREDICTED)


def _bound(posterior: Posterior, sign: int) -> Surface:
    return posterior.mean.displaced(sign * SDS_IN_95_PERCENT * posterior.normal_sd[:, None] * posterior.mean.normals)


def _posed_prior(posterior: Posterior) -> Surface:
    mean = posterior.prior.mean.transformed(posterior.pose)
    return mean if posterior.window is None else mean.subset(posterior.window)
