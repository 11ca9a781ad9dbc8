"""How the surface model's weights run through the beat.

The heart's unknowns are its shape, its motion to end-systole, how the main modes of motion depart from the usual
timing at a few phases between, and its size. End-diastole and end-systole do not depend on those departures.
"""

import numpy as np
from scipy.interpolate import PchipInterpolator

from FocusPoseLib.anatomy.beats import SYSTOLE_PHASE
from FocusPoseLib.anatomy.surface_model import MOTION_MODES, SHAPE_MODES, SurfaceModel

MODES = SHAPE_MODES + MOTION_MODES
TIMED_MODES = 6
TIMING_SD = 0.25  # of a mode's own; about how far a stiff or a racing heart is from the textbook's curve
# A textbook volume curve: ejection, early filling, diastasis and the atrial kick.
_KNOTS = np.array([0, 0.13, 0.27, SYSTOLE_PHASE, 0.52, 0.68, 0.85, 1])
_EMPTIED = np.array([0, 0.4, 0.85, 1, 0.74, 0.34, 0.2, 0])
_BETWEEN = np.flatnonzero((_EMPTIED > 0) & (_EMPTIED < 1))
SIZE = MODES + len(_BETWEEN) * TIMED_MODES
HEART_UNKNOWNS = SIZE + 1

_STEPS = np.linspace(0, 1, 201)
_COURSES = np.column_stack(
    [
        PchipInterpolator(np.r_[_KNOTS[-2] - 1, _KNOTS, 1 + _KNOTS[1]], np.r_[ends[-2], ends, ends[1]])(_STEPS)
        for ends in (_EMPTIED, *TIMING_SD * np.eye(len(_KNOTS))[_BETWEEN])
    ]
)


def courses(phases: np.ndarray) -> np.ndarray:
    """(phase, course): the usual share of the contraction, then each departure from it."""
    within, step = np.modf(np.asarray(phases) % 1 * (len(_STEPS) - 1))
    step = np.minimum(step.astype(int), len(_STEPS) - 2)
    return _COURSES[step] + within[:, None] * (_COURSES[step + 1] - _COURSES[step])


def motion_weights(unknowns: np.ndarray, course: np.ndarray) -> np.ndarray:
    """(phase, MOTION_MODES)."""
    motion = course[:, :1] * unknowns[SHAPE_MODES:MODES]
    motion[:, :TIMED_MODES] += course[:, 1:] @ unknowns[MODES:SIZE].reshape(-1, TIMED_MODES)
    return motion


def mode_weights(unknowns: np.ndarray, course: np.ndarray) -> np.ndarray:
    """(phase, MODES)."""
    shape = np.broadcast_to(unknowns[:SHAPE_MODES], (len(course), SHAPE_MODES))
    return np.hstack([shape, motion_weights(unknowns, course)])


def size_of(model: SurfaceModel, unknowns: np.ndarray) -> float:
    """The heart frame's millimetres for each of the model's."""
    return float(np.exp(model.size_sd * unknowns[SIZE]))


def by_unknowns(by_mode: np.ndarray, course: np.ndarray, by_size: np.ndarray | float) -> np.ndarray:
    """Slopes (n, MODES), each at its own phase, and those by the size's unknown, as slopes (n, HEART_UNKNOWNS)."""
    motion, course = by_mode[:, SHAPE_MODES:], course.astype(by_mode.dtype)
    departures = (course[:, 1:, None] * motion[:, None, :TIMED_MODES]).reshape(-1, SIZE - MODES)
    by_size = np.full(len(by_mode), by_size, by_mode.dtype)
    return np.column_stack([by_mode[:, :SHAPE_MODES], motion * course[:, :1], departures, by_size])
