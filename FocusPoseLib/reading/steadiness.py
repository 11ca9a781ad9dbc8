"""Where in a clip the probe and the depth are held still, judged from thumbnails of its frames."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy import ndimage

from FocusPoseLib.anatomy.beats import SHORTEST_BEAT_MS
from FocusPoseLib.reading.sector.blocks import pool

OPENING_FRAMES = 24  # the sector and the view are found in these: the heart moves, and little video is decoded

_THUMBNAIL_ROWS = 40
# Distances are between thumbnails of zero mean and unit length, so gain does not count: unrelated ones are 1.4 apart.
_REPEATED = 0.025  # screen recorders and frozen scanners repeat frames, which compression alters this little
_ANOTHER_VIEW = 0.65  # by judgement: about halfway to an unrelated picture
_JUMP = 1.8  # times the steps beside it, and times a usual large step
_LEAST_JUMP = 0.25  # a dropped frame makes a smaller one, and one step of the depth control a larger
_SHORTEST_STRETCH = 3  # frames
_ZOOMS = (-0.13, -0.065, 0.065, 0.13)  # as logarithms; a larger change of depth is a jump in any case
_EXPLAINED = 0.7  # of a step is left, at most, once a change of depth is undone
_UNDONE = 0.3  # of a step; well under what a change of depth leaves between any two pictures
_SHORTEST_LOOP = 0.65  # of the clip; with more to spare, the period shows
_BATCH = 256  # frames
_CHANGE_MS = 100  # over less, speckle outweighs motion
_FRAMES_FOR_PERIOD, _LEAST_OVERLAP = 300, 3
_REPEATS = 0.1  # the correlation of changes that are a beat apart is above this even in the poorest real clips
_BESIDE_A_MULTIPLE = 0.35  # of the best correlation, which in a looped file is that of the whole loop
_RETURNED = 0.85  # of the squared distance between end-diastole and end-systole


def thumbnail(frame: np.ndarray, box: tuple[slice, slice]) -> np.ndarray:
    sparse = frame[box][::2, ::2]
    block = max(1, len(sparse) // _THUMBNAIL_ROWS)
    return (pool(sparse.astype(np.uint32), block, np.add) // block**2).astype(np.uint8)


@dataclass(frozen=True, eq=False)
class SteadyStretch:
    """The longest run of frames that shows what the clip's opening shows. A scale, too, is only known to hold there."""

    span: range
    frames: np.ndarray  # those of the span that do not repeat the one before
    looks: np.ndarray  # of `frames`

    @classmethod
    def of(cls, thumbnails: Sequence[np.ndarray], probe: tuple[float, float] = (0.5, 0.0)) -> "SteadyStretch":
        """`probe` is in shares of the thumbnails' width and height."""
        frames, looks = _distinct(thumbnails)
        steady = _like_the_opening(looks)
        # One step of the depth control may change the picture no more than a valve does, and so is no jump.
        batches = (frames[start : start + _BATCH + 1] for start in range(0, len(frames), _BATCH))
        zooms = np.concatenate([[0], *(_zooms(np.array([thumbnails[f] for f in each]), probe) for each in batches)])
        zooms = np.where([zoom and not _is_undone(looks, at) for at, zoom in enumerate(zooms)], zooms, 0).cumsum()
        steady &= np.abs(zooms - zooms[steady.argmax()]) < min(map(abs, _ZOOMS)) / 2
        edges = np.flatnonzero(np.diff(steady, prepend=False, append=False)).reshape(-1, 2)
        start, stop = edges[np.diff(edges).argmax()]
        span = range(frames[start], frames[stop] if stop < len(frames) else len(thumbnails))
        return cls(span, frames[start:stop], looks[start:stop])

    def part(self, places: slice) -> "SteadyStretch":
        frames = self.frames[places]
        return SteadyStretch(range(frames[0], frames[-1] + 1), frames, self.looks[places])

    def comes_back(self, first: int, last: int) -> bool:
        """Whether the picture is ever again as it was, around the motion between these two places in `frames`.
        That holds for a beat, but not while the probe slides or sweeps."""
        reach = 3 * (last - first) + 1
        distances = _distances(self.looks[max(0, first - reach) : first + 1], self.looks[last : last + reach]) ** 2
        noise = _steps(self.looks[max(0, first - reach) : last + reach]).min() ** 2
        return bool(distances.min() - noise < _RETURNED * (distances[-1, 0] - noise))

    def period(self, frame_ms: float) -> float | None:
        """After how many of `frames` the motion repeats. Changes are compared, so that drift does not count."""
        gap = max(1, round(_CHANGE_MS / frame_ms))
        changes = self.looks[gap:_FRAMES_FOR_PERIOD] - self.looks[:_FRAMES_FOR_PERIOD][:-gap]
        products = changes @ changes.T
        power, lags = np.diag(products), range(len(changes) - _LEAST_OVERLAP + 1)
        alike = np.array(
            [products.trace(lag) / np.sqrt(power[lag:].sum() * power[: -lag or None].sum()) for lag in lags]
        )
        peaks = [
            lag
            for lag in lags[1:-1]
            if alike[lag - 1] < alike[lag] >= alike[lag + 1]
            and alike[:lag].min() < 0
            and lag * frame_ms >= SHORTEST_BEAT_MS
        ]
        if (best := alike[peaks].max(initial=0)) < _REPEATS:
            return None
        lag = next(lag for lag in peaks if alike[lag] >= _BESIDE_A_MULTIPLE * best)
        before, at, after = alike[lag - 1 : lag + 2]
        return float(lag + (before - after) / (2 * (before - 2 * at + after)))

    @property
    def loop_length(self) -> int | None:
        """How many of `frames` make a loop, if the last few could be followed by the first or repeat them."""
        count = len(self.looks)
        if not 2 < count <= _FRAMES_FOR_PERIOD:
            return None
        distances = _distances(self.looks, self.looks)
        gaps = {lag: np.diag(distances, lag).mean() for lag in range(int(_SHORTEST_LOOP * count), count)}
        lag = min(gaps, key=gaps.__getitem__)
        if lag == min(gaps) or gaps[lag] > _steps(self.looks).max():
            return None
        return count if lag == count - 1 else lag


