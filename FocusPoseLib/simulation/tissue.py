"""Adds to a patient's distance fields the parts that no label map has, and reads the true contours from them."""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np

from FocusPoseLib.anatomy.heart import Field, Heart
from FocusPoseLib.anatomy.labels import Contour, MapLabel
from FocusPoseLib.geometry.pose import turn, unit
from FocusPoseLib.simulation.patient import Patient
from FocusPoseLib.simulation.probe import Z, ivc_course, subcostal_beam, surface_distance
from FocusPoseLib.simulation.valves import Valves

Tube = tuple[np.ndarray, np.ndarray, float]  # a point, the direction, the radius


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


@dataclass(frozen=True)
class Dressing:
    """The shapes of everything about a patient that the label map lacks."""

    noise_offset: np.ndarray
    valves: Valves
    root_radius: float
    sinus_mm: float
    trabeculae_mm: float
    moderator_band: Tube
    papillary_azimuths: np.ndarray  # anterolateral, posteromedial
    papillary_radii: np.ndarray
    papillary_reach: float  # of the LV's length, from the apex
    papillary_lift: float  # how far the heads stand off the wall, in radii
    fat_mm: float
    liver_normal: np.ndarray
    lung_gap_mm: float
    pleural_fluid: bool
    descending_aorta: Tube
    coronary_sinus_mm: float
    cava_radius: float
    pacing_lead: Tube | None
    annular_calcium_mm: float

    @classmethod
    def of(cls, patient: Patient) -> Dressing:
        rng, heart = np.random.default_rng(patient.surroundings_seed), patient.heart
        posterior = turn(Z, rng.normal(-8, 14)) @ -unit(patient.landmarks.aortic * (1, 1, 0))
        atrium, radius = Z * (patient.landmarks.lv_length / 2 + rng.uniform(2, 26)), rng.uniform(8, 15)
        gap = surface_distance(patient, atrium, posterior) + radius + rng.uniform(2, 9)
        band = heart.centres[MapLabel.RV] * (0.85, 0.6, 0) + Z * heart.apex[2] * rng.uniform(0.1, 0.5)
        lead = heart.tricuspid.centre + rng.normal(0, 3, 3), unit(rng.normal((-0.25, 0, 1), 0.08))
        return cls(
            noise_offset=rng.uniform(-500, 500, 3).astype(np.float32),
            valves=Valves.of(patient, rng),
            root_radius=heart.aortic.radius * rng.uniform(0.95, 1.25),
            sinus_mm=rng.uniform(1, 4.5),
            trabeculae_mm=rng.uniform(0.3, 3.5),
            moderator_band=(band, unit(rng.normal((1, 0.3, 0.3), 0.25)), rng.uniform(0.5, 3.5)),
            papillary_azimuths=np.radians(rng.normal(42, 8) + np.array([-1, 1]) * rng.normal(65, 8)),
            papillary_radii=rng.uniform(3.8, 7.2) * rng.uniform(0.85, 1.15, 2),
            papillary_reach=rng.uniform(0.6, 0.74),
            papillary_lift=rng.uniform(0.6, 1.5),
            fat_mm=rng.exponential(1.2),
            liver_normal=unit(-subcostal_beam() + (0, 0.6, 0) + rng.normal(0, 0.12, 3)).astype(np.float32),
            lung_gap_mm=rng.uniform(1, 18) if rng.random() < 0.6 else 500.0,
            pleural_fluid=rng.random() < 0.07,
            descending_aorta=(atrium + posterior * gap, unit(rng.normal((0.5, -0.7, 0.3), 0.2)), radius),
            coronary_sinus_mm=rng.triangular(0, 2, 6),
            cava_radius=rng.uniform(6, 14),
            pacing_lead=(*lead, rng.uniform(1, 2.2)) if rng.random() < 0.08 else None,
            annular_calcium_mm=rng.uniform(2, 5.5) if rng.random() < 0.12 else 0.0,
        )


@lru_cache(maxsize=2)
def dress(patient: Patient) -> Dressing:
    return Dressing.of(patient)


def _along(points: np.ndarray, direction: np.ndarray, origin: np.ndarray) -> np.ndarray:
    return points @ direction.astype(np.float32) - np.float32(origin @ direction)


def _from_tube(points: np.ndarray, origin: np.ndarray, direction: np.ndarray, radius: float) -> np.ndarray:
    first = unit(np.cross(direction, (0.6, 0.64, 0.48)))
    offsets = _along(points, first, origin), _along(points, np.cross(direction, first), origin)
    return np.sqrt(offsets[0] ** 2 + offsets[1] ** 2) - np.float32(radius)


