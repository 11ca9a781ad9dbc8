"""The contours of any frame, on the file's own pixels."""

from collections.abc import Sequence

import numpy as np

from FocusPoseLib.estimation.result import Result
from FocusPoseLib.geometry.coordinates import PixelGrid
from FocusPoseLib.inference.records import KEY_PHASES


def resampled_labels(labels: np.ndarray, source: PixelGrid, target: PixelGrid) -> np.ndarray:
    """Each pixel takes the label with the largest bilinear share, so borders are smooth and no label is made up."""
    lows, shares = [], []
    for axis, (count, limit) in enumerate(zip(target.shape[::-1], source.shape[::-1], strict=True)):
        at = source.to_pixels(target.to_mm(np.arange(count)[:, None]))[:, axis].clip(0, limit - 1.001)
        lows.append(at.astype(int))
        shares.append(at % 1)
    corners = np.stack([labels[:-1, :-1], labels[:-1, 1:], labels[1:, :-1], labels[1:, 1:]])
    resampled, is_border = (each[lows[1]][:, lows[0]] for each in (corners[0], (corners != corners[0]).any(axis=0)))
    rows, columns = np.nonzero(is_border)
    around, across, down = corners[:, lows[1][rows], lows[0][columns]], shares[0][columns], shares[1][rows]
    weights = np.stack([(1 - down) * (1 - across), (1 - down) * across, down * (1 - across), down * across])
    votes = ((around[:, None] == around) * weights).sum(axis=1)
    resampled[rows, columns] = np.take_along_axis(around, votes.argmax(axis=0)[None], axis=0)[0]
    return resampled


def _key_contours(result: Result, clip: str) -> dict[int, np.ndarray]:
    found = ((result.views[clip].key_frame(phase), result.measurements.contours(clip, phase)) for phase in KEY_PHASES)
    return {frame: labels for frame, labels in found if frame is not None and labels is not None}


def corrected_frames(result: Result, clip: str) -> set[int | None]:
    return {result.views[clip].key_frame(phase) for view, phase in result.edits.redrawn if view == clip}


def traced_frames(result: Result, clip: str) -> list[int]:
    record = result.views[clip]
    frames = range(len(record.frame_contours.values) if record.frame_contours else 0)
    return sorted({*filter(record.is_traced, frames), *_key_contours(result, clip)})


def contours_of_frames(result: Result, clip: str, frames: Sequence[int]) -> np.ndarray:
    """(frame, rows, columns). End-diastole and end-systole are those of the result, with its corrections."""
    record, keyed = result.views[clip], _key_contours(result, clip)
    contours, sector = np.empty((len(frames), *record.grid.shape), np.uint8), record.image > 0
    for index, frame in enumerate(frames):
        if frame in keyed:
            contours[index] = keyed[frame]
        elif every := record.frame_contours:
            contours[index] = resampled_labels(every.values[frame], every.grid, record.grid) * sector
    return contours
