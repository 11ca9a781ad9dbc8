"""Volumes, mass and length of a fitted LV with their 90% intervals, and how each view cuts it."""

from collections.abc import Mapping

import numpy as np

from FocusPoseLib.anatomy.beats import SYSTOLE_PHASE
from FocusPoseLib.anatomy.surface_model import STEP_MM, Surface, neighbours
from FocusPoseLib.anatomy.ventricle_model import SPOKES, enclosed_ml, surface_vertices
from FocusPoseLib.estimation.figures import Estimate
from FocusPoseLib.estimation.heart_fit import HeartFit
from FocusPoseLib.geometry.pose import Pose, unit
from FocusPoseLib.geometry.views import VIEW_TABLE, view_of

MUSCLE_G_PER_ML = 1.05  # the density of myocardium
NINETY_PERCENT = 1.645  # SDs of a normal distribution


def long_axis_ends(inner: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The apex, and the middle of the base, from the inner surface's vertices."""
    base = inner[-2]
    reach = np.linalg.norm(inner - base, axis=1)
    return base + unit(inner[reach > reach.max() - 2].mean(axis=0) - base) * reach.max(), base


def ventricle_estimates(fit: HeartFit, shared_spreads: Mapping[str, float]) -> dict[str, Estimate]:
    model, diastole = fit.model, fit.field()

    def volume(field: np.ndarray, surface: Surface, phase: float) -> np.ndarray:
        """The volume, followed by its slope by each mode, so that sums of volumes carry their slopes along."""
        distances, rows = (part.reshape(len(Surface), -1)[surface] for part in (field, model.rows))
        slopes = -model.modes[rows[np.abs(distances) < STEP_MM / 2]].sum(axis=0) * STEP_MM**2 / 1000
        return np.append(enclosed_ml(surface_vertices(field, surface)), fit.slopes(phase, slopes))

    edv = volume(diastole, Surface.LV_INNER, 0)
    ends = np.stack(long_axis_ends(surface_vertices(diastole, Surface.LV_INNER)))
    entries, shares, _ = neighbours(ends, Surface.LV_INNER)
    figures = {
        "edv_ml": edv,
        "mass_g": (volume(diastole, Surface.LV_OUTER, 0) - edv) * MUSCLE_G_PER_ML,
        "long_axis_mm": np.append(
            np.linalg.norm(ends[0] - ends[1]), fit.slopes(0, -shares.ravel() @ model.modes[model.rows[entries.ravel()]])
        ),
    }
    if fit.has_systole:
        esv = volume(fit.field(SYSTOLE_PHASE), Surface.LV_INNER, SYSTOLE_PHASE)
        figures |= {"esv_ml": esv, "stroke_volume_ml": edv - esv}
        figures["ef_percent"] = 100 * np.append(1 - esv[0] / edv[0], (esv[0] * edv[1:] / edv[0] - esv[1:]) / edv[0])
    estimates = {}
    for name, figure in figures.items():
        value, slopes = float(figure[0]), figure[1:]
        shared = shared_spreads.get(name, 0) * value
        margin = NINETY_PERCENT * float(np.sqrt(slopes @ fit.covariance @ slopes + shared**2))
        estimates[name] = Estimate(
            value, max(value - margin, min(value, 0)), min(value + margin, 100 if name == "ef_percent" else np.inf)
        )
    return estimates


def plane_advice(view: str, pose: Pose, inner: np.ndarray) -> dict[str, float]:
    """How a view's plane falls short of the textbook one: what the operator would change."""
    apex, base = long_axis_ends(inner)
    length, along = float(np.linalg.norm(apex - base)), unit(apex - base)
    if VIEW_TABLE[view_of(view)].short_axis:
        facing = float(along @ pose.normal)
        level = (pose.translation - base) @ pose.normal / (facing or 1e-6) / length
        return {"tilt_degrees": float(np.degrees(np.arccos(min(abs(facing), 1)))), "level_percent": float(100 * level)}
    if VIEW_TABLE[view_of(view)].window != "apical":
        return {}
    points = pose.inverse().apply(inner[:-2]).reshape(-1, SPOKES, 3)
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
