"""Fits one LV, inner and outer, to the borders of all posed views.

The poses are unknowns too, held by the solver's covariance, so a misplaced view moves instead of denting the surface.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy.linalg import block_diag

from FocusPoseLib.anatomy.ventricle_model import neighbours, ventricle_model
from FocusPoseLib.geometry.pose import Pose
from FocusPoseLib.geometry.solver import Solution
from FocusPoseLib.measure.borders import Borders

# Neighbouring points err together, so each counts for less than a border's own accuracy would suggest.
POINT_SPREAD_MM = 3.0
OUTLIER_MM = 3.0
SHAPE_FREEDOM = 1.3  # the model is made from few hearts; real ones vary more
STEPS = 7
PROBE_MM = 0.75


@dataclass(frozen=True)
class SurfaceFit:
    diastole: np.ndarray  # (surface, direction) log radii
    systole: np.ndarray | None
    solution: Solution  # the poses that fit best
    covariance: np.ndarray  # of the shape weights, then the motion weights
    misses_mm: dict[str, float]  # per view, the median distance from its borders to the surface


def _distances(
    points: np.ndarray, surfaces: np.ndarray, log_radii: np.ndarray, modes: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each point's distance outside its surface, the surface's normal there, and the distance's slope by mode."""
    probes = points + np.vstack([np.zeros(3), np.eye(3), -np.eye(3)])[:, None] * PROBE_MM
    own, indices, weights = neighbours(probes)
    # Beyond the surface by this share of the radius: unlike the log, it stays near a true distance.
    beyond = np.exp(own - (log_radii[surfaces[:, None], indices] * weights).sum(axis=-1)) - 1
    gradient = (beyond[1:4] - beyond[4:]).T / (2 * PROBE_MM)
    steepness = np.linalg.norm(gradient, axis=1) + 1e-9
    by_mode = np.einsum("pn,pnm->pm", weights[0], modes[surfaces[:, None], indices[0]])
    return beyond[0] / steepness, gradient / steepness[:, None], -by_mode * ((beyond[0] + 1) / steepness)[:, None]


def _weights(distances: np.ndarray, step: int) -> np.ndarray:
    reach = OUTLIER_MM * max(3 - step, 1)  # at first, every point is far from the mean shape
    return 1 / (1 + (distances / reach) ** 2) / POINT_SPREAD_MM**2


def fit_surfaces(
    solution: Solution, diastole: Mapping[str, Borders], systole: Mapping[str, Borders], trust: Mapping[str, float]
) -> SurfaceFit:
    """`trust`, from 0 to 1, weights each view. End-systole is fitted as a change from end-diastole."""
    model, views = ventricle_model(), list(solution.poses)
    modes = np.concatenate([model.shape_modes, model.motion_modes], axis=2) * SHAPE_FREEDOM
    shapes, weights_end = model.shape_modes.shape[2], modes.shape[2]
    precision = block_diag(np.eye(weights_end), np.linalg.inv(solution.covariance))
    unknowns = np.zeros(len(precision))

    def current() -> tuple[np.ndarray, np.ndarray, dict[str, Pose]]:
        offsets = unknowns[weights_end:].reshape(-1, 6)
        poses = {view: solution.poses[view].offset_by(offset) for view, offset in zip(views, offsets, strict=True)}
        return model.mean + modes[..., :shapes] @ unknowns[:shapes], model.mean + modes @ unknowns[:weights_end], poses

    misses = {}
    for step in range(STEPS):
        *surfaces, poses = current()
        hessian, gradient = precision.copy(), precision @ unknowns
        for borders_by_view, log_radii, used in zip((diastole, systole), surfaces, (shapes, weights_end), strict=True):
            for view, borders in borders_by_view.items():
                points = poses[view].apply(borders.points)
                distances, normals, by_mode = _distances(points, borders.surfaces, log_radii, modes[..., :used])
                normals, arms = normals @ poses[view].rotation, points @ poses[view].rotation
                jacobian = np.hstack([by_mode, np.cross(normals, arms), -normals])
                columns = np.concatenate([np.arange(used), weights_end + 6 * views.index(view) + np.arange(6)])
                weighted = jacobian.T * _weights(distances, step) * trust[view]
                hessian[np.ix_(columns, columns)] += weighted @ jacobian
                gradient[columns] += weighted @ distances
                if borders_by_view is diastole:
                    misses[view] = float(np.median(np.abs(distances)))
        unknowns = unknowns - np.linalg.solve(hessian, gradient)
    at_diastole, at_systole, poses = current()
    covariance = np.linalg.inv(hessian)
    refined = Solution(poses, covariance[weights_end:, weights_end:])
    return SurfaceFit(
        at_diastole,
        at_systole if systole else None,
        refined,
        covariance[:weights_end, :weights_end] * SHAPE_FREEDOM**2,
        misses,
    )


def fit_phase(fit: SurfaceFit, borders_by_view: Mapping[str, Borders], trust: Mapping[str, float]) -> np.ndarray:
    """The log radii at another phase, with the shape and poses held."""
    modes = ventricle_model().motion_modes * SHAPE_FREEDOM
    points = np.concatenate(
        [fit.solution.poses[view].apply(borders.points) for view, borders in borders_by_view.items()]
    )
    surfaces = np.concatenate([borders.surfaces for borders in borders_by_view.values()])
    trusts = np.concatenate([np.full(len(borders.points), trust[view]) for view, borders in borders_by_view.items()])
    motion = np.zeros(modes.shape[2])
    for step in range(4):
        distances, _, by_mode = _distances(points, surfaces, fit.diastole + modes @ motion, modes)
        weighted = by_mode.T * _weights(distances, step) * trusts
        motion -= np.linalg.solve(np.eye(len(motion)) + weighted @ by_mode, motion + weighted @ distances)
    return fit.diastole + modes @ motion
