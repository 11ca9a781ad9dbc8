"""A person's corrections of a clip's contours, as evidence for the fit.

A correction says how the tracing erred where it was touched, and it is taken to err alike there through the beat.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from FocusPoseLib.anatomy.beats import phases_apart
from FocusPoseLib.anatomy.labels import Contour
from FocusPoseLib.anatomy.surface_model import Surface
from FocusPoseLib.estimation.border_curve import SAMPLES, BorderCurve, inside, thinned
from FocusPoseLib.estimation.borders import HAND_SPREAD_MM, POINT_GAPS_MM, Borders, find_borders
from FocusPoseLib.estimation.hand_contours import HandMarks, following
from FocusPoseLib.estimation.ramps import ramp
from FocusPoseLib.inference.records import Edits, ViewRecord

VOUCHED_MM = 12.0  # to either side of a point, the border is surer than it was
STROKE_MM, STROKE_PIXELS = 3.0, 4.0  # paint counts by the share of the border that it moved within this
STROKE_SHARES = (0.3, 0.7)  # one pixel stays below the first
RETRACED_SHARES = (0.5, 0.75)  # of the whole border: the rest then only happens to agree
SAME_PHASE = 0.08  # of a beat
ASTRAY_MM = 9.0  # a tracing that is off by a wall's thickness has followed something else, and moving it is no cure


@dataclass(frozen=True, eq=False)
class Move:
    """What a correction does to each sample of one border, in its own frame."""

    surface: Surface
    samples: np.ndarray
    shifts: np.ndarray
    spoken_for: np.ndarray  # how far it overrules the corrections of other frames
    vouched: np.ndarray  # how far the moved border is as sure as a hand's
    replaced: np.ndarray  # how far a border drawn by hand takes its place
    takes_neighbours: bool = False


def _repainted(curve: BorderCurve, other: BorderCurve) -> tuple[np.ndarray, np.ndarray]:
    """For each sample of `curve`: the way to `other`, and how surely the two are different tracings there."""
    gaps, nearest = KDTree(other.edges).query(curve.edges)
    by_edge = np.column_stack([other.edges[nearest] - curve.edges, gaps > curve.pixel_mm / 10])
    width = max(STROKE_MM, STROKE_PIXELS * curve.pixel_mm) * len(by_edge) / curve.length_mm
    smoothed = curve.sampled(ndimage.gaussian_filter1d(by_edge, width, axis=0, mode="wrap"))
    changed = np.maximum(ramp(smoothed[:, 2], *STROKE_SHARES), ramp(smoothed[:, 2].mean(), *RETRACED_SHARES))
    return smoothed[:, :2] * changed[:, None], changed


def _overlap(first: np.ndarray, second: np.ndarray) -> float:
    areas = np.count_nonzero(first) * np.count_nonzero(second)
    return np.count_nonzero(first & second) / areas**0.5 if areas else 1.0


class FrameCorrection:
    """The evidence of one corrected frame."""

    def __init__(self, marks: HandMarks):
        self._marks, record = marks, marks.record
        self.phase, self._beat = record.place_in_beat(marks.phase)
        self._moves: list[Move] = []
        self._erased: list[Surface] = []
        self.by_hand = list(self._set_points())
        automatic = record.traced(marks.phase)
        expected, bends = marks.bent(np.zeros(record.grid.shape, np.uint8) if automatic is None else automatic)
        for curve, bend in bends:
            gaps = cdist(curve.samples + bend.shifts, thinned(marks.all_points(curve.surface))).min(axis=1)
            vouched, is_cavity = 1 - ramp(gaps, 0, VOUCHED_MM), curve.surface == Surface.LV_INNER
            self._moves.append(
                Move(curve.surface, curve.samples, bend.shifts, bend.spoken_for, vouched, np.zeros(SAMPLES), is_cavity)
            )
        shown = expected
        if marks.painted is not None:
            painted = marks.bent(marks.painted, keep_met=True)[0]
            under = expected if marks.painted_over is None else marks.bent(marks.painted_over, keep_met=True)[0]
            self._add_paint(expected, under, painted)
            shown = np.where(painted == under, expected, painted)
        # From 0 to 1: what the traced and the corrected LV have in common.
        self.overlap = 1.0 if automatic is None else _overlap(automatic == Contour.LV, shown == Contour.LV)

    def _hand_borders(self, points: np.ndarray, surface: Surface, shares: np.ndarray) -> Borders:
        return Borders.of(points, surface, HAND_SPREAD_MM, self.phase, shares, self._beat, by_hand=True)[shares > 0]

    def _set_points(self) -> Iterator[Borders]:
        """Crowded points count as much as a traced border of their length does."""
        for surface, points in self._marks.points.items():
            points = thinned(points)
            crowd = np.clip(1 - cdist(points, points) / POINT_GAPS_MM[surface], 0, None).sum(axis=1)
            yield self._hand_borders(points, surface, 1 / crowd)

    def _add_paint(self, expected: np.ndarray, under: np.ndarray, painted: np.ndarray) -> None:
        """Only what differs from `under` is the person's. There, the `expected` tracing is moved onto it."""
        record = self._marks.record
        for surface in Surface:
            if np.array_equal(inside(under, surface), inside(painted, surface)):
                continue
            old, new = (self._marks.curve(labels, surface) for labels in (under, painted))
            traced = old if under is expected else self._marks.curve(expected, surface)
            # Where the cavity has no wall around it, its edge is not the wall's outside.
            is_drawn = np.ones(SAMPLES) if new is None or surface != Surface.LV_OUTER else new.lines(Contour.LV_WALL)
            if new is None or not is_drawn.any():
                self._erased += [surface] if old else []
                continue
            shares = is_drawn * (1 if old is None else _repainted(new, old)[1])
            if traced is not None:
                shifts, changed = _repainted(traced, new)
                said = (is_drawn if traced is old else shares)[KDTree(new.samples).query(traced.samples)[1]]
                changed *= 1 if traced is old else said
                self._moves.append(Move(surface, traced.samples, shifts * said[:, None], changed, 0 * changed, changed))
            found = find_borders(new.piece * np.uint8(Contour.LV), record.grid, record.outline)
            points = found.points[found.surfaces == (surface == Surface.LV_OUTER)]
            shares = shares * (POINT_GAPS_MM[int(surface == Surface.LV_OUTER)] / POINT_GAPS_MM[surface])
            self.by_hand.append(self._hand_borders(points, surface, shares[KDTree(new.samples).query(points)[1]]))

    def _in_own_frame(self, automatic: Borders) -> np.ndarray:
        """Where each point was, or will be, in this frame: each chamber is shifted and scaled onto its outline here."""
        matched = automatic.points.copy()
        for surface in np.unique(automatic.surfaces):
            points, phases = (each[automatic.surfaces == surface] for each in (automatic.points, automatic.phases))
            # A frame may have only a few points, so those of like phases are pooled.
            weights = np.exp(-0.5 * (phases_apart(np.append(phases, self.phase)[:, None], phases) / SAME_PHASE) ** 2)
            weights /= weights.sum(axis=1, keepdims=True)
            centres = weights @ points
            radii = np.sqrt((weights @ np.square(points).sum(axis=1) - np.square(centres).sum(axis=1)).clip(1))
            matched[automatic.surfaces == surface] = (
                centres[-1] + (points - centres[:-1]) * radii[-1] / radii[:-1, None]
            )
        return matched

    def effect_on(self, automatic: Borders) -> Effect:
        start = self._in_own_frame(automatic)
        shifts, (spoken_for, vouched, replaced, error) = np.zeros_like(start), np.zeros((4, len(start)))
        for move in self._moves:
            own = automatic.surfaces == move.surface
            nearest = KDTree(move.samples).query((start + shifts)[own])[1]
            along = np.column_stack([move.shifts, move.spoken_for])
            acting = following(move.samples, along, start) if move.takes_neighbours else np.zeros((len(start), 3))
            acting[own] = along[nearest]
            shifts, spoken_for = shifts + acting[:, :2], np.maximum(spoken_for, acting[:, 2])
            vouched[own] = np.maximum(vouched[own], move.vouched[nearest])
            replaced[own] = np.maximum(replaced[own], move.replaced[nearest])
            # The other chambers are found by way of the LV, so they are astray if it is.
            error[own | (move.surface == Surface.LV_INNER)] += np.linalg.norm(move.shifts, axis=1).mean()
        here = 1 - ramp(phases_apart(automatic.phases, self.phase), 0, SAME_PHASE)
        error = np.maximum(error, np.linalg.norm(shifts, axis=1)) * (1 - here * vouched)
        kept = (1 - here * replaced) / (1 + (error / ASTRAY_MM) ** 4) * ~np.isin(automatic.surfaces, self._erased)
        return Effect(shifts, spoken_for, here * vouched, kept)


