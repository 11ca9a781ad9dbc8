"""Volumes, mass and length of a fitted LV with their 90% intervals, and how each view cuts it."""

from typing import NamedTuple

import numpy as np

from FocusPoseLib.anatomy.ventricle_model import INNER, OUTER, SPOKES, ventricle_model, vertices, volume_shares
from FocusPoseLib.geometry.pose import Pose, unit
from FocusPoseLib.measure.surface_fit import SurfaceFit

MUSCLE_G_PER_ML = 1.05
NINETY_PERCENT = 1.645
# Errors that all views share do not show in the fit's covariance. These, set on validation exams, are added to it.
SHARED_SPREAD = {"edv_ml": 0.04, "esv_ml": 0.08, "stroke_volume_ml": 0.08, "mass_g": 0.08, "long_axis_mm": 0.02}
SHARED_EF_SPREAD = 3.0


class Estimate(NamedTuple):
    value: float
    low: float
    high: float


def long_axis_ends(log_radii: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The apex, and the middle of the base, of the inner surface."""
    points = vertices(log_radii[INNER])
    base = points[-2]
    reach = np.linalg.norm(points - base, axis=1)
    return base + unit(points[reach > reach.max() - 2].mean(axis=0) - base) * reach.max(), base


def ventricle_estimates(fit: SurfaceFit) -> dict[str, Estimate]:
    model = ventricle_model()
    at_systole = np.concatenate([model.shape_modes, model.motion_modes], axis=2)
    at_diastole = np.concatenate([model.shape_modes, np.zeros_like(model.motion_modes)], axis=2)

    def volume(log_radii: np.ndarray, modes: np.ndarray, surface: int) -> np.ndarray:
        """The volume, followed by its slope by each mode, so that sums of volumes carry their slopes along."""
        shares = volume_shares(log_radii[surface])
        return np.append(shares.sum(), 3 * shares @ modes[surface])

    edv = volume(fit.diastole, at_diastole, INNER)
    length = np.linalg.norm(np.subtract(*long_axis_ends(fit.diastole)))
    poles = at_diastole[INNER, :SPOKES].mean(axis=0) + at_diastole[INNER, -SPOKES:].mean(axis=0)
    figures = {
        "edv_ml": edv,
        "mass_g": (volume(fit.diastole, at_diastole, OUTER) - edv) * MUSCLE_G_PER_ML,
        "long_axis_mm": np.append(length, length / 2 * poles),
    }
    if fit.systole is not None:
        esv = volume(fit.systole, at_systole, INNER)
        figures |= {"esv_ml": esv, "stroke_volume_ml": edv - esv}
        figures["ef_percent"] = 100 * np.append(1 - esv[0] / edv[0], (esv[0] * edv[1:] / edv[0] - esv[1:]) / edv[0])
    estimates = {}
    for name, figure in figures.items():
        value, slopes = float(figure[0]), figure[1:]
        shared = SHARED_EF_SPREAD if name == "ef_percent" else SHARED_SPREAD[name] * value
        margin = NINETY_PERCENT * float(np.sqrt(slopes @ fit.covariance @ slopes + shared**2))
        estimates[name] = Estimate(
            value, max(value - margin, min(value, 0)), min(value + margin, 100 if name == "ef_percent" else np.inf)
        )
    return estimates


def plane_advice(view: str, pose: Pose, log_radii: np.ndarray) -> dict[str, float]:
    """How a view's plane falls short of the textbook one: what the operator would change."""
    apex, base = long_axis_ends(log_radii)
    length, along = float(np.linalg.norm(apex - base)), unit(apex - base)
    if view == "PSAX":
        facing = float(along @ pose.normal)
        level = (pose.translation - base) @ pose.normal / (facing or 1e-6) / length
        return {"tilt_degrees": float(np.degrees(np.arccos(min(abs(facing), 1)))), "level_percent": float(100 * level)}
    if view not in ("A4C", "A2C"):
        return {}
    points = pose.inverse().apply(vertices(log_radii[INNER])[:-2]).reshape(-1, SPOKES, 3)
    # The plane cuts the surface's edges, which run along rings and along spokes.
    starts, ends = (
        np.concatenate([points, points[:-1]]).reshape(-1, 3),
        np.concatenate([np.roll(points, 1, axis=1), points[1:]]).reshape(-1, 3),
    )
    cut = starts[:, 2] * ends[:, 2] < 0
    share = starts[cut, 2:] / (starts[cut, 2:] - ends[cut, 2:])
    section = starts[cut] + share * (ends[cut] - starts[cut])
    seen = np.linalg.norm(section[:, :2] - pose.inverse().apply(base)[:2], axis=1).max(initial=0)
    return {
        "foreshortening_percent": float(max(100 * (1 - seen / length), 0)),
        "apex_miss_mm": float(abs((apex - pose.translation) @ pose.normal)),
    }
