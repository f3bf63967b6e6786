"""Segmenting real MRI: the first 40 cases of hippocampus-msd build the atlas, and the last 20 test it.

ANTs runs beside it if antspyx is installed. The convergence curves go to benchmark-results/.
"""

import importlib.util
import tempfile
import time

import numpy as np
from common import DATA, RESULTS, SCORE_HEADER, Score, kept, print_table

from PosteriorShapeModelLib.evidence.landmarks import Landmarks
from PosteriorShapeModelLib.evidence.surface_points import SurfacePoints
from PosteriorShapeModelLib.files.atomic import write_bytes
from PosteriorShapeModelLib.files.images import read_volume, write_volume
from PosteriorShapeModelLib.geometry.rigid import fit_rigid
from PosteriorShapeModelLib.geometry.volume import rasterise, surface_of
from PosteriorShapeModelLib.images.atlas import Atlas
from PosteriorShapeModelLib.images.atlas_building import build_atlas
from PosteriorShapeModelLib.images.boundary_fit import onto_boundary
from PosteriorShapeModelLib.images.clicks import landmark_pairs
from PosteriorShapeModelLib.images.image_fit import ImageFit
from PosteriorShapeModelLib.images.image_registration import LEVELS
from PosteriorShapeModelLib.images.image_start import landmark_starts
from PosteriorShapeModelLib.images.segmenting import segment
from PosteriorShapeModelLib.progress import silent
from PosteriorShapeModelLib.report.figures import new_plots, png_of
from support.simulated_clicks import corrective_click, dice, hippocampus_landmarks

FOLDER = DATA / "hippocampus-msd"
NAMES = sorted(path.name for path in (FOLDER / "images").glob("*.nii.gz"))
TRAINING, TESTED = NAMES[:40], NAMES[40:]
IMAGES, LABELS = ({name: read_volume(FOLDER / kind / name) for name in NAMES} for kind in ("images", "labels"))
SURFACES = {name: surface_of(label) for name, label in LABELS.items()}


def landmarks(name, noise_mm=1.0):
    return hippocampus_landmarks(LABELS[name], SURFACES[name], np.random.default_rng(NAMES.index(name)), noise_mm)


def built():
    pairs = ({name: volumes[name] for name in TRAINING} for volumes in (IMAGES, LABELS))
    return build_atlas(*pairs, landmarks={name: landmarks(name) for name in TRAINING}).model


class Row:
    def __init__(self):
        self.dices, self.seconds, self.score, self.failed = [], [], Score(), 0

    def add(self, name, voxels, seconds, result=None):
        truth = LABELS[name].voxels
        self.dices.append([dice(voxels, truth), dice(voxels == 1, truth == 1), dice(voxels == 2, truth == 2)])
        self.seconds.append(seconds)
        if result:
            self.score.add(result.posterior, SURFACES[name])
            self.failed += result.failed

    def run(self, name, compute):
        start = time.process_time()
        result = compute()
        voxels = result.label.voxels
        self.add(name, voxels, time.process_time() - start, result)
        return result

    @property
    def cells(self):
        whole, head, body = np.transpose(self.dices)
        figures = [f"{value:.3f}" for value in (whole.mean(), whole.std(ddof=1), whole.min(), head.mean(), body.mean())]
        rest = [self.failed, *self.score.cells] if self.score.cases else ["–"] * 5
        return [*figures, f"{np.mean(self.seconds):.2f}", *rest]


def ours(atlas, name, rows):
    def row(title):
        return rows.setdefault(title, Row())

    image, rng = IMAGES[name], np.random.default_rng(NAMES.index(name))
    result = row("default, no clicks").run(name, lambda: segment(atlas, image))
    for count in range(1, 11):
        click = SurfacePoints([corrective_click(SURFACES[name], result.surface, image, rng)])
        counted = row(f"default, {count} corrective clicks") if count in (3, 10) else Row()
        result = counted.run(name, lambda before=result, click=click: before.corrected(click))
    row("default, 6 landmarks").run(name, lambda: segment(atlas, image, Landmarks(landmarks(name), 1.0)))
    row("mutual information alone").run(name, lambda: segment(atlas, image, method="information"))


def with_ants(atlas, row):
    """From the atlas's own mean image and labels, which were aligned on the labels and so are sharp."""
    import ants

    def as_ants(volume):
        with tempfile.TemporaryDirectory() as folder:
            write_volume(f"{folder}/volume.nrrd", volume.with_voxels(volume.voxels.astype(np.float32)))
            return ants.image_read(f"{folder}/volume.nrrd")

    mean = as_ants(atlas.mean_image.with_voxels(atlas.mean_image.voxels - atlas.mean_image.voxels.min()))
    labels = as_ants(atlas.labels.with_voxels(atlas.labels.voxels * rasterise(atlas.surface, atlas.labels).voxels))
    for name in TESTED:
        image, start = as_ants(IMAGES[name]), time.process_time()
        with tempfile.TemporaryDirectory() as folder:
            found = ants.registration(image, mean, "SyN", outprefix=f"{folder}/")
            moved = ants.apply_transforms(image, labels, found["fwdtransforms"], interpolator="genericLabel")
        row.add(name, moved.numpy(), time.process_time() - start)


