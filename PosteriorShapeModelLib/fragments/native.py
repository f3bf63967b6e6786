"""What is not native bone, be it found or marked, and the fit to the bone around it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.spatial import cKDTree

from ..findings import Finding, FindingKind
from ..fitting.choice import Choice
from ..fitting.fit import Fitted
from ..fitting.intervals import inflation_of
from ..fitting.solver import Solution
from ..geometry.arrays import Floats, Integers, Mask
from ..geometry.connectivity import averaging
from ..geometry.thinning import spread_subset
from ..thresholds import Defects, Wear
from .anatomy import Anatomy
from .breaks import depths_in_sds, joined_to
from .gaps import Gaps, evenness_of
from .samples import SampledSurface
from .wear import changed_part, sockets_on

Refit = Callable[[Choice[Solution], Integers], Choice[Solution]]
"""Goes on from a fit, to these samples."""

SOCKET_NOT_NATIVE = FindingKind(
    "socket-not-native",
    "warning",
    "A joint's socket is worn or filled, so its surface was not taken for native bone. "
    "The result shows the socket that the rest of the bone predicts.",
)
_SOCKET_IN_DOUBT = FindingKind(
    "socket-in-doubt",
    "warning",
    "A joint's socket is deeper than the rest of the bone suggests, but was taken for native bone. "
    "If it is worn, mark it as not native bone.",
)
GROWTH = FindingKind(
    "growth",
    "warning",
    "Something stands up to {height:.0f} mm over the healthy surface, as a tumour, cement or metal would. "
    "It was not taken for native bone.",
)

_POINTS = (250, 220)  # far from a defect, and near it
_POINTS_OF_A_TRIAL = (170, 110)
_POINTS_BESIDE_THE_OTHER_SIDE = (130, 190)
_FEWEST_POINTS = 50
_ROUNDS = 2


@dataclass(frozen=True, eq=False)
class Native:
    """A fit, and the scan's samples as it judges them.

    on_bone: the object's own, sound outside.
    lost: a surface that would pass for that and is not: a worn socket, a growth, or what was marked.
    unseen: if anything is lost, the vertices that the native surface does not show.
    """

    choice: Choice[Solution]
    anatomy: Anatomy
    on_bone: Mask
    lost: Mask
    findings: tuple[Finding, ...] = ()
    unseen: Mask | None = None


def native_fit(scan: SampledSurface, first: Native, refit: Refit, is_said_healthy: bool = False) -> Native:
    """Goes on from the fit to all that looked like bone. Around a defect the points crowd, since those tell most."""
    native, gaps_of = _without_growths(scan, first), partial(Gaps.of, scan, inflation=inflation_of(first.choice.best))
    sunken, gaps = first.anatomy.on_bone & ~first.on_bone, gaps_of(first.choice.best.conditional)
    odds = Wear.odds_of_the_healthy_side if is_said_healthy else Wear.odds
    for socket in sockets_on(first.choice.best.problem.prior):
        native = _without_wear(scan, native, socket, gaps.lacking(native.on_bone)[1], refit, odds)
    gaps = gaps if native.choice is first.choice else gaps_of(native.choice.best.conditional)
    for _ in range(_ROUNDS):
        defects = gaps.lacking(native.on_bone & ~native.lost)[0]
        # A bridge between pieces follows their whole course, and crowded ends would only tilt it.
        if len(np.unique(scan.pieces[gaps.samples[defects]])) != 1 and not native.lost.any():
            break
        lost = _spread(scan, native)
        edges = np.zeros_like(lost)
        edges[gaps.samples[defects]] = True
        edges |= (slopes := _slopes(scan, native, edges))
        clear = native.anatomy.trusted & ~scan.grown(lost | sunken | edges)
        if clear.sum() < _FEWEST_POINTS:
            break
        choice = refit(native.choice, _crowded(scan, clear, scan.points[lost | edges], _POINTS, native))
        anatomy, gaps = Anatomy.of(scan, choice.best.conditional, leniency=1.0), gaps_of(choice.best.conditional)
        native = Native(choice, anatomy, anatomy.on_bone & ~sunken & ~slopes, lost, native.findings)
    on_bone = (native.on_bone | _pardoned(scan, native, gaps)) & ~native.lost
    return replace(native, on_bone=on_bone, unseen=gaps.clear | ~on_bone[gaps.samples] if native.lost.any() else None)


def widened_over_wear(result: Fitted, native: Native) -> Fitted:
    """The fit takes the choice of the native part of a socket for certain, and it is not."""
    if native.unseen is None or not SOCKET_NOT_NATIVE.among(native.findings):
        return result
    smooth, before = averaging(result.mean), result.widened.extra_sd
    extra = np.sqrt(Wear.widening**2 - 1) * result.normal_sd * np.maximum(native.unseen, smooth @ native.unseen)
    return replace(
        result, widened=replace(result.widened, extra_sd=extra if before is None else np.hypot(before, extra))
    )


def _crowded(scan: SampledSurface, among: Mask, around: Floats, counts: tuple[int, int], native: Native) -> Integers:
    model = native.choice.best.problem.model
    band_mm, counts = Defects.band * model.extent, _POINTS_BESIDE_THE_OTHER_SIDE if model.is_narrowed else counts
    is_near = np.isfinite(cKDTree(around).query(scan.points, distance_upper_bound=band_mm)[0])
    far, near = np.flatnonzero(among & ~is_near), np.flatnonzero(among & is_near)
    near = near[spread_subset(scan.points[near], counts[1])]
    return np.concatenate([far[spread_subset(scan.points[far], sum(counts) - len(near))], near])


def _slopes(scan: SampledSurface, native: Native, edges: Mask) -> Mask:
    """A slanting cut through a thin wall faces nearly as the wall does, and shows only by sinking towards its edge."""
    sunken = native.anatomy.heights < -Defects.slope * native.choice.best.problem.model.extent
    return joined_to(scan, edges, sunken & scan.grown(edges, Defects.farthest_spread))


def _spread(scan: SampledSurface, native: Native) -> Mask:
    """What was found runs out thinly, and a fit that has let go of it shows how far. A mark stays as it is."""
    found, lost = native.lost & ~scan.marked, native.lost
    depths = depths_in_sds(native.anatomy, native.choice.best.conditional)
    near = scan.grown(found, Defects.farthest_spread)
    for sign in (1, -1) if GROWTH.among(native.findings) else (1,):
        apart = near & (sign * depths > Defects.edge_sds)
        lost = lost | joined_to(scan, found & apart, apart)
    return lost


def _without_growths(scan: SampledSurface, native: Native) -> Native:
    anatomy, posterior = native.anatomy, native.choice.best.conditional
    heights, sds, extent = anatomy.heights, -depths_in_sds(anatomy, posterior), posterior.prior.extent
    raised = native.on_bone & ~native.lost & scan.exposed & (sds > Defects.edge_sds)
    raised &= ~posterior.mean.boundary[anatomy.places.corners].any(axis=1)
    is_high = (heights > Defects.growth * extent) & (sds > Defects.growth_sds)
    peaks = raised & is_high[scan.neighbours].all(axis=1)
    if not peaks.any():
        return native
    labels, evenness = scan.patches(raised), anatomy.places.interpolate(evenness_of(posterior.mean))
    is_sound = np.bincount(labels, evenness - Defects.evenness) > 0
    is_local = np.bincount(labels)[labels] < Defects.largest_growth * np.bincount(scan.pieces)[scan.pieces]
    growths = np.isin(labels, labels[peaks]) & is_sound[labels] & is_local
    if not growths.any():
        return native
    finding = GROWTH(height=float(heights[growths].max()))
    return replace(native, lost=native.lost | growths, findings=(*native.findings, finding))


def _without_wear(scan: SampledSurface, native: Native, socket: Mask, ends: Mask, refit: Refit, odds: float) -> Native:
    posterior = native.choice.best.conditional
    lining, extent = posterior.mean.vertices[socket], posterior.prior.extent
    zone = cKDTree(lining).query(scan.points)[0] < Wear.margin * extent
    zone |= socket[native.anatomy.places.corners].any(axis=1)
    clear = native.anatomy.trusted & ~zone & ~scan.grown(native.lost)
    if ends[socket].mean() > Wear.most_unscanned or not (zone & ~native.lost).any() or clear.sum() < _FEWEST_POINTS:
        return native
    choice = refit(native.choice, _crowded(scan, clear, lining, _POINTS_OF_A_TRIAL, native))
    changed, log_odds = changed_part(choice.best.conditional, socket, scan.surface)
    if log_odds < odds:
        is_in_doubt = log_odds > Wear.odds_worth_a_note and not scan.marked[zone].any()
        return replace(native, findings=(*native.findings, _SOCKET_IN_DOUBT())) if is_in_doubt else native
    mean, anatomy = choice.best.conditional.mean, Anatomy.of(scan, choice.best.conditional, leniency=1.0)
    lifted = cKDTree(np.hstack([mean.vertices, Wear.lift * extent * mean.normals]))
    lost = changed[lifted.query(np.hstack([scan.points, Wear.lift * extent * scan.normals]))[1]]
    findings = native.findings if scan.marked[lost].sum() > lost.sum() / 2 else (*native.findings, SOCKET_NOT_NATIVE())
    return Native(choice, anatomy, anatomy.on_bone, native.lost | lost, findings)


def _pardoned(scan: SampledSurface, native: Native, gaps: Gaps) -> Mask:
    """Open patches that did not fit, yet lie no deeper than healthy bones do here and there."""
    off = ~native.on_bone & scan.in_pieces_with(native.on_bone) & ~native.lost
    labels = scan.patches(off)
    is_other = (scan.flats >= 0) | ~scan.exposed | scan.grown(native.lost)
    is_break = np.bincount(labels[gaps.samples[gaps.clear]], minlength=len(labels)) > 0
    return off & ~is_break[labels] & (np.bincount(labels, is_other) < Defects.most_other * np.bincount(labels))[labels]
