"""How strongly each tissue echoes. Levels are decibels above muscle, and arrays are indexed (sample, beam)."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np

from FocusPoseLib.anatomy.heart import Field
from FocusPoseLib.simulation.probe import SUBCOSTAL_VIEWS
from FocusPoseLib.simulation.scanner import Scanner, amplitude, texture
from FocusPoseLib.simulation.tissue import Dressing, inside


def mix(under: np.ndarray, over: np.ndarray | float, cover: np.ndarray) -> np.ndarray:
    return under + (over - under) * cover


def sheet(distance: np.ndarray, half_thickness: np.ndarray | float) -> np.ndarray:
    return inside(np.abs(distance) - half_thickness)


@cache
def _grain() -> np.ndarray:
    return texture(np.random.default_rng(0), 128, 128, (512, 512))


def layers(across: np.ndarray, along: np.ndarray) -> np.ndarray:
    """Unit noise with one grain per unit of each coordinate; stretched coordinates give streaks."""
    return cv2.remap(_grain(), along * 4, across * 4, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP)


@dataclass(frozen=True)
class Section:
    """What the plane cuts."""

    fields: np.ndarray
    parts: dict[str, np.ndarray]
    noise: np.ndarray
    material: np.ndarray
    step_mm: float

    def squareness(self, distance: np.ndarray) -> np.ndarray:
        """The cosine between the beam and a surface's normal, which is how fast the beam closes on it."""
        return np.minimum(np.abs(cv2.Sobel(distance, -1, 0, 1, scale=1 / (8 * self.step_mm))), 1)


@dataclass(frozen=True)
class Echogenicity:
    """It changes with the window and the machine as much as with the patient, so each view draws its own."""

    mottle_db: float
    streak_db: float
    streak_mm: float
    septum_db: float
    free_wall_db: float
    transmural_db: float  # gained from the cavity's side of the wall to the other
    midwall_db: float  # the bright line down the middle of the septum
    endocardium_db: float
    papillary_db: float
    thin_wall_db: float
    fibrous_db: float
    pericardium_db: float
    pericardium_mm: float
    glow_db: float  # of what lies just behind the heart
    glow_mm: float
    mediastinum_db: float
    surroundings_mottle_db: float
    liver_db: float
    softness_mm: float
    vessel_clarity: float
    fading_db_per_mm: float  # behind the heart
    shows_liver: bool
    chordae_db: float
    chordae_share: float  # a threshold on unit noise
    bundle_mm: float  # how far the chordae that run along the posterior wall stand off it; 0 for none
    bundle_db: float
    bundle_strand_mm: float
    bundle_muscle_height: float  # up to which they are a papillary muscle

    @classmethod
    def random(cls, view: str, rng: np.random.Generator) -> Echogenicity:
        outlined = rng.random()  # from evenly bright muscle to dark muscle between bright borders
        subcostal, of_vessels = view in SUBCOSTAL_VIEWS, view in ("IVC", "suprasternal")
        return cls(
            mottle_db=rng.uniform(0.8, 3),
            streak_db=rng.uniform(0.5, 2.5) + 2 * outlined,
            streak_mm=rng.uniform(1.2, 2.6),
            septum_db=rng.uniform(-1, 7),
            free_wall_db=min(rng.uniform(-13, 10), 0),
            transmural_db=rng.normal(1.5, 4),
            midwall_db=max(rng.uniform(-8, 9), 0),
            endocardium_db=rng.uniform(-8, 2) + 13 * outlined,
            papillary_db=rng.uniform(-1, 7),
            thin_wall_db=rng.uniform(-2, 6),
            fibrous_db=rng.uniform(3, 11) + 4 * outlined,
            pericardium_db=rng.uniform(10, 24) + 6 * outlined,
            pericardium_mm=rng.uniform(0.8, 2.4),
            glow_db=rng.uniform(2, 20),
            glow_mm=float(np.exp(rng.uniform(np.log(3), np.log(30)))),
            mediastinum_db=rng.triangular(-22, -5, 7),
            surroundings_mottle_db=rng.uniform(1.5, 6),
            liver_db=rng.uniform(-7, 8) if subcostal else rng.uniform(-14, 2),
            softness_mm=rng.uniform(0.8, 3),
            vessel_clarity=0.97 if of_vessels else rng.triangular(0.3, 0.9, 1),
            fading_db_per_mm=max(rng.uniform(-0.15, 0.35), 0),
            shows_liver=subcostal or rng.random() < 0.5,
            chordae_db=rng.uniform(-6, 12),
            chordae_share=rng.uniform(-1, 1),
            bundle_mm=rng.uniform(5, 17) * (rng.random() < (0.75 if view == "PLAX" else 0.4)),
            bundle_db=rng.uniform(0, 17),
            bundle_strand_mm=rng.uniform(1.3, 2.6),
            bundle_muscle_height=rng.uniform(0.2, 0.72),
        )


