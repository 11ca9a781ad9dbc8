"""How far a heart is from the clips' borders and landmarks, and how that changes with each unknown."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from FocusPoseLib.anatomy.landmark_model import curve_of
from FocusPoseLib.anatomy.motion import (
    HEART_UNKNOWNS,
    MODES,
    by_unknowns,
    courses,
    mode_weights,
    motion_weights,
    size_of,
)
from FocusPoseLib.anatomy.surface_model import SHAPE_MODES, SurfaceModel, neighbours
from FocusPoseLib.estimation.borders import Borders
from FocusPoseLib.estimation.clip_evidence import ClipEvidence
from FocusPoseLib.geometry.pose import Pose, cross_matrices

CLIP_UNKNOWNS = 8  # the six of `Pose.offset_from`, the logarithm of a factor on the scale, and a shift of phase
SCALE, DELAY = 6, 7

# These are chosen on validation exams; the calibration is set with them in place, and takes up what they leave.
CORRELATION_WIDENING = 1.1  # neighbouring points err together, so each counts for less than its spread suggests
MODEL_SPREADS_MM = np.array([0.5, 0.8, 0.8, 0.8, 0.8, 0.8])  # by surface: detail that the modes cannot follow
# By surface. The modes of motion follow the LV, and what they miss of the atria's filling would swell the shape.
# The LA keeps more of its weight, since it also shows how far the mitral annulus descends.
SYSTOLIC_DISCOUNTS = np.array([0, 0, 0.5, 0, 0.9, 0.9])
KNOWN_SHAPE_SPREADS = 0.3, 1.8  # factors on MODEL_SPREADS_MM, at end-diastole and end-systole
OUTLIER_SPREADS = 1.0  # a point this far off counts half
HAND_OUTLIER_SPREADS = 8.0  # a person may mark what no shape of the model has, and that must not wrench the rest
LANDMARK_WIDENING = 1.5  # most of what a landmark says is in the borders too
LANDMARK_OUTLIER_SPREADS = 2.0
SLIDE_MM = 30.0  # how freely a landmark lies along its curve, and the apex off the plane
_PHASE_STEP = 0.02


@dataclass(frozen=True, eq=False)
class State:
    """Clips are in their records' millimetres, and are scaled about the heart's origin."""

    heart: np.ndarray  # (HEART_UNKNOWNS,) in SDs
    rotations: np.ndarray  # (clip, 3, 3), from the heart frame to the image's
    origins: np.ndarray  # (clip, 3): the heart's, in the image's frame
    log_scales: np.ndarray
    delays: np.ndarray

    @classmethod
    def at(cls, poses: Sequence[Pose]) -> State:
        seen, zeros = [pose.inverse() for pose in poses], np.zeros(len(poses))
        rotations, origins = np.stack([each.rotation for each in seen]), np.stack([each.translation for each in seen])
        return cls(np.zeros(HEART_UNKNOWNS), rotations, origins, zeros, zeros)

    def moved(self, step: np.ndarray) -> State:
        own = step[HEART_UNKNOWNS:].reshape(-1, CLIP_UNKNOWNS)
        return State(
            self.heart + step[:HEART_UNKNOWNS],
            Rotation.from_rotvec(own[:, :3]).as_matrix() @ self.rotations,
            self.origins + own[:, 3:6],
            self.log_scales + own[:, SCALE],
            self.delays + own[:, DELAY],
        )

    def arms(self, clips: np.ndarray, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Points (n, 2) of these clips from the heart's origin, along their images' axes; and each axis's factor."""
        factors = np.exp(self.log_scales[clips, None] * (1, 1, 0))
        return (np.pad(points, ((0, 0), (0, 1))) - self.origins[clips]) * factors, factors


