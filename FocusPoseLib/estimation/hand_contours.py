"""One frame's contours under a person's paint, border points and landmarks."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from FocusPoseLib.anatomy.labels import Contour
from FocusPoseLib.anatomy.surface_labels import SURFACE_LABELS
from FocusPoseLib.anatomy.surface_model import Surface
from FocusPoseLib.estimation.border_curve import SAMPLES, Bend, BorderCurve, inside, landmarks_on, spline_through
from FocusPoseLib.estimation.ramps import ramp
from FocusPoseLib.geometry.lines import beyond
from FocusPoseLib.geometry.outlines import filled, main_piece
from FocusPoseLib.inference.records import BORDERS, Edits, ViewRecord

WALL_MM, FADE_MM = 10.0, 20.0  # what lies within a wall's thickness of the cavity moves with it, and the rest less
FIELD_STEP_MM = 3.0
CONTROL_POINTS = 10
# The cavity first, since it takes the others along; the wall last, since it lies between them.
ORDER = (Surface.LV_INNER, Surface.LA, Surface.RV, Surface.RA, Surface.AORTA, Surface.LV_OUTER)
NO_POINTS = np.zeros((0, 2))


def following(samples: np.ndarray, values: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Rows of `values` along the cavity's border, as they act on the tissue at `points`."""
    gaps, nearest = KDTree(samples).query(points)
    return values[nearest] * (1 - ramp(gaps, WALL_MM, WALL_MM + FADE_MM))[:, None]


def _warped(labels: np.ndarray, record: ViewRecord, curve: BorderCurve, bend: Bend) -> np.ndarray:
    """The sector stays where it is: nothing is carried across its edge."""
    grid, sector = record.grid, record.image > 0
    bent = curve.samples + bend.shifts
    moved = grid.to_pixels(bent[bend.shifts.any(axis=1)])
    if not len(moved):
        return labels
    margin, size = (WALL_MM + FADE_MM) / np.array(grid.spacing), np.array(grid.shape[::-1])
    low, high = (
        (end).clip(0, size - 1).astype(int) for end in (moved.min(axis=0) - margin, moved.max(axis=0) + margin)
    )
    pixels = [np.arange(first, last + 1) for first, last in zip(low, high, strict=True)]
    counts = ((high - low) * grid.spacing / FIELD_STEP_MM).astype(int) + 2
    nodes = [np.linspace(first, last + 1, count) for first, last, count in zip(low, high, counts, strict=True)]
    field = following(bent, bend.shifts, grid.to_mm(np.stack(np.meshgrid(*nodes), axis=-1).reshape(-1, 2)))
    field = (grid.to_pixels(field) - grid.origin_px).T.reshape(2, *counts[::-1])
    field = ndimage.uniform_filter(field, (1, 3, 3))  # or it would tear where two stretches of border are equally near
    across, down = (
        np.clip(1 - np.abs(each[:, None] - node) / (node[1] - node[0]), 0, None)
        for each, node in zip(pixels, nodes, strict=True)
    )
    right, below = down @ field @ across.T
    columns = np.rint(pixels[0] - right).astype(int).clip(0, size[0] - 1)
    rows = np.rint(pixels[1][:, None] - below).astype(int).clip(0, size[1] - 1)
    warped, box = labels.copy(), np.s_[low[1] : high[1] + 1, low[0] : high[0] + 1]
    warped[box] = np.where(sector[box] & sector[rows, columns], labels[rows, columns], labels[box])
    return warped


def _with_surface(labels: np.ndarray, surface: Surface, mask: np.ndarray) -> np.ndarray:
    """What it gives up goes to the nearest neighbour."""
    labels, held = labels.copy(), inside(labels, surface)

    if (given_up := held & main_piece(held) & ~mask).any():
        box = ndimage.find_objects((held | mask).view(np.uint8))[0]
        box = tuple(slice(max(side.start - 1, 0), side.stop + 1) for side in box)
        nearest = ndimage.distance_transform_edt(held[box], return_distances=False, return_indices=True)
        labels[box][given_up[box]] = labels[box][tuple(nearest[:, given_up[box]])]
    labels[mask & ~held] = SURFACE_LABELS[surface][-1]
    return labels


def _with_cavity_of(kept: np.ndarray, labels: np.ndarray) -> np.ndarray:
    return np.where((kept == Contour.LV) | (labels == Contour.LV), kept, labels)


