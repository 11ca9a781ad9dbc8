"""Between masks and closed outlines, in (column, row) pixels. Slicer's own Python has no OpenCV to do it."""

import numpy as np
from scipy import ndimage


def main_piece(mask: np.ndarray) -> np.ndarray:
    """Its largest piece, with any holes filled."""
    piece = np.zeros(mask.shape, bool)
    rows, columns = (np.flatnonzero(mask.any(axis=axis)) for axis in (1, 0))
    if len(rows):
        box = np.s_[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
        pieces, _ = ndimage.label(np.pad(mask[box], 1))
        around, _ = ndimage.label(pieces != 1 + np.bincount(pieces.ravel())[1:].argmax())
        piece[box] = (around != around[0, 0])[1:-1, 1:-1]
    return piece


def outline_of(piece: np.ndarray) -> np.ndarray:
    """The middles of the pixel edges around a `main_piece`, clockwise on the screen. `filled` gives it back exactly."""
    padded = np.pad(piece, 1)
    width, flat = padded.shape[1], padded.ravel()
    following: dict[int, int] = {}  # a corner has the number of the pixel below and right of it
    for stride, along, onwards in ((width, 1, True), (1, width, False)):
        corners = np.flatnonzero(flat[stride:] != flat[:-stride]) + stride
        forwards = flat[corners] == onwards
        starts, ends = corners + along * ~forwards, corners + along * forwards
        following.update(zip(starts.tolist(), ends.tolist(), strict=True))
    path = [min(following)]
    for _ in following:
        path.append(following[path[-1]])
    points = np.column_stack(np.divmod(path, width)[::-1]) - 1.5
    return (points[1:] + points[:-1]) / 2


def filled(outline: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """The pixels whose centres it winds around."""
    start, end = outline, np.roll(outline, -1, axis=0)
    first, beyond = (
        np.ceil(limit(start[:, 1], end[:, 1])).clip(0, shape[0]).astype(int) for limit in (np.minimum, np.maximum)
    )
    counts = beyond - first
    edge = np.repeat(np.arange(len(outline)), counts)
    rows = first[edge] + np.arange(len(edge)) - (counts.cumsum() - counts)[edge]
    across, down = (end - start)[edge].T
    columns = np.ceil(start[edge, 0] + (rows - start[edge, 1]) * across / down).clip(0, shape[1]).astype(int)
    turns = np.zeros((shape[0], shape[1] + 1), np.int8)
    np.add.at(turns, (rows, columns), np.sign(down).astype(np.int8))
    return turns.cumsum(axis=1, dtype=np.int8)[:, :-1] != 0


def lengths_along(outline: np.ndarray) -> np.ndarray:
    """From its first point to each of the others and, last, all the way round."""
    return np.append(0, np.linalg.norm(np.roll(outline, -1, axis=0) - outline, axis=1).cumsum())


def values_around(values: np.ndarray, known: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Interpolates rows of `values` between places on a closed outline, given as shares of the way round."""
    return np.column_stack([np.interp(wanted, known, column, period=1) for column in values.T])


def evenly_spaced(outline: np.ndarray, count: int, offset: float = 0.0) -> np.ndarray:
    """`offset` is in gaps."""
    lengths = lengths_along(outline)
    return values_around(outline, lengths[:-1] / lengths[-1], (np.arange(count) + offset) / count)
