"""Reads a green or cyan ECG off the screen, and times it by the cursor that runs along it.

The constants are by judgement, from the looks of Philips and GE exports.
"""

from itertools import pairwise

import numpy as np
from scipy import ndimage

from FocusPoseLib.reading.formats.grey import Decoder

MOST_FRAMES = 600
_SAMPLES = 5
_SHORTEST = 0.1  # of the screen's width
_THICKEST = 0.015  # of the screen's height
_GREENER = 12  # levels, than red
_CHANGE = 40  # levels; compression changes less
_STEADY_SHARE = 0.7  # of the cursor's steps are like its usual one
_BEHIND = 4  # frames, by when the cursor has cleared what it covered

Box = tuple[slice, slice]


def _ink(screen: np.ndarray) -> np.ndarray:
    """How much greener than red each pixel is, or 0."""
    red, green, blue = np.moveaxis(screen[..., :3].astype(np.int16), -1, 0)
    return (green - red) * ((green > red + _GREENER) & (green > blue - _GREENER))


def _band(inks: np.ndarray) -> Box | None:
    """Around the longest thin line in the lower half."""
    rows, columns = inks.shape[1:]
    labels, _ = ndimage.label(ndimage.maximum_filter(inks.any(axis=0), (5, 11)))
    boxes = [box for box in ndimage.find_objects(labels) if box[0].start > rows / 2]
    for box in sorted(boxes, key=lambda box: box[1].start - box[1].stop):
        thickness = inks[(slice(None), *box)].sum(axis=1)
        if box[1].stop - box[1].start > _SHORTEST * columns and np.median(thickness[thickness > 0]) < _THICKEST * rows:
            return slice(max(box[0].start - rows // 50, 0), box[0].stop + rows // 50), box[1]
    return None


def _cursor(lights: np.ndarray) -> tuple[np.ndarray, float] | None:
    """Its column in each frame, and its step. The screen changes from where the cursor was to where it goes."""
    changes = np.array([(np.abs(b - a) > _CHANGE).sum(axis=0) for a, b in pairwise(lights)])
    strong = changes >= np.maximum(changes.max(axis=1, keepdims=True) / 2, 1)
    moving = np.flatnonzero(strong.any(axis=1))
    if len(moving) < 4:
        return None
    columns = strong[moving].argmax(axis=1).astype(float)
    steps = np.diff(columns) / np.diff(moving)
    usual = (steps >= 0) & (steps <= 2.5 * max(np.median(steps), 1))
    if usual.mean() < _STEADY_SHARE or not np.median(steps) > 0:
        return None
    step = float(steps[usual].mean())
    for index in np.flatnonzero(~usual) + 1:  # as it jumps back to the start, the first change is where it lands
        columns[index] = columns[index - 1] + step if index == 1 or usual[index - 2] else columns[index]
    before = (np.searchsorted(moving, np.arange(len(lights)), "right") - 1).clip(0)
    return columns[before] + step * (np.arange(len(lights)) - moving[before]), step


def _heights(ink: np.ndarray) -> np.ndarray:
    """The middle of the ink in each column, or NaN."""
    weights = ink.astype(float) ** 2
    with np.errstate(invalid="ignore"):
        return -(np.arange(len(ink)) @ weights) / weights.sum(axis=0)


def screen_ecg(screens: Decoder, frame_count: int, sector: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    """The frames, with fractions, and the trace's height at each. None for one that scrolls or has no cursor."""
    count = min(frame_count, MOST_FRAMES)
    samples = list(screens(np.unique(np.linspace(0, count - 1, _SAMPLES).astype(int)).tolist()))
    if samples[0].ndim < 3 or (band := _band(np.array([_ink(sample) > 0 for sample in samples]))) is None:
        return None
    strips = [screen[band].copy() for screen in screens(range(count))]
    inks = [_ink(strip) for strip in strips]
    lights = np.where(sector[band], 255 * (np.array(inks) > _CHANGE), np.array(strips)[..., :3].max(axis=-1))
    if count < 2 or (cursor := _cursor(lights.astype(np.int16))) is None:
        return None
    columns, step = cursor
    shares, values = np.linspace(0, 1, int(step) + 1, endpoint=False), []
    for frame, column in enumerate(columns):
        heights = _heights(inks[min(frame + _BEHIND, count - 1)])
        values.append(np.append(heights, np.nan)[np.round(column + step * shares).astype(int).clip(0, len(heights))])
    return (np.arange(count)[:, None] + shares).ravel(), np.concatenate(values)
