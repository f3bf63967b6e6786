"""The public names: `import PosteriorShapeModelLib as psm`. docs/library.md describes them."""

from .catalogue.recipe import known_recipes
from .comparing.comparison import compare
from .correspondence.checking import check_correspondence
from .correspondence.finding import find_correspondence
from .correspondence.structures import find_joint_correspondence
from .digitising.digitising import Digitising
from .digitising.next_point import expected_error, suggest_next_point
from .errors import InputError
from .evidence.corresponding_part import CorrespondingPart
from .evidence.landmarks import Landmarks
from .evidence.patient_variables import Variables
from .evidence.radiograph import Radiograph
from .evidence.surface_points import SurfacePoints
from .files.images import read_volume, write_volume
from .files.models import load_atlas, load_model
from .files.points import read_points, write_points
from .files.radiographs import read_radiograph
from .files.statismo import read_statismo
from .files.surfaces import read_surface, write_surface
from .files.tables import read_table
from .files.transforms import write_transform
from .fragments.completion import complete_points, complete_surface
from .fragments.neighbours import complete_from_structure
from .fragments.other_side import OtherSide
from .fragments.repair import missing_piece, repaired_surface
from .fragments.solids import Printing
from .geometry.enclosed import enclosed_by
from .geometry.places import Places
from .geometry.rigid import Rigid, align_shapes
from .geometry.surface import Surface
from .geometry.volume import Volume, rasterise, surface_of
from .images.atlas_building import build_atlas
from .images.segmenting import segment
from .jobs.batch import complete_folders
from .jobs.build import build_files
from .jobs.build_atlas import build_atlas_files
from .jobs.compare import compare_file
from .jobs.complete import Case, complete_files, read_landmarks
from .jobs.evaluate import evaluate_file
from .jobs.export import export_file
from .jobs.get_model import get_model
from .jobs.importing import import_files
from .jobs.naming import name_files
from .jobs.plan import PlanCase, plan_files
from .jobs.reduce import ReductionCase, reduce_files
from .jobs.segment import segment_files
from .measuring.definitions import with_measurements
from .measuring.measurements import measure_anatomy, measure_angle, measure_distance, measure_sphere
from .measuring.questions import Questions
from .model.shape_model import Posterior, Prior, ShapeModel
from .planning.healthy import plan_surface
from .reduction.islands import islands_of
from .reduction.reducing import reduce_pieces
from .training.build import build_model, model_from
from .training.calibration import calibrate
from .training.evaluation import evaluate
from .training.example import example
from .training.pca import pca, probabilistic_pca
from .training.recalibration import calibrate_on_scans, calibrate_on_scores
from .training.synthetic import synthetic_femora
from .training.training import train_model
from .training.trials import Task
from .training.variables import with_variables
