"""Bends one traced border through a person's points.

The tracing's error is a Gaussian process along the border. How large and how widespread it is, is not known beforehand,
so several processes are averaged by how well each explains the points: a nudge stays local, and points that are all far
off move the whole border.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from scipy import ndimage
from scipy.interpolate import CubicSpline
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from FocusPoseLib.anatomy.labels import Contour
from FocusPoseLib.anatomy.surface_labels import SURFACE_LABELS
from FocusPoseLib.anatomy.surface_model import Surface
from FocusPoseLib.estimation.ramps import ramp
from FocusPoseLib.geometry.coordinates import OnGrid, PixelGrid
from FocusPoseLib.geometry.outlines import lengths_along, main_piece, outline_of, values_around

SAMPLES = 160  # about 1.5 mm apart on an LV
SMALLEST_CHAMBER_MM2 = 30.0  # less is a slip of the brush
CLOSEST_POINTS_MM, MOST_POINTS = 2.0, 64  # more say nothing new, and cost by their cube
FEWEST_TO_DRAW = 4
POINT_SPREAD_MM = 1.0  # in the processes, which give the border its shape; the last steps then close the gaps
NEIGHBOURS = 0.2  # of the way round
LAST_REACHES = (0.15, 0.1, 0.07, 0.05, 0.03, 0.03)
CORNER_SPREAD_MM = 2.5  # a tracing's apex and hinges are vague, and forcing them would wrinkle it
SPREAD_LIMITS_MM = (1.0, 4.0)
USUAL_SPREAD_MM = 2.0
ROUNDS = 4
# Each process has a size, in the network's spreads, and a reach, as a share of the way round. These were chosen on the
# worst frames of CAMUS's training patients, where halving or doubling a size moves Dice by about 0.002.
LOCAL = ((1.0, 0.2), (2.5, 0.3), (6.0, 0.4))
# These also shift and stretch the whole border. The second number is how much of the tracing's detail is false.
WIDE, WIDE_REACH = ((1.0, 0.0), (2.0, 0.5), (4.5, 1.0)), 0.35
FINE_SIZE, FINE_REACH = 0.12, 0.08  # in every process, so that close points cause no overshoot
DETAIL_HARMONIC = 4.0
ALL_ROUND = (0.45, 0.8)  # of the border spoken for: with less, points never move the rest
SPOKEN_FOR = 0.35  # of the way round, to either side of a point
VALVE_GAP_MM = 5.0
# The chamber beyond each valve, whose hinges lie on this border.
VALVES = {
    Surface.LV_INNER: {"mitral": Contour.LA, "aortic": Contour.AORTA},
    Surface.RV: {"tricuspid": Contour.RA},
}

_PLACES = np.arange(SAMPLES) / SAMPLES


@cache
def _correlations(reach: float) -> np.ndarray:
    """Wendland's, which end at `reach`, so that the far wall stays exactly where it is."""
    apart = np.abs((_PLACES[:, None] - _PLACES + 0.5) % 1 - 0.5) / reach
    return np.clip(1 - apart, 0, None) ** 4 * (4 * apart + 1)


def _normals(curve: np.ndarray) -> np.ndarray:
    across, down = (np.roll(curve, -1, axis=0) - np.roll(curve, 1, axis=0)).T
    return np.column_stack([down, -across]) / np.maximum(np.hypot(across, down), 1e-9)[:, None]


def thinned(points: np.ndarray) -> np.ndarray:
    """Those that are furthest apart, whatever their order."""
    if len(points) < 2:
        return points
    gaps, kept = np.full(len(points), np.inf), [int(np.square(points - points.mean(axis=0)).sum(axis=1).argmax())]
    while len(kept) < MOST_POINTS:
        gaps = np.minimum(gaps, np.hypot(*(points - points[kept[-1]]).T))
        if gaps.max() < CLOSEST_POINTS_MM:
            break
        kept.append(int(gaps.argmax()))
    return points[kept]


