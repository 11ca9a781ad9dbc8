"""Where a hand puts the probe: the planes that operators aim for, and how far freehand scanning strays from them.

Real framing, which the draws below cover with a margin. Apical rows are the 1st to 99th percentile of the CAMUS
training masks; the others were read by eye off 14 PLAX, 14 PSAX and 2 subcostal pictures.

    view   long axis                  centre (x right of the beam, depth)          sector depth
    A4C    -4 to 30 deg off the beam  apex -20..12, 18..51; mitral -8..29, 80..132  100..200 mm
    A2C    -6 to 37 deg off the beam  apex -26..5, 18..51; mitral -16..33, 77..149  100..200 mm
    PLAX   5 to 60 deg from level     mitral -15..25, 65..115                       110..200 mm
    PLAX   22 to 60 deg by experts    their caliper line -34..-9
    PSAX                              LV -10..30, 55..105                           110..200 mm
    SX     30 to 60 deg from level    crux -10..10, 90..130                         160..240 mm
"""

from dataclasses import dataclass

import numpy as np

from FocusPoseLib.anatomy.heart import Field
from FocusPoseLib.geometry.pose import Pose, turn, unit
from FocusPoseLib.geometry.views import view_of
from FocusPoseLib.simulation.patient import Patient

REFUSED_VIEWS = ("A5C", "PSAX-AV", "RV inflow", "RV outflow", "subcostal SAX", "IVC", "suprasternal", "no heart")
APICAL_VIEWS = ("A4C", "A2C", "A3C", "A5C")
PARASTERNAL_VIEWS = ("PLAX", "PSAX", "PSAX-AV", "RV inflow", "RV outflow")
SUBCOSTAL_VIEWS = ("SX", "subcostal SAX", "IVC")
SLIDE_SD_MM, TURN_SD, TILT_SD, ROCK_SD = 5.0, 12.0, 5.0, 6.0
# The least, usual and greatest level, from -1 at the apex to 1 at the mitral valve. Any other clip is a plain retake.
ANY_LEVEL, LEVELS = (-0.65, 0.1, 0.72), {"PSAX_2": (0.45, 0.6, 0.72), "PSAX_3": (-0.65, -0.55, -0.4)}
X, Y, Z = np.eye(3)


@dataclass(frozen=True)
class Probe:
    view: str
    pose: Pose  # image to heart; the image's origin is the probe
    depth_mm: float
    width_degrees: float

    def grid_mm(self, samples: int, beams: int) -> np.ndarray:
        """(samples, beams, 2) image millimetres of the cells of a polar grid over the sector."""
        reach = (np.arange(samples, dtype=np.float32) + 0.5)[:, None, None] * np.float32(self.depth_mm / samples)
        angle = ((np.arange(beams) + 0.5) / beams - 0.5) * np.radians(self.width_degrees)
        return reach * np.stack([np.sin(angle), np.cos(angle)], axis=-1).astype(np.float32)


@dataclass(frozen=True)
class Windows:
    """A patient's build, which all views through one window share."""

    apical_gap: float  # skin to the LV's inner apex
    apical_tilt: float  # degrees by which the window lies lateral to the apex
    chest_wall_mm: float  # skin to the heart beside the sternum
    parasternal_turn: float
    parasternal_rock: float  # degrees; 0 shows the LV level, and a low window raises the apex on the screen
    liver_mm: float  # skin to the heart under the xiphoid
    subcostal_rock: float

    @classmethod
    def random(cls, patient: Patient, rng: np.random.Generator, looseness: float) -> "Windows":
        effusion, extra = patient.disease.effusion_mm, max(looseness - 1, 0)
        return cls(
            apical_gap=rng.triangular(10, 22, 42) + 0.7 * effusion + rng.exponential(4 * extra),
            apical_tilt=rng.normal(5, 6 + 4 * extra),
            chest_wall_mm=rng.triangular(9, 20, 40) + 0.6 * effusion + rng.exponential(4 * extra),
            parasternal_turn=rng.normal(0, 3),
            parasternal_rock=rng.triangular(-6 - 8 * extra, 27, 62 + 8 * extra),
            liver_mm=rng.triangular(18, 48, 95) + 0.7 * effusion,
            subcostal_rock=rng.normal(36, 10 + 6 * extra),
        )


