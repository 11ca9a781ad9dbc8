"""Points on the chambers' borders."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np

from FocusPoseLib.anatomy.surface_labels import SURFACE_LABELS
from FocusPoseLib.anatomy.surface_model import Surface
from FocusPoseLib.geometry.coordinates import OnGrid, PixelGrid
from FocusPoseLib.geometry.lines import beyond

HAND_SPREAD_MM = 1.0  # assumed: two or three pixels of a usual image
POINT_GAPS_MM = np.array([5.0, 6.0, 8.0, 8.0, 8.0, 8.0])  # by surface; about the shape model's own resolution
SECTOR_MARGIN_MM = 2.5  # over a pixel of the networks' contours, which end raggedly at the sector's edge


@dataclass(frozen=True)
class Borders:
    points: np.ndarray  # (n, 2) in image millimetres
    surfaces: np.ndarray  # (n,)
    spreads_mm: np.ndarray  # (n,)
    phases: np.ndarray  # (n,) of the frames that they are in
    shares: np.ndarray  # (n,): 1 for a point that counts as one of a still does
    beats: np.ndarray  # (n,): the number of each one's beat
    by_hand: np.ndarray  # (n,): never taken for an outlier, and counts however its clip fits

    @classmethod
    def of(
        cls,
        points: np.ndarray,
        surfaces: np.ndarray | int,
        spreads_mm: np.ndarray | float,
        phases: np.ndarray | float = 0.0,
        shares: np.ndarray | float = 1.0,
        beats: np.ndarray | int = 0,
        by_hand: np.ndarray | bool = False,
    ) -> Borders:
        """A single value stands for all the points."""
        columns = surfaces, spreads_mm, phases, shares, beats, by_hand
        kinds = int, float, float, float, int, bool
        points = np.asarray(points, float).reshape(-1, 2)
        return cls(points, *(np.full(len(points), column, kind) for column, kind in zip(columns, kinds, strict=True)))

    @classmethod
    def joined(cls, parts: Sequence[Borders]) -> Borders:
        parts = parts or [cls.of(np.zeros((0, 2)), 0, 0)]
        return cls(*(np.concatenate([getattr(part, each.name) for part in parts]) for each in fields(cls)))

    def __len__(self) -> int:
        return len(self.points)

    def __getitem__(self, chosen: np.ndarray | slice) -> Borders:
        return Borders(*(getattr(self, each.name)[chosen] for each in fields(self)))


def find_borders_in_frames(
    labels: np.ndarray, grid: PixelGrid, outline: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each point's place, surface and frame. Where a contour ends only because the sector does, there is no border."""
    members = np.zeros(256, np.uint8)
    for surface, inside in SURFACE_LABELS.items():
        members[inside] |= 1 << surface
    flat, edges, kinds = labels.ravel(), [], []
    for stride, half_step in ((1, (0, 0, 0.5)), (labels.shape[2], (0, 0.5, 0))):
        changes = np.flatnonzero(flat[:-stride] != flat[stride:])
        crossed = members[flat[changes]] ^ members[flat[changes + stride]]
        change, kind = np.nonzero(np.unpackbits(crossed[:, None], axis=1, count=len(Surface), bitorder="little"))
        edges.append(np.column_stack(np.unravel_index(changes[change], labels.shape)) + half_step)
        kinds.append(kind)
    places, surfaces = np.concatenate(edges), np.concatenate(kinds)
    points, frames = grid.to_mm(places[:, :0:-1]), places[:, 0].astype(int)
    cells = (np.floor(points / POINT_GAPS_MM[surfaces, None]) @ (1, 4096) * len(Surface) + surfaces) * len(labels)
    _, first, cell = np.unique(cells + frames, return_index=True, return_inverse=True)
    points = np.column_stack([np.bincount(cell, axis) for axis in points.T]) / np.bincount(cell)[:, None]
    kept = beyond(outline, points) < -SECTOR_MARGIN_MM
    return points[kept], surfaces[first][kept], frames[first][kept]


def find_borders(
    labels: np.ndarray, grid: PixelGrid, outline: np.ndarray, spread_maps: OnGrid | None = None
) -> Borders:
    """There is one of `spread_maps` for each surface; contours without them are taken as drawn by hand."""
    points, surfaces, _ = find_borders_in_frames(labels[None], grid, outline)
    if spread_maps is None:
        return Borders.of(points, surfaces, HAND_SPREAD_MM, by_hand=True)
    return Borders.of(points, surfaces, spread_maps.at(points)[surfaces, np.arange(len(points))])
