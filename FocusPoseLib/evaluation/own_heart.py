"""Pose accuracy in the frame of the patient's own label map, where no view is taken as the reference."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from FocusPoseLib.anatomy.heart import BOX_HIGH, BOX_LOW, FIELD_STEP_MM, Heart, LabelMap
from FocusPoseLib.anatomy.labels import Contour, MapLabel
from FocusPoseLib.anatomy.mapped_heart import own_heart
from FocusPoseLib.anatomy.own_heart import OwnHeart
from FocusPoseLib.anatomy.prior import pose_prior
from FocusPoseLib.estimation.known_poses import true_poses
from FocusPoseLib.estimation.result import Result
from FocusPoseLib.evaluation.comparison import Errors
from FocusPoseLib.evaluation.poses import SUMMARY, summary
from FocusPoseLib.evaluation.tables import table
from FocusPoseLib.evaluation.trial import OUTSIDE, Case, Trial
from FocusPoseLib.geometry.pose import Pose
from FocusPoseLib.geometry.views import PAPER_VIEWS, view_of
from FocusPoseLib.reading.own_heart import read_heart
from FocusPoseLib.simulation import tissue
from FocusPoseLib.simulation.cohort import SPLIT_SEEDS
from FocusPoseLib.simulation.patient import Patient

DIASTASIS = 0.75  # the phase at which a CT is usually taken


def _errors(poses: Mapping[str, Pose], result: Result, truth: dict[str, Any]) -> Errors:
    """`poses` are into the truth's frame."""
    errors = {}
    for view, true in true_poses(result, truth).items():
        pose, centre = poses[view], result.views[view].centre_mm
        errors[view] = pose.degrees_to(true), float(np.linalg.norm(pose.apply(centre) - true.apply(centre)))
    return errors


def _mean_poses(result: Result, to_ras: Pose) -> dict[str, Pose]:
    return {view: to_ras @ pose_prior()[view_of(view)].pose for view in result.views}


def absolute_errors(result: Result, truth: dict[str, Any], to_ras: Pose | None = None) -> Errors:
    """`to_ras` lays a result that had no heart onto one. A view that is not placed scores as the mean pose."""
    placement, to_ras = result.placement, to_ras or result.placement.to_ras
    placed = {view: to_ras @ pose for view, pose in placement.solution.poses.items() if placement.is_placed(view)}
    return _errors(_mean_poses(result, to_ras) | placed, result, truth)


def scanned(patient: Patient, phase: float = 0.0) -> LabelMap:
    """What a faultless segmentation of a CT would hold."""
    axes = [np.arange(low, high, FIELD_STEP_MM) for low, high in zip(BOX_LOW, BOX_HIGH, strict=True)]
    sample = patient.sample(np.stack(np.meshgrid(*axes[::-1], indexing="ij")[::-1], axis=-1), phase)
    tissue.refine_base(patient.heart, tissue.dress(patient), sample.material, sample.fields)
    numbers = np.array([MapLabel[contour.name] if contour else 0 for contour in Contour], np.uint8)
    voxel_to_heart = Pose(np.eye(3), BOX_LOW).matrix @ np.diag([FIELD_STEP_MM] * 3 + [1])
    return LabelMap(numbers[tissue.contours(sample.fields)], patient.to_ras.matrix @ voxel_to_heart)


def _blood_pools(label_map: LabelMap) -> LabelMap:
    return replace(label_map, labels=label_map.labels * ~np.isin(label_map.labels, (MapLabel.LV_WALL, MapLabel.AORTA)))


def _table(title: str, cases: Sequence[Case], hearts: Mapping[str, Sequence[OwnHeart]]) -> str:
    """The networks see no heart, so their evidence is fitted again with each."""
    framed = list(zip(cases, (heart.to_ras for heart in next(iter(hearts.values()))), strict=True))
    errors = {
        "Mean pose": [_errors(_mean_poses(case.result, frame), case.result, case.truth) for case, frame in framed],
        "Without `--heart`": [absolute_errors(case.result, case.truth, frame) for case, frame in framed],
    }
    for name, own in hearts.items():
        errors[name] = [
            absolute_errors(replace(case.result, heart=heart), case.truth)
            for case, heart in zip(cases, own, strict=True)
        ]
    rows = [
        [
            name,
            *(summary([{view: exam[view]} for exam in found if view in exam])[0] for view in PAPER_VIEWS),
            *summary(found),
        ]
        for name, found in errors.items()
    ]
    return table(
        f"Pose error in the label map's frame, on {title}. The first two rows are laid on the map by its own long "
        "axis and tricuspid valve.",
        ["Method", *(f"{view} °" for view in PAPER_VIEWS), *SUMMARY],
        rows,
    )


def own_heart_tables(trial: Trial) -> Iterator[str]:
    cases, hearts = trial.cines, dict[str, list[OwnHeart]]()
    for exam in trial.cohort.exams(len(cases), SPLIT_SEEDS[trial.split], views=()):
        at_rest = scanned(exam.patient)
        for name, label_map in {
            "With `--heart`": at_rest,
            "Its map taken in mid-diastole": scanned(exam.patient, DIASTASIS),
            "Its map without wall or aorta": _blood_pools(at_rest),
        }.items():
            hearts.setdefault(name, []).append(own_heart(Heart.from_label_map(label_map)))
    yield _table(trial.describe(len(cases), "cine exams"), cases, hearts)
    if trial.split == "test":
        name = "outside_diseased"
        cases, maps = trial.outside_cases(name), trial.folder(name) / "hearts"
        own = [own_heart(read_heart(maps / f"{case.result.name}.nii.gz")) for case in cases]
        yield _table(f"{len(cases)} {OUTSIDE[name]} (simulated by another renderer)", cases, {"With `--heart`": own})
