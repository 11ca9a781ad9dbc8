"""Finds burned-in text, also over tissue, with a small network that runs on NumPy alone.

Thresholds on sharp edges cannot tell grey letters from a handheld's fine speckle. `training/lettering.py` trains it.
"""

from functools import cache

import numpy as np
from numpy.lib.stride_tricks import as_strided
from scipy import ndimage

from FocusPoseLib.reading.sector.blocks import grow, pool, unpool
from FocusPoseLib.resources import MODELS

WEIGHTS = MODELS / "lettering.npz"
# Each convolution's kernel, stride, dilation and channels. All but the last are followed by a ReLU.
LAYERS = ((4, 2, 1, 12), (3, 2, 1, 16), (3, 2, 1, 24), (3, 1, 1, 24), (3, 1, 2, 16), (1, 1, 1, 1))
CELL = 8  # pixels a side for each answer

_LARGEST_SCREEN = 1_100_000  # pixels; a larger one has larger letters, and is reduced
_SURE, _POSSIBLE = 1.0, -1.0  # log odds
_FEWEST_SURE_CELLS = 2
_STRIP_ROWS = 8
_PASSING_SHARPNESS = 1.4  # of the usual at that place


def text_mask(image: np.ndarray) -> np.ndarray:
    """The pixels on and around letters in a picture whose white is 255."""
    factor = int(np.ceil(np.sqrt(image.size / _LARGEST_SCREEN)))
    reduced = image if factor == 1 else pool(image.astype(np.float32), factor, np.add) / factor**2
    odds, of_large_letters = text_odds(reduced), text_odds(pool(reduced.astype(np.float32), 2, np.add) / 4)
    odds += unpool(of_large_letters - _SURE, 2, odds.shape).clip(0, 2)
    labels, count = ndimage.label(odds > _POSSIBLE, np.ones((3, 3)))
    is_text = np.bincount(labels[odds > _SURE], minlength=count + 1) >= _FEWEST_SURE_CELLS
    halves = is_text[labels].repeat(2, axis=0).repeat(2, axis=1)
    return unpool(grow(halves, 1, 1), factor * CELL // 2, image.shape)


def text_odds(image: np.ndarray) -> np.ndarray:
    """The log odds that each cell shows text."""
    padded = np.pad(image, [(0, -length % CELL) for length in image.shape], mode="edge")
    features = np.divide(padded, 128, dtype=np.float32)[..., None]
    for number, (kernel, stride, dilation, _) in enumerate(LAYERS):
        margin = dilation * (kernel - 1) // 2
        shape = (features.shape[0] // stride, features.shape[1] // stride, kernel, kernel, features.shape[2])
        features = np.pad(features, ((margin, margin), (margin, margin), (0, 0)), "constant" if number else "edge")
        down, across, channel = features.strides
        windows = as_strided(
            features, shape, (stride * down, stride * across, dilation * down, dilation * across, channel)
        )
        features = _weighed(windows, _weights()[number], is_last=number == len(LAYERS) - 1)
    return features[..., 0]


def _weighed(windows: np.ndarray, weights: np.ndarray, is_last: bool) -> np.ndarray:
    """One layer's output. Copying the windows is what takes the time, so it is done in strips that stay in the
    processor's cache, and in long runs: along the rows while there is one channel."""
    rows, columns, *_, channels = windows.shape
    output, bias = np.empty((rows, columns * weights.shape[1]), np.float32), np.tile(weights[-1], columns)
    for top in range(0, rows, _STRIP_ROWS):
        strip, sums = windows[top : top + _STRIP_ROWS], output[top : top + _STRIP_ROWS]
        count = len(strip) * columns
        patches = strip.reshape(count, -1) if channels > 1 else strip.transpose(2, 3, 4, 0, 1).reshape(-1, count).T
        np.matmul(patches, weights[:-1], out=sums.reshape(count, -1))
        sums += bias
        if not is_last:
            np.maximum(sums, 0, out=sums)
    return output.reshape(rows, columns, -1)


def text_in_any(frames: np.ndarray, sector: np.ndarray) -> np.ndarray:
    """The pixels on and around letters that any frame shows in the sector. Lasting text is found in their mean. Letters
    are sharp, so frames are then read in the order of their sharpest passing spot, until two in a row add nothing."""
    sharpness = ndimage.uniform_filter(np.stack([_sharpness(frame) for frame in frames]), (1, 3, 3))
    usual = np.median(sharpness, axis=0)
    inside = pool(sector, CELL, np.logical_or)
    rise = inside * sharpness / (usual + 2 * sharpness[:, inside].mean() + 1)
    text, unread, misses = text_mask(frames.mean(axis=0, dtype=np.float32)), list(range(len(frames))), 0
    while unread and misses < 2:
        frame = unread.pop(int(rise[unread].max(axis=(1, 2)).argmax()))
        labels, count = ndimage.label(text_mask(frames[frame]) & sector & ~text)
        # Grain that passes for text is as sharp in the other frames.
        is_new = np.zeros(count + 1, bool)
        is_new[pool(labels, CELL, np.maximum)[sharpness[frame] > _PASSING_SHARPNESS * usual]] = True
        is_new[0] = False
        misses = 0 if is_new.any() else misses + 1
        text |= is_new[labels]
        rise[:, pool(text, CELL, np.logical_or)] = 0
    return text & sector


def _sharpness(frame: np.ndarray) -> np.ndarray:
    """For each cell, along the rows, where the beam's width keeps echoes smooth."""
    rows = frame[::2].astype(np.int16)
    bends = np.zeros_like(rows)
    bends[:, 1:-1] = np.abs(2 * rows[:, 1:-1] - rows[:, :-2] - rows[:, 2:])
    return pool(pool(bends, CELL // 2, np.add).repeat(2, axis=0), 2, np.add).astype(np.float32)


@cache
def _weights() -> list[np.ndarray]:
    """For each layer, (kernel rows x kernel columns x channels in, channels out), with the bias as a last row."""
    with np.load(WEIGHTS) as arrays:
        return [arrays[f"arr_{number}"] for number in range(len(LAYERS))]
