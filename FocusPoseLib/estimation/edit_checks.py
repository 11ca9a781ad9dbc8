"""Turns what a person passes as a correction into arrays, or says what is wrong with it."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from FocusPoseLib.anatomy.labels import Contour
from FocusPoseLib.errors import InputError
from FocusPoseLib.geometry.coordinates import PixelGrid
from FocusPoseLib.inference.records import HAND_LANDMARKS

SHORTEST_LINE_PX = 2.0  # closer points, such as those of a double click, give no direction
MOST_BORDER_POINTS = 2000  # one for every pixel of a whole traced border
BEYOND_IMAGE = 0.1  # of its size: an apex or an atrium's roof may lie just outside


def _numbers(points: ArrayLike) -> np.ndarray:
    """Anything but finite numbers comes back in a shape that no check accepts."""
    try:
        array = np.array(points, float)
    except (TypeError, ValueError):
        return np.array(np.nan)
    return array if (np.abs(array) < 1e6).all() else np.array(np.nan)


def checked_points(points: ArrayLike, count: int, what: str) -> np.ndarray:
    array = _numbers(points)
    if array.shape != (count, 2):
        raise InputError(f"{what} must be {count} points, each a column and a row")
    return array


def checked_line(points: ArrayLike) -> np.ndarray:
    line = checked_points(points, 2, "A line")
    if np.linalg.norm(line[1] - line[0]) < SHORTEST_LINE_PX:
        raise InputError("A line's two points must be apart")
    return line


def checked_labels(labels: ArrayLike, view: str, grid: PixelGrid) -> np.ndarray:
    array = np.asarray(labels)
    if array.shape != grid.shape:
        raise InputError(f"Contours of {view} must have its image's rows and columns")
    if not np.isin(array, list(Contour)).all():
        raise InputError(f"Contours of {view} must hold only the labels 0 to {max(Contour):d}")
    return array.astype(np.uint8)


def reach_of(grid: PixelGrid) -> tuple[np.ndarray, np.ndarray]:
    """The lowest and highest (column, row) at which a point may be set."""
    half = np.array(grid.shape[::-1]) * (0.5 + BEYOND_IMAGE)
    return grid.centre_px - half, grid.centre_px + half


def _in_image(points: np.ndarray, view: str, grid: PixelGrid) -> np.ndarray:
    low, high = reach_of(grid)
    for column, row in points[((points < low) | (points > high)).any(axis=1)]:
        rows, columns = grid.shape
        raise InputError(
            f"Column {column:g}, row {row:g} is outside {view}, which has {columns} columns and {rows} rows"
        )
    return points


def checked_border_points(points: ArrayLike | None, view: str, grid: PixelGrid) -> np.ndarray | None:
    """None if there are none."""
    if points is None or not (array := _numbers(points)).size:
        return None
    if array.ndim != 2 or array.shape[1] != 2:
        raise InputError("Border points must be a list of points, each a column and a row")
    if len(array) > MOST_BORDER_POINTS:
        raise InputError(f"A border takes at most {MOST_BORDER_POINTS} points, not {len(array)}")
    return _in_image(array, view, grid)


def merged_landmarks(
    before: Mapping[str, np.ndarray], changes: Mapping[str, ArrayLike | None], view: str, grid: PixelGrid
) -> dict[str, np.ndarray]:
    if not isinstance(changes, Mapping):
        raise InputError("Landmarks must map each name to a column and a row")
    merged = dict(before)
    for name, point in changes.items():
        if name not in HAND_LANDMARKS:
            raise InputError(f"There is no landmark {name!r}; the names are {', '.join(HAND_LANDMARKS)}")
        if point is None:
            merged.pop(name, None)
        elif (array := _numbers(point)).shape == (2,):
            merged[name] = _in_image(array[None], view, grid)[0]
        else:
            raise InputError(f"{name} must be one point, a column and a row")
    return merged
