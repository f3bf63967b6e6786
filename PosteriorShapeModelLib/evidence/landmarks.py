"""Named points, which pair with the model's landmarks."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations
from typing import Any, Self, cast

import numpy as np
from numpy.typing import ArrayLike

from ..errors import InputError, blaming
from ..findings import Finding, FindingKind
from ..gaussian.current_shape import PATIENT
from ..gaussian.description import Landmark
from ..gaussian.linear import Update
from ..gaussian.population import Population
from ..geometry.arrays import Floats, Integers, as_points, norm_rows, read_only
from ..geometry.places import Places
from ..geometry.rigid import Rigid, fit_rigid, motion_along
from ..thresholds import Precision, Refusal, Slips
from .pairing import listed, numbers_in, pair_by_number
from .point_term import LESS_PRECISE, NO_POINTS, PairedTerm
from .protocols import Anchors, Evidence, Residuals, checked_sd

MOST_LANDMARKS = 1000
MOST_LISTED = 100_000  # with semi-landmarks, which pair with nothing
_MOST_TRIED_SWAPPED = 10

SET_ASIDE = FindingKind(
    "landmarks-set-aside", "warning", "Set aside because the other evidence contradicts them: {names}."
)
_BY_NUMBER = FindingKind(
    "landmarks-paired-by-number",
    "info",
    "The points were paired with the model's landmarks by number or order: {pairs}.",
)
_UNKNOWN = FindingKind("landmarks-unknown", "warning", "Not used, because the model has no such landmark: {names}.")
_UNCHECKED = FindingKind(
    "slip-unchecked",
    "warning",
    "The other evidence cannot rule out a slip of {names}, so the intervals allow for one. Add {add} to check.",
)
_LESS_PRECISE = replace(
    LESS_PRECISE,
    wording="The landmarks are less precise than {stated_mm:.2g} mm; {used_mm:.2g} mm was used. Check {worst} first.",
)


def _checked_covariance(name: str, values: ArrayLike) -> Floats:
    covariance = np.array(values, dtype=np.float64)
    if (
        covariance.shape != (3, 3)
        or not np.isfinite(covariance).all()
        or not np.allclose(covariance, covariance.T, atol=1e-6 * np.abs(covariance).max())
        or np.linalg.eigvalsh(covariance)[0] <= 0
    ):
        raise InputError(f"the covariance of landmark '{name}' is not a symmetric positive definite 3×3 matrix.")
    return read_only(covariance)


@dataclass(frozen=True, eq=False, init=False)
class Landmarks(Evidence):
    """Named points, paired with the model's landmarks by name or, if no name is the model's, by number.

    sd: the precision of each coordinate; None takes a default that suits the model's size.
    covariances: 3×3 noise in mm² for some of the names, in place of `sd`.
    places: for names that the model does not carry, where they lie on it.
    missing: the places in the list, from 1, of points that were not placed.
    pairing: what `paired_with` did to them.
    """

    kind = "landmarks"
    lies_on_surface = False

    positions: Mapping[str, Floats]
    sd: float | None
    covariances: Mapping[str, Floats]
    places: Mapping[str, Places] = field(repr=False)
    source: str
    frame: str
    missing: tuple[int, ...]
    pairing: tuple[Finding, ...] = field(repr=False)

    def __init__(
        self,
        positions: Mapping[str, ArrayLike],
        sd: float | None = None,
        *,
        covariances: Mapping[str, ArrayLike] | None = None,
        places: Mapping[str, Places] | None = None,
        source: str = "",
        frame: str = PATIENT,
        missing: Sequence[int] = (),
        pairing: Sequence[Finding] = (),
    ) -> None:
        if not isinstance(positions, Mapping):
            raise InputError("landmarks must map names to positions; for points without names use SurfacePoints.")
        if len(positions) > MOST_LISTED:
            raise InputError(f"{len(positions):,} named points are more than the limit of {MOST_LISTED:,}.")
        checked = {}
        for name, position in positions.items():
            try:
                (checked[str(name)],) = as_points(position)
            except ValueError as error:
                raise InputError(f"landmark '{name}' must be three finite numbers, not {position!r}.") from error
        noise = {name: _checked_covariance(name, value) for name, value in (covariances or {}).items()}
        if unmatched := [name for name in [*noise, *(places or {})] if name not in checked]:
            raise InputError(f"'{unmatched[0]}' has a covariance or a place but no position.")
        self._fill(
            positions=checked,
            sd=checked_sd(sd),
            covariances=noise,
            places=dict(places or {}),
            source=source,
            frame=frame,
            missing=tuple(missing),
            pairing=tuple(pairing),
        )

    @property
    def points(self) -> Floats:
        return np.reshape(list(self.positions.values()), (-1, 3))

    @classmethod
    def bind(cls, items: Sequence[Self], model: Population) -> LandmarkTerm:
        latest: dict[object, tuple[Landmarks, str, Landmark]] = {}  # a landmark that is given again is a correction
        items = [item.paired_with(model) for item in items]
        for item in items:
            with blaming(item.source):
                if not item.positions:
                    raise InputError(NO_POINTS)
                if len(item.positions) > MOST_LANDMARKS:
                    raise InputError(
                        f"{len(item.positions):,} landmarks are more than the limit of {MOST_LANDMARKS:,}."
                    )
                for name in item.positions:
                    is_own = name in item.places
                    landmark = Landmark(item.places[name]) if is_own else model.description.find_landmark(name)
                    key = name if is_own else landmark
                    if key in latest and latest[key][0] is item and latest[key][1] != name:
                        raise InputError(f"'{latest[key][1]}' and '{name}' are the same landmark; keep one.")
                    latest[key] = item, name, landmark
        return LandmarkTerm(items, model, list(latest.values()))

    def paired_with(self, model: Population) -> Self:
        """Those that the model has, under names that it knows."""
        known = model.description.landmarks
        spellings = {name.casefold() for name in known}
        names = {name: name for name in self.positions if name in self.places or name.strip().casefold() in spellings}
        findings = []
        if not names and known and numbers_in(self.positions):
            on_mean = model.mean.positions_at(Places.join([landmark.place for landmark in known.values()]))
            with blaming(self.source):
                names = pair_by_number(
                    self.positions, self.missing, dict(zip(known, on_mean, strict=True)), "the model"
                )
            findings.append(_BY_NUMBER(pairs=listed([f"{ours} is {theirs}" for ours, theirs in names.items()], 8)))
        if names and (unknown := [name for name in self.positions if name not in names]):
            findings.append(_UNKNOWN(names=listed(unknown, 8)))
        return replace(self.renamed(names), pairing=(*self.pairing, *findings)) if findings else self

    def renamed(self, names: Mapping[str, str]) -> Self:
        """Those among `names`, each under its new one."""
        positions, covariances, places = (
            cast(Any, {names[name]: value for name, value in named.items() if name in names})
            for named in (self.positions, self.covariances, self.places)
        )
        return replace(self, positions=positions, covariances=covariances, places=places)

    def only(self, names: Collection[str], sd: float | None) -> Landmarks:
        """Some of them, with this precision."""
        return replace(self.renamed({name: name for name in names}), sd=sd)

    def renumbered(self, window: Integers) -> Self:
        return replace(self, places={name: place.renumbered(window) for name, place in self.places.items()})

    def to_record(self) -> dict[str, Any]:
        return super().to_record() | {
            "positions": [(name, position.tolist()) for name, position in self.positions.items()],
            "covariances": [(name, covariance.tolist()) for name, covariance in self.covariances.items()],
            "places": record_of_places(self.places),
            "pairing": [],  # the fit keeps its findings
        }

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> Self:
        named: dict[str, Any] = {"positions": dict(record["positions"]), "covariances": dict(record["covariances"])}
        named["places"] = places_of_record(record["places"])
        return cls(**record | named)


def record_of_places(named: Mapping[str, Places]) -> dict[str, Any]:
    return {"names": list(named), **vars(Places.join(list(named.values())))}


def places_of_record(record: Mapping[str, Any]) -> dict[str, Places]:
    places = Places(record["corners"], record["weights"])
    return {name: places[index] for index, name in enumerate(record["names"])}


class LandmarkTerm(PairedTerm):
    """unvouched: for each landmark, whether the user has left its precision unstated."""

    def __init__(
        self,
        items: Sequence[Landmarks],
        model: Population,
        picks: Sequence[tuple[Landmarks, str, Landmark]],
        chosen: Integers | None = None,
    ) -> None:
        size, scatters = model.mean.size, [landmark.scatter_mm for landmark in model.description.landmarks.values()]
        usual_sd = max(size * Precision.click, float(np.median(scatters or [0])) / 2)
        self._items, self._picks, self.names = items, picks, tuple(name for _, name, _ in picks)
        self.unvouched = np.array([name not in item.covariances and item.sd is None for item, name, _ in picks])
        self._pairing = [finding for item in items for finding in item.pairing]
        points = np.array([item.positions[name] for item, name, _ in picks])
        noises = np.array(
            [item.covariances.get(name, (item.sd or usual_sd) ** 2 * np.eye(3)) for item, name, _ in picks]
        )
        scatter = np.array([landmark.scatter_mm for *_, landmark in picks])
        scatter = np.where(scatter > 0, scatter, self.unvouched * size * Precision.click_along_surface)
        given = Anchors(points, Places.join([landmark.place for *_, landmark in picks]))
        chosen = np.arange(len(picks)) if chosen is None else chosen
        super().__init__(items, model, given, chosen, noises, scatter, np.zeros(len(picks)))

    def screened(self, robust: bool) -> Self:
        """Without the few whose distances from the others are impossible."""
        theirs, ours = (norm_rows(each[:, None] - each) for each in (self.points, self.estimates))
        clashes, kept = np.abs(theirs - ours) > Refusal.impossible_distance * (self.model.mean.size + ours), self.chosen
        while robust and (counts := clashes[np.ix_(kept, kept)].sum(axis=1)).any():
            kept = np.delete(kept, counts.argmax())
        is_minority = len(self.points) > len(kept) > len(self.points) / 2
        own = type(self)(self._items, self.model, self._picks, kept) if is_minority else self
        (self if len(kept) < 3 else own)._check_scale()  # two close landmarks agree in any unit
        return own

    @property
    def suspect(self) -> str:
        left_out = [name for index, name in enumerate(self.names) if index not in self.chosen]
        gross = f" Left out, since they lie impossibly far from the others: {', '.join(left_out)}." * bool(left_out)
        return "".join(f" {finding.text}" for finding in self._pairing) + gross

    def possible_slips(self, update: Update, rows: slice) -> tuple[Floats, Finding | None] | None:
        """A slip counts in full if nothing could have shown it, or if the others do show one but not whose it is."""
        count, sd = len(self.points), Slips.sd * self.model.mean.size
        # Had one landmark slipped: along each axis, the share of the slip's variance that stays unseen, and its mean.
        precisions, axes = np.linalg.eigh(update.precision_blocks(rows.start, count, 3))
        unseen = 1 / (1 + sd**2 * precisions.clip(0))
        means = sd**2 * unseen * (update.weights[rows].reshape(count, 1, 3) @ axes)[:, 0]
        log_odds = np.log(Slips.chance) + (np.log(unseen) + means**2 / (sd**2 * unseen)).sum(axis=1) / 2
        log_odds[self.noise.stray] = -np.inf
        chances = np.exp(log_odds - np.logaddexp.reduce(np.append(log_odds, 0)))
        shown = np.minimum(chances / Slips.chance_that_counts, 1)[:, None]
        sds = sd * np.sqrt(unseen * np.maximum(shown, Slips.unseen_weight * unseen**2))
        blocks = np.concatenate([axes * sds[:, None], axes @ (np.sqrt(shown) * means)[..., None]], axis=2)
        counted = np.flatnonzero(
            self.unvouched[self.chosen] & ~self.noise.stray & (norm_rows(blocks).max(axis=1) > self.noise.sd / 3)
        )
        errors = np.einsum("nak,nc->nack", blocks, np.eye(count)[:, counted]).reshape(3 * count, -1)
        doubted = counted[(unseen[counted].max(axis=1) > Slips.unchecked) | (shown[counted, 0] == 1)]
        return (errors, self._advice(doubted, update, rows, errors)) if len(counted) else None

    def _advice(self, doubted: Integers, update: Update, rows: slice, errors: Floats) -> Finding | None:
        """The landmark to add is the one that the slips would move most."""
        if not len(doubted):
            return None
        names, given = [self.names[index] for index in self.chosen[doubted]], {own for *_, own in self._picks}
        others = {name: own.place for name, own in self.model.description.landmarks.items() if own not in given}
        if not others:
            return _UNCHECKED(names=names, add="some points on the surface")
        places = Places.join(list(others.values()))[np.repeat(np.arange(len(others)), 3)]
        probes = self.model.probes(places, np.tile(np.eye(3), (len(others), 1)))
        levers = self.model.mean.positions_at(places) - self.model.mean.centroid
        motions = motion_along(levers, probes.directions) * self.model.pose_scales
        probes = replace(probes, motions=np.pad(motions, ((0, 0), (0, len(update.motion))))[:, : len(update.motion)])
        everywhere = np.pad(errors, ((rows.start, len(update.weights) - rows.stop), (0, 0)))
        moves = (update.response(update.factors(probes), everywhere) ** 2).reshape(len(others), -1).sum(axis=1)
        return _UNCHECKED(names=names, add=f"the landmark '{list(others)[int(moves.argmax())]}'")

    @property
    def _worst(self) -> str:
        return self.names[self.chosen[self.noise.surprise.argmax()]]

    def misfit(self, pose: Rigid) -> str | None:
        return super().misfit(pose) and (
            f"the landmarks do not fit the model, '{self._worst}' least of all; "
            "check their names and that they are of this bone."
        )

    def refuse_mistakes(self, sides: Sequence[bool]) -> None:
        """Among few, two that have changed places can get the wrong ones set aside, or the other side taken."""
        if not 4 <= len(self.given) <= _MOST_TRIED_SWAPPED:
            return
        ours, everyone = self.model.mean.positions_at(self._all_places), np.arange(len(self.given))
        ours = ours * np.linalg.norm(self.given.std(axis=0)) / np.linalg.norm(ours.std(axis=0))

        def misfit(points: Floats) -> float:
            return min(float(np.mean((fit_rigid(ours, points, mirror=side)(ours) - points) ** 2)) for side in sides)

        swaps = {
            (a, b): misfit(self.given[np.where(everyone == a, b, np.where(everyone == b, a, everyone))])
            for a, b in combinations(everyone, 2)
        }
        pair = min(swaps, key=swaps.__getitem__)
        plausible = (Refusal.plausible_misfit * self.model.mean.size) ** 2
        if swaps[pair] < min(Refusal.swap_misfit * misfit(self.given), plausible):
            first, second = (self.names[index] for index in pair)
            raise InputError(f"the landmarks '{first}' and '{second}' seem to be swapped.")

    def findings(self, residuals: Residuals | None) -> Iterator[Finding]:
        assert residuals is not None
        yield from self._pairing
        if residuals.stray.any():
            yield SET_ASIDE(names=[self.names[index] for index in np.flatnonzero(residuals.stray)])
        if self.was_less_precise:
            yield _LESS_PRECISE(stated_mm=self.noise.stated_sd, used_mm=self.noise.sd, worst=self._worst)
