"""Radiographs of a surface, with code of their own: the outline is that of a rastered shadow."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

import PosteriorShapeModelLib as psm

SOURCE_MM = 1000.0
CORTEX, MARROW, FLESH = 0.038, 0.006, 0.02  # attenuation per mm at about 60 keV; that of bone is on top of flesh
SCATTER = 0.5  # of the usual direct beam
AXES = {"AP": [[1, 0, 0], [0, 0, -1], [0, 1, 0]], "lateral": [[0, 1, 0], [0, 0, -1], [-1, 0, 0]]}


@dataclass(frozen=True)
class Setup:
    """`size` is in pixels, as (u, v). `depth_mm` is that of the point aimed at."""

    view: str
    projection: np.ndarray
    pixel_mm: float
    size: tuple
    depth_mm: float

    @classmethod
    def aimed_at(cls, points, view, rng, upright=None, off_deg=0.0, pixel_mm=0.4):
        """`upright` takes the points to the patient's LPS. The beam is off by `off_deg` (SD) about the long axis."""
        turn = Rotation.from_rotvec(np.radians(off_deg) * rng.standard_normal(3) * [0.4, 0.4, 1]).as_matrix()
        axes = np.array(AXES[view]) @ turn @ (np.eye(3) if upright is None else upright)
        depth, along = rng.uniform(800, 930), points @ axes.T
        source = (along.min(axis=0) + along.max(axis=0)) / 2 + [*rng.normal(0, 10, 2), -depth]
        flat = (along - source)[:, :2] / (along - source)[:, 2:] * SOURCE_MM / pixel_mm
        size = 2 * np.ceil(np.abs(flat).max(axis=0) + 45 / pixel_mm).astype(int)
        inner = np.diag([SOURCE_MM / pixel_mm, SOURCE_MM / pixel_mm, 1.0])
        inner[:2, 2] = (size - 1) / 2
        return cls(view, inner @ np.column_stack([axes, -source]), pixel_mm, tuple(size.tolist()), depth)

    def pixels(self, points):
        seen = points @ self.projection[:, :3].T + self.projection[:, 3]
        return seen[..., :2] / seen[..., 2:]

    def depths(self, points):
        return points @ self.projection[2, :3] + self.projection[2, 3]

    @property
    def pixels_per_mm(self):
        return SOURCE_MM / self.pixel_mm / self.depth_mm

    def thickness(self, surface):
        """In mm, along each pixel's ray; indexed [v, u]. Exits count up and entries down."""
        corners, depths = self.pixels(surface.vertices)[surface.triangles], self.depths(surface.vertices)
        low = np.ceil(corners.min(axis=1)).astype(int).clip(0)
        spans = (np.minimum(np.floor(corners.max(axis=1)).astype(int), np.array(self.size) - 1) - low + 1).clip(0)
        counts = spans.prod(axis=1)
        owner = np.repeat(np.arange(len(corners)), counts)
        row, column = np.divmod(np.arange(len(owner)) - (np.cumsum(counts) - counts)[owner], spans[owner, 0])
        u, v = low[owner, 0] + column, low[owner, 1] + row
        x, y = corners[owner, :, 0].T - u, corners[owner, :, 1].T - v
        areas = x[[1, 2, 0]] * y[[2, 0, 1]] - y[[1, 2, 0]] * x[[2, 0, 1]]
        hit = (areas > 0).all(axis=0) | (areas < 0).all(axis=0)
        signed = (areas[:, hit] * depths[surface.triangles[owner[hit]]].T).sum(axis=0) / np.abs(
            areas[:, hit].sum(axis=0)
        )
        total = np.bincount(v[hit] * self.size[0] + u[hit], signed, self.size[0] * self.size[1])
        return np.abs(total).reshape(self.size[::-1])

    def outline(self, surface, rng, noise_mm=0.4, step_mm=4.0):
        """The shadow's edges, holes included, as points `step_mm` apart with independent noise."""
        from contourpy import contour_generator

        shadow = ndimage.gaussian_filter((self.thickness(surface) > 0).astype(np.float32), 1.0)
        lines = []
        for line in contour_generator(z=shadow).lines(0.5):
            way = np.append(0, np.linalg.norm(np.diff(line, axis=0), axis=1).cumsum()) / self.pixels_per_mm
            if len(at := np.arange(0, way[-1], step_mm)) > 5:
                lines.append(np.column_stack([np.interp(at, way, own) for own in line.T]))
        return [line + rng.normal(0, noise_mm * self.pixels_per_mm, line.shape) for line in lines]

    def image(self, bones, rng, photons=1500.0, blur_mm=0.4):
        """Of (surface, thickness of its cortex at each vertex) pairs, in a limb around the first; bone is bright."""
        per_mm, (v, u) = self.pixels_per_mm, np.ogrid[: self.size[1], : self.size[0]]
        absorbed = np.zeros(self.size[::-1], np.float32)
        for surface, cortex in bones:
            marrow = self.thickness(surface.with_vertices(surface.vertices - cortex[:, None] * surface.normals))
            absorbed += CORTEX * (whole := self.thickness(surface)) - (CORTEX - MARROW) * np.minimum(marrow, whole)
        trabeculae = ndimage.gaussian_filter(rng.standard_normal(absorbed.shape, np.float32), 0.6 * per_mm)
        absorbed += 0.02 * np.sqrt(absorbed) * trabeculae / trabeculae.std()
        # A thigh that tapers to the knee, with slow folds of fat and muscle.
        own = self.pixels(bones[0][0].vertices)
        middle = np.polyval(np.polyfit(own[:, 1], own[:, 0], 1), v) + rng.normal(0, 5) * per_mm
        radius = np.interp(v, [own[:, 1].min(), own[:, 1].max()], [95, 56])
        folds = ndimage.zoom(rng.standard_normal((24, 12)), np.array(absorbed.shape) / [24, 12], order=2)
        flesh = 2 * np.sqrt(np.maximum(radius**2 - ((u - middle) / per_mm) ** 2, 0)) * (1 + 0.02 * folds)
        passed = ndimage.gaussian_filter(np.exp(-absorbed - FLESH * flesh).astype(np.float32), blur_mm * per_mm)
        counts = (passed + SCATTER * np.median(passed)) * photons / np.median(passed)
        greys = -np.log(np.maximum(counts + np.sqrt(counts) * rng.standard_normal(counts.shape, np.float32), 1))
        return np.rint(4095 * (greys - greys.min()) / np.ptp(greys)).astype(np.uint16)

    def clicks(self, landmarks, rng, sd_mm=3.0):
        return {name: self.pixels(at) + rng.normal(0, sd_mm * self.pixels_per_mm, 2) for name, at in landmarks.items()}

    def ball(self, surface, rng, level_sd_mm=10.0):
        """A known length: 25 mm, beside the bone's upper end and at about its level, read to 0.15 mm."""
        pixels = self.pixels(surface.vertices)
        top = pixels[:, 1] < np.quantile(pixels[:, 1], 0.2)
        depth = self.depths(surface.vertices[top]).mean() + rng.normal(0, level_sd_mm)
        start = pixels[top].mean(axis=0) + [40 * self.pixels_per_mm, 0]
        return start, start + [0, rng.normal(25, 0.15) * SOURCE_MM / self.pixel_mm / depth], 25.0

    def with_ball(self, image, surface, rng):
        """The image with a ball of 25 mm beside the upper shaft, and the ends of its diameter."""
        ends = np.array(self.ball(surface, rng, 3.0)[:2])
        ends += [25 * self.pixels_per_mm - ends[0, 0], 60 * self.pixels_per_mm]
        v, u = np.ogrid[: image.shape[0], : image.shape[1]]
        is_ball = np.hypot(u - ends[0, 0], v - ends[:, 1].mean()) < np.ptp(ends[:, 1]) / 2
        return np.where(is_ball, image.max(), image), ends

    def radiograph(self, outline=(), calibrated=True, **more):
        if calibrated:
            return psm.Radiograph(outline, projection=self.projection, **more)
        return psm.Radiograph(outline, pixel_mm=self.pixel_mm, source_distance_mm=SOURCE_MM, view=self.view, **more)


