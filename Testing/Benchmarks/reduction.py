"""Reducing simulated breaks of real bones, and five real fractures of the pelvis.

python Testing/Benchmarks/reduction.py [whole] [lost] [parallel] [unlike] [real] [speed] [--develop]

The thresholds were set on the first people of each set, which --develop runs. The figures are of the others.
The widening across a gap was also set on other breaks of those others, but not on the people of `unlike`.
"""

import sys
import time
from dataclasses import dataclass
from tempfile import TemporaryDirectory

import numpy as np
from common import RESULTS, bones, kept, print_table
from costs import command_cost

import PosteriorShapeModelLib as psm
from PosteriorShapeModelLib.fragments.malalignment import BEND, amounts_of
from PosteriorShapeModelLib.fragments.mirror_image import rigidly_onto
from PosteriorShapeModelLib.geometry.rigid import fit_rigid
from PosteriorShapeModelLib.reduction.result import PIECE_COLOURS
from PosteriorShapeModelLib.report.pictures import Tile, picture
from PosteriorShapeModelLib.report.rendering import Layer
from PosteriorShapeModelLib.report.views import standard_views
from support.data import DATA
from support.fractures import fractured, miss_of

SMIR, VSD, LEG, TIBIA, HIP = "femur-smir50", "femur-vsd", "leg-imperial", "tibia-imperial", "hip-vsd"
SPACINGS = ((1.0, 1.0, 1.0), (1.0, 1.0, 2.0), (1.5, 1.5, 1.5))
DEVELOPED_ON = {SMIR: 14, VSD: 11, LEG: 6, TIBIA: 9, HIP: 10}
DEVELOPING = "--develop" in sys.argv
FAR_MM, FAR_DEGREES, BEYOND_THE_INTERVAL = 5.0, 5.0, 1.5


def indices(name, most):
    return (range(DEVELOPED_ON[name]) if DEVELOPING else range(DEVELOPED_ON[name], len(bones(name))))[:most]


def partner_of(name, index):
    data, letters = bones(name), 3 if name == LEG else 4
    same = [k for k, own in enumerate(data.names) if k != index and own[:letters] == data.names[index][:letters]]
    return same[0] if same else None


@dataclass(frozen=True)
class Case:
    """`stumps` says what the ends of a gap are like, if bone is lost. Every other bone is a left one."""

    name: str
    index: int
    count: int
    stumps: str | bool = False

    @property
    def _rng(self):
        return np.random.default_rng([self.index, self.count, 2 * bool(self.stumps)])

    @property
    def side(self):
        return psm.Rigid.mirror() if self._rng.random() < 0.5 else psm.Rigid()

    @property
    def fracture(self):
        def simulated():
            rng, bone = self._rng, bones(self.name).scan(self.index).transformed(self.side)
            rng.random()
            chosen = {"lost_mm": bool(self.stumps) * rng.uniform(10, 30), "cortex_mm": rng.uniform(3, 6)}
            return fractured(bone, self.count, rng, spacing=SPACINGS[rng.integers(3)], stumps=self.stumps, **chosen)

        return kept(f"reduction/{self.name}-{self.index}-{self.count}-{self.stumps}", simulated)

    @property
    def model(self):
        return bones(SMIR).model if self.name == LEG else bones(self.name).model_without(self.index)

    @property
    def other_side(self):
        return bones(self.name).scan(partner_of(self.name, self.index)).transformed(psm.Rigid.mirror() @ self.side)


def each_alone(case, model, reduction):
    """The baseline: complete each piece by itself, and lay the results on each other. The side is given."""
    means = []
    for piece in case.fracture.pieces:
        try:
            means.append(
                psm.complete_surface(model, piece, mirror=reduction.posterior.mirrored).posterior.mean.vertices
            )
        except psm.InputError:
            means.append(None)
    return [None if mean is None or means[0] is None else fit_rigid(mean, means[0]) for mean in means]


def on_the_mirror_image(case, model, reduction):
    """Each piece's outside is fitted rigidly to the mirrored other side, starting from its true place."""
    data, partner = bones(case.name), partner_of(case.name, case.index)
    start, template = case.side @ fit_rigid(data.shapes[partner], data.shapes[case.index]), data.scan(partner)
    outsides = (piece.sampled.samples.points[piece.sampled.outside][:2000] for piece in reduction.pieces)
    poses = [rigidly_onto(template, own, m @ start) for own, m in zip(outsides, case.fracture.motions, strict=True)]
    return [poses[0] @ pose.inverse for pose in poses]


