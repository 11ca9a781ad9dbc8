"""Traces a known heart's landmark curves, by cutting it with planes and finding each one's landmarks."""

from collections.abc import Callable, Mapping

import numpy as np

from FocusPoseLib.anatomy.heart import Valve, find_apex
from FocusPoseLib.anatomy.labels import Contour
from FocusPoseLib.anatomy.landmarks import RV_INSERTIONS, contact_ends
from FocusPoseLib.geometry.coordinates import PixelGrid
from FocusPoseLib.geometry.pose import Pose, turn, unit

RING_POINTS = 16
LEVELS = np.linspace(0.2, 0.8, 7)  # of the way from base to apex; nearer the base, the aorta parts the septum
SHORT_AXIS_GRID = PixelGrid((112, 112), (1.0, 1.0), (59.5, 55.5))
_VALVE_GRID = PixelGrid((40, 76), (1.0, 1.0), (37.5, 19.5))
_BESIDE_VALVES = {
    "mitral": (Contour.LV, Contour.LA),
    "tricuspid": (Contour.RV, Contour.RA),
    "aortic": (Contour.LV, Contour.AORTA),
}

Labeller = Callable[[np.ndarray], np.ndarray]  # points (..., 3) of the heart frame to contours (...)


def short_axis_planes(apex: np.ndarray, base: np.ndarray) -> list[Pose]:
    return [Pose(np.eye(3), base + level * (apex - base)) for level in LEVELS]


def _contacts(
    labels_at: Labeller, planes: list[Pose], grid: PixelGrid, touching: tuple[Contour, Contour], order: int
) -> np.ndarray:
    """(2, plane, 3) ends, sorted along the planes' axis `order`; NaN where a plane has no such contact."""
    found = np.full((2, len(planes), 3), np.nan)
    sections = labels_at(np.stack([plane.apply(grid.all_mm()) for plane in planes]))
    for index, (plane, labels) in enumerate(zip(planes, sections, strict=True)):
        if (ends := contact_ends(labels, grid, *touching)) is not None:
            found[:, index] = plane.apply(ends[np.argsort(ends[:, order])])
    return found


def _annulus(labels_at: Labeller, valve: Valve, touching: tuple[Contour, Contour]) -> np.ndarray:
    axis = valve.flow * np.sign(valve.flow[2])
    first = unit(np.cross((0, 1, 0), axis))
    planes = [
        Pose.from_axes(valve.centre, turn(axis, degrees) @ first, axis)
        for degrees in np.arange(0, 180, 360 / RING_POINTS)
    ]
    return np.concatenate(_contacts(labels_at, planes, _VALVE_GRID, touching, 0)[::-1])


def trace_curves(labels_at: Labeller, apex: np.ndarray, valves: Mapping[str, Valve]) -> dict[str, np.ndarray]:
    """Those that contours alone fix, with NaN for points that are not found. `apex` and `valves` need only be near.

    An annulus starts on the side of +x, and turns towards +y."""
    curves = {name: _annulus(labels_at, valve, _BESIDE_VALVES[name]) for name, valve in valves.items()}
    base = valves["mitral"].centre
    around = apex + np.moveaxis(np.mgrid[-21:22:2, -21:22:2, -8:26:1], 0, -1)
    cavity = around[labels_at(around) == Contour.LV]
    curves["apex"] = find_apex(cavity, base)[None] if len(cavity) else np.full((1, 3), np.nan)
    insertions = _contacts(labels_at, short_axis_planes(apex, base), SHORT_AXIS_GRID, (Contour.LV_WALL, Contour.RV), 1)
    return curves | dict(zip(RV_INSERTIONS, insertions, strict=True))
