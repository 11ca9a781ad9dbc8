import numpy as np
import pytest

from FocusPoseLib.anatomy.beats import SYSTOLE_PHASE
from FocusPoseLib.anatomy.landmark_model import ANNULI, LandmarkModel, curve_of
from FocusPoseLib.anatomy.surface_model import MOTION_MODES, SHAPE_MODES, surface_model
from FocusPoseLib.evaluation.landmark_truth import true_landmarks
from FocusPoseLib.simulation.export import record
from FocusPoseLib.simulation.truth import true_surfaces
from FocusPoseLib.training.landmark_curves import learn_landmark_model


def millimetres_off(point, curve, weights):
    points = curve.at(weights)
    points = np.vstack([points, points[:1]]) if curve.is_closed else points
    return np.linalg.norm(np.linspace(points[:-1], points[1:], 20) - point, axis=-1).min()


def test_true_landmarks_lie_on_the_curves_of_the_true_shape(cohort):
    model, own, usual = surface_model(), [], []
    for exam in cohort.exams(3, seed=5, views=("A4C", "PLAX", "PSAX")):
        weights = model.nearest_weights(*(true_surfaces(exam.patient, phase) for phase in (0, SYSTOLE_PHASE)))
        for view in exam.views.values():
            grid = record(view, screen=(180, 240)).grid
            for name, pixel in true_landmarks(view.beams(SYSTOLE_PHASE), grid).items():
                if name != "apex":  # a plane's own apex is only where it cuts the cavity's end
                    point, curve = view.probe.pose.apply(grid.to_mm(pixel)), model.landmarks.curves[curve_of(name)]
                    own.append(millimetres_off(point, curve, weights))
                    usual.append(millimetres_off(point, curve, 0 * weights))
    assert len(own) > 20 and np.median(own) < min(2.5, np.median(usual) / 2)


def test_curves_are_learned_despite_gaps_and_outliers_and_survive_saving(tmp_path):
    rng, angles = np.random.default_rng(0), np.arange(6) * np.pi / 3
    ring = 15 * np.column_stack([np.cos(angles), np.sin(angles), np.zeros(6)])
    slopes = rng.normal(0, 0.3, (6, 3, SHAPE_MODES + MOTION_MODES))
    examples = []
    for index, weights in enumerate(rng.normal(size=(400, SHAPE_MODES + MOTION_MODES))):
        points = ring + np.stack([slopes[..., :SHAPE_MODES] @ weights[:SHAPE_MODES], slopes @ weights])
        points[:, 0] += {0: np.nan, 1: 40}.get(index % 20, 0)
        examples.append((weights, {ANNULI[0]: points}))
    learn_landmark_model(examples).save(tmp_path)
    curve = LandmarkModel.load(tmp_path).curves[ANNULI[0]]
    assert curve.is_closed and curve.at(weights) == pytest.approx(ring + slopes @ weights, abs=0.4)
