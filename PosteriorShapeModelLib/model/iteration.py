"""Fitting from one starting pose: linearise, condition, match again, until nothing moves."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..errors import InputError
from ..gaussian.linear import Observations, Probes, Update, rare_chi_square
from ..gaussian.variables import variables_of
from ..geometry.arrays import Mask, norm_rows
from ..geometry.rigid import Rigid
from .fit import Settings
from .gathering import Gathered, about
from .posterior import Posterior, pose_scales
from .prior import Prior
from .tracks import PairedTrack, SlidingTrack, Track

# Lengths as shares of the model's size.
ROUGH = 2e-4
EXACT = 1e-6
EXPECTED_POINT_SD = 1 / 300
_FARTHEST_START = 0.2
_LOOSE_SD = 0.04
_CLOSE_MATCH_PER_STEP = 0.002
_CLOSEST_MATCH_THAT_MOVES = 0.012
_MOST_POINT_SD = 0.03
_MOST_SD_OVER_SCATTER = 4.0
_MOST_POINT_SD_OVER_RHO = 4.0  # small and irregular structures are picked less precisely, for their size

_BELIEF_IN_EXPECTED_SD = 3.0
_MOST_STEPS = 30
_STEPS_OF_FREE_MATCHING = 5
_STEPS_BEFORE_DAMPING = 10
_LARGEST_TURN = 0.5
_LARGEST_TURN_SD = 0.5
_POINTS_TO_JUDGE_BY = 10


class Attempt:
    """One side and one starting pose. `update` and `pose` hold the latest answer."""

    def __init__(self, prior: Prior, gathered: Gathered, settings: Settings, pose: Rigid) -> None:
        self.prior, self.gathered, self.settings, self.pose = prior, gathered, settings, pose
        self.free_pose = not settings.fixed_pose and bool(gathered.paired or gathered.sliding)
        self.update: Update | None = None
        self._noise_guess = prior.mean.size * EXPECTED_POINT_SD, _BELIEF_IN_EXPECTED_SD
        self.tracks: list[Track] = [PairedTrack(prior, given, *self._noise_guess) for given in gathered.paired]
        self._variables = self._variable_observations()
        self._is_loose = False
        self._allow_strays()

    def _variable_observations(self) -> Observations:
        prior = self.prior
        loadings, values, growths = np.zeros((0, prior.rank)), np.zeros(0), np.zeros(0)
        if self.gathered.variables:
            loadings, values = variables_of(prior).observe(self.gathered.variables)
            growths = loadings @ prior.coefficients_of_growth
        count, along = len(values), np.tile([1.0, 0.0, 0.0], (len(values), 1))
        amplitudes = np.zeros((count, len(prior.vertex_sites.lengths)))
        sites = replace(prior.vertex_sites, positions=growths[:, None] * along, amplitudes=amplitudes)
        probes = Probes(sites, along, loadings, np.zeros((count, 6 * self.free_pose)))
        return Observations(probes, values, np.ones(count))

    def _allow_strays(self) -> None:
        """A point can be called stray only if enough others remain to say so."""
        sliding = sum(len(track.points) for track in self.tracks if isinstance(track, SlidingTrack))
        needed = 0 if sliding >= _POINTS_TO_JUDGE_BY else 4 if self.free_pose else 2
        for track in self.tracks if self.settings.robust else []:
            count = len(track.points)
            if isinstance(track, SlidingTrack):
                track.most_strays = max(count // 3, 3)
            elif not self._is_loose:
                track.most_strays = max(min(count // 3, count - needed), 0)

    def loosen_landmarks(self) -> None:
        """Begin from landmarks that may all be some way off, and leave it to the other evidence to say how far."""
        self._is_loose = True
        for track in self.tracks:
            track.widen()
            track.most_strays, track.estimated_variance = 0, (_LOOSE_SD * self.prior.mean.size) ** 2

    @property
    def is_in_doubt(self) -> bool:
        """Whether noise was widened, or a landmark was set aside that the pose can hardly do without."""
        paired = [track for track in self.tracks if isinstance(track, PairedTrack)]
        return any(track.widened for track in self.tracks) or any(lacks_landmarks(track.stray) for track in paired)

    def add_points(self, start: Posterior | None = None) -> float:
        """Match the unnamed points to the answer so far, and return their typical distance from it."""
        given = self.gathered.sliding
        assert given is not None
        self.update = start.update if start else self.update
        track = SlidingTrack(self.prior, given, *self._noise_guess)
        before = start.fit.residuals if start else {}
        track.start(self.update, self.pose, before.get("points"))
        for other in self.tracks:
            other.follow(self.update, self.pose)
        self.tracks.append(track)
        self._allow_strays()
        for own in self.tracks:
            if own.given.kind in before:
                own.recall(before[own.given.kind], self.pose)
        distance = float(np.median(track.distances(self.pose)))
        far = track.distances(self.pose) > _FARTHEST_START * self.prior.mean.size
        if far.sum() > max(3, len(far) / 2):
            with about(given.source):
                raise InputError(
                    f"the points lie about {distance:.0f} mm from the shape; they must be in millimetres "
                    "and in the frame of the landmarks (LPS and RAS are easily mixed up)."
                )
        return float(np.median(track.distances(self.pose)[~far])) if not far.all() else 0.0

    def settle(self, tolerance: float, slack_mm: float = 0.0) -> None:
        """Iterate, then widen any noise that the evidence contradicts.

        `slack_mm` is extra noise that halves at each step: early matches are wrong by about that much.
        """
        self._iterate(tolerance, slack_mm)
        troubled = [track for track in self.tracks if not track.widened and self._contradicts_its_noise(track)]
        if self.settings.robust and troubled:
            for track in troubled:
                track.widen()
            self._iterate(max(tolerance, ROUGH), 0.0)

    def _contradicts_its_noise(self, track: Track) -> bool:
        """With few points one miss shows in every point's surprise, so the whole fit must be poor too."""
        assert self.update is not None
        freedom = sum(int(own.matched.sum()) * own.rows_each for own in self.tracks) - 6 * self.free_pose
        is_poor = self.update.chi_square > rare_chi_square(max(freedom, 1))
        return bool(track.stray.sum() > track.most_strays or (is_poor and track.is_surprising))

    def _iterate(self, tolerance: float, slack_mm: float) -> None:
        size = self.prior.mean.size
        for step in range(_MOST_STEPS):
            slack_mm = slack_mm if slack_mm > size * EXPECTED_POINT_SD / 2 else 0.0
            update = self._condition(slack_mm)
            before = [self.pose(track.estimates) for track in self.tracks]
            moved = self._fold_motion_into_pose(update)
            first_row, reweighed = 0, 0.0
            # Along a shaft the matches would wander for ever, well within their uncertainty.
            close_mm = size * min(_CLOSE_MATCH_PER_STEP * (step - _STEPS_OF_FREE_MATCHING), _CLOSEST_MATCH_THAT_MOVES)
            for track, earlier in zip(self.tracks, before, strict=True):
                damping = 0.5 if step >= _STEPS_BEFORE_DAMPING else 0.0
                reweighed = max(reweighed, track.reweigh(update, first_row, damping))
                first_row += len(track.points) * track.rows_each
                track.follow_unless_close(update, self.pose, close_mm)
                shifts = norm_rows(self.pose(track.estimates) - earlier)[track.matched & ~track.stray]
                moved = max(moved, float(np.sqrt(np.mean(shifts**2))) if len(shifts) else 0.0)
            if not slack_mm and moved <= tolerance * size and reweighed <= 250 * tolerance:
                return
            slack_mm /= 2

    def _condition(self, slack_mm: float) -> Update:
        parts = [
            track.observations(self.pose, self.free_pose, slack_mm**2 * isinstance(track, SlidingTrack))
            for track in self.tracks
        ]
        self.update = Update(Observations.join([*parts, self._variables]), self.prior.coefficient_sd)
        return self.update

    def _fold_motion_into_pose(self, update: Update) -> float:
        if not self.free_pose:
            return 0.0
        motion = update.motion * pose_scales(self.prior)
        turn = float(np.linalg.norm(motion[3:]))
        motion = motion * _LARGEST_TURN / max(turn, _LARGEST_TURN)
        self.pose = self.pose @ Rigid.about(self.prior.mean.centroid, motion[3:], motion[:3])
        return float(np.linalg.norm(motion[:3])) / 4 + turn * self.prior.mean.size / 4

    def first_misfit(self) -> float:
        """The chi-square at the starting pose: enough to rule out a side that is far off."""
        return self._condition(0.0).chi_square

    @property
    def log_evidence(self) -> float:
        assert self.update is not None
        return self.update.log_evidence

    def check(self) -> None:
        """Refuse an answer that the evidence does not determine, or that it does not fit."""
        assert self.update is not None
        size = self.prior.mean.size
        for track in self.tracks if self.settings.robust else []:
            was_estimated = track.widened or track.free.any()
            most_sd = max(_MOST_POINT_SD * size, _MOST_POINT_SD_OVER_RHO * self.prior.noise_sd)
            if isinstance(track, PairedTrack):
                most_sd = max(2 * most_sd, _MOST_SD_OVER_SCATTER * float(track.given.scatter.max()))
            is_enough = isinstance(track, PairedTrack) or len(track.points) >= _POINTS_TO_JUDGE_BY
            too_noisy = was_estimated and is_enough and track.estimated_variance > most_sd**2
            if (
                too_noisy
                or track.stray.sum() > track.most_strays
                or (len(track.points) > 3 and not track.matched.any())
            ):
                with about(track.given.source):
                    given = ", ".join(self.gathered.variables)
                    raise InputError(_misfit(track, self.pose) + f" Or {given} may be wrong." * bool(given))
        if self.free_pose:
            scales = pose_scales(self.prior)
            covariance = self.update.motion_covariance * np.outer(scales, scales)
            shift, turn = (np.sqrt(np.linalg.eigvalsh(covariance[part, part])[-1]) for part in (slice(3), slice(3, 6)))
            if turn > _LARGEST_TURN_SD or shift > size:
                with about(self.tracks[0].given.source):
                    raise InputError(
                        "the points cannot fix the pose: they lie too close to one line or leave the shape "
                        "free to slide; add a landmark away from them."
                    )


def lacks_landmarks(stray: Mask) -> bool:
    return bool(stray.any() and (~stray).sum() < 4)


def _misfit(track: Track, pose: Rigid) -> str:
    distances = track.distances(pose)
    if not track.given.names:
        return (
            f"the points do not fit the model (they miss it by about {np.median(distances):.1f} mm); "
            "check that they are of this bone and in the same frame as the landmarks."
        )
    worst = track.given.names[int(track.surprise.argmax())]
    return (
        f"the landmarks do not fit the model, '{worst}' least of all; check their names and that they are of this bone."
    )
