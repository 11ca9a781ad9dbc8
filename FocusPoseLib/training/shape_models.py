"""Makes the models that need no network: the simulator's heart, the fitted surfaces, and the pose prior."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from tqdm import trange

from FocusPoseLib.anatomy.beats import SYSTOLE_PHASE
from FocusPoseLib.anatomy.prior import save_prior
from FocusPoseLib.anatomy.shape_model import ShapeModel
from FocusPoseLib.anatomy.surface_model import SURFACE_MODEL_FILE, SurfaceModel
from FocusPoseLib.resources import MODELS
from FocusPoseLib.simulation.cohort import SPLIT_SEEDS, VALIDATION_HEARTS, Cohort, packed_file
from FocusPoseLib.simulation.patient import Patient
from FocusPoseLib.simulation.truth import true_surfaces
from FocusPoseLib.training.landmark_curves import curve_examples, learn_landmark_model
from FocusPoseLib.training.rendering import training_looseness

PATIENTS = 600
SURFACE_PATIENTS = 900
LANDMARK_PATIENTS = 600


def make_heart_model(data: Path, output: Path) -> None:
    ShapeModel.from_atlas(data / "hearts" / "atlas", VALIDATION_HEARTS).save(output)


def make_whole_hearts(data: Path, output: Path, non_commercial: bool = True) -> None:
    for split in SPLIT_SEEDS:
        Cohort.of_split(data, split, non_commercial).pack(packed_file(output, split))


def make_pose_prior(cohort: Cohort, output: Path) -> None:
    rng = np.random.default_rng(SPLIT_SEEDS["train"])
    exams = [
        cohort.exam(rng, looseness=training_looseness(rng)) for _ in trange(PATIENTS, desc="pose prior", disable=None)
    ]
    save_prior([{view: seen.probe.pose for view, seen in exam.views.items()} for exam in exams], output)


def _patients(cohort: Cohort, count: int, doing: str) -> Iterator[tuple[Patient, float]]:
    """Each with one phase besides end-diastole."""
    rng = np.random.default_rng(SPLIT_SEEDS["train"])
    for index in trange(count, desc=doing, disable=None):
        yield cohort.exam(rng, views=()).patient, rng.random() if index % 3 == 0 else SYSTOLE_PHASE


def make_surface_model(cohort: Cohort, output: Path) -> None:
    diastoles, others = [], []
    for patient, phase in _patients(cohort, SURFACE_PATIENTS, "surface model"):
        diastoles.append(true_surfaces(patient, 0).astype(np.float16))
        others.append(true_surfaces(patient, phase).astype(np.float16))
    SurfaceModel.from_examples(np.stack(diastoles), np.stack(others)).save(output)
    make_landmark_model(cohort, output)


def make_landmark_model(cohort: Cohort, output: Path) -> None:
    """For the surface model in `output`, or else the shipped one."""
    model = SurfaceModel.load(output if (output / SURFACE_MODEL_FILE).is_file() else MODELS)
    learn_landmark_model(curve_examples(model, _patients(cohort, LANDMARK_PATIENTS, "landmark model"))).save(output)
