"""From labelled images to a calibrated atlas."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..correspondence.corresponded import Correspondence, LeftOut, OnDemand, ScanLandmarks, named
from ..correspondence.finding import find_correspondence
from ..errors import InputError, blaming
from ..evidence.landmarks import Landmarks
from ..geometry.arrays import Floats
from ..geometry.sampling import blurred, centres_of, contains, values_at
from ..geometry.surface import Surface
from ..geometry.thinning import spread_subset
from ..geometry.volume import Volume
from ..progress import Progress, silent
from ..training.build import check_side, side_by_names
from .atlas import Atlas, with_atlas_parts
from .atlas_calibration import Subject, calibration_on
from .atlas_fields import Fields, deformation_model, find_fields, modes_of
from .atlas_labels import Outlines, outlines_of
from .boundary import BRIGHTEST, Target
from .boundary_training import EXAMPLES, examples_of, trained
from .image_fit import check_image, part_near
from .similarity import intensity_scale

FEWEST_IMAGES = 4
_MOST_HELD_OUT = 12
_EXAMPLES_AT_A_VOXEL = 6
_MOST_SITES = 700
_SITE_SPACING_VOXELS = 1.5
_VERTEX_LIMITS = (500, 5000)
_VOXELS_IN_SIZE = 150
_FARTHEST_PICK_VOXELS = 5.0


def build_atlas(
    images: Mapping[str, Volume],
    labels: Mapping[str, Volume],
    *,
    landmarks: ScanLandmarks | None = None,
    side: str | None = None,
    sources: Mapping[str, str] | None = None,
    progress: Progress = silent,
) -> Atlas:
    """Images and their label maps pair by name. Both mappings may read each volume when it is asked for.

    side: that of most of the structures; the others are mirrored to it.
    sources: what messages should call each name's label map.
    `atlas.record` tells which subjects were used, and how well the atlas segmented those it had not seen.
    """
    check_side(side)
    if unpaired := sorted(set(images) ^ set(labels)):
        raise InputError(f"'{unpaired[0]}' has {'no label map' if unpaired[0] in images else 'no image'}.")
    _check_count(len(images))
    sources = {name: (sources or {}).get(name, name) for name in sorted(labels)}
    outlines = outlines_of(labels, sources, FEWEST_IMAGES, progress)
    spacings, axes = {}, {}
    for done, (name, surface) in enumerate(outlines.surfaces.items(), 1):
        image = images[name]
        with blaming(sources[name]):
            _check_pair(image, surface.vertices)
        spacings[name], axes[name] = image.spacing.min(), image.index_to_lps[:3, :3] / image.spacing
        progress("Checking images", done, len(sources))
    size, area = np.median([(each.size, each.area) for each in map(outlines.of, outlines.surfaces)], axis=0)
    voxel_mm = float(max(np.median(list(spacings.values())), size / _VOXELS_IN_SIZE))
    vertices = int(np.clip(area / voxel_mm**2, *_VERTEX_LIMITS))
    on_pairing: list[str] = []
    picks = {
        name: _on_surface(marks, outlines.of(name), _FARTHEST_PICK_VOXELS * voxel_mm)
        for name, marks in named(OnDemand(list(sources), outlines.of), landmarks, notes=on_pairing)[1].items()
        if name in outlines.surfaces
    }
    found = find_correspondence(
        outlines.surfaces, landmarks=picks, vertices=vertices, sources=sources, progress=progress
    )
    empty = {
        name: LeftOut("its label map does not hold the structure") for name in sources if name not in outlines.surfaces
    }
    found = replace(found, left_out={**empty, **found.left_out}, notes=(*on_pairing, *found.notes))
    _check_count(len(found.names))
    fields = find_fields(found, labels, outlines.values, voxel_mm, progress)
    atlas = bare_atlas(found, fields, outlines, voxel_mm, progress)
    atlas = atlas.with_parts({}, {"axes": np.mean([axes[name] for name in found.names], axis=0)})
    subjects = [Subject(name, fields.poses[index], outlines.surfaces[name]) for index, name in enumerate(found.names)]
    atlas = with_appearance(atlas, fields, subjects, images, progress)
    return Atlas(atlas.prior.with_description(side=side_by_names(found) or side))


def _on_surface(marks: Landmarks, outline: Surface, reach_mm: float) -> Landmarks:
    """Picks are made in the image, a few voxels from the label. Farther ones stay, to be refused."""
    points = np.array(list(marks.positions.values()))
    nearest = outline.closest(points)
    points = np.where(nearest.distances[:, None] < reach_mm, nearest.points, points)
    return Landmarks(dict(zip(marks.positions, points, strict=True)), source=marks.source)


def _check_count(count: int) -> None:
    if count < FEWEST_IMAGES:
        raise InputError(f"an atlas needs at least {FEWEST_IMAGES} usable labelled images, not {count}.")


def _check_pair(image: Volume, outline: Floats) -> None:
    check_image(image)
    if contains(image, outline).mean() < 0.5:
        raise InputError("the labelled structure lies outside its image; check that the two belong together.")


def bare_atlas(found: Correspondence, fields: Fields, outlines: Outlines, voxel_mm: float, progress: Progress) -> Atlas:
    """The geometry alone, with nothing of the images yet."""
    prior = deformation_model(fields, progress).with_description(landmarks=found.landmarks)
    sites = spread_subset(fields.reference.vertices, _MOST_SITES, _SITE_SPACING_VOXELS * voxel_mm)
    record = {
        "labels": list(outlines.values),
        "voxel_mm": voxel_mm,
        "margin_mm": fields.margin_mm,
        "images": list(found.names),
        "mirrored": list(found.mirrored),
        "left_out": {name: out.reason for name, out in found.left_out.items()},
        "notes": list(found.notes),
    }
    return Atlas(with_atlas_parts(prior, record, {"distance": fields.grid, "labels": fields.labels, "sites": sites}))


def with_appearance(
    atlas: Atlas, fields: Fields, subjects: Sequence[Subject], images: Mapping[str, Volume], progress: Progress
) -> Atlas:
    """First without the last few subjects, which show how far to trust a fit, and then with all."""
    seen = len(subjects) - min(max(len(subjects) // 3, 1), _MOST_HELD_OUT)
    count = min(EXAMPLES // len(subjects), int(_EXAMPLES_AT_A_VOXEL * atlas.surface.area / atlas.voxel_mm**2))
    appearance, record, layers = _Appearance(np.zeros((2, fields.labels.voxels.size)), []), {}, None
    for index, subject in enumerate(subjects):
        if index == seen:
            layers = trained(np.vstack(appearance.examples), progress)
            modes = modes_of(fields.positions[:seen], fields.reference)
            trial = Atlas(replace(atlas.prior, basis=modes.basis, scores=None))
            record = calibration_on(appearance.given_to(trial, layers), subjects[seen:], images, progress)
        appearance.add(atlas, fields, index, images[subject.name], count)
        progress("Reading images", index + 1, len(subjects))
    layers = trained(np.vstack(appearance.examples), progress, layers)
    return appearance.given_to(atlas, layers).with_parts(record, {})


@dataclass(frozen=True, eq=False)
class _Appearance:
    """`sums` holds, for each voxel of the reference, the sum of the images so far and their number."""

    sums: Floats
    examples: list[Floats]

    def add(self, atlas: Atlas, fields: Fields, index: int, image: Volume, count: int) -> None:
        deformation, part = fields.deformation(index), part_near(atlas, image, fields.poses[index])
        band, points = deformation(atlas.band), deformation(centres_of(atlas.labels))
        target = Target(part, *intensity_scale(values_at(part, band[contains(part, band)])), deformation.pose)
        warped = (values_at(blurred(part, atlas.labels.spacing[0] / 2), points) - target.offset) / target.unit
        weights = contains(part, points) + 1e-3  # where no image reaches, their borders continue
        self.sums[...] += weights * np.clip(warped, -BRIGHTEST, BRIGHTEST), weights
        self.examples.append(examples_of(atlas, target, fields.surface(index), count, np.random.default_rng(index)))

    def given_to(self, atlas: Atlas, layers: list[Floats]) -> Atlas:
        mean = atlas.labels.with_voxels((self.sums[0] / self.sums[1]).reshape(atlas.labels.shape).astype(np.float32))
        parts = {f"layer {index}": layer for index, layer in enumerate(layers)}
        return atlas.with_parts({"layers": len(layers)}, {"mean image": mean, **parts})
