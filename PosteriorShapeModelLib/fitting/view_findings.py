"""What radiographs leave open: the side, the size, the position and the edges that were not found."""

from __future__ import annotations

from collections.abc import Iterator

from ..evidence.view import RayTerm, View
from ..findings import Finding, FindingKind
from ..gaussian.current_shape import UNPLACED
from ..geometry.arrays import Floats
from ..thresholds import Snapping
from .problem import Problem, point_terms

SIZE_FROM_POPULATION = FindingKind(
    "size-from-population",
    "warning",
    "Nothing fixes the magnification, so the bone's size comes from the population, and the intervals allow for that. "
    "Give a ball of known size or a known length.",
)
_FEW_EDGES = FindingKind(
    "edges-missing",
    "warning",
    "Only {share:.0%} of the outline in {view} lies on an edge of the image. Check it, and correct it with points.",
)
_NO_EDGES = FindingKind(
    "fit-failed",
    "failure",
    "The fit failed: only {share:.0%} of the outline in {view} lies on an edge of the image. Check the landmarks, "
    "the side and the view's geometry, or draw the outline.",
)
_FLIPPED = FindingKind(
    "radiograph-flipped",
    "warning",
    "Taken as a mirror image: {views}. A bone of the other side would look the same, so check the side.",
)
_DEPTH_UNKNOWN = FindingKind(
    "depth-unknown",
    "info",
    "One direction of view does not tell where the bone lies along the beam. The intervals include that.",
)
_SHAPE_ALONE = FindingKind(
    "no-position",
    "info",
    "Without a projection nothing says where the patient is. The bone lies as it did before the first radiograph's "
    "detector, and the intervals are of its shape alone.",
)


def _views_alone(problem: Problem) -> list[View]:
    """None unless all points are rays, and no two beams of one frame cross."""
    terms = point_terms(problem.terms)
    views = [view for term in terms if isinstance(term, RayTerm) for view in term.views]
    is_alone = all(term.is_projected for term in terms) and not any(view.crossing_mm for view in views)
    return views if is_alone else []


def hides_the_side(problem: Problem) -> bool:
    """A bone and its mirror image in the detector's plane cast nearly the same shadow."""
    return bool(_views_alone(problem))


def lone_source(problem: Problem) -> Floats | None:
    """The source from which alone the result's frame was seen, if that frame is the patient's."""
    if not problem.frames or problem.frames[0].startswith(UNPLACED) or problem.settings.fixed_pose:
        return None
    views = _views_alone(problem.in_frame(problem.frames[0]))
    return views[0].camera.source if views else None


def view_findings(problem: Problem) -> Iterator[Finding]:
    by_name = {view.name: view for term in problem.terms if isinstance(term, RayTerm) for view in term.views}
    if flipped := [name for name, view in by_name.items() if view.is_flipped]:
        yield _FLIPPED(views=flipped)
    for view in by_name.values():
        if view.edges and (share := float(view.edges.found.mean())) < Snapping.worth_a_note:
            yield (_NO_EDGES if share < Snapping.failed else _FEW_EDGES)(share=share, view=view.name)
    views = _views_alone(problem)
    is_scaled = problem.model.is_narrowed or problem.settings.fixed_pose
    if views and not (is_scaled or any(view.depth and view.depth.is_measured for view in views)):
        yield SIZE_FROM_POPULATION()
    if lone_source(problem) is not None:
        yield _DEPTH_UNKNOWN()
    elif problem.frames and problem.frames[0].startswith(UNPLACED):
        yield _SHAPE_ALONE()