def three_fits(atlas, name):
    """For each: the Dice at every step, the Dice after the learned boundary, and the landmark error."""
    given, exact, fit = Landmarks(landmarks(name), 1.0), landmarks(name, 0.0), ImageFit(atlas, IMAGES[name])
    pairs = landmark_pairs(atlas, [given])
    places, points = pairs.places, pairs.points
    posterior = landmark_starts(fit.space, [given], False)[0]
    aligned = fit.space.mean_at(fit_rigid(atlas.surface.positions_at(places), points))

    def overlap(surface, pose):
        return dice(rasterise(surface.transformed(pose), LABELS[name]).voxels, LABELS[name].voxels)

    for title, warp, evidence in (
        ("posterior", posterior.warp, posterior.evidence),
        ("prior, started at the posterior mean", posterior.warp, []),
        ("prior, aligned on the landmarks", aligned, []),
    ):
        steps, clicks, registration = [warp], evidence, fit.registration(warp)
        for level in LEVELS:
            warp = registration.improve(warp, level, clicks, lambda step, _, steps=steps: steps.append(step))
        placed = fit.placed(warp)
        final = onto_boundary(placed, placed.target(registration.image), clicks, None, silent)
        misses = warp.pose(placed.surface.positions_at(places)) - list(exact.values())
        curve = [overlap(fit.space.surface(step), step.pose) for step in steps]
        yield title, curve, overlap(final.surface, final.pose), np.linalg.norm(misses, axis=1).mean()


def compare_as_published(atlas):
    runs, rows, (figure, (plot,)) = {}, [], new_plots(width=760, height=400)
    for name in TESTED:
        for title, *measures in three_fits(atlas, name):
            runs.setdefault(title, []).append(measures)
    for title, measures in runs.items():
        curves, learned, misses = zip(*measures, strict=True)
        padded = np.array([np.pad(curve, (0, 61 - len(curve)), "edge") for curve in curves])
        ends, mean = padded[:, -1], padded.mean(axis=0)
        figures = mean[0], ends.mean(), ends.std(ddof=1), ends.min(), np.mean(learned)
        steps = np.mean([len(curve) - 1 for curve in curves])
        rows.append([title, *(f"{value:.3f}" for value in figures), f"{np.mean(misses):.2f}", f"{steps:.0f}"])
        plot.plot(mean, label=title)
    header = ["fitted model", "Dice at start", "Dice", "SD", "worst", "Dice with boundary", "landmarks, mm", "steps"]
    print_table(header, rows)
    plot.set(xlabel="Step, through the three levels", ylabel="Mean Dice", xlim=(0, 45))
    plot.legend(frameon=False, loc="lower right")
    write_bytes(RESULTS / "segmenting-convergence.png", png_of(figure))


def missing(atlas):
    """The structure, or its head or body, is replaced by dark noise, as after a resection."""
    counts = {"whole": [], "half": []}
    for name in TESTED:
        image, label, rng = IMAGES[name], LABELS[name].voxels, np.random.default_rng(NAMES.index(name))
        for title, gone in (("whole", label > 0), ("half", label == rng.integers(1, 3))):
            noise = np.abs(rng.normal(np.quantile(image.voxels, 0.03), 0.2 * image.voxels.std(), image.shape))
            result = segment(atlas, image.with_voxels(np.where(gone, noise, image.voxels)))
            labelled = result.label.voxels > 0
            counts[title].append(
                [
                    result.failed,
                    bool(result.notes),
                    labelled[gone].mean(),
                    labelled[(label > 0) & ~gone].sum() / max(((label > 0) & ~gone).sum(), 1),
                ]
            )
    rows = [
        [title, *np.sum(own, axis=0)[:2].astype(int), *np.mean(own, axis=0)[2:].round(2)]
        for title, own in counts.items()
    ]
    print_table(
        ["replaced", "said to have failed", "with a note", "share of it labelled", "share of the rest labelled"], rows
    )


def main():
    atlas, rows = Atlas(kept("hippocampus-msd/atlas", built)), {}
    for name in TESTED:
        ours(atlas, name, rows)
    if importlib.util.find_spec("ants"):
        with_ants(atlas, rows.setdefault("ANTs SyN", Row()))
    header = ["method", "Dice", "SD", "worst", "head", "body", "CPU s", "failed", *SCORE_HEADER]
    print_table(header, [[title, *row.cells] for title, row in rows.items()])
    missing(atlas)
    compare_as_published(atlas)


if __name__ == "__main__":
    main()
