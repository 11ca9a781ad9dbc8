"""A simulated patient: one heart, reshaped, given a disease, and set beating."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch

from FocusPoseLib.anatomy.beats import SYSTOLE_PHASE
from FocusPoseLib.anatomy.frame import HEART_TO_RAS, heart_frame
from FocusPoseLib.anatomy.heart import Field, Heart
from FocusPoseLib.anatomy.labels import MapLabel
from FocusPoseLib.anatomy.shape_model import warp_grid
from FocusPoseLib.geometry.pose import Pose, unit
from FocusPoseLib.simulation.ventricles import THINNEST_REAL_WALL_MM, VALVE_FADE_MM, Ventricles
from FocusPoseLib.simulation.volumes import find_origins, moved, sample_box, sample_noise

MOST_MOTION_GAIN = 1.35  # beyond this, a real contraction that is made stronger begins to fold


def contraction(phase: float) -> float:
    """0 at end-diastole and 1 at end-systole: ejection, early filling, diastasis, then the atrial kick."""
    return float(
        np.interp(
            phase % 1,
            (0, 0.05, 0.2, 0.32, SYSTOLE_PHASE, 0.47, 0.64, 0.84, 1),
            (0, 0.1, 0.66, 0.94, 1, 0.93, 0.36, 0.24, 0),
        )
    )


def inflow_opening(phase: float) -> float:
    return float(np.interp(phase % 1, (0, 0.46, 0.56, 0.74, 0.88, 0.98, 1), (0, 0, 1, 0.45, 0.8, 0.05, 0)))


def outflow_opening(phase: float) -> float:
    return float(np.interp(phase % 1, (0, 0.04, 0.1, 0.33, SYSTOLE_PHASE, 1), (0, 0, 1, 0.85, 0, 0)))


@dataclass(frozen=True)
class Disease:
    """Sizes are factors on the source heart's; the defaults change nothing."""

    size: float = 1.0
    lv_width: float = 1.0
    lv_length: float = 1.0
    apex_width: float = 1.0
    rv_size: float = 1.0
    rv_apex: float = 1.0  # above 1, the RV comes to form the heart's apex
    la_size: float = 1.0
    ra_size: float = 1.0
    hypertrophy_mm: float = 0.0
    septal_bulge_mm: float = 0.0
    effusion_mm: float = 0.0
    ejection_fraction: float = 0.6
    akinesia: float = 0.0
    balloons: bool = False  # then the akinetic region is the whole apical half

    @classmethod
    def random(cls, rng: np.random.Generator) -> Disease:
        def sometimes(chance: float, low: float, high: float) -> float:
            return rng.uniform(low, high) if rng.random() < chance else 0.0

        dilation = sometimes(0.22, 0.1, 0.42)
        return cls(
            size=np.exp(rng.normal(0, 0.07)),
            lv_width=np.exp(rng.normal(-0.04, 0.08)) + dilation,
            lv_length=np.exp(rng.normal(0.04, 0.05)) + dilation / 4,
            apex_width=np.exp(rng.normal(0.12, 0.13)),
            rv_size=np.exp(rng.normal(-0.1, 0.15)) + sometimes(0.12, 0.2, 0.5) - sometimes(0.08, 0.1, 0.3),
            la_size=np.exp(rng.normal(0.06, 0.12)) + sometimes(0.25, 0.1, 0.5),
            ra_size=np.exp(rng.normal(-0.04, 0.14)) + sometimes(0.12, 0.1, 0.5),
            hypertrophy_mm=rng.normal(0.3, 1) + sometimes(0.22, 2, 8) - 6 * dilation,
            septal_bulge_mm=sometimes(0.15, 1, 6),
            effusion_mm=sometimes(0.16, 3, 24),
            ejection_fraction=rng.uniform(0.15, 0.45) if dilation else rng.triangular(0.2, 0.62, 0.76),
            akinesia=sometimes(0.25, 0.5, 1),
        )

    def on_top_of(self, ventricles: Ventricles, rng: np.random.Generator) -> Disease:
        """The part of this disease that suits ventricles which bring their own."""
        return replace(
            self,
            lv_width=np.exp(rng.normal(-0.02, 0.05)),
            lv_length=np.exp(rng.normal(0, 0.03)),
            apex_width=np.exp(rng.normal(0.06, 0.1)),
            rv_size=np.exp(rng.normal(-0.05, 0.1)),
            hypertrophy_mm=rng.normal(0.8, 1),
            ejection_fraction=min(ventricles.ejection_fraction * rng.uniform(0.88, 1.1), 0.88),
            akinesia=0.0,
        )

    def hyperdynamic(self, rng: np.random.Generator) -> Disease:
        """A small, underfilled LV that nearly closes in systole."""
        return replace(
            self,
            lv_width=rng.uniform(0.78, 0.98),
            hypertrophy_mm=rng.uniform(0, 4),
            septal_bulge_mm=0.0,
            ejection_fraction=rng.uniform(0.76, 0.92),
            akinesia=0.0,
        )

    def ballooning(self, rng: np.random.Generator) -> Disease:
        """Takotsubo: a wide, still apex over a vigorous base, whose short axis is then the smaller one."""
        return replace(
            self,
            lv_width=rng.uniform(0.75, 1.0),
            apex_width=rng.uniform(1.15, 1.7),
            hypertrophy_mm=rng.uniform(0, 3),
            septal_bulge_mm=rng.uniform(0, 6),
            ejection_fraction=rng.uniform(0.6, 0.85),
            akinesia=1.0,
            balloons=True,
        )

    def overloaded(self, rng: np.random.Generator) -> Disease:
        """A right heart that dwarfs the left, as in a large embolism. In a mirror it looks much like a normal one."""
        return replace(
            self,
            lv_width=min(self.lv_width, 1) * rng.uniform(0.65, 0.95),
            rv_size=rng.uniform(1.3, 2.1),
            ra_size=rng.uniform(1.2, 1.8),
            rv_apex=rng.uniform(1, 2.2),
            lv_length=rng.uniform(0.8, 1),
            la_size=rng.uniform(0.7, 1.05),
            septal_bulge_mm=0.0,
        )