@dataclass(frozen=True, eq=False)
class HandMarks:
    """What a person set in one frame of a clip. Points are in image millimetres."""

    record: ViewRecord
    phase: str
    painted: np.ndarray | None
    painted_over: np.ndarray | None
    points: Mapping[Surface, np.ndarray]
    landmarks: Mapping[str, np.ndarray]

    @classmethod
    def of(cls, clip: str, record: ViewRecord, edits: Edits, phase: str) -> HandMarks:
        points = {
            BORDERS[border]: record.grid.to_mm(each)
            for (*frame, border), each in edits.border_points.items()
            if frame == [clip, phase]
        }
        landmarks = {name: record.grid.to_mm(point) for name, point in edits.landmarks.get((clip, phase), {}).items()}
        painted, painted_over = (each.get((clip, phase)) for each in (edits.contours, edits.painted_over))
        return cls(record, phase, painted, painted_over, points, landmarks)

    def all_points(self, surface: Surface) -> np.ndarray:
        return np.vstack([self.points.get(surface, NO_POINTS), *landmarks_on(surface, self.landmarks).values()])

    def curve(self, labels: np.ndarray, surface: Surface) -> BorderCurve | None:
        return BorderCurve.of(labels, surface, self.record.grid, self.record.border_spreads_mm.get(self.phase))

    def _yields_to_cavity(self, surface: Surface) -> bool:
        is_cavity_set = len(self.all_points(Surface.LV_INNER)) > 0
        return surface == Surface.LV_OUTER or (is_cavity_set and surface != Surface.LV_INNER)

    def bent(
        self, labels: np.ndarray, surfaces: tuple[Surface, ...] = ORDER, keep_met: bool = False
    ) -> tuple[np.ndarray, list[tuple[BorderCurve, Bend]]]:
        """The labels with their borders through the points, and how each border moved to get there."""
        grid, bends = self.record.grid, []
        for surface in surfaces:
            if not len(points := self.all_points(surface)):
                continue
            if (curve := self.curve(labels, surface)) is None:
                outline = spline_through(points)
            elif keep_met and curve.meets(points):
                continue
            else:
                bend = curve.bend(self.points.get(surface, NO_POINTS), landmarks_on(surface, self.landmarks))
                bends.append((curve, bend))
                outline = curve.outline(bend)
                labels = _warped(labels, self.record, curve, bend) if surface == Surface.LV_INNER else labels
            if outline is not None:
                redrawn = _with_surface(labels, surface, filled(grid.to_pixels(outline), grid.shape))
                labels = _with_cavity_of(labels, redrawn) if self._yields_to_cavity(surface) else redrawn
        return labels, bends

    def contours(self, automatic: np.ndarray | None, surfaces: tuple[Surface, ...] = ORDER) -> np.ndarray | None:
        """Paint goes first. If it was made on contours that pass through the points, it stays as it is."""
        labels = automatic if self.painted is None else self.painted
        if labels is not None:
            return self.bent(labels, surfaces, keep_met=self.painted is not None)[0]
        drawn = self.bent(np.zeros(self.record.grid.shape, np.uint8), surfaces)[0]
        return drawn if drawn.any() else None


def corrected_contours(
    labels: np.ndarray | None, clip: str, record: ViewRecord, edits: Edits, phase: str
) -> np.ndarray | None:
    """`labels` are the automatic ones of that frame, if it has any."""
    return HandMarks.of(clip, record, edits, phase).contours(labels) if (clip, phase) in edits.redrawn else labels


class BorderHandle:
    """One border, prepared so that it can follow the mouse. All its points are (column, row) pixels."""

    def __init__(
        self, labels: np.ndarray | None, clip: str, record: ViewRecord, edits: Edits, phase: str, border: str = "lv"
    ):
        self._grid, self._surface = record.grid, BORDERS[border]
        self._marks = HandMarks.of(clip, record, edits, phase)
        self._points = edits.border_points.get((clip, phase, border), NO_POINTS)
        before = self._marks.contours(labels, ORDER[: ORDER.index(self._surface)])
        self._curve = None if before is None else self._marks.curve(before, self._surface)

    def outline(self, points: ArrayLike | None = None, landmarks: Mapping[str, ArrayLike] | None = None) -> np.ndarray:
        """The closed curve that the contours would have with these points instead of the set ones, and these landmarks
        besides. Empty if nothing is traced and the points are too few."""
        through = self._grid.to_mm(np.reshape(self._points if points is None else points, (-1, 2)))
        moved = {name: self._grid.to_mm(point) for name, point in (landmarks or {}).items()}
        named = landmarks_on(self._surface, {**self._marks.landmarks, **moved})
        if self._curve is not None:
            return self._grid.to_pixels(self._curve.outline(self._curve.bend(through, named)))
        spline = spline_through(np.vstack([through, *named.values()]))
        return NO_POINTS if spline is None else self._grid.to_pixels(spline)

    def control_points(self, count: int = CONTROL_POINTS) -> tuple[np.ndarray, np.ndarray]:
        """The points to offer for dragging, and which of them a person set: those come first, in their own order.

        The others are evenly spaced along the traced border and move with it, so that they do not wander from one edit
        to the next. They keep clear of set points and of what the sector hides."""
        spare = NO_POINTS
        if (curve := self._curve) is not None:
            named = landmarks_on(self._surface, self._marks.landmarks)
            bent = curve.samples + curve.bend(self._grid.to_mm(self._points), named).shifts
            start = curve.corners.get("apex", [0])[0]
            spare = bent[(start + ((np.arange(count) + 0.5) * SAMPLES / count).astype(int)) % SAMPLES]
            gaps = cdist(spare, self._marks.all_points(self._surface)).min(axis=1, initial=np.inf)
            is_seen = beyond(self._marks.record.outline, spare) < 0
            spare = self._grid.to_pixels(spare[is_seen & (gaps > curve.length_mm / count / 2)])
        return np.vstack([self._points, spare]), np.arange(len(self._points) + len(spare)) < len(self._points)
