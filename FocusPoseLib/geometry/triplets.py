"""The triplet equations of Freitas et al.: three planes meet in one point, which each image shows."""

from collections.abc import Mapping
from itertools import combinations

import numpy as np
from scipy.optimize import least_squares
from scipy.spatial.transform import Rotation

from FocusPoseLib.errors import InputError
from FocusPoseLib.geometry.lines import meeting_point
from FocusPoseLib.geometry.pose import Pose
from FocusPoseLib.geometry.views import PAPER_VIEWS, REFERENCE_VIEW, Pair

Triplet = tuple[str, str, str]
ALL_TRIPLETS: tuple[Triplet, ...] = tuple(combinations(PAPER_VIEWS, 3))
# The worst on validation exams that leave every pose fixed; `focuspose evaluate triplet-choice` ranks them.
LEFT_OUT: tuple[Triplet, ...] = (("A4C", "A2C", "PLAX"), ("A2C", "PLAX", "SX"), ("A4C", "PSAX", "SX"))
OUTLIER_MM = 5.0  # by judgement: a few times the error of a point from two sound lines


def triplet_points(triplet: Triplet, lines: Mapping[Pair, np.ndarray]) -> np.ndarray:
    """(3, 2): the triplet's common point in each of its images."""
    return np.stack([meeting_point(*(lines[view, other] for other in triplet if other != view)) for view in triplet])


def solve_triplets(lines: Mapping[Pair, np.ndarray], start: Mapping[str, Pose]) -> dict[str, Pose]:
    """Solves by least squares from `start`, with the reference view held where `start` has it."""
    used = [triplet for triplet in ALL_TRIPLETS if triplet not in LEFT_OUT]
    missing = {(view, other) for triplet in used for view in triplet for other in triplet if view != other} - set(lines)
    if missing:
        raise InputError(
            "The triplets method needs a line for " + ", ".join(f"{other} in {view}" for view, other in sorted(missing))
        )
    points = [triplet_points(triplet, lines) for triplet in used]
    free = [view for view in PAPER_VIEWS if view != REFERENCE_VIEW]

    def poses_at(unknowns: np.ndarray) -> dict[str, Pose]:
        rows = unknowns.reshape(-1, 6)
        turns = Rotation.from_rotvec(rows[:, :3]).as_matrix()
        return dict(start) | {
            view: start[view] @ Pose(turned, row[3:]) for view, turned, row in zip(free, turns, rows, strict=True)
        }

    def gaps(unknowns: np.ndarray) -> np.ndarray:
        poses = poses_at(unknowns)
        placed = np.array(
            [
                [poses[view].apply(point) for view, point in zip(triplet, seen, strict=True)]
                for triplet, seen in zip(used, points, strict=True)
            ]
        )
        return (placed - np.roll(placed, 1, axis=1)).ravel()

    # Nearly parallel lines put a point far off, and without a robust loss that one point decides the poses.
    scales = np.tile([0.1] * 3 + [5.0] * 3, len(free))
    fit = least_squares(gaps, 0 * scales, loss="cauchy", f_scale=OUTLIER_MM, x_scale=scales, ftol=1e-4, max_nfev=100)
    # The robust loss has false minima even for exact lines, so the plain solution competes under the same loss.
    plain = least_squares(gaps, 0 * scales, x_scale=scales, ftol=1e-4, max_nfev=30)
    return poses_at(min(fit.x, plain.x, key=lambda unknowns: np.log1p((gaps(unknowns) / OUTLIER_MM) ** 2).sum()))