def cortex_of(surface, up, shaft_mm=5.0, end_mm=0.8):
    """Thick along the middle of a long bone, and thin at its ends."""
    heights = surface.vertices @ up
    return np.interp(
        (heights - heights.min()) / np.ptp(heights), [0.12, 0.35, 0.72, 0.88], [end_mm, shaft_mm, shaft_mm, end_mm]
    )


def parts_of(lines, is_kept):
    """The stretches of the polylines whose pixels pass the test."""
    runs = []
    for line in lines:
        kept = is_kept(line)
        cuts = np.flatnonzero(np.diff(kept)) + 1
        runs += [run for run, own in zip(np.split(line, cuts), np.split(kept, cuts), strict=True) if own[0]]
    return runs


def write_dicom(path, image, setup, **tags):
    """As a digital detector writes it. `tags` are further ones, such as t0028_0a02 for (0028,0A02)."""
    import SimpleITK as sitk

    stored, writer = sitk.GetImageFromArray(image), sitk.ImageFileWriter()
    stored.SetSpacing([setup.pixel_mm] * 2)
    header = {
        "0008|0016": "1.2.840.10008.5.1.4.1.1.1.1",
        "0008|0060": "DX",
        "0018|1110": f"{SOURCE_MM:g}",
        "0018|1164": f"{setup.pixel_mm}\\{setup.pixel_mm}",
        "0018|5101": {"AP": "AP", "lateral": "LL"}[setup.view],
    }
    for tag, value in (header | {name[1:].replace("_", "|"): value for name, value in tags.items()}).items():
        stored.SetMetaData(tag, value)
    writer.SetImageIO("GDCMImageIO")
    writer.SetFileName(str(path))
    writer.Execute(stored)
    return path
