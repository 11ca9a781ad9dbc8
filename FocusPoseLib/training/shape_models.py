"""Makes the three models that need no network: the whole heart, the LV, and the pose prior."""

from pathlib import Path

import numpy as np
from tqdm import trange

from FocusPoseLib.anatomy.prior import fit_prior, save_prior
from FocusPoseLib.anatomy.shape_model import ShapeModel
from FocusPoseLib.anatomy.ventricle_model import VentricleModel
from FocusPoseLib.exam.phase import SYSTOLE_PHASE
from FocusPoseLib.geometry.views import VIEWS
from FocusPoseLib.simulation.cohort import SPLIT_SEEDS, VALIDATION_HEARTS, Cohort
from FocusPoseLib.simulation.truth import true_log_radii
from FocusPoseLib.training.samples import training_looseness

PATIENTS = 600


def make_heart_model(data: Path, output: Path) -> None:
    ShapeModel.from_atlas(data / "hearts" / "atlas", VALIDATION_HEARTS).save(output)


def make_pose_prior(cohort: Cohort, output: Path) -> None:
    rng = np.random.default_rng(SPLIT_SEEDS["train"])
    exams = [
        cohort.exam(rng, looseness=training_looseness(rng)) for _ in trange(PATIENTS, desc="pose prior", disable=None)
    ]
    save_prior({view: fit_prior([exam.views[view].probe.pose for exam in exams]) for view in VIEWS}, output)


def make_ventricle_model(cohort: Cohort, output: Path, patients: int = PATIENTS) -> None:
    rng = np.random.default_rng(SPLIT_SEEDS["train"])
    pairs = []
    for index in trange(patients, desc="ventricle model", disable=None):
        patient = cohort.exam(rng, views=()).patient
        pairs.append(
            [true_log_radii(patient, phase) for phase in (0, rng.random() if index % 3 == 0 else SYSTOLE_PHASE)]
        )
    shapes = np.array(pairs)
    shapes = shapes[(shapes > np.log(4)).all(axis=(1, 2, 3))]  # a cavity that closes on itself has no radii
    VentricleModel.from_examples(shapes[:, 0], shapes[:, 1]).save(output)
