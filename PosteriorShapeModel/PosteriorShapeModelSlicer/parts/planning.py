"""The healthy shape of a region of the patient's surface, which is `logic.fragment.surface`."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from PosteriorShapeModelLib.errors import InputError, blaming

from ..calculations import packed, planned, planned_surface, with_plan
from ..i18n import tr as _
from ..job import Steps, done
from ..nodes import display
from ..nodes.frame import Node
from ..nodes.plots import put_chart
from ..nodes.reading import volume_of
from ..nodes.views import looking_at
from ..nodes.writing import put_surface
from ..part import Input, Setting
from .exclusion import MarkedOnPatient
from .fragment import style_outline
from .result import DISTANCE

if TYPE_CHECKING:
    from PosteriorShapeModelLib.deformity.deformity import Deformity
    from PosteriorShapeModelLib.jobs.outcome import Outcome
    from PosteriorShapeModelLib.planning.healthy import Plan

_IMAGE_MARGIN_MM = 80
_MODE_COLOURS = {3: display.ACCENT, 9: (0.62, 0.42, 0.84)}


class Planning(MarkedOnPatient):
    """marked_by: ["search"], ["curve"], ["segment"], or ["model", the name of a region].

    image: the patient's CT or MRI, for the report's slices.
    summary: the numbers of the last plan, as in summary.json; see `current`.
    """

    image = Input("vtkMRMLScalarVolumeNode", refits=False, watched=False)
    mode_outlines = Setting(False)
    summary = Setting()

    _fresh: object = None  # the posterior of the last plan that was made here, and not restored

    def plan(self, surface: Any = None, region: Any = None, exclude: Any = None) -> Plan:
        """`region` is a stored region's name, a closed curve, or a segment or model node; None keeps the choice."""
        if region is not None:
            self.mark(region)
        self.logic.fragment.choose(surface, exclude)
        return done(self.planning())

    def planning(self) -> Steps[Plan]:
        region = yield from self._region()
        plan, *_others, summary = yield from self.logic.fragment.fitting(planned, **region)
        yield None
        with self.logic.paused():
            self.summary, self.logic.result.colouring = summary, DISTANCE
            self.logic.result.compared_with = None
            self._fresh = self.remember("plan", (plan.posterior,), lambda: plan).posterior
        if self.marked_by == ["segment"]:
            self.logic.stage.add(self.segment)
        if self.current:
            yield None
            yield from self.looking()
        return plan

    def looking(self) -> Steps[None]:
        """Turn the views to the cut of a crooked bone, or else to the finding."""
        shows_a_cut = self.logic.deformity.current and self.need_plan().searched
        return self.logic.deformity.looking() if shows_a_cut else self.jumping_to_finding()

    def take_deformity(self, deformity: Deformity) -> None:
        """The same plan with another wedge."""
        plan = replace(self.need_plan(), deformity=deformity)
        self._remembered["plan"] = (plan.posterior,), plan
        self.summary = {**self.summary, "deformity": deformity.values}

    def mark(self, marking: Any) -> None:
        if isinstance(marking, str):
            self.marked_by = ["model", marking]
        else:
            super().mark(marking)

    def _region(self) -> Steps[dict[str, Any]]:
        kind, *name = self.marked_by
        return {"region": name[0]} if kind == "model" else (yield from self.reading("region", _("the region")))

    def crop_model(self, region: str) -> None:
        """Go on with one stored region of the model, such as the distal femur. Its file stays as it is."""
        done(self.cropping_model(region))

    def cropping_model(self, region: str) -> Steps[None]:
        models = self.logic.models
        cropped = yield from models.unchanged_by(partial(packed, partial(models.prior.marginal, region)))
        with self.logic.paused():
            self.logic.fragment.store(cropped)
            models.amended = True
            self.model_changed()

    @property
    def current(self) -> Plan | None:
        """The plan while it is what the views show, also in a scene that was opened again."""
        arrays, posterior = self.logic.models.point_arrays(), self.logic.posterior
        if not (self.summary and posterior and DISTANCE in arrays):
            return None
        from PosteriorShapeModelLib.jobs.plan import restored_plan

        return self.remember("plan", (posterior,), lambda: restored_plan(posterior, arrays, self.summary))

    def need_plan(self) -> Plan:
        if (plan := self.current) is None:
            raise InputError(_("there is no plan yet, or the evidence has changed since; plan again."))
        return plan

    def in_full(self) -> Steps[Plan]:
        """With the patient's own surface. A scene keeps only its heights, so after opening one it plans again."""
        plan = self.need_plan()
        return (
            plan if plan.posterior is self._fresh or not self.logic.fragment.surface else (yield from self.planning())
        )

    @property
    def answers(self) -> dict[str, str]:
        """The three questions and their answers in words; empty without a plan."""
        from PosteriorShapeModelLib.planning.summary import answers

        return answers(self.summary) if self.current else {}

    @property
    def histograms(self) -> Node | None:
        """A plot chart node."""
        return self.existing_output("histograms")

    def jump_to_finding(self) -> None:
        """Turn the distance map's most unusual place to the viewer, and centre the slices on it."""
        done(self.jumping_to_finding())

    def jumping_to_finding(self) -> Steps[None]:
        plan = self.need_plan()
        mean, vertex = plan.posterior.mean, plan.finding.vertex
        self.logic.stage.bring_forward()
        yield None
        given = mean.subset(plan.heights.measured)
        facing, through = mean.normals[vertex], mean.vertices[vertex]
        if plan.damaged or plan.excluded:
            from PosteriorShapeModelLib.report.difference import best_direction

            weights = plan.region * mean.vertex_areas * (np.abs(plan.heights.mm) + 1)
            facing, through = best_direction(mean, weights), np.average(mean.vertices, axis=0, weights=weights)
        yield from looking_at(self.logic.scene, given, facing=facing, through=through)

    def add_planned_surface(self) -> Node:
        """A new model node: the patient's surface with the healthy shape in the region."""
        return done(self.adding_planned_surface())

    def adding_planned_surface(self) -> Steps[Node]:
        surface = yield partial(planned_surface, (yield from self.in_full()))
        return self.logic.fragment.added("Planned surface", surface, display.BONE)

    def show(self) -> None:
        if (plan := self.current) is None:
            self.remove_outputs()
            self._remembered.pop("drawn", None)
        else:
            self.remember("drawn", (plan, self.mode_outlines), lambda: self._draw(plan))
            self._colour_to_the_peak(plan)

    def _colour_to_the_peak(self, plan: Plan) -> None:
        """A lesion is too small a share of the bone to set the usual range."""
        node, peak = self.logic.result.node, max(plan.to_remove.depth_mm, plan.to_add.depth_mm)
        shown = node.GetDisplayNode()
        if peak and shown.GetActiveScalarName() == DISTANCE and not self.logic.result.compared_with:
            limit = display.round_limit(np.array([peak]))
            shown.SetScalarRange(-limit, limit)

    def _draw(self, plan: Plan) -> None:
        from PosteriorShapeModelLib.planning.outlines import histograms, mode_outlines

        self.logic.end_turn_if_due()
        edges, *shares = histograms(plan.posterior.mean, plan.heights, plan.region)
        steps = [(np.repeat(edges, 2), np.pad(np.repeat(100 * share, 2), 1)) for share in shares]
        curves = dict(zip(("Given part", "Predicted part"), steps, strict=True))
        chart = put_chart(
            self, "histograms", "Distances", (_("Signed distance (mm)"), _("Share of the area (%)")), curves
        )
        for number, colour in enumerate((display.GIVEN, display.PREDICTED)):
            chart.GetNthPlotSeriesNode(number).SetColor(*colour)
        outlines = mode_outlines(plan.posterior, plan.region) if self.mode_outlines and plan.region.any() else {}
        for deviations, colour in _MODE_COLOURS.items():
            if deviations in outlines:
                style = partial(style_outline, colour=colour, line_width=1)
                node = self.output(f"modes{deviations}", "vtkMRMLModelNode", f"Modes at ± {deviations} SD", style)
                put_surface(node, outlines[deviations])
            else:
                self.remove_output(f"modes{deviations}")

    def addition(self) -> Callable[[Outcome], Outcome] | None:
        if (plan := self.current) is None:
            return None
        if image := self.image and volume_of(self.image, copy=False):
            from PosteriorShapeModelLib.geometry.sampling import box_around, cropped
            from PosteriorShapeModelLib.jobs.plan import check_shows

            with blaming(self.image.GetName()):
                check_shows(image, plan.patient.vertices)
            image = cropped(image, box_around(image, plan.patient.vertices, _IMAGE_MARGIN_MM))
            image = image.with_voxels(image.voxels.copy("K"))
        return partial(with_plan, plan=plan, summary=self.summary, image=image, printing=self.logic.solids.printing)

    def forget(self) -> None:
        super().forget()
        self._fresh = None

    def model_changed(self) -> None:
        self.summary = None
        if self.marked_by[0] == "model" and self.marked_by[1] not in self.logic.need_model().regions:
            self.marked_by = ["search"]