@dataclass(frozen=True, eq=False)
class Effect:
    """Of one corrected frame on each automatic point of its clip."""

    shifts: np.ndarray
    spoken_for: np.ndarray
    vouched: np.ndarray
    kept: np.ndarray  # the share of its weight that is left


def _blended(effects: list[Effect], nearness: np.ndarray) -> np.ndarray:
    """The nearest corrected frames decide. Where they say nothing, the others do."""
    shifts, spoken_for = np.stack([each.shifts for each in effects]), np.stack([each.spoken_for for each in effects])
    others = (shifts.sum(axis=0) - shifts) / np.maximum(spoken_for.sum(axis=0) - spoken_for, 1)[..., None]
    weights = nearness / nearness.sum(axis=0)
    return (weights[..., None] * (shifts + (1 - spoken_for[..., None]) * others)).sum(axis=0)


def corrected_frames(clip: str, record: ViewRecord, edits: Edits) -> list[FrameCorrection]:
    phases = sorted(phase for each, phase in edits.redrawn if each == clip and record.is_measured_at(phase))
    return [FrameCorrection(HandMarks.of(clip, record, edits, phase)) for phase in phases]


def corrected_borders(automatic: Borders, frames: Sequence[FrameCorrection]) -> Borders:
    """The clip's automatic points of all phases as its corrections move them, and the points that a person set."""
    if frames and len(automatic):
        effects = [frame.effect_on(automatic) for frame in frames]
        nearness = np.stack([1 / (phases_apart(automatic.phases, frame.phase) ** 2 + 1e-9) for frame in frames])
        vouched, spreads = np.max([each.vouched for each in effects], axis=0), automatic.spreads_mm
        automatic = replace(
            automatic,
            points=automatic.points + _blended(effects, nearness),
            spreads_mm=spreads - vouched * np.maximum(spreads - HAND_SPREAD_MM, 0),
            shares=automatic.shares * np.min([each.kept for each in effects], axis=0),
        )
        automatic = automatic[automatic.shares > 0]
    return Borders.joined([automatic, *(borders for frame in frames for borders in frame.by_hand)])
