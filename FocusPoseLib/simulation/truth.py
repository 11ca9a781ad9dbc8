"""The true measurements of a simulated patient."""

from typing import Any

import numpy as np

from FocusPoseLib.anatomy.beating_heart import area_mm2, four_chamber_points
from FocusPoseLib.anatomy.beats import SYSTOLE_PHASE
from FocusPoseLib.anatomy.fields import share_inside
from FocusPoseLib.anatomy.heart import Valve, surface_distances
from FocusPoseLib.anatomy.lv_wall import (
    CIRCUMFERENTIAL,
    LONGITUDINAL,
    MUSCLE_G_PER_ML,
    Wall,
    first_exit,
    vertex_segments,
)
from FocusPoseLib.anatomy.surface_model import Surface, grid_points
from FocusPoseLib.anatomy.usual_motion import beyond_usual
from FocusPoseLib.geometry.pose import Pose, unit
from FocusPoseLib.simulation.patient import Patient
from FocusPoseLib.simulation.tissue import dress, inside

VOXEL_MM = 2.0
CHAMBER_STEP_MM = 3.5
KEY_PHASES = (0, SYSTOLE_PHASE)  # a simulated heart moves straight between the two
BEYOND_TIPS_MM = 7.0  # experts measure just past the tips, clear of the septum's bulge
CALIPER_LEVEL = 0.33  # of the way from base to apex: where that usually is, for masks that lack the leaflets


def _distances(patient: Patient, points: np.ndarray, phase: float) -> np.ndarray:
    """(Surface, ...) signed distances."""
    return surface_distances(patient.sample(points, phase).fields)


def true_volumes(patient: Patient) -> dict[str, float]:
    across, along = (
        np.arange(-70, 70, VOXEL_MM),
        np.arange(-25, 25 + patient.landmarks.lv_length, VOXEL_MM) - patient.landmarks.lv_length / 2,
    )
    points = np.stack(np.meshgrid(across, across, along, indexing="ij"), axis=-1)
    (edv, outer), (esv, _) = (
        inside(_distances(patient, points, phase)[:2], 1.0).sum(axis=(1, 2, 3)) * VOXEL_MM**3 / 1000
        for phase in KEY_PHASES
    )
    figures = {"edv_ml": edv, "esv_ml": esv, "stroke_volume_ml": edv - esv, "ef_percent": 100 * (1 - esv / edv)}
    figures |= {"mass_g": (outer - edv) * MUSCLE_G_PER_ML, "long_axis_mm": patient.landmarks.lv_length}
    return {name: float(value) for name, value in figures.items()}


def _other_chambers(patient: Patient) -> dict[str, float]:
    step = CHAMBER_STEP_MM
    points = np.moveaxis(np.mgrid[-120:70:step, -100:80:step, -75:135:step], 0, -1)
    distances = np.stack([_distances(patient, points, phase)[Surface.LA : Surface.AORTA] for phase in KEY_PHASES])
    la, rv, ra = share_inside(distances[..., :-1], distances[..., 1:]).sum(axis=(2, 3, 4)).T * step**3 / 1000
    plane = four_chamber_points(Pose(np.eye(3), np.zeros(3)))  # the patient's frame is that of end-diastole
    rest, moved = (area_mm2(_distances(patient, plane, phase)[Surface.RV]) for phase in KEY_PHASES)
    figures = {"la_volume_ml": la.max(), "rv_edv_ml": rv[0], "ra_volume_ml": ra.max()}
    return figures | {"rv_fac_percent": 100 * (1 - moved / rest)}


def _descent(patient: Patient, material: np.ndarray) -> float:
    rest, moved = (patient.locate(material, phase).mean(axis=0) for phase in KEY_PHASES)
    return float((moved - rest) @ unit(patient.long_axis(0)[0] - rest))


def _annulus(valve: Valve) -> np.ndarray:
    """Four points of it, of which the first is furthest to the right."""
    right = unit(np.cross(valve.flow, np.cross((-1, 0, 0), valve.flow)))
    across = np.cross(valve.flow, right)
    return valve.centre + valve.radius * np.stack([right, across, -right, -across])


def true_wall(patient: Patient) -> Wall:
    """At end-diastole and end-systole. The septum is where the RV touches it."""

    def distances(surface: Surface, points: np.ndarray) -> np.ndarray:
        return np.stack(
            [_distances(patient, at, phase)[surface] for at, phase in zip(points, KEY_PHASES, strict=False)]
        )

    apex, base = np.stack([patient.long_axis(phase) for phase in KEY_PHASES], axis=1)
    rough = Wall.cast(distances, apex[:1], base[:1], np.array([-1.0, 0, 0]))
    hoops = CIRCUMFERENTIAL[0]
    nearness = np.exp(-np.maximum(distances(Surface.RV, rough.outer[:, hoops])[0], 1.5))
    return Wall.cast(distances, apex, base, nearness @ rough.rays[0, hoops])


def true_figures(patient: Patient) -> dict[str, Any]:
    """From the patient's own surfaces and material points; the surface model plays no part."""
    wall, heart = true_wall(patient), patient.heart
    figures = true_volumes(patient) | _other_chambers(patient)
    figures |= {
        "rv_lv_ratio": figures["rv_edv_ml"] / figures["edv_ml"],
        "gls_percent": wall.strain_percent(LONGITUDINAL)[1],
        "gcs_percent": wall.strain_percent(CIRCUMFERENTIAL)[1],
        "mapse_mm": _descent(patient, _annulus(heart.mitral)),
        "tapse_mm": _descent(patient, _annulus(heart.tricuspid)[:1]),
    }
    segments = wall.segment_figures()
    regional: dict[str, Any] = {
        "segments": segments | {"relative_motion_percent": beyond_usual(segments["motion_percent"])}
    }
    if patient.disease.akinesia:
        apart = np.linalg.norm(wall.inner[0] - patient.locate(patient.scar[None], 0), axis=1)
        regional["akinetic_segment"] = int(vertex_segments()[np.where(vertex_segments(), apart, np.inf).argmin()])
    return {name: float(value) for name, value in figures.items()} | regional


def true_surfaces(patient: Patient, phase: float) -> np.ndarray:
    """The heart as a field of the surface model."""
    return _distances(patient, grid_points(), phase).ravel()


def _leaflet_tips(patient: Patient, phase: float) -> np.ndarray:
    """The point of the long axis just past the open mitral valve's reach, carried along by the tissue."""
    mitral, (apex, base) = dress(patient).valves.mitral, patient.long_axis(phase)
    shares = np.linspace(0, 0.6, 13)
    _, drop, _ = mitral.local(patient.sample(base + np.outer(shares, apex - base), phase).material)
    return base + np.interp(np.clip(mitral.length_mm, 20, 27) + BEYOND_TIPS_MM, drop, shares) * (apex - base)


def true_calipers(patient: Patient, pose: Pose, phase: float) -> np.ndarray | None:
    """(4, 2) in image millimetres, across the long axis just past the leaflet tips; None if the plane misses."""
    apex, base, centre = pose.inverse().apply([*patient.long_axis(phase), _leaflet_tips(patient, phase)])[:, :2]
    x, y = unit(base - apex)
    down, steps = np.array([-y, x]), np.arange(0, 80, 0.5)
    rays = centre + np.stack([-np.outer(steps, down), np.outer(steps, down)])
    (septum, wall), (top, bottom) = first_exit(_distances(patient, pose.apply(rays), phase)[:2], steps)
    reach = np.array([-top, -septum, wall, bottom])
    return None if np.isnan(reach).any() else centre + np.outer(reach, down)