def intervals_hold(piece, true, pose):
    """Of shortening, angulation and rotation; or, for a bone that is not long, of the move and the turn."""
    told, summary = piece.displacement, piece.displacement.summary(pose)

    def amounts(transform, sense):
        return amounts_of(pose.inverse @ (transform if sense else transform.inverse) @ pose, told.axes, told.pivot)

    def holds(key, size):
        return summary[key]["low"] <= np.linalg.norm(size) <= summary[key]["high"]

    sense = min((True, False), key=lambda sense: np.abs(amounts(piece.transform, sense) - told.amounts).max())
    truth = amounts(true, sense)
    if not told.axes.is_long:
        return holds("move_mm", truth[:3]), holds("turn_deg", truth[3:]), np.nan
    within = np.abs(truth - told.amounts) <= 1.96 * np.sqrt(told.covariance.diagonal())
    return within[2], holds("bend_deg", truth[BEND]), within[5]


class Row:
    """Of every piece but the first, which stays. With lost bone, only of those beyond the gap."""

    def __init__(self):
        self.cases, self.misses, self.held, self.silent, self.unplaced, self.seconds = 0, [], [], 0, 0, []

    def add(self, case, transforms, reduction=None):
        fracture, self.cases = case.fracture, self.cases + 1
        for number in _beyond_the_gap(fracture) if case.stumps else range(1, case.count):
            if transforms[number] is None:
                self.unplaced += 1
                continue
            self.misses.append(miss_of(fracture.pieces[number], transforms[number], fracture.transforms[number]))
            if reduction:
                piece, true = reduction.pieces[number], fracture.transforms[number]
                self.held.append(intervals_hold(piece, true, reduction.posterior.pose))
                mm = np.linalg.norm(piece.transform(piece.surface.centroid) - true(piece.surface.centroid))
                limits = BEYOND_THE_INTERVAL * np.array([piece.within_mm, piece.within_degrees])
                self.silent += bool(((mm, self.misses[-1][1]) > np.maximum(limits, (FAR_MM, FAR_DEGREES))).any())

    @property
    def cells(self):
        mean, median = (f"{mm:.2f} mm, {deg:.2f}°" for mm, deg in (np.mean(self.misses, 0), np.median(self.misses, 0)))
        shares = [np.mean(own[~np.isnan(own)]) for own in np.array(self.held, float).T if not np.isnan(own).all()]
        held = " / ".join(f"{share:.2f}" for share in shares)
        return [
            self.cases,
            len(self.misses) + self.unplaced,
            self.unplaced,
            mean,
            median,
            held,
            self.silent if held else "",
        ]


def _beyond_the_gap(fracture):
    return [number for number, side in enumerate(fracture.sides) if side != fracture.sides[0]]


def run(title, cases, *, other_side=False, alone=True):
    rows = {}
    for case in cases:
        model, fracture = case.model, case.fracture
        for method in ("reduction", "with the other side")[: 1 + other_side]:
            evidence, start = [psm.OtherSide(case.other_side)] if method != "reduction" else [], time.process_time()
            row = rows.setdefault(method, Row())
            try:
                reduction = psm.reduce_pieces(model, fracture.pieces, *evidence)
            except psm.InputError as error:
                print(case, method, error, file=sys.stderr)
                row.add(case, [None] * case.count)
                continue
            row.seconds.append((case.count, time.process_time() - start))
            stays = reduction.pieces[0].placed
            row.add(
                case, [piece.transform if piece.placed and stays else None for piece in reduction.pieces], reduction
            )
            _tell(case, method, reduction, row.seconds[-1][1])
            if method == "reduction" and alone and not DEVELOPING:
                rows.setdefault("each piece alone", Row()).add(case, each_alone(case, model, reduction))
            if evidence:
                rows.setdefault("the mirror as a template", Row()).add(
                    case, on_the_mirror_image(case, model, reduction)
                )
    times = [(c, [s for count, s in rows["reduction"].seconds if count == c]) for c in range(2, 7)]
    print(title, "; ".join(f"{c} pieces {np.mean(s):.1f} s, at most {max(s):.1f}" for c, s in times if s))
    header = ["", "cases", "pieces", "not placed", "mean", "median", "intervals hold", "silently misplaced"]
    print_table(header, [[method, *row.cells] for method, row in rows.items()])


def _tell(case, method, reduction, seconds):
    pairs = list(zip(reduction.pieces, case.fracture.transforms, strict=True))[1:]
    misses = (
        "{} {:.1f} {:.1f}".format(piece.held_by, *miss_of(piece.surface, piece.transform, true))
        for piece, true in pairs
    )
    codes = [finding.code for finding in reduction.posterior.fit.findings if finding.severity != "info"]
    print(*vars(case).values(), method, f"{seconds:.1f} s:", ", ".join(misses), *codes, file=sys.stderr, flush=True)


def whole():
    for name, most in ((SMIR, 10), (TIBIA, 10), (HIP, 10)):
        run(f"{name}, no bone lost:", [Case(name, index, 2 + index % 5) for index in indices(name, most)])