def surface_distance(patient: Patient, start: np.ndarray, direction: np.ndarray) -> float:
    """How far the heart's outer surface is from a point inside it."""
    steps = np.arange(0, 120, 3.0)
    within = patient.sample(start + np.outer(steps, direction), 0).fields[Field.HULL] < 0
    return float(steps[within].max(initial=0)) + 1.5


def subcostal_beam(rock: float = 30.0, tilt: float = 8.0) -> np.ndarray:
    """From under the xiphoid, through the RV, towards the left shoulder."""
    return turn(Z, -tilt) @ turn(Y, -rock) @ X


def _aimed(
    patient: Patient, target: np.ndarray, right: np.ndarray, beam: np.ndarray, cover_mm: float
) -> tuple[Pose, float]:
    """The plane whose middle beam meets `target` through `cover_mm` of tissue, and a depth that shows the heart."""
    depth = surface_distance(patient, target, -beam) + cover_mm
    beyond = surface_distance(patient, target, beam) + patient.disease.effusion_mm + 18
    return Pose.from_axes(target - beam * depth, right, beam), depth + beyond


def _apical(view: str, patient: Patient, windows: Windows, rng: np.random.Generator) -> tuple[Pose, float]:
    half, aortic = patient.landmarks.lv_length / 2, patient.landmarks.aortic
    right = {"A2C": turn(Z, -rng.uniform(55, 80)) @ X, "A3C": unit(aortic * (1, 1, 0))}.get(view, X)
    # Aiming left of the mitral valve brings the crux, or in an RV-focused view the RV, to the middle.
    aside = rng.triangular(-6, 11, 34) if view in ("A4C", "A5C") else rng.normal(-3 if view == "A3C" else 6, 7)
    target = Z * half - right * aside + Y * {"A5C": aortic[1] * rng.triangular(0.3, 0.5, 1), "A4C": 1.0}.get(view, 0)
    window = Z * half - (Z - right * np.tan(np.radians(windows.apical_tilt))) * (2 * half + windows.apical_gap)
    window += Y * (view == "A5C") * rng.uniform(0, 9)  # from behind the apex, the tilted plane keeps the LV long
    over_rv = right * 20 * (patient.disease.rv_apex - 1) * (view == "A4C")  # the operator looks for the apex
    window, target = window - over_rv, target - over_rv
    return Pose.from_axes(window, right, target - window), windows.apical_gap + 2 * half + 48


def _parasternal(clip: str, patient: Patient, windows: Windows, rng: np.random.Generator) -> tuple[Pose, float]:
    view, marks = view_of(clip), patient.landmarks
    half, aortic, cover = marks.lv_length / 2, marks.aortic, windows.chest_wall_mm
    forward = turn(Z, windows.parasternal_turn) @ unit(aortic * (1, 1, 0))

    def beam_from(front: np.ndarray, rock: float) -> np.ndarray:
        return turn(np.cross(-front, Z), rock) @ -front

    if view == "PLAX":  # operators centre the mitral valve and the aortic root, not the LV
        target = Z * (half - rng.triangular(-16, 2, 32))
        return _aimed(patient, target, Z, beam_from(forward, windows.parasternal_rock), cover)
    if view == "RV inflow":
        beam = beam_from(turn(Z, rng.normal(5, 8)) @ forward, rng.uniform(25, 60))
        return _aimed(patient, marks.tricuspid, Z, beam, cover)
    if view == "RV outflow":
        pulmonary = aortic + np.array([10.0, -24.0, -6.0])
        # Tilted up from PLAX towards the left shoulder, the plane passes in front of the mitral valve.
        beam = beam_from(turn(Z, rng.uniform(-25, 5)) @ forward, rng.uniform(15, 50))
        plane, depth = _aimed(patient, pulmonary, turn(beam, rng.uniform(-90, 90)) @ np.cross(Z, forward), beam, cover)
        return plane, depth + 15
    if view == "PSAX-AV":
        beam = beam_from(forward, rng.uniform(18, 56))
        return _aimed(patient, aortic + 3 * (forward + Z), np.cross(Z, forward), beam, cover)
    # The operator slides most of the way to the level and tilts for the rest. A lateral window puts the RV beside
    # the LV, and a medial one above it.
    front = turn(Z, rng.normal(8, 14)) @ forward
    right = np.cross(Z, front)
    target = Z * half * rng.triangular(*LEVELS.get(clip, ANY_LEVEL)) - right * rng.normal(6, 7)
    beam = beam_from(front, windows.parasternal_rock * rng.triangular(-0.2, 0.05, 0.65))
    return _aimed(patient, target, right, beam, cover)


