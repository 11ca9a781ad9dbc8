"""Renders B-mode along the beams of a sector probe, and scan-converts it."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache, cached_property

import cv2
import numpy as np

from FocusPoseLib.anatomy.heart import Field
from FocusPoseLib.simulation import tissue
from FocusPoseLib.simulation.patient import Patient
from FocusPoseLib.simulation.probe import Probe
from FocusPoseLib.simulation.volumes import sample_noise

BEAMS = 100
SAMPLES = 176
COARSE = (72, 50)  # samples, beams: anatomy is smooth, so it is looked up sparsely and interpolated
DECIBEL = np.float32(np.log(10) / 20)
SCATTERER_COUNT = 2**16


@dataclass(frozen=True)
class Scanner:
    """The machine, its settings, and the quality of the window."""

    axial_mm: float
    beam_degrees: float
    dropout_db: float  # lost by muscle that lies along the beam
    mirror_sharpness: int
    blood_db: float
    side_lobe_db: float
    clutter_db: float
    clutter_reach_mm: float
    haze_db: float
    enhancement: float  # decibels gained per millimetre of fluid
    depth_gains_db: np.ndarray
    beam_gains_db: np.ndarray
    shadow_start_mm: float
    range_db: float
    white_level: float  # the grey that the operator gives the brightest tissue
    contrast: float
    smoothing: float
    sharpening: float
    seed: int

    @classmethod
    def random(cls, rng: np.random.Generator) -> Scanner:
        poor = rng.beta(1.3, 2.2)
        beams = np.linspace(-1, 1, BEAMS)
        beam_gains = -rng.uniform(0, 9) * beams**2
        for _ in range(rng.poisson(0.3 + 1.6 * poor)):  # ribs and lung, mostly at the edges
            centre = rng.choice((-1, 1)) * rng.beta(2.5, 1) * 1.1
            beam_gains -= rng.uniform(5, 28) * np.exp(-0.5 * ((beams - centre) / rng.uniform(0.06, 0.28)) ** 2)
        depth_gains = rng.normal(0, 2.5, 6) + np.linspace(-1, 1, 6) * rng.normal(1, 4.5)
        return cls(
            axial_mm=rng.uniform(0.35, 0.8),
            beam_degrees=rng.uniform(0.4, 0.9) + 0.6 * poor,
            dropout_db=rng.uniform(0, 7) + 6 * poor,
            mirror_sharpness=int(rng.integers(1, 4)),
            blood_db=rng.uniform(-40, -24) + 7 * poor,
            side_lobe_db=rng.uniform(-40, -25) + 8 * poor,
            clutter_db=rng.uniform(-20, -2) + 6 * poor,
            clutter_reach_mm=rng.uniform(9, 20) + 16 * poor,
            haze_db=rng.uniform(-46, -28) + 14 * poor,
            enhancement=rng.uniform(0, 0.12),
            depth_gains_db=np.interp(np.linspace(0, 5, SAMPLES), np.arange(6), depth_gains).astype(np.float32),
            beam_gains_db=beam_gains.astype(np.float32),
            shadow_start_mm=rng.uniform(5, 40),
            range_db=rng.uniform(30, 66),
            white_level=rng.uniform(0.5, 0.95),
            contrast=rng.uniform(0, 1),
            smoothing=rng.uniform(0, 1),
            sharpening=rng.uniform(0, 0.9),
            seed=int(rng.integers(2**31)),
        )


@cache
def _scatterers() -> np.ndarray:
    return np.random.default_rng(0).standard_normal((SCATTERER_COUNT + BEAMS * SAMPLES, 2), np.float32)


def _blur(image: np.ndarray, down: float, across: float) -> np.ndarray:
    return cv2.GaussianBlur(image, (0, 0), sigmaX=across, sigmaY=down)


def _fine(coarse: np.ndarray) -> np.ndarray:
    return cv2.resize(coarse, (BEAMS, SAMPLES))


@dataclass(frozen=True)
class Beams:
    """One frame before scan conversion, indexed (sample, beam)."""

    probe: Probe
    grey: np.ndarray  # 1 to 255, so that 0 can mean outside the sector, as in a clip
    labels: np.ndarray

    def _scan_converted(self, values: np.ndarray, millimetres: np.ndarray, interpolation: int) -> np.ndarray:
        x, y = (np.ascontiguousarray(millimetres[..., axis], np.float32) for axis in (0, 1))
        reach, angle = cv2.cartToPolar(-y, -x, angleInDegrees=True)  # straight down is 180 degrees
        across, down = (angle - 180) / np.float32(self.probe.width_degrees), reach / np.float32(self.probe.depth_mm)
        converted = cv2.remap(
            values, (across + 0.5) * BEAMS - 0.5, down * SAMPLES - 0.5, interpolation, borderMode=cv2.BORDER_REPLICATE
        )
        return converted * ((down < 1) & (np.abs(across) < 0.5))

    def image(self, millimetres: np.ndarray) -> np.ndarray:
        """The picture whose pixels lie at `millimetres` (rows, columns, 2)."""
        samples_per_pixel = float(np.linalg.norm(millimetres[1, 0] - millimetres[0, 0])) * SAMPLES / self.probe.depth_mm
        coarse = samples_per_pixel > 1.2  # then a pixel averages what it covers
        grey = _blur(self.grey, 0.33 * samples_per_pixel, 0.28 * samples_per_pixel) if coarse else self.grey
        return self._scan_converted(grey, millimetres, cv2.INTER_LINEAR)

    def contours(self, millimetres: np.ndarray) -> np.ndarray:
        return self._scan_converted(self.labels, millimetres, cv2.INTER_NEAREST)


class Acquisition:
    """A probe held still on a patient."""

    def __init__(self, patient: Patient, probe: Probe, scanner: Scanner):
        self.patient, self.probe, self.scanner = patient, probe, scanner
        self._dressing = tissue.Dressing.of(patient)
        self._bright_db: float | None = None
        self._step = probe.depth_mm / SAMPLES
        self._beam_step = probe.width_degrees / BEAMS
        self._range = ((np.arange(SAMPLES, dtype=np.float32) + 0.5) * np.float32(self._step))[:, None]

    @cached_property
    def _points(self) -> np.ndarray:
        reach = (np.arange(COARSE[0]) + 0.5)[:, None] / COARSE[0] * self.probe.depth_mm
        angle = ((np.arange(COARSE[1]) + 0.5) / COARSE[1] - 0.5) * np.radians(self.probe.width_degrees)
        return self.probe.pose.apply(np.stack([reach * np.sin(angle), reach * np.cos(angle)], axis=-1)).astype(
            np.float32
        )

    def _squareness(self, distance: np.ndarray) -> np.ndarray:
        """The cosine between the beam and a surface's normal, which is how fast the beam closes on it."""
        return np.minimum(np.abs(cv2.Sobel(distance, -1, 0, 1, scale=1 / (8 * self._step))), 1)

    def _still_texture(self, rng: np.random.Generator, rows: int, columns: int) -> np.ndarray:
        return cv2.resize(
            rng.standard_normal((rows, columns), np.float32), (BEAMS, SAMPLES), interpolation=cv2.INTER_CUBIC
        )

    def _echo(self, phase: float, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Echo amplitude before speckle, with the fields and material points that it came from."""
        scanner, dressing = self.scanner, self._dressing
        sample = self.patient.sample(self._points, phase)
        noise = sample_noise(sample.material + dressing.noise_offset)
        parts = tissue.soft_parts(self.patient, dressing, self._points, sample.material, sample.fields, noise)
        parts = {name: _fine(part) for name, part in parts.items()}
        fields, noise = (np.stack([_fine(plane) for plane in stack]) for stack in (sample.fields, noise))
        material = _fine(np.ascontiguousarray(sample.material))

        level, fluid, lung = tissue.echo_levels(self.patient, dressing, parts, fields, noise, phase)
        outer = fields[Field.LV_OUTER]
        level += np.float32(scanner.dropout_db) * (self._squareness(outer) - 0.6) * tissue.inside(parts["sac"])
        echo = np.exp(level * DECIBEL) * (1 - fluid)
        for distance, strength in tissue.interfaces(dressing, parts, noise):
            echo += strength * (0.12 + cv2.pow(self._squareness(distance), scanner.mirror_sharpness))
        valves = tissue.valve_distance(self.patient.heart, dressing, material, fields, phase)
        leaflets = tissue.inside(valves - np.float32(dressing.leaflet_mm)) * (0.35 + self._squareness(valves))
        echo += leaflets * np.exp((np.float32(dressing.leaflet_db) + 3 * noise[1]) * DECIBEL)

        # Sound does not pass through lung: behind the pleura there is only fading reverberation.
        in_lung = np.cumsum(lung * (self._range > 25), axis=0) * np.float32(self._step)
        passed = np.exp(in_lung * np.float32(-0.35))
        glare = np.exp(
            (rng.uniform(-4, 12) - in_lung * rng.uniform(0.1, 0.6) + 2 * self._still_texture(rng, 4, 24)) * DECIBEL
        )
        echo = echo * passed + glare * (1 - passed)
        chest = tissue.inside(self._range - np.float32(dressing.chest_wall_mm), 4) * (
            1 - tissue.inside(parts["sac"] - 1)
        )
        layers = np.exp((rng.uniform(-10, 5) + 5 * self._still_texture(rng, 70, 4)) * DECIBEL)
        echo += (layers - echo) * chest

        patches = self._still_texture(rng, 9, 7)
        clutter = np.exp(
            (scanner.clutter_db + 3 * patches) * DECIBEL - self._range / np.float32(scanner.clutter_reach_mm)
        )
        haze = np.exp((scanner.haze_db + 5 * patches) * DECIBEL) + np.exp(np.float32(scanner.blood_db) * DECIBEL)
        lobes = cv2.blur(echo, (27, 3)) * np.exp(np.float32(scanner.side_lobe_db) * DECIBEL)
        gain = np.float32(scanner.enhancement * self._step) * cv2.blur(np.cumsum(fluid - 0.3, axis=0), (7, 1))
        gain += scanner.depth_gains_db[:, None] + scanner.beam_gains_db * np.minimum(
            self._range / np.float32(scanner.shadow_start_mm), 1
        )
        return (echo + clutter + haze + lobes) * np.exp(gain * DECIBEL), fields, material

    def beams(self, phase: float) -> Beams:
        scanner = self.scanner
        rng = np.random.default_rng(scanner.seed)  # the same in every frame, so that artefacts stay put
        echo, fields, material = self._echo(phase, rng)

        # Scatterers are tied to the tissue, so speckle moves with it; receiver noise is new in each frame.
        cells = (material * np.float32(1.4) + 1000).astype(np.int32)
        hashed = (cells[..., 0] * 7919 + cells[..., 1] * 104729 + cells[..., 2] * 1299709 + scanner.seed % 9973) & (
            SCATTERER_COUNT - 1
        )
        start = (scanner.seed + int(phase * 1e6) * 7919) % SCATTERER_COUNT
        hiss = _scatterers()[start : start + BEAMS * SAMPLES].reshape(SAMPLES, BEAMS, 2)
        signal = (_scatterers().take(hashed, axis=0) + 0.45 * hiss) * (echo + np.float32(0.006))[..., None]
        down, across = scanner.axial_mm / self._step, scanner.beam_degrees / self._beam_step
        focused = _blur(signal, down, across)
        power = np.einsum("ijk,ijk->ij", focused, focused) * np.float32(2 * np.pi * max(down, 0.4) * across)
        power += (_blur(power, 1.2, 1.6) - power) * np.float32(scanner.smoothing)
        decibels = np.log(power + np.float32(1e-9)) / (2 * DECIBEL)

        if self._bright_db is None:  # gain is set once and left
            self._bright_db = float(np.percentile(decibels[SAMPLES // 6 :: 4, ::4], 95))
        grey = np.clip(
            (decibels - self._bright_db) / np.float32(scanner.range_db) + np.float32(scanner.white_level), 0, 1
        )
        grey += (grey * grey * (3 - 2 * grey) - grey) * np.float32(scanner.contrast)
        grey += (grey - cv2.blur(grey, (7, 7))) * np.float32(scanner.sharpening)
        return Beams(self.probe, (np.clip(grey, 0, 1) * 254 + 1.5).astype(np.uint8), tissue.contours(fields))