def _with_a_gap(name, most, stumps=("unrelated", "alike")):
    paired = [index for index in indices(name, None) if name == TIBIA or partner_of(name, index) is not None]
    return [Case(name, index, 2 + index % 3, stumps[index % len(stumps)]) for index in paired[:most]]


def lost():
    run(f"{VSD}, 10 to 30 mm lost:", _with_a_gap(VSD, 12), other_side=True)
    run(f"{TIBIA}, 10 to 30 mm lost:", _with_a_gap(TIBIA, 9))


def parallel():
    cases = [Case(VSD, case.index, 2, "parallel") for case in _with_a_gap(VSD, 8)]
    run(f"{VSD}, 10 to 30 mm lost between faces that fit exactly:", cases, other_side=True, alone=False)


def unlike():
    cases = [Case(LEG, index, 2 + index % 3, ("unrelated", "alike")[index // 4 % 2]) for index in indices(LEG, 36)[::4]]
    run(f"{LEG} on the model of {SMIR}, 10 to 30 mm lost:", cases, other_side=True, alone=False)


def real():
    """The distance is that of the moved pieces' outside from the other hip's mirror image, laid on the first piece."""
    model, folder, rows, tiles = bones(HIP).model, DATA / "pelvis-fractures" / "labels", [], []
    for hip in ("001_LI", "002_LI", "003_LI", "004_LI", "004_RI", "005_LI", "005_RI"):
        case = psm.ReductionCase(surfaces=[folder / f"{hip}_mask.nii.gz"], islands=True)
        reduction = psm.reduce_pieces(model, case.pieces())
        mirror = None
        if hip < "004":
            mirror = psm.read_surface(folder / f"{hip[:3]}_RI_mask.nii.gz")
            other, first = psm.complete_surface(model, mirror).posterior.mean.vertices, reduction.pieces[0].sampled
            start = fit_rigid(other, reduction.posterior.mean.vertices, mirror=True)
            mirror = mirror.transformed(rigidly_onto(mirror, first.samples.points[first.outside][:3000], start))
        for piece, own in zip(reduction.pieces, reduction.summary, strict=True):
            points, faces, moved = (
                piece.sampled.samples.points[piece.sampled.outside][:3000],
                own["faces"],
                own["displacement"],
            )
            apart = [
                f"{mirror.closest(each).distances.mean():.1f}" if mirror else ""
                for each in (points, piece.transform(points))
            ]
            sizes = [
                f"{faces[key]:.1f}" if faces and faces[key] is not None else "" for key in ("gap_mm", "overlap_mm")
            ]
            motion = (
                "{:.0f} mm, {:.0f}°".format(*(moved[key]["value"] for key in ("move_mm", "turn_deg"))) if moved else ""
            )
            rows.append([hip, f"{piece.surface.volume / 1000:.1f}", own["held_by"], motion, *sizes, *apart])
        print(hip, *(finding.code for finding in reduction.posterior.fit.findings), file=sys.stderr)
        coloured = list(zip(reduction.pieces, PIECE_COLOURS.values(), strict=False))
        for view in standard_views(reduction.posterior.mean)[::2]:
            tiles.append(Tile([Layer(piece.surface, colour) for piece, colour in coloured], view, f"{hip} as found"))
            tiles.append(Tile([Layer(piece.reduced, colour) for piece, colour in coloured], view, "reduced"))
    print_table(["hip", "cm³", "placed by", "moved", "gap", "overlap", "from the mirror as found", "reduced"], rows)
    (RESULTS / "reduction" / "real.png").write_bytes(picture(tiles, columns=8, width=2000, row_height=330))


def speed():
    rows = []
    for case in (Case(SMIR, 17, 4), Case(TIBIA, 12, 4), Case(HIP, 12, 4)):
        with TemporaryDirectory() as folder:
            case.model.save(f"{folder}/model.h5")
            words = ["reduce", f"{folder}/model.h5"]
            for number, piece in enumerate(case.fracture.pieces):
                psm.write_surface(f"{folder}/{number}.stl", piece)
                words += ["--surface", f"{folder}/{number}.stl"]
            costs = [
                command_cost(*words, "-o", f"{folder}/{len(only)}", *only) for only in ([], ["--only", "summary.json"])
            ]
        assert not any(cost.exit_code for cost in costs), costs
        rows.append([case.name, *(f"{cost.seconds:.1f} s, {cost.megabytes:.0f} MB" for cost in costs)])
    print_table(["four pieces of", "psm reduce", "only summary.json"], rows)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (whole, lost, parallel, unlike, real, speed)}
    for name in [name for name in sys.argv[1:] if name != "--develop"] or parts:
        parts[name]()
