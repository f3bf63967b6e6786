"""The public names: `import PosteriorShapeModelLib as psm`. docs/library.md describes them."""

from .correspondence.checking import check_correspondence
from .correspondence.finding import find_correspondence
from .correspondence.structures import find_joint_correspondence
from .digitising.digitising import Digitising
from .digitising.next_point import expected_error, suggest_next_point
from .errors import InputError
from .files.images import read_volume, write_volume
from .files.models import load_atlas, load_model
from .files.points import read_points, write_points
from .files.statismo import read_statismo
from .files.surfaces import read_surface, write_surface
from .files.tables import read_table
from .files.transforms import write_transform
from .fragments.completion import complete_points, complete_surface
from .fragments.neighbours import complete_from_structure
from .fragments.repair import missing_piece, repaired_surface
from .geometry.enclosed import enclosed_by
from .geometry.places import Places
from .geometry.rigid import Rigid
from .geometry.surface import Surface
from .geometry.volume import Volume, rasterise, surface_of
from .images.atlas_building import build_atlas
from .images.segmenting import segment
from .jobs.batch import complete_folders
from .jobs.build import build_files
from .jobs.build_atlas import build_atlas_files
from .jobs.complete import Case, complete_files, read_landmarks
from .jobs.evaluate import evaluate_file
from .jobs.export import export_file
from .jobs.importing import import_files
from .jobs.plan import PlanCase, plan_files
from .jobs.segment import segment_files
from .measuring.measurements import measure_angle, measure_distance, measure_sphere
from .measuring.questions import Questions
from .model.evidence import CorrespondingPart, Landmarks, SurfacePoints, Variables
from .model.pca import align_shapes, pca, probabilistic_pca
from .model.posterior import Posterior
from .model.prior import Prior
from .model.shape_model import ShapeModel
from .planning.healthy import plan_surface
from .training.build import build_model, model_from
from .training.calibration import calibrate
from .training.evaluation import evaluate
from .training.example import example
from .training.recalibration import calibrate_on_scans, calibrate_on_scores
from .training.synthetic import synthetic_femora
from .training.training import train_model
from .training.trials import Task
from .training.variables import with_variables

__all__ = [
    "Case",
    "CorrespondingPart",
    "Digitising",
    "InputError",
    "Landmarks",
    "Places",
    "PlanCase",
    "Posterior",
    "Prior",
    "Questions",
    "Rigid",
    "ShapeModel",
    "Surface",
    "SurfacePoints",
    "Task",
    "Variables",
    "Volume",
    "align_shapes",
    "build_atlas",
    "build_atlas_files",
    "build_files",
    "build_model",
    "calibrate",
    "calibrate_on_scans",
    "calibrate_on_scores",
    "check_correspondence",
    "complete_files",
    "complete_folders",
    "complete_from_structure",
    "complete_points",
    "complete_surface",
    "enclosed_by",
    "evaluate",
    "evaluate_file",
    "example",
    "expected_error",
    "export_file",
    "find_correspondence",
    "find_joint_correspondence",
    "import_files",
    "load_atlas",
    "load_model",
    "measure_angle",
    "measure_distance",
    "measure_sphere",
    "missing_piece",
    "model_from",
    "pca",
    "plan_files",
    "plan_surface",
    "probabilistic_pca",
    "rasterise",
    "read_landmarks",
    "read_points",
    "read_statismo",
    "read_surface",
    "read_table",
    "read_volume",
    "repaired_surface",
    "segment",
    "segment_files",
    "suggest_next_point",
    "surface_of",
    "synthetic_femora",
    "train_model",
    "with_variables",
    "write_points",
    "write_surface",
    "write_transform",
    "write_volume",
]
