"""The LV's wall as rings and spokes about its long axis, so that a vertex is the same place in every phase.

Rays leave the cavity's centre line at right angles to the axis, and fan out over the base and the apex.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from FocusPoseLib.anatomy.meshes import vertex_normals
from FocusPoseLib.anatomy.segments import SEGMENTS
from FocusPoseLib.anatomy.surface_model import Surface
from FocusPoseLib.geometry.pose import unit

Distances = Callable[[Surface, np.ndarray], np.ndarray]  # signed, at points (phase, ..., 3)

MUSCLE_G_PER_ML = 1.05  # the density of myocardium
THINNEST_MUSCLE_MM = 4.0  # a thinner place counts for less in its segment, since it is usually the outflow tract
FIRST_RING_DEPTH_MM = 4.0
SPOKES = 36
_LEVELS = np.linspace(0.13, 0.73, 11)  # of the way from base to apex; above the first lie the valves
# Degrees towards the apex. The base is near and flat, so its rays crowd towards its rim.
_BASE_FAN, _APEX_FAN = np.array([-55, -35, -24, -15, -7]), np.linspace(13, 78, 6)
_AHA_RINGS = np.repeat([-1, 0, 1, 2, 3], [5, 4, 5, 5, 3])  # of each ring here: thirds of the length, then the cap
RINGS = len(_AHA_RINGS)
_GRID = np.arange(RINGS * SPOKES).reshape(RINGS, SPOKES)
BASE, APEX = _GRID.size, _GRID.size + 1  # the last two vertices


def _of_vertices(by_ring: np.ndarray, base: float, apex: float) -> np.ndarray:
    return np.append(np.repeat(by_ring, SPOKES), (base, apex))


_STATIONS = _of_vertices(np.pad(np.arange(len(_LEVELS)), (len(_BASE_FAN), len(_APEX_FAN)), "edge"), 0, len(_LEVELS) - 1)
_PITCHES = np.radians(_of_vertices(np.concatenate([_BASE_FAN, 0 * _LEVELS, _APEX_FAN]), -90, 90))
_BEARINGS = np.append(np.tile((np.arange(SPOKES) + 0.25) * 360 / SPOKES, RINGS), (0, 0))  # as in a bull's-eye
RAY_LEVELS = _LEVELS[_STATIONS]  # where each vertex's ray starts

_MERIDIANS = np.vstack([_GRID[_AHA_RINGS >= 0], np.full(SPOKES, APEX)])
_HOOPS = _GRID[len(_BASE_FAN) + 2 : -len(_APEX_FAN)]  # below the outflow tract
# Pairs of vertices, (2, edge).
LONGITUDINAL = np.stack([_MERIDIANS[:-1].ravel(), _MERIDIANS[1:].ravel()])
CIRCUMFERENTIAL = np.stack([_HOOPS.ravel(), np.roll(_HOOPS, 1, axis=1).ravel()])
LONG_AXIS = np.array([[BASE], [APEX]])


@cache
def wall_faces() -> np.ndarray:
    """Wound outwards."""
    beside = np.roll(_GRID, 1, axis=1)
    faces = [
        (_GRID[:-1], _GRID[1:], beside[1:]),
        (_GRID[:-1], beside[1:], beside[:-1]),
        (np.full(SPOKES, BASE), _GRID[0], beside[0]),
        (np.full(SPOKES, APEX), beside[-1], _GRID[-1]),
    ]
    return np.concatenate([np.stack(face, axis=-1).reshape(-1, 3) for face in faces])


@cache
def vertex_segments() -> np.ndarray:
    """From 1 to 17, or 0 on the valves."""
    rings, numbers = _of_vertices(_AHA_RINGS, -1, 3), np.zeros(len(_BEARINGS), np.uint8)
    for number, segment in enumerate(SEGMENTS, 1):
        numbers[(rings == segment.ring) & ((_BEARINGS - segment.start_degrees) % 360 < segment.span_degrees)] = number
    return numbers


def segment_means(values: np.ndarray) -> np.ndarray:
    """(17, ...) from (vertex, ...)."""
    members = vertex_segments() == np.arange(1, len(SEGMENTS) + 1)[:, None]
    return members / members.sum(axis=1, keepdims=True) @ values


def first_exit(distances: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """Along the last axis, where the distance first turns positive; NaN if it starts so or never does."""
    after = (distances > 0).argmax(axis=-1)[..., None]
    below, above = (np.take_along_axis(distances, index, axis=-1)[..., 0] for index in (after - 1, after))
    found = steps[after[..., 0]] - (steps[1] - steps[0]) * above / np.maximum(above - below, 1e-6)
    return np.where(after[..., 0] > 0, found, np.nan)


def _reach(
    distances: Distances, surface: Surface, starts: np.ndarray, rays: np.ndarray, steps: np.ndarray
) -> np.ndarray:
    along = distances(surface, starts[:, None] + rays[:, None] * steps[:, None, None])
    exits = first_exit(np.moveaxis(along, 1, -1), steps)
    return np.where(np.isnan(exits), np.where(along[:, 0] > 0, 0, steps[-1]), exits)[..., None].astype(np.float32)


@dataclass(frozen=True, eq=False)
class Wall:
    """All are (phase, vertex, 3)."""

    inner: np.ndarray
    outer: np.ndarray
    rays: np.ndarray

    @classmethod
    def cast(cls, distances: Distances, apex: np.ndarray, base: np.ndarray, septum: np.ndarray) -> Wall:
        """`apex` and `base` are (phase, 3); `septum` points from the axis to the middle of the septum."""
        down = unit(apex - base)
        lateral = unit(np.outer(down @ septum, np.ones(3)) * down - septum)
        axes = np.stack([lateral, np.cross(down, lateral), down], axis=1)  # the second is anterior
        # An LV that is bent, or nearly closed, may not hold its own long axis.
        offsets = np.mgrid[-12:13:4, -12:13:4].reshape(2, -1).T @ axes[:, :2]
        patches = (base[:, None] + _LEVELS[:, None] * (apex - base)[:, None])[:, :, None] + offsets[:, None]
        depths = np.exp(-np.clip(distances(Surface.LV_INNER, patches), -60, 60) / 2)[..., None]
        centres = (depths * patches).sum(axis=2) / depths.sum(axis=2)
        # Where the base closes, the first ring would fall to a point and pass for a longer wall. It keeps inside.
        shallow = np.clip(distances(Surface.LV_INNER, centres[:, :1]) / FIRST_RING_DEPTH_MM + 1, 0, 0.95)
        centres[:, 0] += shallow * (centres[:, 1] - centres[:, 0])
        starts = centres.astype(np.float32)[:, _STATIONS]
        across, bearings = np.cos(_PITCHES), np.radians(_BEARINGS)
        rays = np.column_stack([across * np.cos(bearings), across * np.sin(bearings), np.sin(_PITCHES)]) @ axes
        rays[:, APEX] = unit(apex - starts[:, APEX])
        rays[:, BASE] = unit(base - starts[:, BASE])
        rays = rays.astype(np.float32)
        inner = starts + rays * _reach(distances, Surface.LV_INNER, starts, rays, np.arange(0, 55, 3, dtype=np.float32))
        outer = inner + rays * _reach(distances, Surface.LV_OUTER, inner, rays, np.arange(0, 31, 3, dtype=np.float32))
        return cls(inner, outer, rays)

    def lengths(self, edges: np.ndarray) -> np.ndarray:
        """(phase,): of those edges of the inner surface, together."""
        return np.linalg.norm(self.inner[:, edges[0]] - self.inner[:, edges[1]], axis=-1).sum(axis=-1, dtype=float)

    def strain_percent(self, edges: np.ndarray) -> np.ndarray:
        lengths = self.lengths(edges)
        return 100 * (lengths / lengths[0] - 1)

    @cached_property
    def normals(self) -> np.ndarray:
        return vertex_normals((self.inner + self.outer) / 2, wall_faces())

    def segment_figures(self) -> dict[str, np.ndarray]:
        """By the names of SEGMENT_FIGURES, for a wall at end-diastole and, if it beats, end-systole."""
        across = ((self.outer - self.inner) * self.normals).sum(axis=-1)
        muscle = np.clip(across.min(axis=0) / THINNEST_MUSCLE_MM, 0.01, 1) ** 2

        def means(values: np.ndarray) -> np.ndarray:
            return segment_means(values * muscle) / segment_means(muscle)

        figures = {"thickness_mm": means(across[0])}
        if len(across) > 1:
            motion = means(((self.inner[0] - self.inner[1]) * self.normals[0]).sum(axis=-1))
            radius = self.lengths(CIRCUMFERENTIAL)[0] / len(_HOOPS) / (2 * np.pi)
            figures |= {"motion_mm": motion, "motion_percent": 100 * motion / radius}
            figures["thickening_percent"] = 100 * (means(across[1]) / np.maximum(figures["thickness_mm"], 1) - 1)
        return figures
