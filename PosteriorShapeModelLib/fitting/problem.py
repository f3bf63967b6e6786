"""Evidence bound to a model, with the frames that it was observed in."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count
from typing import Any, cast

from ..errors import InputError, blaming
from ..evidence.fitted_other_side import FittedOtherSide
from ..evidence.point_term import PointTerm
from ..evidence.protocols import Anchors, Evidence, Term
from ..evidence.radiograph import check_together
from ..evidence.ties import Ties
from ..gaussian.current_shape import PATIENT, UNPLACED, CurrentShape
from ..gaussian.population import Population
from ..gaussian.tie import Tie
from ..geometry.rigid import Rigid
from ..geometry.surface import Surface
from .departures import with_departures

POINTS_THAT_HOLD_A_POSE = 20


@dataclass(frozen=True, eq=False)
class Settings:
    """The options of `ShapeModel.condition`. `pose` and `fixed_pose` are of the first frame."""

    pose: Rigid | None = None
    fixed_pose: bool = False
    mirror: bool | None = None
    robust: bool = True

    def __post_init__(self) -> None:
        if self.mirror not in (None, True, False):
            raise InputError(f"mirror must be True (not the model's side), False or None, not {self.mirror!r}.")
        if not isinstance(self.pose, Rigid | None):
            raise InputError("pose must be a Rigid; Rigid.from_matrix makes one of a 4×4 matrix.")

    @property
    def gives_pose(self) -> bool:
        return self.pose is not None or self.fixed_pose


@dataclass(frozen=True, eq=False)
class Problem:
    """model: the `prior`, with the departures that a surface can show, or around a shape that is known of the patient.

    population: if the other side has narrowed the model, what that would have been without it.
    terms: as they are before any fit; those that slide come last.
    """

    prior: Population
    model: Population
    evidence: tuple[Evidence, ...]
    settings: Settings
    terms: tuple[Term, ...]
    ties: tuple[Tie, ...] = ()
    population: Population | None = None

    @classmethod
    def of(
        cls,
        prior: Population,
        evidence: Iterable[Evidence],
        settings: Settings,
        centre: Surface | None = None,
        *,
        of_a_surface: bool = False,
    ) -> Problem:
        """`of_a_surface`: one will be `given` later."""
        problem = cls(prior, prior.around(centre), (), settings, ()).given(*evidence)
        if (of_a_surface or problem.shows_a_stretch) and settings.robust and prior.residual and centre is None:
            problem = problem.on(with_departures(prior))
        if other := problem.other_side:
            problem = replace(problem.on(other.narrowed(prior)), population=problem.model)
        return problem

    def on(self, model: Population) -> Problem:
        """The same terms on a model with the same mesh."""
        return replace(self, model=model, terms=tuple(term.on(model) for term in self.terms))

    @property
    def other_side(self) -> FittedOtherSide | None:
        """A later one replaces an earlier one."""
        return next(reversed(FittedOtherSide.among(self.evidence)), None)

    def without_other_side(self) -> Problem:
        """It stays among the evidence, unused."""
        return self if self.population is None else replace(self.on(self.population), population=None)

    def given(self, *evidence: Evidence) -> Problem:
        """With this evidence instead."""
        groups: dict[tuple[str, str | None], list[Evidence]] = {}
        check_evidence(evidence)
        evidence = _with_frames_of_their_own(evidence)
        check_together(evidence)
        evidence = tuple(item.for_model(self.prior) for item in evidence)
        for item in evidence:
            groups.setdefault((item.kind, item.frame), []).append(item)
        terms = []
        for bound in filter(None, (items[0].bind(items, self.model) for items in groups.values())):
            for term in bound if isinstance(bound, list) else [bound]:
                with blaming(term.source):
                    terms.append(term.screened(self.settings.robust))
        if not point_terms(terms) and (unused := [item for item in evidence if item.frame]):
            with blaming(unused[0].source):
                raise InputError("every point has the weight zero.")
        frames, ties = {None, *(term.frame for term in terms)}, self.ties
        if given := Ties.among(evidence):
            ties = tuple(tie for item in given for tie in item.ties if {tie.frame, tie.after} <= frames)
        return replace(self, evidence=evidence, terms=tuple(sorted(terms, key=lambda term: term.slides)), ties=ties)

    def with_terms(self, terms: Iterable[Term]) -> Problem:
        return replace(self, terms=tuple(terms))

    def in_frame(self, frame: str) -> Problem:
        """The evidence of one frame, and that which has none."""
        settings = self.settings if frame == self.frames[0] else replace(self.settings, pose=None, fixed_pose=False)
        terms = tuple(term for term in self.terms if term.frame in (frame, None))
        return replace(self, terms=terms, settings=settings, ties=())

    @cached_property
    def frames(self) -> tuple[str, ...]:
        return in_order(term.frame for term in self.terms)

    @property
    def free_frames(self) -> tuple[str, ...]:
        return self.frames[self.settings.fixed_pose :]

    @cached_property
    def anchors(self) -> Anchors:
        return Anchors.join([term.anchors() for term in self.terms])

    @property
    def slides(self) -> bool:
        return any(term.slides for term in self.terms)

    @property
    def is_projected(self) -> bool:
        """Whether radiographs give the pose of every frame. An outline does so better than any other start."""
        if len(self.frames) > 1:
            return all(self.in_frame(frame).is_projected for frame in self.frames)
        if self.settings.fixed_pose:
            return False
        rays = sum(len(term.points) for term in point_terms(self.terms) if term.is_projected)
        has_start = len(self.anchors) >= 3 or self.settings.gives_pose or any(term.is_dense for term in self.terms)
        return rays >= (POINTS_THAT_HOLD_A_POSE if has_start else 1)

    @property
    def sliding_count(self) -> int:
        return sum(len(term.points) for term in point_terms(self.terms) if term.slides)

    @property
    def is_of_a_surface(self) -> bool:
        """Whether a surface is given, or the unnamed points of some frame must find their pose as one would."""
        if len(self.frames) > 1:
            return any(self.in_frame(frame).is_of_a_surface for frame in self.frames)
        is_adrift = self.slides and len(self.anchors) < 3 and not (self.settings.gives_pose or self.is_projected)
        return is_adrift or any(term.is_dense for term in self.terms)

    @property
    def shows_a_stretch(self) -> bool:
        """Enough of the surface to see the patient's proportions, whatever gives it its pose."""
        return self.is_of_a_surface or self.sliding_count >= POINTS_THAT_HOLD_A_POSE or self.awaits_edges

    @property
    def awaits_edges(self) -> bool:
        return any(item.awaits_edges for item in self.evidence)

    @property
    def source(self) -> str:
        """What to name in a refusal of the whole."""
        terms = point_terms(self.terms)
        return terms[-1 if self.is_of_a_surface else 0].source if terms else ""

    def mean_at(self, pose: Rigid) -> CurrentShape:
        """For a problem of one frame."""
        return CurrentShape(self.model, {next(iter(self.frames), PATIENT): pose})


def check_evidence(evidence: Iterable[object]) -> None:
    for item in evidence:
        if not isinstance(item, Evidence):
            kinds = "Landmarks, SurfacePoints, CorrespondingPart, Radiograph, OtherSide or Variables"
            raise InputError(f"evidence must be {kinds}, not {type(item).__name__}.")


def _with_frames_of_their_own(evidence: Sequence[Any]) -> tuple[Evidence, ...]:
    """Each item that is not placed gets the first numbered frame that is free."""
    frames = [item.frame for item in evidence]
    free = (name for number in count(1) if (name := f"{UNPLACED} view {number}") not in frames)
    pairs = zip(evidence, frames, strict=True)
    return tuple(replace(item, frame=next(free)) if frame == UNPLACED else item for item, frame in pairs)


def in_order(frames: Iterable[str | None]) -> tuple[str, ...]:
    """Each once: the patient's first, and those that are not placed last."""
    named = dict.fromkeys(filter(None, frames))
    return tuple(sorted(named, key=lambda frame: (frame != PATIENT, frame.startswith(UNPLACED))))


def point_terms(terms: Sequence[Term]) -> list[PointTerm]:
    """Whatever has a frame is made of points."""
    return [cast(PointTerm, term) for term in terms if term.frame is not None]
