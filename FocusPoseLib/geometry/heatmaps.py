"""How unsure the crossing of two solved planes is, as a number and as a heatmap."""

import numpy as np

from FocusPoseLib.geometry.coordinates import OnGrid, PixelGrid
from FocusPoseLib.geometry.lines import beyond, distances_to
from FocusPoseLib.geometry.solver import FLATTEST_CROSSING, Solution
from FocusPoseLib.geometry.views import Pair

HEATMAP_PIXELS = 64
HALF_CONFIDENCE_MM = 8.0  # by judgement; it sets how a line is shown
WIDEST_RIDGE_MM = 10.0  # a wider one would fill the sector, and have no direction


def crossing_spread(solution: Solution, pair: Pair, point: np.ndarray) -> float:
    """The SD of the line's place at a point of it, within the image of `pair[0]`."""
    own, other = (solution.poses[view] for view in pair)
    in_heart, slopes = own.apply(point), []
    for pose in (own, other):
        normal, arm = other.normal @ pose.rotation, in_heart @ pose.rotation
        slopes.append(np.concatenate([np.cross(normal, arm), -normal]))
    rows = [6 * list(solution.poses).index(view) + row for view in pair for row in range(6)]
    slope = np.concatenate([slopes[0], -slopes[1]])
    squared_sine = 1 - (own.normal @ other.normal) ** 2 + FLATTEST_CROSSING**2
    return float(np.sqrt(slope @ solution.covariance[np.ix_(rows, rows)] @ slope / squared_sine))


def line_confidence(spread_mm: float) -> float:
    return 1 / (1 + (spread_mm / HALF_CONFIDENCE_MM) ** 2)


def crossing_heatmap(image: PixelGrid, outline: np.ndarray, line: np.ndarray | None, spread_mm: float) -> OnGrid:
    """uint8 on square cells over the image: a ridge as wide as the line is unsure, and as high as it is confident."""
    step = float(np.max(np.multiply(image.shape[::-1], image.spacing))) / HEATMAP_PIXELS
    origin = (HEATMAP_PIXELS - 1) / 2 - image.to_mm(image.centre_px) / step
    grid = PixelGrid((HEATMAP_PIXELS, HEATMAP_PIXELS), (step, step), (float(origin[0]), float(origin[1])))
    if line is None:
        return OnGrid(np.zeros(grid.shape, np.uint8), grid)
    points = grid.all_mm()
    ridge = np.exp(-0.5 * (distances_to(line, points) / np.clip(spread_mm / 2, step, WIDEST_RIDGE_MM)) ** 2)
    inside = beyond(outline, points) <= 0
    return OnGrid((255 * line_confidence(spread_mm) * ridge * inside).round().astype(np.uint8), grid)