def _distinct(thumbnails: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    frames: list[int] = []
    looks: list[np.ndarray] = []
    for frame, pixels in enumerate(thumbnails):
        look = pixels.ravel().astype(np.float32) - np.float32(pixels.mean())
        look /= np.linalg.norm(look) + np.float32(1e-6)
        if pixels.max() > 1 and (not looks or np.linalg.norm(look - looks[-1]) > _REPEATED):
            frames.append(frame)
            looks.append(look)
    return np.array(frames or [0]), np.array(looks or [look])


def _like_the_opening(looks: np.ndarray) -> np.ndarray:
    """A jump is a change of depth or a cut, unless the pictures after it were seen before, as at the seam of a loop."""
    if len(looks) <= _SHORTEST_STRETCH:
        return np.ones(len(looks), bool)
    steps = _steps(looks)
    usual, beside = np.percentile(steps, 75, method="lower"), np.pad(steps, 1)
    jumps = (
        np.flatnonzero(steps > np.maximum(_LEAST_JUMP, _JUMP * np.maximum(usual, np.minimum(beside[:-2], beside[2:]))))
        + 1
    )
    stretches = [slice(*ends) for ends in pairwise([0, *jumps, len(looks)])]
    opening = next((each for each in stretches if each.stop - each.start >= _SHORTEST_STRETCH), stretches[0])
    seen = np.zeros(len(looks), bool)
    seen[opening] = True
    for stretch in stretches:
        # Either side of a jump is enough to look at; a whole long clip would take time by the square of its length.
        nearest = _distances(looks[stretch][:200], looks[np.flatnonzero(seen)[-200:]]).min()
        seen[stretch] |= nearest < max(_LEAST_JUMP, _JUMP * usual)
    is_like = _distances(looks, looks[seen][:OPENING_FRAMES]).min(axis=1) < _ANOTHER_VIEW
    # A lively heart may look unlike the opening for a part of each beat.
    return seen & (is_like | ndimage.binary_closing(is_like, np.ones(OPENING_FRAMES // 2)))


def _zooms(thumbnails: np.ndarray, probe: tuple[float, float]) -> np.ndarray:
    """For each step, the logarithm of the zoom about the probe that plainly explains it, or 0."""
    inside = ndimage.binary_erosion(thumbnails.max(axis=0) > 0, np.ones((3, 3))).astype(np.float32)
    pictures, left = thumbnails.astype(np.float32), []

    def zoomed(zoom: float, count: int, centre: float) -> np.ndarray:
        sources = (np.arange(count) - (centre * count - 0.5)) * np.exp(-zoom) + centre * count - 0.5
        return (1 - np.abs(sources[:, None] - np.arange(count))).clip(0).astype(np.float32)

    def size(misses: np.ndarray) -> np.ndarray:
        # Zooming blurs, which would hide speckle from it alone.
        return np.linalg.norm(down_blur @ misses @ across_blur, axis=(1, 2)) + 1e-6

    down_blur, across_blur = (ndimage.gaussian_filter1d(np.eye(n, dtype=np.float32), 0.8) for n in inside.shape)
    for zoom in _ZOOMS:
        down, across = (zoomed(zoom, count, centre) for count, centre in zip(inside.shape, probe[::-1], strict=True))
        shared = inside * (down @ inside @ across.T > 0.99)
        moved = down @ pictures[:-1] @ across.T
        left.append(size((moved - pictures[1:]) * shared) / size(np.diff(pictures, axis=0) * shared))
    return np.where(np.min(left, axis=0) < _EXPLAINED, np.take(_ZOOMS, np.argmin(left, axis=0)), 0)


def _is_undone(looks: np.ndarray, at: int) -> bool:
    """Whether the pictures just after a step are those just before it. With few frames to a beat, filling looks like a
    zoom, but it comes back."""
    before, after = looks[max(at - _SHORTEST_STRETCH, 0) : at], looks[at : at + _SHORTEST_STRETCH]
    return bool(_distances(before, after).min() < _UNDONE * np.linalg.norm(after[0] - before[-1]))


def _steps(looks: np.ndarray) -> np.ndarray:
    return np.linalg.norm(np.diff(looks, axis=0), axis=1)


def _distances(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.sqrt((2 - 2 * first @ second.T).clip(0))
