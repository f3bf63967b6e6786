"""The public names: `import PosteriorShapeModelLib as psm`. docs/library.md describes them."""

from .building.calibration import calibrate
from .building.example import example
from .building.synthetic import synthetic_femora
from .building.training import train_model
from .building.variables import with_variables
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
from .planning.digitising import Digitising
from .planning.measurements import measure_angle, measure_distance, measure_sphere
from .planning.next_point import expected_error, suggest_next_point

__all__ = [
    "Case",
    "CorrespondingPart",
    "Digitising",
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
    "expected_error",
    "load_model",
    "measure_angle",
    "measure_distance",
    "measure_sphere",
    "pca",
    "probabilistic_pca",
    "read_landmarks",
    "read_points",
    "read_surface",
    "suggest_next_point",
    "synthetic_femora",
    "train_model",
    "with_variables",
    "write_points",
    "write_surface",
]