@dataclass(frozen=True)
class Landmarks:
    """At end-diastole, in the patient's heart frame."""

    lv_length: float
    tricuspid: np.ndarray
    aortic: np.ndarray


@dataclass(frozen=True)
class Sample:
    """What is at a set of points."""

    material: np.ndarray  # (..., 3) where each point is in the source heart; it moves with the tissue
    fields: np.ndarray  # (Field, ...)


class Patient:
    """Maps points of the patient's heart frame back through motion and shape to the source heart."""

    to_ras = HEART_TO_RAS
    _thinnest_wall_mm = 4.5

    def __init__(self, heart: Heart, disease: Disease, rng: np.random.Generator, modes: np.ndarray | None = None):
        """`modes` of the shape model add variety; test hearts go without."""
        self.heart, self.disease = heart, disease
        self._warp, stretch = self._reshaping(rng, modes)
        self._set_frame(stretch, heart.apex)
        self.scar = (unit(rng.normal(size=3) - (0, 0, 0.7)) * (24, 24, 38)).astype(np.float32)
        self._long_axis_share = rng.uniform(0.2, 0.33)
        self._outer_share = rng.uniform(0.08, 0.17)
        self.surroundings_seed = int(rng.integers(2**31))
        if disease.balloons:  # only the base shortens and narrows
            self.scar = (heart.apex * rng.uniform(-0.25, 0.2)).astype(np.float32)
            self._long_axis_share, self._outer_share = self._long_axis_share / 2, self._outer_share / 4

    def _reshaping(self, rng: np.random.Generator, modes: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        return _shape_warp(self.heart, self.disease, rng, modes), _stretch(self.disease, rng)

    def _set_frame(self, stretch: np.ndarray, apex: np.ndarray) -> None:
        self._linear, self._offset = stretch.astype(np.float32), np.zeros(3, np.float32)
        sources = np.stack([apex, self.heart.mitral.centre, self.heart.tricuspid.centre, self.heart.aortic.centre])
        apex, mitral, tricuspid, aortic = find_origins(lambda points: moved(self._on_grid(points), self._warp), sources)
        frame: Pose = heart_frame(apex, mitral, tricuspid)
        self._linear = (stretch @ frame.rotation).astype(np.float32)
        self._offset = (stretch @ frame.translation).astype(np.float32)
        self.landmarks = Landmarks(float(np.linalg.norm(mitral - apex)), *frame.inverse().apply([tricuspid, aortic]))

    def _on_grid(self, points: np.ndarray) -> np.ndarray:
        return np.asarray(points, np.float32) @ self._linear.T + self._offset

    def locate(self, material: np.ndarray, phase: float) -> np.ndarray:
        """Where points (n, 3) of the source heart are at a phase."""
        return find_origins(lambda points: self._to_source(points, phase)[0], material)

    @cached_property
    def _thickening_mm(self) -> float:
        """The inward travel of the endocardium that, with the shortening of the whole LV, gives about the EF."""
        fraction = self.disease.ejection_fraction
        left = (1 - fraction) / ((1 - self._long_axis_share * fraction) * (1 - self._outer_share * fraction) ** 2)
        radius = -self.heart.fields[..., Field.LEFT_BLOOD].min() - max(self.disease.hypertrophy_mm, 0) / 2
        return float(radius * (1 - left**0.52) * (1 + 0.2 * self.disease.akinesia))

    def long_axis(self, phase: float) -> np.ndarray:
        """The apex and the mitral centre."""
        length = self.landmarks.lv_length
        descent = length * self._long_axis_share * contraction(phase) * self.disease.ejection_fraction
        return np.array([(0, 0, -length / 2), (0, 0, length / 2 - descent)])

    def _at_rest(self, points: np.ndarray, phase: float) -> np.ndarray:
        """Undoes the beat: the base descends to a still apex while the ventricles narrow and the atria fill."""
        half, strength = self.landmarks.lv_length / 2, contraction(phase) * self.disease.ejection_fraction
        if strength == 0:
            return points
        base, z = self.long_axis(phase)[1, 2], points[..., 2]
        narrowing = self._outer_share * strength
        rest = np.empty_like(points)
        rest[..., :2] = (
            points[..., :2] * np.interp(z, (base - 22, base + 25), (1 / (1 - narrowing), 1 - narrowing / 2))[..., None]
        )
        rest[..., 2] = z + np.interp(z, (-half, base, half + 60), (0, half - base, 0))
        return rest

    def _to_source(self, points: np.ndarray, phase: float) -> tuple[np.ndarray, np.ndarray | None]:
        """The material points, and how far real ventricles move the endocardium inwards there."""
        return moved(self._on_grid(self._at_rest(np.asarray(points, np.float32), phase)), self._warp), None

    def sample(self, points: np.ndarray, phase: float) -> Sample:
        squeeze, disease = contraction(phase), self.disease
        material, real_inward = self._to_source(points, phase)
        fields = sample_box(self.heart.fields, material)
        left, right, outer, hull = fields[: Field.LV_SIDE]

        def near(centre: np.ndarray, reach: float) -> np.ndarray:
            offsets = material - centre.astype(np.float32)
            return np.exp(np.einsum("...i,...i->...", offsets, offsets) * np.float32(-0.5 / reach**2))

        # Walls thicken less towards the valves and the apex.
        muscle = np.clip(fields[Field.LV_SIDE] / -VALVE_FADE_MM, 0, 1)
        tapered = muscle * np.clip((material[..., 2] - np.float32(self.heart.apex[2] - 8)) / 32, 0.25, 1)
        inward = np.float32(disease.hypertrophy_mm / 2)
        if real_inward is None:
            working = 1 - np.float32(disease.akinesia) * near(self.scar, 28) if disease.akinesia else np.ones(1, "f4")
            if disease.balloons:  # then the scar marks the level at which the still part ends
                working = np.clip(0.5 + (material[..., 2] - self.scar[2]) / 28, 0, 1)
            inward = inward + np.float32(self._thickening_mm * squeeze) * working
            below_base = np.float32(self.heart.mitral.centre[2]) - material[..., 2]
            inward = np.minimum(inward, 6 + np.maximum(below_base, 0) / 4)  # the base stays open
            right += np.float32(4 * squeeze * disease.ejection_fraction) * np.clip(fields[Field.RV_SIDE] / -25, 0, 1)
        else:
            left += real_inward * muscle
        if disease.septal_bulge_mm:
            inward = inward + np.float32(disease.septal_bulge_mm) * near(self.heart.aortic.centre - (4, 0, 24), 14)
        outer -= np.float32(max(disease.hypertrophy_mm, 0) / 2) * muscle
        left += inward * tapered
        # The outer wall ends at the valves, where it must not close the cavity.
        np.maximum(left, np.minimum(outer, 0) + self._thinnest_wall_mm - 60 * np.maximum(0.7 - muscle, 0), out=left)
        np.maximum(right, -outer, out=right)
        np.minimum(hull, outer, out=hull)
        return Sample(material, fields)


class MappedPatient(Patient):
    """At end-diastole, the heart of a label map as it is, and where it is. It contracts normally."""

    _thinnest_wall_mm = 0.0

    def __init__(self, heart: Heart, rng: np.random.Generator):
        super().__init__(heart, Disease(), rng)
        self.to_ras = heart.to_ras

    def _reshaping(self, rng: np.random.Generator, modes: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        return np.zeros_like(warp_grid()), np.eye(3)


class MeasuredPatient(Patient):
    """A patient whose ventricles and contraction are a real person's, inside a donor's heart."""

    _thinnest_wall_mm = THINNEST_REAL_WALL_MM

    def __init__(
        self,
        donor: Heart,
        ventricles: Ventricles,
        rng: np.random.Generator,
        disease: Disease | None = None,
        modes: np.ndarray | None = None,
    ):
        """Without a `disease`, shape and motion are exactly the person's own."""
        self.heart, warps, stretch = donor, ventricles.warps, np.eye(3)
        if disease is None:
            disease = Disease(ejection_fraction=ventricles.ejection_fraction)
        else:
            warps, stretch = warps.copy(), _stretch(disease, rng)
            # The cavity's radius goes roughly as the root of its volume.
            wanted, own = 1 - np.sqrt(1 - np.array([disease.ejection_fraction, ventricles.ejection_fraction]))
            extra = np.float32(min(wanted / max(own, 0.01), MOST_MOTION_GAIN) - 1) * (warps[1] - warps[0])
            extra[..., 3] *= np.clip((20 - warp_grid()[..., 2]) / 25, 0, 1)  # the base stays open
            warps[1] += extra
            reshaping = _shape_warp(donor, disease, rng, modes)
            warps[..., :3] = moved(warp_grid() + warps[..., :3], reshaping) - warp_grid()
        self.disease = replace(
            disease, lv_width=disease.lv_width * ventricles.lv_width, rv_size=disease.rv_size * ventricles.rv_size
        )
        self._warp, self._motion = warps[0], warps[1] - warps[0]
        self._set_frame(stretch, ventricles.apex)
        self._systolic_axis = self.locate(np.stack([ventricles.apex, donor.mitral.centre]), SYSTOLE_PHASE)
        self.surroundings_seed = int(rng.integers(2**31))

    def long_axis(self, phase: float) -> np.ndarray:
        at_rest = np.outer((-0.5, 0.5), (0, 0, self.landmarks.lv_length))
        return at_rest + contraction(phase) * (self._systolic_axis - at_rest)

    def _to_source(self, points: np.ndarray, phase: float) -> tuple[np.ndarray, np.ndarray | None]:
        points = self._on_grid(points)
        warp = sample_box(self._warp + np.float32(contraction(phase)) * self._motion, points)
        return points + np.moveaxis(warp[:3], 0, -1), warp[3]


def _stretch(disease: Disease, rng: np.random.Generator) -> np.ndarray:
    return np.diag(np.exp(rng.normal(0, 0.03, 3)) / disease.size) + rng.normal(0, 0.025, (3, 3))


def _shape_warp(heart: Heart, disease: Disease, rng: np.random.Generator, modes: np.ndarray | None) -> np.ndarray:
    """Displacements back to the source heart. All but the modes are smooth enough to build on a coarser grid."""
    grid = warp_grid()
    corners = torch.from_numpy(grid).permute(3, 0, 1, 2)[None]
    coarse = torch.nn.functional.interpolate(corners, (18, 16, 17), mode="trilinear", align_corners=True)
    points = start = coarse[0].permute(1, 2, 3, 0).numpy()
    wander = sample_noise(start * np.float32(0.4) + rng.uniform(-500, 500, 3))[2:]
    third = sample_noise(start * np.float32(0.4) + rng.uniform(-500, 500, 3))[2:3]
    points = points + np.moveaxis(np.concatenate([wander, third]), 0, -1) * rng.uniform(0.6, 2.0)
    points = _straightened(points, heart, rng.uniform(0, 0.8))
    rv_anchor = heart.centres[MapLabel.RV] * (0.62, 0.62, 1)  # grows from the septum outwards
    swellings = (
        (heart.centres[MapLabel.LV], (disease.lv_width, disease.lv_width, disease.lv_length), (48, 48, 56)),
        (rv_anchor, (disease.rv_size, np.sqrt(disease.rv_size), np.sqrt(disease.rv_size)), (44, 60, 48)),
        (rv_anchor * (1, 1, 0.3), (disease.rv_apex, 1, disease.rv_apex), (40, 50, 55)),
        (heart.apex * 0.9, (disease.apex_width, disease.apex_width, 1), (45, 45, 22)),
        (heart.centres[MapLabel.LA], disease.la_size * np.array([1, 1, rng.uniform(1, 1.25)]), (30, 30, 32)),
        (heart.centres[MapLabel.RA], (disease.ra_size,) * 3, (30, 32, 32)),
    )
    for index, (centre, factors, reach) in enumerate(swellings):
        offsets = points - centre
        weight = np.exp(-0.5 * ((offsets / reach) ** 2).sum(axis=-1, keepdims=True))
        if index in (1, 2):  # the RV's, which leave the LV alone
            weight = weight / (1 + np.exp(offsets[..., :1] / 8))
        points = points + offsets * (1 / np.maximum(factors, 0.6) - 1) * weight
    displacement = torch.from_numpy((points - start).astype(np.float32)).permute(3, 0, 1, 2)[None]
    fine = torch.nn.functional.interpolate(displacement, grid.shape[:3], mode="trilinear", align_corners=True)
    warp = np.ascontiguousarray(fine[0].permute(1, 2, 3, 0).numpy())
    if modes is not None:
        warp += np.tensordot(rng.normal(0, 0.9, len(modes)).astype(np.float32), modes, axes=1)
    return warp


def _straightened(points: np.ndarray, heart: Heart, shear: float) -> np.ndarray:
    """The atlas's aortic root and LA lean further forwards than they do in most parasternal views."""
    forward, flow = unit(heart.aortic.centre * (1, 1, 0)), heart.aortic.flow
    above = 5 * np.logaddexp(0, (points[..., 2] - heart.mitral.centre[2]) / 5)
    share = np.clip(0.55 + points @ forward / 45, 0.15, 1)  # the LA's back stays in line with the LV's
    points = points + (shear * above * share)[..., None] * forward
    # Shearing alone would widen the root.
    offsets, across = points - heart.aortic.centre - 20 * flow, unit(forward - flow * (forward @ flow))
    weight = np.exp(-0.5 * ((offsets / 22) ** 2).sum(axis=-1))
    return points + (0.7 * shear * weight * (offsets @ across))[..., None] * across
