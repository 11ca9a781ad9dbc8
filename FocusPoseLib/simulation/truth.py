"""The true measurements of a simulated patient."""

import numpy as np

from FocusPoseLib.anatomy.heart import Field
from FocusPoseLib.anatomy.ventricle_model import directions
from FocusPoseLib.exam.phase import SYSTOLE_PHASE
from FocusPoseLib.geometry.pose import Pose, unit
from FocusPoseLib.measure.volumes import MUSCLE_G_PER_ML
from FocusPoseLib.simulation.patient import Patient
from FocusPoseLib.simulation.tissue import inside

VOXEL_MM = 2.0
CALIPER_LEVEL = 0.25  # of the way from base to apex


def _ventricle_distances(patient: Patient, points: np.ndarray, phase: float) -> np.ndarray:
    """(inner and outer, ...) signed distances."""
    fields = patient.sample(points, phase).fields
    cavity = np.maximum(fields[Field.LEFT_BLOOD], fields[Field.LV_SIDE] / 2)
    return np.stack([cavity, np.minimum(fields[Field.LV_OUTER], cavity)])


def true_volumes(patient: Patient) -> dict[str, float]:
    across, along = (
        np.arange(-70, 70, VOXEL_MM),
        np.arange(-25, 25 + patient.landmarks.lv_length, VOXEL_MM) - patient.landmarks.lv_length / 2,
    )
    points = np.stack(np.meshgrid(across, across, along, indexing="ij"), axis=-1)
    (edv, outer), (esv, _) = (
        inside(_ventricle_distances(patient, points, phase), 1.0).sum(axis=(1, 2, 3)) * VOXEL_MM**3 / 1000
        for phase in (0, SYSTOLE_PHASE)
    )
    figures = {"edv_ml": edv, "esv_ml": esv, "stroke_volume_ml": edv - esv, "ef_percent": 100 * (1 - esv / edv)}
    figures |= {"mass_g": (outer - edv) * MUSCLE_G_PER_ML, "long_axis_mm": patient.landmarks.lv_length}
    return {name: float(value) for name, value in figures.items()}


def _first_exit(distances: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """Along the last axis, where the distance first turns positive; NaN if it starts so or never does."""
    after = (distances > 0).argmax(axis=-1)[..., None]
    below, above = (np.take_along_axis(distances, index, axis=-1)[..., 0] for index in (after - 1, after))
    found = steps[after[..., 0]] - (steps[1] - steps[0]) * above / np.maximum(above - below, 1e-6)
    return np.where(after[..., 0] > 0, found, np.nan)


def true_log_radii(patient: Patient, phase: float) -> np.ndarray:
    """The LV as the ventricle model describes it."""
    steps = np.arange(0, 70, 1.4)
    return np.log(_first_exit(_ventricle_distances(patient, directions()[:, None] * steps[:, None], phase), steps))


def true_calipers(patient: Patient, pose: Pose, phase: float) -> np.ndarray | None:
    """(4, 2) in image millimetres, on the line across the long axis; None if the plane misses the cavity there."""
    apex, base = pose.inverse().apply(patient.long_axis(phase))[:, :2]
    centre, (x, y) = base + CALIPER_LEVEL * (apex - base), unit(base - apex)
    down, steps = np.array([-y, x]), np.arange(0, 80, 0.5)
    rays = centre + np.stack([-np.outer(steps, down), np.outer(steps, down)])
    (septum, wall), (top, bottom) = _first_exit(_ventricle_distances(patient, pose.apply(rays), phase), steps)
    reach = np.array([-top, -septum, wall, bottom])
    return None if np.isnan(reach).any() else centre + np.outer(reach, down)
