"""Which parts of a screen are lit by tissue rather than by background, borders, bars and marks."""

import numpy as np
from scipy import ndimage

from .blocks import grow, pool, shrink

Box = tuple[slice, slice]

LIT = 4  # grey levels above the background; compression noise stays below it
_BORDER_ROUNDS = 3


def content_box(image: np.ndarray) -> Box:
    """The image less any padding and frames of plain colour."""
    top, left, (bottom, right) = 0, 0, image.shape
    for _ in range(_BORDER_ROUNDS):
        part = image[top:bottom, left:right]
        varied = np.abs(part.astype(np.int16) - part[0, 0]) > LIT
        rows, columns = np.flatnonzero(varied.any(axis=1)), np.flatnonzero(varied.any(axis=0))
        if rows.size == 0:
            break
        box = (top + rows[0], top + rows[-1] + 1, left + columns[0], left + columns[-1] + 1)
        if box == (top, bottom, left, right):
            break
        top, bottom, left, right = box
    return slice(int(top), int(bottom)), slice(int(left), int(right))


def contrast_to_background(image: np.ndarray) -> np.ndarray:
    """How far each pixel is from the screen's background, which need not be black. Padding counts as background."""
    box = content_box(image[::4, ::4])
    coarse = image[::4, ::4][box]
    margin = max(1, coarse.shape[1] // 4)
    flanks = np.hstack([coarse[:, :margin], coarse[:, -margin:]])
    flat = flanks[1:][flanks[1:] == flanks[:-1]]
    counts = np.bincount(flat, minlength=1)
    background = np.uint8(counts.argmax() if counts.max() > 0.1 * flanks.size else 0)
    dark = background < 64  # a dark screen may have a still darker viewport, which is no more tissue than it is
    contrast = np.maximum(image, background) - (background if dark else np.minimum(image, background))
    if abs(int(image[0, 0]) - int(background)) <= LIT:
        return contrast
    inside = tuple(slice(4 * side.start, 4 * side.stop - 3) for side in box)
    unpadded = np.zeros_like(contrast)
    unpadded[inside] = contrast[inside]
    return unpadded


def tissue_blocks(lit: np.ndarray, block: int) -> np.ndarray:
    """Blocks of the large, solid, lit shapes, with pinholes closed."""
    solid = pool(lit.view(np.uint8), block, np.add) > block * block // 2
    solid = grow(shrink(solid, 1, 1), 1, 1)
    labels, count = ndimage.label(solid)
    if count == 0:
        return solid
    areas = np.bincount(labels.ravel())
    areas[0] = 0
    boxes = ndimage.find_objects(labels)
    is_bar = np.array([False] + [_is_bar(labels[box].shape, area) for box, area in zip(boxes, areas[1:], strict=True)])
    areas[is_bar] = 0
    return (areas > 0.004 * areas.max())[labels]


def _is_bar(shape: tuple[int, ...], area: int) -> bool:
    """A grey scale, a banner or a tool bar."""
    return max(shape) > 5 * min(shape) and area > 0.6 * shape[0] * shape[1]
