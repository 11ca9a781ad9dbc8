"""Looks for a clip's pose in a heart whose shape is known, from many starts.

The LV is nearly round, so planes on either side of its axis cut it alike, and a fit stays on the side that it starts
on. The other chambers tell the sides apart only when their shapes are known; with a free shape, this gains nothing.
"""

from collections.abc import Sequence

import numpy as np
from scipy.spatial.transform import Rotation

from FocusPoseLib.anatomy.motion import courses, mode_weights
from FocusPoseLib.anatomy.surface_model import Surface, SurfaceModel, neighbours
from FocusPoseLib.estimation.borders import Borders
from FocusPoseLib.estimation.fit_terms import CORRELATION_WIDENING, MODEL_SPREADS_MM, OUTLIER_SPREADS
from FocusPoseLib.geometry.pose import Pose, PoseBelief

# These are chosen on validation exams.
PHASES = 10
MOST_POINTS = 200
SLACKS = (3, 2, 1.5, 1, 1, 1)  # one for each step
STAYING = 1.0  # of chi-square, by which another pose must beat the present one
_STARTS = 1.2 * np.random.default_rng(0).normal(size=(12, 6))  # in SDs of the first belief, each taken both ways


def beating_field(model: SurfaceModel, heart: np.ndarray) -> np.ndarray:
    """Flat over (phase, Surface, grid point)."""
    return np.concatenate([model.field(each) for each in mode_weights(heart, courses(np.arange(PHASES) / PHASES))])


def likeliest_pose(
    field: np.ndarray, borders: Borders, trust: float, beliefs: Sequence[PoseBelief], present: Pose
) -> Pose:
    stride = max(len(borders) // MOST_POINTS, 1)
    borders = borders[::stride]
    points, shares = np.pad(borders.points, ((0, 0), (0, 1))), borders.shares * stride * trust / CORRELATION_WIDENING**2
    spreads = np.hypot(borders.spreads_mm, MODEL_SPREADS_MM[borders.surfaces])
    surfaces = borders.surfaces + len(Surface) * (np.round(borders.phases * PHASES).astype(int) % PHASES)
    offsets = np.vstack([np.zeros(6), _STARTS, -_STARTS]) @ np.linalg.cholesky(beliefs[0].covariance).T
    starts = [pose.inverse() for pose in (present, *map(beliefs[0].pose.offset_by, offsets))]
    rotations, origins = np.stack([each.rotation for each in starts]), np.stack([each.translation for each in starts])
    precisions = np.stack([np.linalg.inv(belief.covariance) for belief in beliefs])

    def strays() -> np.ndarray:
        """(belief, start, 6), as `Pose.offset_from` gives them."""
        believed = [belief.pose.inverse() for belief in beliefs]
        turns = [Rotation.from_matrix(rotations @ each.rotation.T).as_rotvec() for each in believed]
        return np.concatenate([turns, [origins - each.translation for each in believed]], axis=2)

    def linearised() -> tuple[np.ndarray, np.ndarray]:
        arms = points - origins[:, None]
        entries, weights, slopes = neighbours((arms @ rotations).reshape(-1, 3), np.tile(surfaces, len(starts)))
        around = field[entries]
        normals = (around[:, None] @ slopes).reshape(arms.shape) @ rotations.swapaxes(1, 2)
        jacobians = np.concatenate([np.cross(normals, arms), -normals], axis=2) / spreads[:, None]
        return (around * weights).sum(axis=1).reshape(len(starts), -1) / spreads, jacobians

    for slack in SLACKS:
        residuals, jacobians = linearised()
        weighted = jacobians.swapaxes(1, 2) * (shares / (1 + (residuals / (slack * OUTLIER_SPREADS)) ** 2))[:, None]
        gradients = weighted @ residuals[..., None] + (strays() @ precisions).sum(axis=0)[..., None]
        steps = -np.linalg.solve(weighted @ jacobians + precisions.sum(axis=0), gradients)[..., 0]
        rotations, origins = Rotation.from_rotvec(steps[:, :3]).as_matrix() @ rotations, origins + steps[:, 3:]
    costs = OUTLIER_SPREADS**2 * np.log1p((linearised()[0] / OUTLIER_SPREADS) ** 2) @ shares
    costs += (strays() @ precisions * strays()).sum(axis=(0, 2))
    costs[0] -= STAYING
    return Pose(rotations[costs.argmin()], origins[costs.argmin()]).inverse()
