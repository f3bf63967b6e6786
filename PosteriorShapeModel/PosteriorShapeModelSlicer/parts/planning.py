"""The healthy shape of a region of the patient's surface, which is `logic.fragment.surface`."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from PosteriorShapeModelLib.errors import InputError, blaming

from ..nodes import display
from ..nodes.frame import Node
from ..nodes.plots import put_chart
from ..nodes.reading import curve_of, volume_of
from ..nodes.views import jump_slices, start_placing
from ..nodes.writing import put_surface
from ..part import Input, Part, Setting, SurfaceInput
from .fragment import style_outline
from .result import DISTANCE

if TYPE_CHECKING:
    from PosteriorShapeModelLib.jobs.outcome import Outcome
    from PosteriorShapeModelLib.planning.healthy import Plan

CURVE = "vtkMRMLMarkupsClosedCurveNode"
_MODE_COLOURS = {3: display.ACCENT, 9: (0.62, 0.42, 0.84)}


class Planning(Part):
    """marked_by: ["search"], ["curve"], ["segment"], or ["model", the name of a region].

    image: the patient's CT or MRI, for the report's slices.
    summary: the numbers of the last plan, as in summary.json; see `current`.
    """

    marked_by = Setting(["search"])
    curve = Input(CURVE, refits=False, watched=False)
    segment = SurfaceInput(refits=False, watched=False)
    image = Input("vtkMRMLScalarVolumeNode", refits=False, watched=False)
    mode_outlines = Setting(False)
    summary = Setting()

    def plan(self, surface: Any = None, region: Any = None) -> Plan:
        """`region` is a stored region's name, a closed curve, or a segment or model node; None keeps the choice."""
        from PosteriorShapeModelLib.jobs.plan import plan_arrays
        from PosteriorShapeModelLib.planning.healthy import plan_surface
        from PosteriorShapeModelLib.planning.summary import plan_summary

        if region is not None:
            self._mark(region)
        arguments, options = self.logic.fragment.asked(surface)
        plan = plan_surface(*arguments, **(options | self._region()))
        with self.logic.paused():
            self.logic.fragment.take(plan.posterior, plan_arrays(plan))
            self.summary, self.logic.result.colouring = plan_summary(plan), DISTANCE
            self.logic.result.compared_with = None
            self.remember("plan", (plan.posterior,), lambda: plan)
        self.jump_to_finding()
        return plan

    def _mark(self, region: Any) -> None:
        if isinstance(region, str):
            self.marked_by = ["model", region]
        elif hasattr(region, "IsA") and region.IsA(CURVE):
            self.curve, self.marked_by = region, ["curve"]
        else:
            self.segment, self.marked_by = region, ["segment"]

    def _region(self) -> dict[str, Any]:
        kind, *name = self.marked_by
        if kind == "curve" and self.curve:
            return {"region": curve_of(self.curve), "region_source": self.curve.GetName()}
        if kind == "segment" and self.segment:
            return {"region": self.segment.surface(), "region_source": self.segment.name}
        if kind in ("curve", "segment"):
            raise InputError(f"choose the {kind} that marks the region first.")
        return {"region": name[0] if name else None}

    def draw_curve(self) -> None:
        """Clicks on the patient's surface then go round the region."""
        scene = self.logic.scene
        node = scene.AddNewNodeByClass(CURVE, scene.GenerateUniqueName("Region"))
        node.CreateDefaultDisplayNodes()
        display.style_points(node, display.ACCENT, labels=False, scale=1.5)
        self._mark(node)
        start_placing(node)

    def crop_model(self, region: str) -> None:
        """Go on with one stored region of the model, such as the distal femur. Its file stays as it is."""
        cropped = self.logic.models.prior.marginal(region)
        with self.logic.paused():
            self.logic.fragment.clear()
            self.logic.models.amend(cropped)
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
            raise InputError("there is no plan yet, or the evidence has changed since; plan again.")
        return plan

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
        plan = self.need_plan()
        jump_slices(self.logic.scene, plan.posterior.mean.vertices[plan.finding.vertex])

    def add_planned_surface(self) -> Node:
        """A new model node: the patient's surface with the healthy shape in the region."""
        return self.logic.fragment.added("Planned surface", self.need_plan().planned_surface, display.BONE)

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

        edges, *shares = histograms(plan.posterior.mean, plan.heights, plan.region)
        steps = [(np.repeat(edges, 2), np.pad(np.repeat(100 * share, 2), 1)) for share in shares]
        curves = dict(zip(("Given part", "Predicted part"), steps, strict=True))
        chart = put_chart(self, "histograms", "Distances", ("Signed distance (mm)", "Share of the area (%)"), curves)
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

    def exported(self, outcome: Outcome) -> Outcome:
        from PosteriorShapeModelLib.jobs.plan import check_shows
        from PosteriorShapeModelLib.report.plan import plan_sections

        if (plan := self.current) is None:
            return outcome
        if image := self.image and volume_of(self.image):
            with blaming(self.image.GetName()):
                check_shows(image, plan.patient.vertices)
        return replace(
            outcome,
            title="Healthy shape",
            summary={**outcome.summary, **self.summary},
            sections=lambda: [*plan_sections(plan, image), *outcome.sections()],
        )

    def model_changed(self) -> None:
        self.summary = None
        if self.marked_by[0] == "model" and self.marked_by[1] not in self.logic.need_model().regions:
            self.marked_by = ["search"]