def _curtain(heart: Heart, material: np.ndarray) -> np.ndarray:
    """1 around the fibrous sheet that joins the mitral valve to the aorta."""
    offsets = material - (0.6 * heart.aortic.centre + 0.4 * heart.mitral.centre + (0, 0, 4)).astype(np.float32)
    return inside(np.sqrt(np.einsum("...i,...i->...", offsets, offsets)) - 13, 5)


def refine_base(heart: Heart, dressing: Dressing, material: np.ndarray, fields: np.ndarray) -> None:
    """Mends in `fields` what label maps get wrong at the base: crooked valve planes, a thick or missing curtain, and
    an aorta that is cut short and has no sinuses."""
    valve, left, curtain = heart.aortic, fields[Field.LEFT_BLOOD], _curtain(heart, material)
    dressing.valves.tricuspid.flatten(material, fields[Field.RV_SIDE])
    parting = np.abs(np.maximum(-fields[Field.LV_SIDE], fields[Field.LA_SIDE])) / 2  # from the atrium's own border
    orifice = dressing.valves.mitral.flatten(material, fields[Field.LV_SIDE])
    beside_root = np.maximum(curtain * (1 - orifice), inside(4 - fields[Field.LV_SIDE], 4))
    left[...] = np.maximum(left - 1.2 * curtain, np.minimum(left, 1.3 - parting))
    np.maximum(left, 1.3 - parting - 30 * (1 - beside_root) ** 2, out=left)
    fields[Field.LV_OUTER] += curtain * np.maximum(left + 0.5 - fields[Field.LV_OUTER], 0)
    rise = _along(material, valve.flow, valve.centre)
    radius = np.float32(dressing.root_radius) + np.float32(dressing.sinus_mm) * np.exp(np.square((rise - 11) / 8) * -1)
    tube = np.maximum(_from_tube(material, valve.centre, valve.flow, 0) - radius, np.maximum(2 - rise, rise - 85))
    atrium = left + np.maximum(fields[Field.LA_SIDE], 0)
    neighbours = np.minimum(np.minimum(atrium, fields[Field.RIGHT_BLOOD]), fields[Field.LV_OUTER] + 2)
    tube = np.maximum(tube, 2.5 - neighbours)
    np.minimum(left, tube, out=left)
    np.minimum(fields[Field.HULL], tube - 2.5, out=fields[Field.HULL])
    np.maximum(fields[Field.LA_SIDE], 1 - tube, out=fields[Field.LA_SIDE])


def soft_parts(
    patient: Patient,
    dressing: Dressing,
    points: np.ndarray,
    material: np.ndarray,
    fields: np.ndarray,
    noise: np.ndarray,
) -> dict[str, np.ndarray]:
    """Distances to the parts that are smooth enough to work out on a coarse grid, and the height in the LV."""
    heart, hull = patient.heart, fields[Field.HULL]
    height = _height(heart, material)
    # Fluid collects behind and around the ventricles and tapers out behind the atria.
    effusion = (
        np.float32(patient.disease.effusion_mm)
        * np.clip(2.6 - 1.8 * height, 0, 1)
        * np.clip(0.8 + 0.1 * noise[2] + material[..., 1] / 150, 0.1, 1.4)
    )
    fat = np.float32(dressing.fat_mm) * np.maximum(1 + 0.6 * noise[3] - material[..., 1] / 40, 0)
    sac = np.minimum(hull - fat, cv2.blur(hull - fat, (11, 9)) - effusion)  # it bridges the grooves
    mouth, course = ivc_course(patient)
    cava = _from_tube(points, mouth, course, dressing.cava_radius) + 1.3 * noise[3]
    cava = np.maximum(cava, -14 - _along(points, course, mouth))
    aorta = np.maximum(_from_tube(points, *dressing.descending_aorta), 2.5 - sac)
    sinus = np.float32(dressing.coronary_sinus_mm)
    groove = np.hypot(
        fields[Field.LEFT_BLOOD] - 3 - sinus, _along(material, heart.mitral.flow, heart.mitral.centre) + 7
    )
    groove += np.maximum(8 - material[..., 1], 0) / 2 + np.maximum(6 - fields[Field.RIGHT_BLOOD], 0) - sinus
    below = points @ dressing.liver_normal
    ridges = np.float32(dressing.trabeculae_mm) * np.maximum(1.6 * noise[0] + 0.6 * noise[1] + 0.5, 0)
    right_ridges = 1.6 * ridges * np.clip(1 - height, 0, 1) * inside(fields[Field.RV_SIDE] + 12, 6)
    # Cut across, loose trabeculae are dots that float near the wall.
    dots = 2 * noise[0] + noise[1] + np.float32(dressing.trabeculae_mm / 2 - 3) - 14 * np.maximum(height - 0.6, 0)
    anterolateral, posteromedial = papillary_muscles(heart, dressing, material, fields, noise)
    return {
        "epicardial_fat": hull - fat,
        "height": height,
        "sac": sac,
        "curtain": 5 * (0.5 - _curtain(heart, material)),
        "vessels": np.minimum(np.minimum(aorta, groove), np.maximum(cava, -hull - 7)),
        "liver": np.maximum(3 - sac, 20 - below + 3 * noise[2]),
        "lung": np.maximum(np.float32(dressing.lung_gap_mm) - sac + 3 * noise[3], np.maximum(below - 8, 4 - aorta)),
        "hard": _hard_bodies(heart, dressing, material, fields) + 0.6 * noise[1],
        "anterolateral": anterolateral,
        "posteromedial": posteromedial,
        "left_lumen": np.maximum(
            fields[Field.LEFT_BLOOD] + ridges * np.clip(0.85 - height, 0, 0.6),
            np.maximum(-np.minimum(anterolateral, posteromedial), dots + 0.3 * fields[Field.LEFT_BLOOD]),
        ),
        "right_lumen": np.maximum(
            fields[Field.RIGHT_BLOOD] + right_ridges,
            np.maximum(
                noise[0] - _from_tube(material, *dressing.moderator_band), dots + 0.15 * fields[Field.RIGHT_BLOOD] - 0.5
            ),
        ),
    }