def _subcostal(view: str, patient: Patient, windows: Windows, rng: np.random.Generator) -> tuple[Pose, float]:
    half = patient.landmarks.lv_length / 2
    if view == "IVC":
        mouth, course = ivc_course(patient)
        beam = turn(course, rng.normal(0, 15)) @ unit(np.cross(course, np.cross(Z + 0.4 * X, course)))
        window = mouth + course * rng.uniform(20, 60) - beam * rng.uniform(70, 110)
        return Pose.from_axes(window, course * rng.choice((-1, 1), p=(0.3, 0.7)), beam), 140
    if view == "SX":
        crux = patient.landmarks.tricuspid * (0.35, 0, 0) + Z * half * rng.uniform(0.3, 1.05) + Y * 2
        beam = subcostal_beam(windows.subcostal_rock, rng.normal(5, 6))
        return _aimed(patient, crux, -Z, beam, windows.liver_mm)
    target = Z * half * rng.uniform(-0.4, 0.6) + Y * rng.normal(12, 10)
    beam = subcostal_beam(rng.normal(0, 10), rng.normal(30, 10))
    return _aimed(patient, target, -Y, beam, max(windows.liver_mm + 12, 55))


def ivc_course(patient: Patient) -> tuple[np.ndarray, np.ndarray]:
    """Where the vena cava joins the right atrium, and the way it runs from there through the liver."""
    return patient.landmarks.tricuspid + np.array([-2.0, 22.0, 30.0]), unit([-0.55, 0.8, -0.15])


def _textbook(clip: str, patient: Patient, windows: Windows, rng: np.random.Generator) -> tuple[Pose, float]:
    """The plane that the operator aims for, and how deep the far side of the heart is."""
    view = view_of(clip)
    if view in PARASTERNAL_VIEWS:
        return _parasternal(clip, patient, windows, rng)
    for views, aim in ((APICAL_VIEWS, _apical), (SUBCOSTAL_VIEWS, _subcostal)):
        if view in views:
            return aim(view, patient, windows, rng)
    # The rest look away from the heart: into the neck, the liver or the lung.
    away = -Y if view == "suprasternal" else unit(rng.normal(0, 0.7, 3) - subcostal_beam())
    return Pose.from_axes(away * 110, rng.normal(size=3), away), rng.uniform(85, 150)


def place_probe(
    clip: str, patient: Patient, windows: Windows, rng: np.random.Generator, looseness: float, straying: float = 1.0
) -> Probe:
    """`looseness` 1 is a novice's hand, as in the test exams. `straying` scales the part that leaves the plane."""
    view, (plane, reach) = view_of(clip), _textbook(clip, patient, windows, rng)
    # A refused view must still show what it is named for.
    within, out = np.sqrt(looseness), 0.35 if view in REFUSED_VIEWS else looseness * straying
    rock, turned, tilt = rng.normal(0, (ROCK_SD, TURN_SD, TILT_SD)) * (within, out, out)
    slide = rng.normal(0, SLIDE_SD_MM, 3) * (within, 0, out)
    hand = Pose(turn(Y, turned) @ turn(X, tilt) @ turn(Z, rock), slide)
    depth = reach * rng.triangular(0.92, 1.05, 1.5 if view in PARASTERNAL_VIEWS else 1.3)
    if rng.random() < 0.3 * (looseness - 0.8):  # zoomed on the ventricles
        depth = reach * rng.uniform(0.76 if view in APICAL_VIEWS else 0.87, 0.95)
    return Probe(view, plane @ hand, float(np.clip(depth, 90, 260)), rng.triangular(54, 85, 95))
