"""Burned-in text and traces, also where they lie over tissue.

The beam is several pixels wide, so echoes never change abruptly along a row. Letters do, again and again.
"""

import numpy as np
from scipy import ndimage

from .blocks import grow, pool, shrink

_STEP = 70  # grey levels within two pixels
_STEP_TO_WHITE = 40  # white text stands out less from bright tissue
_WHITE = 240
_INK = 140
_MIN_STROKES = 4  # edges along one row of a word


def text_blocks(steady: np.ndarray, block: int) -> np.ndarray:
    """Blocks in the bounding box of a word. `steady` is what every frame shows: the minimum over frames."""
    before, after = steady[:, :-2], steady[:, 2:]
    bright = np.maximum(before, after)
    step = bright - np.minimum(before, after)
    sharp = ((step >= _STEP) & (bright >= _INK)) | ((step >= _STEP_TO_WHITE) & (bright >= _WHITE))
    rising, falling = (_upright(sharp & side) for side in (after > before, after < before))
    strokes = np.pad(rising | falling, ((1, 1), (1, 1)))
    stroke_blocks = pool(strokes, block, np.logical_or)
    text = np.zeros_like(stroke_blocks)
    labels, _ = ndimage.label(grow(stroke_blocks, 0, 3))
    for rows, columns in ndimage.find_objects(labels):
        if rows.stop - rows.start < 2 or columns.stop - columns.start < 9:
            continue
        window = np.s_[rows.start * block : rows.stop * block, columns.start * block : columns.stop * block]
        starts = sum((side[window][:, 1:] & ~side[window][:, :-1]).sum(axis=1) for side in (rising, falling))
        crowded = np.flatnonzero(np.asarray(starts) >= _MIN_STROKES)
        if crowded.size >= 4:
            text[rows, columns] = True
    return grow(text, 1, 0)


def trace_blocks(steady: np.ndarray, outside: np.ndarray, block: int) -> np.ndarray:
    """Blocks on thin bright lines, such as an ECG, that run into the sector from the blocks outside it."""
    reach = max(2, block - 1)
    centre = steady[reach:-reach, reach:-reach]
    above_and_below = np.maximum(steady[: -2 * reach, reach:-reach], steady[2 * reach :, reach:-reach])
    either_side = np.maximum(steady[reach:-reach, : -2 * reach], steady[reach:-reach, 2 * reach :])
    around = np.minimum(np.minimum(above_and_below, either_side), centre)
    ridges = pool(np.pad((centre - around >= _STEP) & (centre >= _INK), reach), block, np.logical_or)
    labels, count = ndimage.label(ridges, np.ones((3, 3)))
    is_trace = np.bincount(labels[shrink(outside, 1, 1)], minlength=count + 1) >= 3
    is_trace[0] = False
    return is_trace[labels]


def _upright(edges: np.ndarray) -> np.ndarray:
    return edges[:-2] & edges[1:-1] & edges[2:]
