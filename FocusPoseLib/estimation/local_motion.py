"""Moves the fitted wall by what the traced borders say and the model's few modes of motion cannot.

Those modes are of whole hearts, so they spread one region's weakness over the rest of the wall.
"""

import numpy as np
from scipy.spatial.distance import cdist

from FocusPoseLib.anatomy.fields import distances_at
from FocusPoseLib.anatomy.lv_wall import Wall, segment_means
from FocusPoseLib.anatomy.motion import courses
from FocusPoseLib.anatomy.surface_model import Surface
from FocusPoseLib.estimation.fitted_figures import FittedFigures

# Chosen on validation exams with an akinetic region.
REACH_MM = 15.0  # of the bump about each segment's middle
MOTION_SD_MM = 3.5
STILL_SD_MM = 2.0  # of what a clip is off by all through the beat, as from its pose
OUTLIER_MM = 4.0


def _bumps(vertices: np.ndarray) -> np.ndarray:
    """(vertex, segment), scaled so that every vertex is equally free."""
    bumps = np.exp(-0.5 * cdist(vertices, segment_means(vertices), "sqeuclidean") / REACH_MM**2) + 1e-9
    return bumps / np.linalg.norm(bumps, axis=1, keepdims=True)


def _outside_mm(fields: np.ndarray, points: np.ndarray, phases: np.ndarray) -> np.ndarray:
    by_phase = distances_at(fields, np.broadcast_to(points, (len(fields), *points.shape)))
    within, step = np.modf(phases % 1 * len(fields))
    before, after = (by_phase[(step.astype(int) + later) % len(fields), np.arange(len(points))] for later in (0, 1))
    return before + within * (after - before)


def _further_out_mm(figures: FittedFigures, surface: Surface, vertices: np.ndarray) -> np.ndarray:
    """Of each vertex at end-systole; `vertices` are those of both key phases."""
    fit, bumps = figures.fit, _bumps(vertices[0])
    count = bumps.shape[1]
    precision, pull = np.eye(count) / MOTION_SD_MM**2, np.zeros(count)
    for clip, borders in fit.borders.items():
        if not len(own := borders[borders.surfaces == surface]):
            continue
        points, contraction = fit.borders_in_model(clip, borders.surfaces == surface), courses(own.phases)[:, :1]
        misses = _outside_mm(figures.heart.fields[surface], points, own.phases)
        at_rest, in_systole = (bumps[cdist(points, each, "sqeuclidean").argmin(axis=1)] for each in vertices)
        still = at_rest + contraction * (in_systole - at_rest)
        slopes = np.hstack([still * contraction, still])
        weighted = slopes.T * own.shares / (own.spreads_mm**2 + 0.25) / (1 + (misses / OUTLIER_MM) ** 2)
        hessian, gradient = weighted @ slopes, weighted @ misses
        # The clip's own still errors are eliminated.
        taken = np.linalg.solve(hessian[count:, count:] + np.eye(count) / STILL_SD_MM**2, hessian[count:, :count]).T
        precision += hessian[:count, :count] - taken @ hessian[count:, :count]
        pull += gradient[:count] - taken @ gradient[count:]
    return bumps @ np.linalg.solve(precision, pull)


def wall_as_traced(figures: FittedFigures) -> Wall:
    """At end-diastole and end-systole."""
    wall = figures.key_wall
    inner, outer = (
        vertices + np.multiply.outer((0, 1), wall.normals[1] * _further_out_mm(figures, surface, vertices)[:, None])
        for surface, vertices in ((Surface.LV_INNER, wall.inner), (Surface.LV_OUTER, wall.outer))
    )
    return Wall(inner, outer, wall.rays)
