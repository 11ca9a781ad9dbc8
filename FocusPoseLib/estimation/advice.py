"""How each view cuts the fitted LV."""

import numpy as np

from FocusPoseLib.geometry.cuts import mesh_cut
from FocusPoseLib.geometry.pose import Pose, unit
from FocusPoseLib.geometry.views import VIEW_TABLE, view_of


def long_axis_ends(inner: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The apex, and the middle of the base, from the inner surface's vertices."""
    base = inner[-2]
    reach = np.linalg.norm(inner - base, axis=1)
    return base + unit(inner[reach > reach.max() - 2].mean(axis=0) - base) * reach.max(), base


def plane_advice(view: str, pose: Pose, inner: np.ndarray, faces: np.ndarray) -> dict[str, float]:
    """How a view's plane falls short of the textbook one: what the operator would change."""
    apex, base = long_axis_ends(inner)
    length, along = float(np.linalg.norm(apex - base)), unit(apex - base)
    if VIEW_TABLE[view_of(view)].short_axis:
        facing = float(along @ pose.normal)
        level = (pose.translation - base) @ pose.normal / (facing or 1e-6) / length
        return {"tilt_degrees": float(np.degrees(np.arccos(min(abs(facing), 1)))), "level_percent": float(100 * level)}
    if VIEW_TABLE[view_of(view)].window != "apical":
        return {}
    section = mesh_cut(pose.inverse().apply(inner), faces).reshape(-1, 2)
    seen = np.linalg.norm(section - pose.inverse().apply(base)[:2], axis=1).max(initial=0)
    return {
        "foreshortening_percent": float(max(100 * (1 - seen / length), 0)),
        "apex_miss_mm": float(abs((apex - pose.translation) @ pose.normal)),
    }
