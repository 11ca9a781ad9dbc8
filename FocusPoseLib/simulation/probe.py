"""Where a hand puts the probe: the textbook planes, and how far freehand scanning strays from them."""

from dataclasses import dataclass

import numpy as np

from FocusPoseLib.geometry.pose import Pose, turn, unit
from FocusPoseLib.simulation.patient import Patient

REFUSED_VIEWS = ("A3C", "A5C", "PSAX-AV", "IVC", "no heart")
SLIDE_SD_MM, TURN_SD, TILT_SD, ROCK_SD = 5.0, 12.0, 5.0, 6.0
X, Y, Z = np.eye(3)


@dataclass(frozen=True)
class Probe:
    view: str
    pose: Pose  # image to heart; the image's origin is the probe
    depth_mm: float
    width_degrees: float


@dataclass(frozen=True)
class Windows:
    """A patient's build, which all views through one window share."""

    apical_gap: float  # skin to the LV's inner apex
    parasternal_depth: float  # skin to the LV's long axis
    parasternal_turn: float
    parasternal_rock: float
    subcostal_depth: float

    @classmethod
    def random(cls, patient: Patient, rng: np.random.Generator, looseness: float) -> "Windows":
        disease = patient.disease
        steep = rng.uniform(10, 45) if rng.random() < 0.3 * (looseness - 1) else 0.0
        return cls(
            apical_gap=rng.uniform(11, 29) + disease.effusion_mm * 0.7 + rng.exponential(5 * max(looseness - 1, 0)),
            parasternal_depth=rng.uniform(60, 86) * disease.size * np.sqrt(disease.lv_width) + disease.effusion_mm / 2,
            parasternal_turn=rng.normal(0, 4),
            parasternal_rock=rng.normal(4, 5) + steep,
            subcostal_depth=rng.uniform(100, 140) * np.sqrt(disease.size),
        )


def subcostal_beam(rock: float = 18.0, tilt: float = 10.0) -> np.ndarray:
    """From under the xiphoid, through the RV, towards the left shoulder."""
    return turn(Z, -tilt) @ turn(Y, -rock) @ X


def _textbook(view: str, patient: Patient, windows: Windows, rng: np.random.Generator) -> tuple[Pose, float]:
    """The plane that the operator aims for, and how deep the far side of the heart is."""
    half, aortic = patient.landmarks.lv_length / 2, patient.landmarks.aortic
    forward = turn(Z, windows.parasternal_turn) @ unit(aortic * (1, 1, 0))
    if view in ("A4C", "A5C", "A2C", "A3C"):
        origin = Z * -(half + windows.apical_gap)
        reach = windows.apical_gap + 2 * half + 50
        if view == "A2C":
            return Pose.from_axes(origin, turn(Z, -rng.uniform(55, 80)) @ X, Z), reach
        if view == "A3C":
            return Pose.from_axes(origin, forward, Z), reach
        # The crux, not the mitral valve, is brought towards the middle of the screen.
        target = (
            patient.landmarks.tricuspid * (rng.uniform(0, 0.4), 0, 0)
            + Z * half
            + (view == "A5C") * aortic * (0, 1.3, 0)
        )
        return Pose.from_axes(origin, X, target - origin), reach
    if view in ("PLAX", "PSAX", "PSAX-AV"):
        reach = windows.parasternal_depth + 52
        tips = Z * half * rng.uniform(0.3, 0.75)
        beam = turn(np.cross(-forward, Z), windows.parasternal_rock) @ -forward
        window = tips - beam * windows.parasternal_depth
        if view == "PLAX":
            return Pose.from_axes(window, Z, beam), reach
        target = aortic + Z * 3 if view == "PSAX-AV" else Z * half * rng.triangular(-0.55, 0.1, 0.65)
        # The operator slides most of the way to the level and tilts for the rest.
        window = window + Z * (target[2] - window[2]) * rng.uniform(0.55, 1)
        return Pose.from_axes(window, np.cross(Z, forward), target - window), reach
    beam = subcostal_beam(rng.normal(18, 7), rng.normal(10, 6))
    crux = patient.landmarks.tricuspid * (0.35, 0, 0) + Z * half * 0.45
    window = crux - beam * windows.subcostal_depth
    if view == "SX":
        return Pose.from_axes(window, -Z, beam), windows.subcostal_depth + 62
    if view == "IVC":
        return ivc_plane(patient, rng), 140
    away = unit(-beam + rng.normal(0, 0.5, 3))
    return Pose.from_axes(window, rng.normal(size=3), away), rng.uniform(80, 180)


def ivc_course(patient: Patient) -> tuple[np.ndarray, np.ndarray]:
    """Where the vena cava joins the right atrium, and the way it runs from there through the liver."""
    return patient.landmarks.tricuspid + np.array([-2.0, 22.0, 30.0]), unit([-0.55, 0.8, -0.15])


def ivc_plane(patient: Patient, rng: np.random.Generator) -> Pose:
    mouth, course = ivc_course(patient)
    beam = turn(course, rng.normal(0, 15)) @ unit(np.cross(course, np.cross(Z + 0.4 * X, course)))
    return Pose.from_axes(
        mouth + course * rng.uniform(25, 60) - beam * rng.uniform(70, 110), course * rng.choice((-1, 1)), beam
    )


def place_probe(view: str, patient: Patient, windows: Windows, rng: np.random.Generator, looseness: float) -> Probe:
    """`looseness` 1 is a novice's hand, as in the test exams."""
    plane, reach = _textbook(view, patient, windows, rng)
    # A refused view must still show what it is named for.
    spread = 0.35 if view in REFUSED_VIEWS else looseness
    rock, turned, tilt = rng.normal(0, (ROCK_SD, TURN_SD, TILT_SD)) * (looseness, spread, spread)
    slide = rng.normal(0, SLIDE_SD_MM, 3) * (looseness, 0, spread)
    hand = Pose(turn(Y, turned) @ turn(X, tilt) @ turn(Z, rock), slide)
    depth = reach * rng.uniform(0.95, 1.25)
    if rng.random() < 0.25 * (looseness - 1):  # zoomed on the ventricles
        depth = reach * rng.uniform(0.72, 0.95)
    return Probe(view, plane @ hand, float(np.clip(depth, 90, 250)), rng.uniform(62, 92))
