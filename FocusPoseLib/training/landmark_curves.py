"""Learns where the landmark curves lie for any weights of the surface model, from simulated patients."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from FocusPoseLib.anatomy.labels import Contour
from FocusPoseLib.anatomy.landmark_curves import SHORT_AXIS_GRID, short_axis_planes, trace_curves
from FocusPoseLib.anatomy.landmark_model import ANNULI, Curve, LandmarkModel
from FocusPoseLib.anatomy.landmarks import PAPILLARY
from FocusPoseLib.anatomy.surface_model import SHAPE_MODES, SurfaceModel
from FocusPoseLib.geometry.pose import unit
from FocusPoseLib.simulation import tissue
from FocusPoseLib.simulation.bmode import SMALLEST_PAPILLARY_MM2
from FocusPoseLib.simulation.patient import Patient, Sample
from FocusPoseLib.simulation.truth import true_surfaces

PAPILLARY_LEVELS = slice(1, 6)  # of the short-axis planes: those that usually cut the muscles
RIDGE = 4.0
OUTLIER_MM = 4.0  # a traced point this far off counts half

Example = tuple[np.ndarray, dict[str, np.ndarray]]  # weights, and the curves (2, point, 3) at rest and moved


def true_curves(patient: Patient, phase: float) -> dict[str, np.ndarray]:
    heart, dressing = patient.heart, tissue.dress(patient)

    def sample(points: np.ndarray) -> Sample:
        found = patient.sample(points, phase)
        tissue.refine_base(heart, dressing, found.material, found.fields)
        return found

    centres = patient.locate(np.stack([heart.valves[name].centre for name in ANNULI]), phase)
    valves = {name: replace(heart.valves[name], centre=centre) for name, centre in zip(ANNULI, centres, strict=True)}
    apex, base = patient.long_axis(phase)
    curves = trace_curves(lambda points: tissue.contours(sample(points).fields), apex, valves)
    planes = short_axis_planes(apex, base)[PAPILLARY_LEVELS]
    points = np.stack([plane.apply(SHORT_AXIS_GRID.all_mm()[::2, ::2].reshape(-1, 2)) for plane in planes])
    cut = sample(points)
    muscles = tissue.papillary_muscles(heart, dressing, cut.material, cut.fields, np.zeros(2))
    for name, distances in zip(PAPILLARY, muscles, strict=True):
        within = (distances < 0) & (tissue.contours(cut.fields) == Contour.LV)
        counts = within.sum(axis=1, keepdims=True)
        sums = (points * within[..., None]).sum(axis=1)
        curves[name] = sums / np.where(4 * counts > SMALLEST_PAPILLARY_MM2, counts, np.nan)
    return curves


def curve_examples(model: SurfaceModel, patients: Iterable[tuple[Patient, float]]) -> Iterator[Example]:
    for patient, phase in patients:
        rest, moved = (true_curves(patient, at) for at in (0, phase))
        weights = model.nearest_weights(true_surfaces(patient, 0), true_surfaces(patient, phase))
        yield weights, {name: np.stack([points, moved[name]]) for name, points in rest.items()}


def _regress(inputs: np.ndarray, points: np.ndarray, ridge: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Robust slopes (3, input) of one point, and each example's miss when it is left out (NaN if it was not traced)."""
    traced = np.isfinite(points).all(axis=1)
    shares, known = traced.astype(float), np.nan_to_num(points)
    for _ in range(4):
        solver = np.linalg.solve((inputs.T * shares) @ inputs + np.diag(ridge), inputs.T * shares)
        slopes = solver @ known
        misses = (known - inputs @ slopes) / (1 - np.einsum("ij,ji->i", inputs, solver))[:, None]
        shares = traced / (1 + np.square(misses).sum(axis=1) / OUTLIER_MM**2)
    return slopes.T, np.where(traced[:, None], misses, np.nan)


def _curve(weights: np.ndarray, examples: np.ndarray, is_closed: bool) -> Curve:
    shape, motion = np.insert(weights[:, :SHAPE_MODES], 0, 1, axis=1), weights[:, SHAPE_MODES:]
    slopes, misses = [], []
    for rest, moved in examples.transpose(2, 1, 0, 3):
        by_shape, at_rest = _regress(shape, rest, np.append(0, np.full(SHAPE_MODES, RIDGE)))
        by_motion, in_motion = _regress(motion, moved - rest, np.full(motion.shape[1], RIDGE))
        slopes.append(np.hstack([by_shape, by_motion]))
        misses.append(np.concatenate([at_rest, at_rest + in_motion]))
    mean, modes, squares = np.array(slopes)[..., 0], np.array(slopes)[..., 1:], np.square(misses).sum(axis=-1)
    if len(mean) == 1:
        return Curve(mean, modes, is_closed, float(np.sqrt(np.nanmean(squares) / 3)))
    along = unit(np.roll(mean, -1, axis=0) - np.roll(mean, 1, axis=0) if is_closed else np.gradient(mean, axis=0))
    across = squares - np.square(np.einsum("pei,pi->pe", misses, along))
    return Curve(mean, modes, is_closed, float(np.sqrt(np.nanmean(across) / 2)))


def learn_landmark_model(examples: Iterable[Example]) -> LandmarkModel:
    weights, curves = zip(*examples, strict=True)
    return LandmarkModel(
        {
            name: _curve(np.stack(weights), np.stack([traced[name] for traced in curves]), name in ANNULI)
            for name in curves[0]
        }
    )
