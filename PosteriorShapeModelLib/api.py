"""The public names: `import PosteriorShapeModelLib as psm`. docs/library.md describes them."""

from .building.calibration import calibrate
from .building.example import example
from .building.synthetic import synthetic_femora
from .building.training import train_model
from .errors import InputError
from .files.models import load_model
from .files.points import read_points, write_points
from .files.surfaces import read_surface, write_surface
from .geometry.places import Places
from .geometry.rigid import Rigid
from .geometry.surface import Surface
from .jobs.complete import Case, complete_files, read_landmarks
from .model.evidence import CorrespondingPart, Landmarks, SurfacePoints, Variables
from .model.pca import align_shapes, pca, probabilistic_pca
from .model.posterior import Posterior
from .model.prior import Prior
from .model.shape_model import ShapeModel

__all__ = [
    "Case",
    "CorrespondingPart",
    "InputError",
    "Landmarks",
    "Places",
    "Posterior",
    "Prior",
    "Rigid",
    "ShapeModel",
    "Surface",
    "SurfacePoints",
    "Variables",
    "align_shapes",
    "calibrate",
    "complete_files",
    "example",
    "load_model",
    "pca",
    "probabilistic_pca",
    "read_landmarks",
    "read_points",
    "read_surface",
    "synthetic_femora",
    "train_model",
    "write_points",
    "write_surface",
]
