"""The part of the screen that is ultrasound, and where the probe is."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from .annotations import text_blocks, trace_blocks
from .blocks import grow, pool, unpool
from .fan import Sides, sharpen_sides, vote_for_arc, vote_for_sides
from .foreground import LIT, contrast_to_background, tissue_blocks

_BLOCKS_PER_SIDE = 200
_MIN_SUPPORT = 0.3  # rows of straight outline, per row of tissue, that make a fan
_FLIP_GAIN = 1.2  # the probe is seldom at the bottom
_MIN_CUT = 0.08  # of the tissue's extent: a straight end this long is the viewport's edge


@dataclass(frozen=True, eq=False)
class Sector:
    mask: np.ndarray  # bool, rows x columns; empty for a blank picture
    origin_px: tuple[float, float]  # (x, y) of the fan's apex, which may lie outside the image
    depth_px: float  # rows from the origin to the far edge
    probe_at_bottom: bool
    is_fan: bool  # if not, the mask is the picture less any text, and the origin its top centre


def find_sector(frames: np.ndarray, pixel_aspect: float | None = None, coloured: np.ndarray | None = None) -> Sector:
    """From a few uint8 frames (n, rows, columns) of one clip.

    `pixel_aspect` is a pixel's height over its width; `coloured` marks coloured overlays that the frames lack.
    """
    brightest, steady = frames.max(axis=0), frames.min(axis=0)
    if coloured is not None:
        steady[coloured] = 255
    block = int(np.clip(round(np.sqrt(brightest.size) / _BLOCKS_PER_SIDE), 1, 15))
    mark_block = max(2, block)
    text = unpool(text_blocks(steady, mark_block), mark_block, steady.shape)
    contrast = contrast_to_background(brightest)
    tissue = tissue_blocks((contrast > LIT) & ~text, block)
    sector = _fan(contrast, tissue, block, pixel_aspect or 1.0) or _picture(tissue, block, steady.shape)
    traces = trace_blocks(steady, ~pool(sector.mask, mark_block, np.logical_or), mark_block)
    sector.mask[text | unpool(traces, mark_block, steady.shape)] = False
    return sector


def _fan(contrast: np.ndarray, tissue: np.ndarray, block: int, aspect: float) -> Sector | None:
    if not tissue.any():
        return None
    sides, inverted = vote_for_sides(tissue), vote_for_sides(tissue[::-1])
    at_bottom = bool(inverted.support > _FLIP_GAIN * sides.support)
    rows = contrast.shape[0]
    if at_bottom:
        contrast = np.pad(contrast[::-1], ((-rows % block, 0), (0, 0)))  # the overhang of the last blocks comes first
        sides, tissue = inverted, tissue[::-1]
    if sides.support < _MIN_SUPPORT * tissue.any(axis=1).sum():
        return None
    tissue = _within(sides, tissue)
    if not tissue.any():
        return None
    depth, aspect = vote_for_arc(tissue, sides, aspect)
    far_row = (sides.y + depth + 0.5) * block - 0.5
    top, bottom, left, right = (block * end for end in _viewport(tissue))
    sides = sharpen_sides(sides.in_pixels(block), contrast, block)
    mask = _fan_mask(sides, far_row - sides.y, aspect, contrast.shape)
    if (contrast[: max(0, top - 2 * block)][mask[: max(0, top - 2 * block)]] > 10 * LIT).any():
        mask[:top] = False  # the tip is cropped, and what lies above it is not tissue
    mask[bottom:] = mask[:, :left] = mask[:, right:] = False
    origin_row = contrast.shape[0] - 1 - sides.y if at_bottom else sides.y
    mask = mask[::-1][:rows].copy() if at_bottom else mask
    return Sector(mask, (float(sides.x), float(origin_row)), float(far_row - sides.y), at_bottom, is_fan=True)


def _within(sides: Sides, tissue: np.ndarray) -> np.ndarray:
    """The tissue between the sides, less banners across the tip and shapes that lie apart below the fan."""
    left, right = sides.columns_at(np.arange(tissue.shape[0])[:, None])
    columns = np.arange(tissue.shape[1])
    between = (columns >= left - 1) & (columns <= right + 1)
    beside = tissue & ~between & (columns >= left - 12) & (columns <= right + 12)
    is_banner = beside.sum(axis=1) >= 20
    is_banner[int(np.average(np.arange(len(tissue)), weights=tissue.sum(axis=1))) :] = False
    kept = tissue & between & ~is_banner[:, None]
    labels, count = ndimage.label(grow(kept, 2, 2))
    areas = np.bincount(labels[kept], minlength=count + 1)
    if count == 0:
        return kept
    last_row = np.flatnonzero((areas > 0.2 * areas.max())[labels].any(axis=1))[-1]
    kept[last_row + 1 :] = False
    return kept


def _viewport(tissue: np.ndarray) -> tuple[int, int, int, int]:
    """The tissue's first row; then the bottom, left and right, where the screen cuts the fan off straight."""
    rows, columns = np.flatnonzero(tissue.any(axis=1)), np.flatnonzero(tissue.any(axis=0))
    return (
        rows[0],
        rows[-1] + 1 if tissue[rows[-1]].sum() > _MIN_CUT * columns.size else tissue.shape[0],
        columns[0] if tissue[:, columns[0]].sum() > _MIN_CUT * rows.size else 0,
        columns[-1] + 1 if tissue[:, columns[-1]].sum() > _MIN_CUT * rows.size else tissue.shape[1],
    )


def _fan_mask(sides: Sides, depth: float, aspect: float, shape: tuple[int, ...]) -> np.ndarray:
    rows = np.arange(shape[0])
    left, right = sides.columns_at(rows)
    half_chord = aspect * np.sqrt((depth**2 - (rows - sides.y) ** 2).clip(0)) - 1e-6
    first = np.ceil(np.maximum(left, sides.x - half_chord)).clip(-1, shape[1]).astype(np.int16)
    last = np.floor(np.minimum(right, sides.x + half_chord)).clip(-1, shape[1]).astype(np.int16)
    columns = np.arange(shape[1], dtype=np.int16)
    return (columns >= first[:, None]) & (columns <= last[:, None])


def _picture(tissue: np.ndarray, block: int, shape: tuple[int, ...]) -> Sector:
    mask = np.zeros(shape, dtype=bool)
    labels, count = ndimage.label(tissue)
    if count == 0:
        return Sector(mask, ((shape[1] - 1) / 2, 0.0), float(shape[0]), probe_at_bottom=False, is_fan=False)
    areas = np.bincount(labels[tissue])
    [box] = ndimage.find_objects((areas > 0.1 * areas.max())[labels].view(np.uint8))
    (top, bottom), (left, right) = ((s.start * block, min(s.stop * block, n)) for s, n in zip(box, shape, strict=True))
    mask[top:bottom, left:right] = True
    return Sector(mask, ((left + right - 1) / 2, float(top)), float(bottom - top), probe_at_bottom=False, is_fan=False)