@dataclass(frozen=True)
class Rows:
    """Residuals in SDs. Each depends on the heart's unknowns and on those of its own clip."""

    residuals: np.ndarray
    jacobian: np.ndarray  # (n, HEART_UNKNOWNS + CLIP_UNKNOWNS)
    shares: np.ndarray
    inlying: np.ndarray  # from 1 to 0: how far each is taken for no outlier
    clips: np.ndarray
    beats: np.ndarray  # -1 for those that belong to no one beat
    by_hand: np.ndarray

    @property
    def costs(self) -> np.ndarray:
        """The chi-squares whose slopes `inlying` gives: far off, they grow only as a logarithm."""
        beyond = np.maximum(1 / self.inlying - 1, 1e-9)
        return self.shares * self.residuals**2 * np.log1p(beyond) / beyond

    @classmethod
    def joined(cls, parts: Sequence[Rows]) -> Rows:
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))


def _inlying(squares: np.ndarray, reach: np.ndarray, slack: float) -> np.ndarray:
    return 1 / (1 + squares / (reach * slack) ** 2)


class BorderTerms:
    def __init__(self, model: SurfaceModel, evidence: Sequence[ClipEvidence]):
        self._model, self._borders = model, Borders.joined([each.borders for each in evidence])
        self._clips = np.repeat(np.arange(len(evidence)), [len(each.borders) for each in evidence])
        worth = np.array([each.hand_worth for each in evidence])
        self._shares = self._borders.shares * np.where(
            self._borders.by_hand, worth[self._clips], CORRELATION_WIDENING**-2
        )
        contraction = courses(self._borders.phases)[:, 0].clip(0, 1)
        self._shares *= 1 - ~self._borders.by_hand * SYSTOLIC_DISCOUNTS[self._borders.surfaces] * contraction
        misfit = MODEL_SPREADS_MM[self._borders.surfaces]
        if model.is_known:  # exactly at end-diastole, from where it moves as any heart might
            misfit = misfit * np.interp(contraction, (0, 1), KNOWN_SHAPE_SPREADS)
            self._shares *= 1 + ~self._borders.by_hand * (1 - contraction) ** 2
        self._spreads = np.hypot(self._borders.spreads_mm, misfit)

    def rows(self, state: State, slack: float) -> Rows:
        """`slack` widens what counts as no outlier, for a start that is far from every point."""
        model, borders, clips = self._model, self._borders, self._clips
        arms, factors = state.arms(clips, borders.points)
        rotations, phases = state.rotations[clips], borders.phases + state.delays[clips] * ~borders.by_hand
        size = size_of(model, state.heart)
        entries, shares, slopes = neighbours(np.einsum("ni,nij->nj", arms, rotations) / size, borders.surfaces)
        shares *= size
        course, modes = courses(phases), model.modes[model.rows[entries]]
        weights = mode_weights(state.heart, course).astype(np.float32)
        around = model.mean[entries] + (modes @ weights[..., None])[..., 0]
        distances = (around * shares).sum(axis=1)
        normals = np.einsum("nij,nj->ni", rotations, np.einsum("nc,ncj->nj", around, slopes))
        by_mode = (shares[:, None].astype(np.float32) @ modes)[:, 0]
        rate = (courses(phases + _PHASE_STEP) - courses(phases - _PHASE_STEP)) / (2 * _PHASE_STEP)
        by_delay = (by_mode[:, SHAPE_MODES:] * motion_weights(state.heart, rate)).sum(axis=1) * ~borders.by_hand
        # In the image's own millimetres, or shrinking an image would pass for fitting it.
        by_scale = (normals * arms)[:, :2].sum(axis=1) - distances
        by_size = model.size_sd * (distances - (normals * arms).sum(axis=1))
        by_clip = np.column_stack([np.cross(normals, arms), -normals * factors, by_scale, by_delay])
        spreads = self._spreads * factors[:, 0]
        jacobian = np.hstack([by_unknowns(by_mode, course, by_size), by_clip], dtype=np.float32)
        jacobian /= spreads[:, None]
        residuals = distances / spreads
        inlying = _inlying(residuals**2, np.where(borders.by_hand, HAND_OUTLIER_SPREADS, OUTLIER_SPREADS), slack)
        return Rows(residuals, jacobian, self._shares, inlying, clips, borders.beats, borders.by_hand)