def backscatter(
    section: Section, dressing: Dressing, look: Echogenicity, scanner: Scanner, effusion: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Echo amplitude, how much of each point is fluid, and how far the beam has entered the heart, from 0 to 1."""
    fields, parts, noise, material = section.fields, section.parts, section.noise, section.material
    sac, outer, left, right = parts["sac"], fields[Field.LV_OUTER], fields[Field.LEFT_BLOOD], fields[Field.RIGHT_BLOOD]
    blood = np.minimum(np.minimum(parts["left_lumen"], parts["right_lumen"]), parts["vessels"])
    in_sac, in_muscle, in_liver = inside(sac), inside(outer, 1.5), inside(parts["liver"], 2) * look.shows_liver
    entered = cv2.blur(np.maximum.accumulate(inside(sac + 6, 8), axis=0), (9, 1))
    to_sac, to_wall, to_blood = (section.squareness(distance) for distance in (sac, outer, np.minimum(left, right)))
    along = material @ np.array([0.05, 0.07, 0.06], np.float32) + 0.5 * noise[2]
    streaks = layers((np.where(sac > 0, sac / 1.5, outer) + 0.7 * noise[1]) / look.streak_mm, along)
    broken = 2.5 * noise[0] + 3 * noise[1] + 2 * noise[2]

    level = look.mediastinum_db + look.surroundings_mottle_db * (0.5 * noise[1] + 0.8 * noise[2] + 0.5 * streaks)
    level = mix(level, look.liver_db + 0.8 * noise[0] + 9 * inside(np.abs(noise[1] - 2) - 0.15, 0.2), in_liver)
    level -= look.fading_db_per_mm * np.maximum(sac, 0) * entered
    # The valve rings, the aortic root and the fat in the grooves are fibrous and bright.
    root = inside(-fields[Field.LA_SIDE] - 5, 4) * inside(left - 3.5, 2) * inside(-fields[Field.LV_SIDE] - 2, 4)
    rings = inside(np.minimum(np.abs(fields[Field.LV_SIDE]) + left, np.abs(fields[Field.RV_SIDE]) + right) - 9, 8)
    thin_wall = look.thin_wall_db + look.fibrous_db * np.maximum(root, 0.7 * rings) + 1.5 * look.mottle_db * noise[1]
    level = mix(level, thin_wall + scanner.dropout_db * (to_blood - 0.7), in_sac)
    septum = inside(right + left - 19, 8)
    muscle = look.mottle_db * (0.6 * noise[0] + 0.7 * noise[1] + 0.5 * noise[3]) + look.streak_db * streaks
    muscle += septum * (look.septum_db + look.midwall_db * sheet((left - right) / 2 + 0.6 * noise[1], 0.7))
    wall = scanner.dropout_db * (1 - 0.5 * septum) * (to_wall - 0.65) + look.free_wall_db * (1 - septum)
    wall += look.transmural_db * np.clip((left + outer) / 8, -0.5, 0.5)
    muscle += mix(wall, look.papillary_db + look.free_wall_db / 2, inside(left + 1, 2))
    level = mix(level, muscle + 0.5 * look.fibrous_db * rings, in_muscle)

    # The slice is millimetres thick, so a border that it cuts at a slant is soft, and a small vessel is never black.
    fluid = inside(np.minimum(parts["left_lumen"], parts["right_lumen"]) - 0.15 * look.softness_mm, look.softness_mm)
    fluid = np.maximum(fluid, look.vessel_clarity * inside(parts["vessels"], 3))
    fluid = np.maximum(fluid, 0.9 * in_liver * inside(2.15 - noise[1], 0.2))
    if effusion:
        fluid = np.maximum(fluid, inside(np.maximum(sac + 0.5, -parts["epicardial_fat"])))
    if dressing.pleural_fluid:
        fluid = np.maximum(fluid, entered * inside(np.maximum(parts["lung"] + 2, sac - 42 - 6 * noise[2]), 2))
    glow = amplitude(look.glow_db + 2.5 * (noise[2] + streaks)) * np.exp(np.maximum(sac, 0) / -look.glow_mm)
    echo = (amplitude(level) + glow * entered * (1 - in_sac) * (1 - 0.7 * in_liver) * (0.15 + to_sac**2)) * (1 - fluid)

    def mirror(squareness: np.ndarray) -> np.ndarray:
        return 0.1 + cv2.pow(squareness + 1e-3, scanner.mirror_sharpness)

    # Against lung, the far pericardium is the brightest thing in the picture. Against fat, the near one is faint.
    thickness = look.pericardium_mm * np.maximum(1 + 0.3 * noise[1] + 0.2 * noise[0], 0.4)
    pericardium = amplitude(look.pericardium_db + 0.65 * broken) * (0.18 + 0.82 * entered + 0.3 * in_liver)
    echo += pericardium * sheet(sac - thickness, thickness) * mirror(to_sac)
    border = amplitude(look.endocardium_db + broken + 0.8 * look.fibrous_db * root)
    echo += border * sheet(blood - 0.8, 0.7) * mirror(section.squareness(blood))
    if effusion:
        echo += border * sheet(parts["epicardial_fat"] + 0.8, 0.7) * mirror(to_sac)
    return echo, fluid, entered


def _bundle_echo(section: Section, dressing: Dressing, look: Echogenicity) -> np.ndarray:
    """A slice is thick enough to catch chordae and muscle from beside its plane. Along the posterior wall they lie
    square to a parasternal beam, and outshine the endocardium behind them."""
    noise, left, height = section.noise, section.fields[Field.LEFT_BLOOD], section.parts["height"]
    azimuth, x, y = dressing.papillary_azimuths.mean(), section.material[..., 0], section.material[..., 1]
    posterior = inside(2 - x * np.float32(np.cos(azimuth)) - y * np.float32(np.sin(azimuth)), 6)
    # From the muscle's foot on the wall they rise towards the leaflets' tips.
    top = np.float32(look.bundle_mm) * np.clip(1.8 * height - 0.3, 0, 1)
    off_wall = 0.5 * noise[1] + 0.7 * noise[2] - left
    within = posterior * inside(off_wall - top, 1.5) * inside(left + 1.5) * inside(height - 0.93, 0.1)
    grain = layers((off_wall - top) / look.bundle_strand_mm + 64, 3 * height + dressing.noise_offset[0])
    strands = np.maximum(inside(0.55 - grain, 0.5), sheet(off_wall - top + 1, 0.6) * inside(-0.7 - noise[2]))
    chordae = strands * amplitude(look.bundle_db + 2.5 * noise[1]) * (0.1 + section.squareness(left) ** 2)
    muscle = amplitude(look.papillary_db + look.mottle_db * noise[0] + look.streak_db * grain)
    return within * mix(chordae, muscle, inside(height - look.bundle_muscle_height + 0.03 * noise[1], 0.12))


def valve_echo(section: Section, dressing: Dressing, look: Echogenicity, phase: float, crosswise: float) -> np.ndarray:
    """`crosswise` is 1 for a short-axis plane, which shows chordae as dots, and 0 for one that shows them as lines."""
    noise = section.noise
    rippled = section.material + cv2.merge([0.6 * noise[1], 0.8 * noise[1] + 0.3 * noise[0], 0.4 * noise[0]])
    leaflets, level, chordae = dressing.valves.distances(rippled, section.fields, phase)
    facing = 0.4 + cv2.blur(section.squareness(leaflets), (1, 5))
    echo = inside(leaflets) * facing * amplitude(level + 3 * noise[1] + 1.5 * noise[0])
    curtain = inside(section.parts["curtain"], 5) * inside(-section.fields[Field.LEFT_BLOOD])
    echo += curtain * amplitude(dressing.valves.mitral.level_db - 2 + 2.5 * noise[1])
    if look.bundle_mm and crosswise < 0.4:
        echo += _bundle_echo(section, dressing, look)
    strands = inside(chordae - 0.4) * inside(
        look.chordae_share + crosswise - noise[1] - (0.3 + crosswise) * noise[0], 0.8
    )
    return echo + strands * amplitude(look.chordae_db) * (0.2 + cv2.blur(section.squareness(chordae), (1, 5)))
