"""Dresses a patient's distance fields as tissue: what echoes, how strongly, and what the true contours are."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from FocusPoseLib.anatomy.heart import Field, Heart, Valve
from FocusPoseLib.anatomy.labels import Contour, MapLabel
from FocusPoseLib.geometry.pose import turn, unit
from FocusPoseLib.simulation.patient import Patient, contraction, inflow_opening, outflow_opening
from FocusPoseLib.simulation.probe import Z, ivc_course, subcostal_beam


def contours(fields: np.ndarray) -> np.ndarray:
    labels = np.zeros(fields.shape[1:], np.uint8)
    left, right, ventricle = fields[Field.LEFT_BLOOD] < 0, fields[Field.RIGHT_BLOOD] < 0, fields[Field.LV_SIDE] < 0
    labels[fields[Field.LV_OUTER] < 0] = Contour.LV_WALL
    labels[right & (fields[Field.RA_SIDE] < 0)] = Contour.RA
    labels[right & (fields[Field.RV_SIDE] < 0)] = Contour.RV
    labels[left] = Contour.AORTA
    labels[left & (fields[Field.LA_SIDE] < 0)] = Contour.LA
    labels[left & ventricle] = Contour.LV
    return labels


def inside(distance: np.ndarray, softness: float = 1.0) -> np.ndarray:
    cover = distance * (-1 / softness)
    cover += 0.5
    return cover.clip(0, 1, out=cover)


def _sheet(distance: np.ndarray, half_thickness: float) -> np.ndarray:
    return inside(np.abs(distance) - half_thickness)


def _mix(under: np.ndarray, over: np.ndarray | float, cover: np.ndarray) -> np.ndarray:
    return under + (over - under) * cover


@dataclass(frozen=True)
class Dressing:
    """Everything about a patient that the label map lacks. Echo levels are decibels above muscle."""

    noise_offset: np.ndarray
    trabeculae_mm: float
    papillary_azimuths: np.ndarray
    papillary_radius: float
    papillary_reach: float  # of the LV's length, from the apex
    leaflet_mm: float
    leaflet_db: float
    leaflet_swing: float
    fat_mm: float
    pericardium_db: float
    mediastinum_db: float
    mottle_db: float
    thin_wall_db: float
    liver_db: float
    liver_normal: np.ndarray
    lung_gap_mm: float
    aorta: tuple[np.ndarray, np.ndarray, float]  # a point, the direction, the radius
    cava_radius: float
    chest_wall_mm: float

    @classmethod
    def of(cls, patient: Patient) -> Dressing:
        rng = np.random.default_rng(patient.surroundings_seed)
        aortic, half = patient.landmarks.aortic, patient.landmarks.lv_length / 2
        posterior = -unit(aortic * (1, 1, 0))
        behind = turn(Z, rng.normal(-12, 18)) @ posterior * rng.uniform(42, 58) * patient.disease.size
        return cls(
            noise_offset=rng.uniform(-500, 500, 3).astype(np.float32),
            trabeculae_mm=rng.uniform(0, 3.5),
            papillary_azimuths=np.radians(rng.normal(42, 9) + np.array([-1, 1]) * rng.normal(60, 8)),
            papillary_radius=rng.uniform(3.5, 7.5) if rng.random() < 0.9 else 0.0,
            papillary_reach=rng.uniform(0.58, 0.72),
            leaflet_mm=rng.uniform(0.4, 1.3),
            leaflet_db=rng.uniform(-3, 11),
            leaflet_swing=rng.uniform(0.75, 1) * min(0.5 + patient.disease.ejection_fraction, 1),
            fat_mm=rng.exponential(1.5),
            pericardium_db=rng.uniform(2, 20),
            mediastinum_db=rng.uniform(-10, 12),
            mottle_db=rng.uniform(1, 6),
            thin_wall_db=rng.uniform(-1, 8),
            liver_db=rng.uniform(-7, 3),
            liver_normal=unit(-subcostal_beam() + (0, 0.7, 0) + rng.normal(0, 0.15, 3)).astype(np.float32),
            lung_gap_mm=rng.uniform(2, 25) if rng.random() < 0.6 else 500.0,
            aorta=(
                behind + Z * (half + rng.uniform(5, 35)),
                unit(rng.normal((0.55, -0.7, 0.35), 0.2)),
                rng.uniform(8, 15),
            ),
            cava_radius=rng.uniform(5, 13),
            chest_wall_mm=rng.uniform(8, 24),
        )


def _along(points: np.ndarray, direction: np.ndarray, origin: np.ndarray) -> np.ndarray:
    return points @ direction.astype(np.float32) - np.float32(origin @ direction)


def _from_axis(points: np.ndarray, origin: np.ndarray, direction: np.ndarray) -> np.ndarray:
    offsets = points - origin.astype(np.float32)
    return np.sqrt(
        np.maximum(np.einsum("...i,...i->...", offsets, offsets) - _along(points, direction, origin) ** 2, 0)
    )


def soft_parts(
    patient: Patient,
    dressing: Dressing,
    points: np.ndarray,
    material: np.ndarray,
    fields: np.ndarray,
    noise: np.ndarray,
) -> dict[str, np.ndarray]:
    """Distances to the parts that are smooth enough to work out on a coarse grid."""
    heart, hull = patient.heart, fields[Field.HULL]
    height = (material[..., 2] - np.float32(heart.apex[2])) / np.float32(-2 * heart.apex[2])
    # Fluid collects behind and around the ventricles and tapers out behind the atria.
    effusion = (
        np.float32(patient.disease.effusion_mm)
        * np.clip(1.7 - height, 0, 1)
        * np.clip(0.8 + 0.22 * noise[2] + material[..., 1] / 150, 0.1, 1.4)
    )
    fat = np.float32(dressing.fat_mm) * np.maximum(1 + 0.7 * noise[3], 0)
    sac = hull - fat - effusion
    centre, direction, radius = dressing.aorta
    mouth, course = ivc_course(patient)
    cava = np.maximum(
        _from_axis(points, mouth, course) - np.float32(dressing.cava_radius), -8 - _along(points, course, mouth)
    )
    below = points @ dressing.liver_normal
    return {
        "epicardial_fat": hull - fat,
        "sac": sac,
        "vessels": np.minimum(
            np.maximum(_from_axis(points, centre, direction) - np.float32(radius), 2 - sac), np.maximum(cava, -hull - 4)
        ),
        "liver": np.maximum(3 - sac, 22 - below + 3 * noise[2]),
        "lung": np.maximum(np.float32(dressing.lung_gap_mm) - sac + 4 * noise[3], below + 5),
        "left_lumen": np.maximum(
            _trabeculated(fields, dressing, height, noise), -_papillary(material, fields, dressing, height, noise)
        ),
        "right_lumen": fields[Field.RIGHT_BLOOD]
        + np.float32(dressing.trabeculae_mm)
        * np.clip(1.1 - height, 0, 1)
        * np.maximum(2.2 * noise[0] + 1.5 * noise[1] + 1, 0)
        * (fields[Field.RV_SIDE] < -10),
    }


def _trabeculated(fields: np.ndarray, dressing: Dressing, height: np.ndarray, noise: np.ndarray) -> np.ndarray:
    ridges = np.clip(0.85 - height, 0, 0.6) * np.maximum(1.8 * noise[0] + 0.6, 0)
    return fields[Field.LEFT_BLOOD] + np.float32(dressing.trabeculae_mm) * ridges


def _papillary(
    material: np.ndarray, fields: np.ndarray, dressing: Dressing, height: np.ndarray, noise: np.ndarray
) -> np.ndarray:
    """Two muscles that rise from the wall; they are laid out by depth under it, so they follow it as it moves."""
    if not dressing.papillary_radius:
        return np.full_like(height, 50)
    rise = (height - 0.22) / np.float32(dressing.papillary_reach - 0.22)
    radius = np.float32(dressing.papillary_radius) * np.clip(np.minimum(0.5 + 2 * rise, (1 - rise) * 4), -1, 1)
    depth = -fields[Field.LEFT_BLOOD] - np.float32(1.1 * dressing.papillary_radius) * np.clip(rise, 0, 1)
    x, y = material[..., 0], material[..., 1]
    sideways = []
    for azimuth in dressing.papillary_azimuths.astype(np.float32):
        sideways.append(
            np.abs(y * np.cos(azimuth) - x * np.sin(azimuth))
            + 3 * np.maximum(-x * np.cos(azimuth) - y * np.sin(azimuth), 0)
        )
    return np.hypot(depth, 0.85 * np.minimum(*sideways)) - radius + 0.7 * noise[0]


def _leaflets(
    points: np.ndarray, valve: Valve, towards: np.ndarray, angles: tuple[float, float], share: float
) -> np.ndarray:
    """Distance to two leaflets hinged on the annulus; the first, on the `towards` side, spans `share` of it."""
    across = unit(towards - valve.flow * (towards @ valve.flow))
    span, drop, side = (
        _along(points, axis, valve.centre) for axis in (across, valve.flow, np.cross(valve.flow, across))
    )
    hinge = np.sqrt(np.maximum(np.float32((valve.radius + 1) ** 2) - side**2, 1))
    distances = []
    for sign, angle, part in ((1, angles[0], share), (-1, angles[1], 1 - share)):
        inward, cos, sin = hinge - sign * span, np.float32(np.cos(angle)), np.float32(np.sin(angle))
        along = np.clip(inward * cos + drop * sin, 0, hinge * np.float32(2.1 * part))
        distances.append(np.hypot(inward - along * cos, drop - along * sin))
    return np.minimum(*distances)


def valve_distance(
    heart: Heart, dressing: Dressing, material: np.ndarray, fields: np.ndarray, phase: float
) -> np.ndarray:
    inflow = np.radians(14 + 66 * dressing.leaflet_swing * inflow_opening(phase))
    outflow = np.radians(-8 + 88 * outflow_opening(phase))
    to_aorta = heart.aortic.centre - heart.mitral.centre
    left, right = fields[Field.LEFT_BLOOD] < 1, fields[Field.RIGHT_BLOOD] < 1
    in_aorta = (fields[Field.LA_SIDE] > 0) & (fields[Field.LV_SIDE] > -6)
    valves = (
        (heart.mitral, to_aorta, (inflow, 0.9 * inflow + 0.2), 0.66, left & ~in_aorta),
        (heart.tricuspid, heart.centres[MapLabel.RV] * (1, 1, 0), (inflow, inflow), 0.58, right),
        (heart.aortic, to_aorta, (outflow, outflow), 0.5, left & in_aorta),
    )
    distance = np.full(left.size, 50, np.float32)
    for valve, towards, angles, share, blood in valves:
        near = np.flatnonzero(blood & (np.abs(material[..., 2] - np.float32(valve.centre[2] - 6)) < 26))
        points = material.reshape(-1, 3).take(near, axis=0)
        distance[near] = np.minimum(distance[near], _leaflets(points, valve, towards, angles, share))
    return distance.reshape(left.shape)


def echo_levels(
    patient: Patient,
    dressing: Dressing,
    parts: dict[str, np.ndarray],
    fields: np.ndarray,
    noise: np.ndarray,
    phase: float,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Backscatter in decibels outside the fluid, how much of each point is fluid, and how much is lung."""
    mottle = np.float32(dressing.mottle_db)
    level = np.float32(dressing.mediastinum_db) + mottle * (0.7 * noise[1] + 0.7 * noise[2])
    in_liver = inside(parts["liver"], 2)
    level = _mix(
        level, np.float32(dressing.liver_db) + 0.8 * noise[0] + 9 * inside(np.abs(noise[1] - 2) - 0.15, 0.2), in_liver
    )
    level = _mix(level, np.float32(dressing.thin_wall_db) + 0.5 * mottle * noise[1], inside(parts["sac"]))
    level = _mix(
        level,
        0.35 * mottle * (noise[0] + noise[1]) - np.float32(2 * contraction(phase)),
        inside(fields[Field.LV_OUTER], 1.5),
    )
    fluid = inside(np.minimum(np.minimum(parts["left_lumen"], parts["right_lumen"]), parts["vessels"]))
    fluid = np.maximum(fluid, in_liver * inside(2.15 - noise[1], 0.2))
    if patient.disease.effusion_mm:
        fluid = np.maximum(fluid, inside(np.maximum(parts["sac"] + 0.5, -parts["epicardial_fat"])))
    return level, fluid, inside(parts["lung"], 3)


def interfaces(
    dressing: Dressing, parts: dict[str, np.ndarray], noise: np.ndarray
) -> list[tuple[np.ndarray, np.ndarray]]:
    """The surfaces that act as mirrors: the distance to each, and its echo amplitude when hit squarely."""
    pericardium = np.exp(
        (np.float32(dressing.pericardium_db) + 3.5 * noise[2] + 2.5 * noise[1]) * np.float32(np.log(10) / 20)
    )
    blood = np.minimum(np.minimum(parts["left_lumen"], parts["right_lumen"]), parts["vessels"])
    return [
        (parts["sac"], pericardium * _sheet(parts["sac"] - 1.2, 1.2)),
        (blood, np.float32(0.8 + dressing.thin_wall_db / 5) * _sheet(blood - 0.6, 0.6)),
    ]