class LandmarkTerms:
    """A landmark is where its image cuts a curve of the heart, so it lies somewhere along that curve."""

    def __init__(self, model: SurfaceModel, evidence: Sequence[ClipEvidence]):
        self._model = model
        seen = [(index, landmark) for index, each in enumerate(evidence) for landmark in each.landmarks]
        self._clips, landmarks = np.array([index for index, _ in seen], int), [landmark for _, landmark in seen]
        self._points = np.array([each.point for each in landmarks]).reshape(-1, 2)
        self._by_hand = np.array([each.by_hand for each in landmarks], bool)
        self._course = courses(np.array([each.phase for each in landmarks], float))
        curves, names = model.landmarks.curves, [curve_of(each.name) for each in landmarks]
        self._mean, self._modes = (
            np.concatenate([getattr(curve, part) for curve in curves.values()]) for part in ("mean", "modes")
        )
        owners, following = list[str](), list[int]()
        for name, curve in curves.items():
            steps = np.arange(1, len(curve.mean) + 1)
            following += list(len(owners) + (steps % len(steps) if curve.is_closed else steps.clip(max=len(steps) - 1)))
            owners += [name] * len(steps)
        self._following = np.array(following)
        self._is_own = np.array(names, str)[:, None] == np.array(owners)
        self._covariances = np.zeros((len(seen), 3, 3))
        for covariance, each, name in zip(self._covariances, landmarks, names, strict=True):
            covariance[:2, :2] = each.covariance
            covariance += curves[name].spread_mm ** 2 * np.eye(3)
            covariance[2, 2] += SLIDE_MM**2 * (len(curves[name].mean) == 1)
            covariance *= 1 if each.by_hand or model.is_known else LANDMARK_WIDENING**2

    def rows(self, state: State, slack: float) -> Rows:
        clips, count = self._clips, np.arange(len(self._clips))
        (arms, factors), rotations = state.arms(clips, self._points), state.rotations[clips]
        moves = mode_weights(state.heart, self._course) @ self._modes.reshape(-1, MODES).T
        size = size_of(self._model, state.heart)
        starts = size * (self._mean + moves.reshape(len(clips), *self._mean.shape)) @ rotations.swapaxes(1, 2)
        spans, offsets = starts[:, self._following] - starts, arms[:, None] - starts
        lengths = (spans**2).sum(axis=2) + 1e-9
        along = ((offsets * spans).sum(axis=2) / lengths).clip(0, 1)
        misses = offsets - along[..., None] * spans
        # At a corner two spans are equally near, and rounding must not choose between their tangents.
        nearest = np.where(self._is_own, (misses**2).sum(axis=2) + 1e-3 * (along == 0), np.inf).argmin(axis=1)
        miss, share = misses[count, nearest], along[count, nearest, None, None]
        tangents = spans[count, nearest] / np.sqrt(lengths[count, nearest, None])
        covariances = self._covariances + SLIDE_MM**2 * tangents[:, :, None] * tangents[:, None]
        factor = np.linalg.inv(np.linalg.cholesky(covariances))
        modes = (1 - share) * self._modes[nearest] + share * self._modes[self._following[nearest]]
        by_mode = -size * (factor @ rotations @ modes).reshape(-1, MODES)
        by_size = -self._model.size_sd * (factor @ (arms - miss)[..., None]).ravel()
        by_clip = np.zeros((len(clips), 3, CLIP_UNKNOWNS))
        by_clip[..., :3], by_clip[..., 3:6] = cross_matrices(arms - miss), -np.eye(3) * factors[:, None]
        by_clip[:, :2, SCALE] = arms[:, :2]
        jacobian = np.hstack(
            [
                by_unknowns(by_mode, self._course.repeat(3, axis=0), by_size),
                (factor @ by_clip).reshape(-1, CLIP_UNKNOWNS),
            ]
        )
        residuals = (factor @ miss[..., None])[..., 0]
        reach = np.where(self._by_hand, HAND_OUTLIER_SPREADS, LANDMARK_OUTLIER_SPREADS)
        columns = np.ones(len(clips)), _inlying((residuals**2).sum(axis=1), reach, slack), clips, 0 * clips - 1
        return Rows(
            residuals.ravel(), jacobian.astype(np.float32), *(each.repeat(3) for each in (*columns, self._by_hand))
        )
