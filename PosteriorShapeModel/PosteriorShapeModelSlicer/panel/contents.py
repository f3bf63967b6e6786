"""What the panel holds, in its order."""

from .section import Section, Task
from .sections import display, export, measuring, modes, residuals, result
from .tasks import (
    building,
    comparing,
    digitising,
    evaluating,
    fragment,
    naming,
    planning,
    points,
    radiographs,
    reduction,
    segmenting,
)

TASKS: tuple[type[Task], ...] = (
    points.PointsTask,
    fragment.FragmentTask,
    radiographs.RadiographsTask,
    planning.PlanningTask,
    reduction.ReductionTask,
    digitising.DigitisingTask,
    segmenting.SegmentingTask,
    building.BuildingTask,
    naming.NamingTask,
    evaluating.EvaluatingTask,
    comparing.ComparingTask,
)

SECTIONS: tuple[type[Section], ...] = (
    result.ResultSection,
    measuring.MeasuringSection,
    modes.ModesSection,
    residuals.ResidualsSection,
    display.DisplaySection,
    export.ExportSection,
)
"""Below every task that `shows_result`."""
