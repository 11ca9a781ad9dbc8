"""Fits a fan, with its probe at the top, to the lit part of a screen.

Dark tissue hides stretches of the outline and overlays add to it, so each boundary is chosen by vote: for the places
where light ends on it, and against light beyond it.
"""

from dataclasses import dataclass, replace

import numpy as np

_SLOPES = np.tan(np.radians(np.arange(9, 68, 0.6)))  # of a side, in columns per row
_ASPECTS = np.geomspace(0.4, 2.5, 47)  # a pixel's height over its width
_BAND = 5  # blocks beyond a boundary that should be dark
_BAND_PENALTY = 1.0
_FAR_PENALTY = 0.02
_TILT_GAIN = 1.2  # sides of unlike slope must fit this much better than a symmetric fan
_ASPECT_GAIN = 1.3  # and so must an aspect other than the expected one


@dataclass(frozen=True)
class Sides:
    """In pixels or blocks. The sides are at x - left * depth and x + right * depth, with depth counted from y."""

    x: float
    y: float
    left: float
    right: float
    support: float = 0.0  # the rows of outline that lie on the sides, less the penalties

    def columns_at(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.x - self.left * (rows - self.y), self.x + self.right * (rows - self.y)

    def in_pixels(self, block: int) -> "Sides":
        return replace(self, x=(self.x + 0.5) * block - 0.5, y=(self.y + 0.5) * block - 0.5)


def vote_for_sides(tissue: np.ndarray) -> Sides:
    right_scores, right_offsets = _vote_for_right_side(tissue)
    left_scores, mirrored_offsets = _vote_for_right_side(tissue[:, ::-1])
    left = right = int((left_scores + right_scores).argmax())
    own_left, own_right = int(left_scores.argmax()), int(right_scores.argmax())
    own = (left_scores[own_left], right_scores[own_right])
    if sum(own) > _TILT_GAIN * (left_scores[left] + right_scores[right]) and min(own) > 0.6 * max(own):
        left, right = own_left, own_right
    left_offset = tissue.shape[1] - 1 - mirrored_offsets[left]
    y = (left_offset - right_offsets[right]) / (_SLOPES[left] + _SLOPES[right])
    support = left_scores[left] + right_scores[right]
    return Sides(left_offset - _SLOPES[left] * y, y, _SLOPES[left], _SLOPES[right], support)


def sharpen_sides(sides: Sides, contrast: np.ndarray, block: int) -> Sides:
    """Moves the sides, to a fraction of a pixel, onto the places where brightness falls to half."""
    symmetric = sides.left == sides.right
    for reach in (2 * block + 2, block + 2):
        rows = np.arange(max(0, int(sides.y) + 1), contrast.shape[0], max(1, block // 2))
        equations, targets, weights = [], [], []
        for outward, slope, guess in zip((-1, 1), (sides.left, sides.right), sides.columns_at(rows), strict=True):
            found, shift, weight = _half_height(contrast, rows, guess, outward, round(reach * np.hypot(1, slope)))
            depth = outward * (rows[found] - sides.y) / contrast.shape[0]
            # Unknowns: the shift of each side, the change of their mean slope, and the change of tilt.
            ones = np.ones_like(depth)
            equations.append(np.stack([ones * (outward < 0), ones * (outward > 0), depth, outward * depth], axis=1))
            targets.append(shift)
            weights.append(weight)
        design = np.concatenate(equations)[:, : 3 if symmetric else 4]
        change = _robust_fit(design, np.concatenate(targets), np.concatenate(weights), scale=block / 3)
        tilt = 0.0 if symmetric else change[3]
        left = sides.left + (change[2] - tilt) / contrast.shape[0]
        right = sides.right + (change[2] + tilt) / contrast.shape[0]
        drop = (change[0] - change[1]) / (left + right)
        sides = Sides(sides.x + change[0] - left * drop, sides.y + drop, left, right, sides.support)
    return sides


def vote_for_arc(tissue: np.ndarray, sides: Sides, expected_aspect: float) -> tuple[float, float]:
    """The far edge's depth in rows, and the pixel aspect that makes it a circle about the probe."""
    (end_columns, end_rows), (start_columns, start_rows) = _runs(tissue.T)
    aspects = np.append(expected_aspect, _ASPECTS)[:, None]
    ends = np.hypot((end_columns - sides.x) / aspects, end_rows + 0.5 - sides.y)
    starts = np.hypot((start_columns - sides.x) / aspects, start_rows - 0.5 - sides.y)
    scores, depths = _vote(ends, starts, end_rows < tissue.shape[0] - 1)
    best = int(scores.argmax())
    if scores[best] < _ASPECT_GAIN * scores[0] or scores[best] < 0.4 * tissue.any(axis=0).sum():
        best = 0
    return float(depths[best]), float(aspects[best, 0])


def _runs(mask: np.ndarray) -> tuple[tuple[np.ndarray, ...], tuple[np.ndarray, ...]]:
    """The (rows, columns) of the last and of the first element of each run along a row."""
    padded = np.pad(mask, ((0, 0), (1, 1)))
    return np.nonzero(mask & ~padded[:, 2:]), np.nonzero(mask & ~padded[:, :-2])


def _vote_for_right_side(tissue: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each slope, the best line's score and its column in row 0."""
    (rows, last), (_, first) = _runs(tissue)
    lean = _SLOPES[:, None] * rows
    return _vote(last + 0.5 - lean, first - 0.5 - lean, last < tissue.shape[1] - 1)


def _vote(ends: np.ndarray, starts: np.ndarray, is_seen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The best place for a boundary, and its score, for each family (row) of parallel boundaries.

    Lit runs reach from `starts` to `ends` across the family. An end at the image's border is not seen.
    """
    low = np.floor(np.minimum(starts, ends).min(axis=1, keepdims=True)) - 1
    length = int((np.maximum(starts, ends) - low).max()) + _BAND + 4
    first_bin = length * np.arange(len(ends))[:, None] + 0.5 - low

    def histogram(bins: np.ndarray) -> np.ndarray:
        return np.bincount(bins.ravel(), minlength=length * len(ends)).reshape(-1, length).astype(np.float32)

    end_bins = (ends + first_bin).astype(np.intp)
    seen = histogram(end_bins[:, is_seen])
    lit = (histogram((starts + first_bin).astype(np.intp)) - histogram(end_bins)).cumsum(axis=1)
    lit_so_far = lit.cumsum(axis=1)
    count = length - _BAND - 2
    support = 0.7 * seen[:, :count] + seen[:, 1 : count + 1] + 0.7 * seen[:, 2 : count + 2]
    lit_to_here = lit_so_far[:, 2 : count + 2]
    in_band = (lit_so_far[:, _BAND + 2 :] - lit_to_here) / _BAND
    scores = support - _BAND_PENALTY * in_band - _FAR_PENALTY * (lit_so_far[:, -1:] - lit_to_here)
    return scores.max(axis=1), scores.argmax(axis=1) + 1 + low[:, 0]


def _half_height(
    contrast: np.ndarray, rows: np.ndarray, guess: np.ndarray, outward: int, reach: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The rows with an edge near the guess, how far right of the guess it lies, and how clear it is."""
    found = np.flatnonzero((guess > reach) & (guess < contrast.shape[1] - 1 - reach))
    nearest = guess[found].round().astype(int)
    profiles = contrast[rows[found, None], nearest[:, None] + outward * np.arange(-reach, reach + 1)].astype(np.float32)
    # The edge is the centre of the steepest fall.
    falls = (profiles[:, :-1] - profiles[:, 1:]).clip(0)
    wide = profiles[:, :-2] - profiles[:, 2:] - profiles[:, 2:]
    steepest = wide.argmax(axis=1)[:, None] + 0.5
    places = np.arange(2 * reach)
    falls *= np.abs(places - steepest) < 2
    height = falls.sum(axis=1)
    edge = (falls * places).sum(axis=1) / np.maximum(height, 1) + 0.5 - reach
    weight = np.minimum(height / 20, 1) * (profiles[:, -1] < height / 2)
    return found, nearest + outward * edge - guess[found], weight


def _robust_fit(design: np.ndarray, target: np.ndarray, weights: np.ndarray, scale: float) -> np.ndarray:
    """Reweighted least squares, held near zero where the data say nothing."""
    solution = np.zeros(design.shape[1])
    for tightness in (4, 2, 1, 1):
        weighted = design.T * weights / (1 + ((target - design @ solution) / (tightness * scale)) ** 2) ** 2
        solution = np.linalg.solve(weighted @ design + 0.02 * np.eye(solution.size), weighted @ target)
    return solution