def _hard_bodies(heart: Heart, dressing: Dressing, material: np.ndarray, fields: np.ndarray) -> np.ndarray:
    """Distance to calcium behind the mitral valve, and to a pacing lead."""
    distance = np.full(material.shape[:-1], 30, np.float32)
    if dressing.annular_calcium_mm:
        ring = np.hypot(fields[Field.LEFT_BLOOD], _along(material, heart.mitral.flow, heart.mitral.centre) - 2)
        distance = ring + np.maximum(6 - material[..., 1], 0) / 2 - np.float32(dressing.annular_calcium_mm)
    if dressing.pacing_lead:
        lead = np.maximum(_from_tube(material, *dressing.pacing_lead), fields[Field.RIGHT_BLOOD])
        distance = np.minimum(distance, lead)
    return distance


def _height(heart: Heart, material: np.ndarray) -> np.ndarray:
    """0 at the apex and 1 at the mitral valve."""
    return (material[..., 2] - np.float32(heart.apex[2])) / np.float32(-2 * heart.apex[2])


def papillary_muscles(
    heart: Heart, dressing: Dressing, material: np.ndarray, fields: np.ndarray, noise: np.ndarray
) -> list[np.ndarray]:
    """Two muscles that rise from the wall; they are laid out by depth under it, so they follow it as it moves."""
    rise = (_height(heart, material) - 0.2) / np.float32(dressing.papillary_reach - 0.2)
    girth = np.clip(np.minimum(0.4 + 2 * rise, (1 - rise) * 4), -1, 1)
    lift = np.float32(dressing.papillary_lift) * np.clip(rise, 0, 1)
    x, y, lumps = material[..., 0], material[..., 1], 0.8 * noise[0] + 0.6 * noise[1]
    muscles = []
    for azimuth, radius in zip(dressing.papillary_azimuths.tolist(), dressing.papillary_radii.tolist(), strict=True):
        cos, sin = np.float32(np.cos(azimuth)), np.float32(np.sin(azimuth))
        sideways = 0.85 * np.abs(y * cos - x * sin) + np.maximum(8 - x * cos - y * sin, 0)
        muscles.append(np.sqrt((fields[Field.LEFT_BLOOD] + radius * lift) ** 2 + sideways**2) - radius * girth + lumps)
    return muscles


def neck_vessels(millimetres: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Distance to an aortic arch, its branches and the pulmonary artery under it, as seen from above the sternum."""
    x, y = millimetres[..., 0] - rng.normal(-5, 10), millimetres[..., 1] - rng.uniform(55, 85)
    bend, radius = rng.uniform(22, 36), rng.uniform(9, 15)
    arch = np.abs(np.hypot(x, np.minimum(y, 0)) - bend) - radius + np.maximum(y - rng.uniform(10, 70), 0) / 3
    distance = np.minimum(arch, np.hypot(x + 3, y - 3) - (bend - radius - 3))
    for start in rng.uniform(-5, 30) + np.array([-14, 0, 13]):
        branch = np.abs(x - start + rng.uniform(0.3, 1) * (y + bend)) * 0.8 - rng.uniform(2, 5)
        distance = np.minimum(distance, np.maximum(branch, y + bend - 4))
    return distance.astype(np.float32)