def landmarks_on(surface: Surface, landmarks: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    names = [f"{valve}_{side}" for valve in VALVES.get(surface, ()) for side in ("left", "right")]
    return {name: landmarks[name] for name in (*names, *["apex"] * (surface == Surface.LV_INNER)) if name in landmarks}


def spline_through(points: np.ndarray) -> np.ndarray | None:
    """A closed curve through points in any order, for a border that nothing has traced."""
    points = thinned(points)
    if len(points) < FEWEST_TO_DRAW:
        return None
    points = points[np.arctan2(*(points - points.mean(axis=0)).T).argsort()]
    lengths = lengths_along(points)
    return CubicSpline(lengths / lengths[-1], np.vstack([points, points[:1]]), bc_type="periodic")(_PLACES)


@dataclass(frozen=True, eq=False)
class Bend:
    shifts: np.ndarray  # (SAMPLES, 2) in millimetres
    spoken_for: np.ndarray  # (SAMPLES,): 1 at and between points, and 0 where they say nothing


class BorderCurve:
    """One border of some labels, in image millimetres. Preparing it is the slow part; each `bend` is quick."""

    def __init__(
        self, piece: np.ndarray, labels: np.ndarray, surface: Surface, grid: PixelGrid, spreads: OnGrid | None
    ):
        self.piece, self.surface, self._labels, self._spreads = piece, surface, OnGrid(labels, grid), spreads
        self.pixel_mm = max(grid.spacing)
        self.edges = grid.to_mm(outline_of(piece))
        self._smooth = ndimage.gaussian_filter1d(self.edges, 1.5, axis=0, mode="wrap")
        lengths = lengths_along(self._smooth)
        self.length_mm, self._edge_places = lengths[-1], lengths[:-1] / lengths[-1]
        self.samples = self.sampled(self._smooth)
        self._outwards = _normals(self.samples) * np.linalg.det(np.sign(grid.ijk_to_image[:2, :2]))

    @classmethod
    def of(
        cls, labels: np.ndarray, surface: Surface, grid: PixelGrid, spreads: OnGrid | None = None
    ) -> BorderCurve | None:
        piece = main_piece(inside(labels, surface))
        is_chamber = np.count_nonzero(piece) * np.prod(grid.spacing) >= SMALLEST_CHAMBER_MM2
        return cls(piece, labels, surface, grid, spreads) if is_chamber else None

    def sampled(self, by_edge: np.ndarray) -> np.ndarray:
        return values_around(by_edge, self._edge_places, _PLACES)

    def outline(self, bend: Bend) -> np.ndarray:
        """Where it has not moved, it keeps its very pixels."""
        shifts = values_around(bend.shifts, _PLACES, self._edge_places)
        moved = ramp(np.linalg.norm(shifts, axis=1, keepdims=True), 0, self.pixel_mm / 2)
        return self.edges + shifts + moved * (self._smooth - self.edges)

    def meets(self, points: np.ndarray) -> bool:
        return bool(KDTree(self.edges).query(points)[0].max() <= self.pixel_mm)

    def lines(self, label: Contour) -> np.ndarray:
        """Whether that label lies just inside each sample."""
        return self._labels.at(self.samples - self._outwards * self.pixel_mm) == label

    def _touches(self, label: Contour) -> np.ndarray:
        """Experts' contours and the fitted heart's sections may leave a gap at a valve."""
        beyond = self.samples + np.multiply.outer([self.pixel_mm, VALVE_GAP_MM], self._outwards)
        return (self._labels.at(beyond) == label).any(axis=0)

    def _valve(self, label: Contour) -> np.ndarray:
        """The samples of its longest stretch against that chamber, in order."""
        touches = self._touches(label)
        order = np.roll(np.arange(SAMPLES), -int(touches.argmin()))
        stretches, count = ndimage.label(touches[order])
        return order[stretches == 1 + np.bincount(stretches)[1:].argmax()] if count else order[:0]

    @cached_property
    def corners(self) -> dict[str, np.ndarray]:
        """The samples at which the tracing has the `apex`, and each valve's two hinges."""
        valves = {name: self._valve(label) for name, label in VALVES.get(self.surface, {}).items()}
        corners = {name: valve[[0, -1]] for name, valve in valves.items() if len(valve) > 2}
        if "mitral" in corners:
            reach = np.linalg.norm(self.samples - self.samples[corners["mitral"]].mean(axis=0), axis=1)
            corners["apex"] = ndimage.gaussian_filter1d(reach, 3, mode="wrap").argmax(keepdims=True)
        return corners

    @cached_property
    def _covariances(self) -> np.ndarray:
        """Along the border, of each local process and then of each wide one."""
        spreads = np.full(SAMPLES, USUAL_SPREAD_MM)
        if self._spreads is not None:
            spreads = self._spreads.at(self.samples)[self.surface].astype(float).clip(*SPREAD_LIMITS_MM)
            spreads = ndimage.gaussian_filter1d(spreads, SAMPLES / 40, mode="wrap")
        scale, centred = np.outer(spreads, spreads), self.samples - self.samples.mean(axis=0)
        affine = scale.mean() * (1 + centred @ centred.T / np.square(centred).sum(axis=1).mean())
        fine = FINE_SIZE**2 * _correlations(FINE_REACH)
        local = (size**2 * scale * (_correlations(reach) + fine) for size, reach in LOCAL)
        wide = (size**2 * (scale * (_correlations(WIDE_REACH) + fine) + affine) for size, _ in WIDE)
        return np.stack([*local, *wide])

    @cached_property
    def _means(self) -> np.ndarray:
        spectrum = np.fft.rfft(self.samples, axis=0)
        spectrum /= 1 + (np.arange(len(spectrum))[:, None] / DETAIL_HARMONIC) ** 4
        false_shares = [0.0] * len(LOCAL) + [share for _, share in WIDE]
        return np.multiply.outer(false_shares, np.fft.irfft(spectrum, axis=0) - self.samples)

    def _pinned(self, landmarks: Mapping[str, np.ndarray]) -> dict[str, int]:
        """The sample that each landmark takes along. Hinges go by nearness, since a mirror swaps their names."""
        pinned: dict[str, int] = {}
        for corner, samples in self.corners.items():
            if names := [name for name in landmarks if name.startswith(corner)]:
                gaps = cdist([landmarks[name] for name in names], self.samples[samples], "sqeuclidean")
                swapped = np.trace(gaps[:, ::-1]) < np.trace(gaps)
                pinned |= dict(zip(names, samples[:: -1 if swapped else 1].tolist(), strict=False))
        return pinned

    def bend(self, points: np.ndarray, landmarks: Mapping[str, np.ndarray]) -> Bend:
        """A point says only how far the border lies along its normal, and which part of the border that is changes as
        it moves. A landmark also says which part."""
        pinned = self._pinned(landmarks)
        points = thinned(np.vstack([points, *landmarks.values()]))
        fixed = np.array([landmarks[name] for name in pinned]).reshape(-1, 2)
        anchors = np.array([*pinned.values()], int)
        targets = np.vstack([fixed.repeat(2, axis=0), points])
        if not len(targets):
            return Bend(np.zeros((SAMPLES, 2)), np.zeros(SAMPLES))
        curve = self._first_guess(points)
        for _ in range(ROUNDS):
            nearest = cdist(points, curve).argmin(axis=1)
            at = np.concatenate([anchors.repeat(2), nearest])
            directions = np.vstack([np.tile(np.eye(2), (len(fixed), 1)), _normals(curve)[nearest]])
            noise = np.append(np.full(fixed.size, CORNER_SPREAD_MM), self._point_spreads(points, nearest))
            spoken_for = _spoken_for(np.unique(at))
            wide = float(ramp(spoken_for.mean(), *ALL_ROUND))
            curve = self.samples + self._expected_shifts(at, directions, targets, noise, wide)
        for reach in LAST_REACHES:
            curve = _drawn_onto(curve, points, reach)
        shifts = curve - self.samples
        return Bend(shifts, spoken_for)

    def _point_spreads(self, points: np.ndarray, nearest: np.ndarray) -> np.ndarray:
        """Neighbours that disagree count loosely, or the slope between them would be carried on far beyond both."""
        moves = points - self.samples[nearest]
        disagreement = (cdist(moves, moves) * _correlations(NEIGHBOURS)[np.ix_(nearest, nearest)]).max(axis=1)
        return POINT_SPREAD_MM + disagreement / 2

    def _first_guess(self, points: np.ndarray) -> np.ndarray:
        """Points that go all round say where the chamber is, so that none is taken for the opposite wall."""
        if len(points) < FEWEST_TO_DRAW:
            return self.samples
        area, traced = (np.sqrt(max(np.linalg.det(np.cov(each.T, bias=True)), 0)) for each in (points, self.samples))
        return self.samples + ramp(area / traced, 0.3, 0.6) * (points.mean(axis=0) - self.samples.mean(axis=0))

    def _expected_shifts(
        self, at: np.ndarray, directions: np.ndarray, targets: np.ndarray, noise: np.ndarray, wide: float
    ) -> np.ndarray:
        across, means = self._covariances[:, :, at], self._means
        errors = ((targets - self.samples[at] - means[:, at]) * directions).sum(axis=2)
        covariances = across[:, at] * (directions @ directions.T) + np.diag(noise**2)
        pulls = np.linalg.solve(covariances, errors[..., None])
        log_odds = -((pulls[..., 0] * errors).sum(axis=1) + np.linalg.slogdet(covariances)[1]) / 2
        with np.errstate(divide="ignore"):
            log_odds += np.log([1 - wide] * len(LOCAL) + [wide] * len(WIDE))
        odds = np.exp(log_odds - log_odds.max())
        return np.tensordot(odds / odds.sum(), means + across @ (pulls * directions), 1)


def _drawn_onto(curve: np.ndarray, points: np.ndarray, reach: float) -> np.ndarray:
    """Closes what gaps are left. Each sample moves by an average of those near it, which cannot overshoot."""
    spans, offsets = np.roll(curve, -1, axis=0) - curve, points[:, None] - curve
    along = ((offsets * spans).sum(axis=2) / (np.square(spans).sum(axis=1) + 1e-9)).clip(0, 1)
    gaps = offsets - along[..., None] * spans
    each, nearest = np.arange(len(points)), np.square(gaps).sum(axis=2).argmin(axis=1)
    weights = _correlations(reach)[:, (nearest + (along[each, nearest] > 0.5)) % SAMPLES]
    return curve + weights @ gaps[each, nearest] / np.maximum(weights.sum(axis=1, keepdims=True), 1)


def _spoken_for(at: np.ndarray) -> np.ndarray:
    correlations = _correlations(SPOKEN_FOR)[:, at]
    return ramp(correlations @ np.linalg.solve(correlations[at] + 0.01 * np.eye(len(at)), np.ones(len(at))), 0, 0.7)


def inside(labels: np.ndarray, surface: Surface) -> np.ndarray:
    return np.logical_or.reduce([labels == int(label) for label in SURFACE_LABELS[surface]])
