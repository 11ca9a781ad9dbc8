"""What one clip gives the fit: borders through the beat, landmarks, and how far they are trusted beforehand."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from weakref import WeakKeyDictionary

import numpy as np
from scipy.spatial.distance import cdist

from FocusPoseLib.anatomy.beats import PHASE_OF, phases_apart
from FocusPoseLib.anatomy.surface_model import Surface
from FocusPoseLib.estimation.border_curve import landmarks_on
from FocusPoseLib.estimation.borders import HAND_SPREAD_MM, Borders, find_borders, find_borders_in_frames
from FocusPoseLib.estimation.hand_borders import corrected_borders, corrected_frames
from FocusPoseLib.estimation.ramps import fading
from FocusPoseLib.geometry.views import VIEW_TABLE, view_of
from FocusPoseLib.inference.records import Edits, ViewRecord

FEWEST_CAVITY_POINTS = 8  # about 40 mm of border; the smallest cavity in PSAX has more
FEWEST_FRAMES, MOST_FRAMES = 6, 48  # with fewer, the key frames stand for the clip
CINE_POINTS = 700
STRETCHES = 12  # of each border
CINE_WORTH = 1.5  # in stills, since the frames of a clip repeat each other's errors
KEY_PHASE_REACH = 0.08  # the figures rest on the frames this near end-diastole and end-systole, which count more
# A tracing that three of a person's points each miss by this much is taken to be of something else.
WRONG_TRACING_MM = 13.0
WRONG_TRACING_OVERLAP = 0.67  # so is one that lies across the corrected cavity, though it is near every point
# A person's few points stand for a border of this many, or they would be outvoted by the other clips' hundreds.
HAND_WORTH, MOST_HAND_SHARE = 80.0, 6.0
USUAL_CANVAS_MM = 175.0  # what the networks see of a sector 170 mm deep
BARELY_MOVED_MM = 3.0  # border points are 5 mm apart, so one that is on the border may be 2.5 mm from any
APEX_SPREAD_MM = 3.0


@dataclass(frozen=True)
class SeenLandmark:
    name: str
    phase: float
    point: np.ndarray  # in image millimetres
    covariance: np.ndarray
    by_hand: bool = False


@dataclass(frozen=True, eq=False)
class ClipEvidence:
    record: ViewRecord
    borders: Borders
    landmarks: tuple[SeenLandmark, ...] = ()
    border_spread_mm: float | None = None  # of the LV's cavity at end-diastole; None if none is traced
    agreement: float = 1.0  # of the network with what a person set
    moved_mm: float = np.inf  # the furthest that a person's point is from the network's

    @property
    def recognised(self) -> float:
        """From 0 to 1: how far the picture by itself passes for its view."""
        record = self.record
        return fading(record.calibration.least_confidence / max(record.confidence, 1e-6), 4) * (not record.only_named)

    @property
    def doubts(self) -> dict[str, float]:
        """What the clip by itself says against its automatic evidence, as the share of trust that each leaves."""
        limits, spread = self.record.calibration, self.border_spread_mm
        return {
            "shows no LV": float(spread is not None),
            "has LV borders too unclear to trace": fading((spread or 0) / limits.widest_border_mm, 8),
            "is traced far from the points that were set by hand": self.agreement,
        }

    @property
    def hand_landmarks(self) -> list[SeenLandmark]:
        return [landmark for landmark in self.landmarks if landmark.by_hand]

    @property
    def hand_points(self) -> float:
        return float(self.borders.shares[self.borders.by_hand].sum()) + len(self.hand_landmarks)

    @property
    def hand_worth(self) -> float:
        """Of each of those. A point that is barely moved says little more than the network did."""
        whole = np.clip(HAND_WORTH / max(self.hand_points, 1), 1, MOST_HAND_SHARE)
        return float(whole + (1 - whole) * fading(self.moved_mm / BARELY_MOVED_MM, 4))

    @property
    def beats(self) -> bool:
        """Whether it has frames between the key ones, whose timing the fit may shift."""
        return len(np.unique(self.borders.phases)) >= FEWEST_FRAMES


def _key_borders(record: ViewRecord, phase: str) -> Borders:
    borders = find_borders(record.contours[phase], record.grid, record.outline, record.border_spreads_mm[phase])
    return replace(borders, phases=np.full(len(borders), PHASE_OF[phase]))


def _drifts(record: ViewRecord, frames: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """(frame, 2): how far breathing or the hand has moved each frame's beat from the one that is shown."""
    phases, beats, drifts = record.frame_phases[frames], record.frame_beats[frames], np.zeros_like(centres)
    is_traced = np.isfinite(centres).all(axis=1)
    if (shown := is_traced & (beats == record.frame_beats[record.frame])).sum() < 2:
        return drifts
    usual = np.column_stack([np.interp(phases, phases[shown], axis, period=1) for axis in centres[shown].T])
    for beat in np.unique(beats[is_traced]):
        drifts[beats == beat] = np.median((centres - usual)[is_traced & (beats == beat)], axis=0)
    return drifts


def _stretches(points: np.ndarray, surfaces: np.ndarray) -> np.ndarray:
    """Which of the equal sectors about its border's centre each point lies in."""
    own = surfaces == np.unique(surfaces)[:, None]
    centres = (own @ points / own.sum(axis=1, keepdims=True))[own.argmax(axis=0)]
    return np.floor(np.arctan2(*(points - centres).T) * STRETCHES / (2 * np.pi))


def _borders_through_the_beats(record: ViewRecord) -> Borders | None:
    frames = np.flatnonzero(np.isfinite(record.frame_phases))
    if record.frame_contours is None or "es" not in record.contours or len(frames) < FEWEST_FRAMES:
        return None
    frames = frames[np.argsort(record.frame_phases[frames], kind="stable")]
    frames = frames[np.linspace(0, len(frames) - 1, min(len(frames), MOST_FRAMES)).round().astype(int)]
    phases, traced = record.frame_phases[frames], record.frame_contours
    points, surfaces, indices = find_borders_in_frames(traced.values[frames], traced.grid, record.outline)
    if not len(points):
        return None
    in_cavity = (indices == np.arange(len(frames))[:, None]) & (surfaces == Surface.LV_INNER)
    counts = in_cavity.sum(axis=1, keepdims=True)
    drifts = _drifts(record, frames, in_cavity @ points / np.where(counts, counts, np.nan))
    points = points - drifts[indices]
    # A phase counts by its length in the beat, however many frames happen to show it.
    near = [np.exp(-0.5 * (phases_apart(phases, key) / KEY_PHASE_REACH) ** 2) for key in PHASE_OF.values()]
    crowding = np.exp(-0.5 * (phases_apart(phases[:, None], phases) / KEY_PHASE_REACH) ** 2).sum(axis=1)
    shares = (0.4 + sum(near)) / crowding
    shares = (CINE_WORTH * shares / shares.sum())[indices]
    chances = np.minimum(shares * CINE_POINTS / shares.sum(), 1)
    # A border's errors last through the beat, so each stretch of it gets its exact share of the points that are kept.
    order = np.lexsort((indices, _stretches(points, surfaces), surfaces))
    kept = order[np.diff(np.floor(np.cumsum(chances[order])), prepend=0) > 0]
    points, surfaces, indices = points[kept], surfaces[kept], indices[kept]
    at_ed, at_es = (record.border_spreads_mm[phase].at(points)[surfaces, np.arange(len(kept))] for phase in PHASE_OF)
    spreads = at_ed + (at_es - at_ed) * (near[1] / (sum(near) + 1e-30))[indices]
    beats = record.frame_beats[frames][indices]
    return Borders.of(points, surfaces, spreads, phases[indices], shares[kept] / chances[kept], beats)


def _automatic_landmarks(record: ViewRecord) -> tuple[SeenLandmark, ...]:
    """The apex is left out: it is only the far end of the border, which is there already."""
    grid = record.grid
    return tuple(
        SeenLandmark(name, PHASE_OF[phase], grid.to_mm(found.point), grid.covariance_mm(found.covariance))
        for phase, landmarks in record.landmarks.items()
        for name, found in landmarks.items()
        if name != "apex"
    )


_AUTOMATIC: WeakKeyDictionary[ViewRecord, tuple[Borders, Borders, float | None]] = WeakKeyDictionary()


def _automatic_borders(record: ViewRecord) -> tuple[Borders, Borders, float | None]:
    """Those of the key frames, those that are fitted, and the cavity's spread. Kept, since every edit asks again."""
    if record not in _AUTOMATIC:
        keyed = Borders.joined([_key_borders(record, phase) for phase in record.contours])
        cavity = keyed.spreads_mm[(keyed.surfaces == Surface.LV_INNER) & (keyed.phases == 0)]
        spread = None
        if len(cavity) >= FEWEST_CAVITY_POINTS:  # at the usual depth, so that no scale can make a border unclear
            maps = record.border_spreads_mm["ed"].grid
            spread = float(np.median(cavity)) * USUAL_CANVAS_MM / (maps.shape[0] * maps.spacing[1])
        _AUTOMATIC[record] = keyed, _borders_through_the_beats(record) or keyed, spread
    return _AUTOMATIC[record]


def _misses(keyed: Borders, automatic: Mapping[tuple[str, float], SeenLandmark], evidence: ClipEvidence) -> np.ndarray:
    """(2, n): how far the network was from each point that a person set, and that point's share."""
    by_hand, misses = evidence.borders[evidence.borders.by_hand], list[tuple[float, float]]()
    for surface, phase in set(zip(by_hand.surfaces.tolist(), by_hand.phases.tolist(), strict=True)):
        own, traced = (each[(each.surfaces == surface) & (each.phases == phase)] for each in (by_hand, keyed))
        if len(traced):
            misses += zip(cdist(own.points, traced.points).min(axis=1), own.shares, strict=True)
    for landmark in evidence.hand_landmarks:
        if found := automatic.get((landmark.name, landmark.phase)):
            misses.append((float(np.linalg.norm(found.point - landmark.point)), 1.0))
        elif landmarks_on(Surface.LV_INNER, {landmark.name: landmark.point}):
            cavity = keyed[(keyed.surfaces == Surface.LV_INNER) & (keyed.phases == landmark.phase)]
            misses += [(cdist([landmark.point], cavity.points).min(), 1.0)] if len(cavity) else []
    return np.reshape(misses, (-1, 2)).T


def _agreement(distances: np.ndarray, shares: np.ndarray) -> float:
    wrong = shares @ (distances**2 / (distances**2 + WRONG_TRACING_MM**2)) / max(shares.sum(), 3)
    return fading(2 * wrong, 8)


def _hand_landmark(clip: str, record: ViewRecord, phase: str, name: str, pixels: np.ndarray) -> SeenLandmark:
    point, spread = record.grid.to_mm(pixels), HAND_SPREAD_MM
    if name == "apex":  # the far end of the cavity is only near the true apex, and outside apical views not even that
        spread = APEX_SPREAD_MM * (1 if VIEW_TABLE[view_of(clip)].window == "apical" else 5)
    if found := record.landmarks.get(phase, {}).get(name):  # barely moved, it is hardly surer than it was
        spread *= 1 + 4 * fading(float(np.linalg.norm(record.grid.to_mm(found.point) - point)) / HAND_SPREAD_MM, 4)
    return SeenLandmark(name, record.place_in_beat(phase)[0], point, spread**2 * np.eye(2), by_hand=True)


def clip_evidence(clip: str, record: ViewRecord, edits: Edits) -> ClipEvidence:
    keyed, borders, spread = _automatic_borders(record)
    automatic = {(each.name, each.phase): each for each in _automatic_landmarks(record)}
    by_hand = {
        (name, record.place_in_beat(phase)[0]): _hand_landmark(clip, record, phase, name, point)
        for (view, phase), points in edits.landmarks.items()
        if view == clip and record.is_measured_at(phase)
        for name, point in points.items()
        if name != "apex" or not VIEW_TABLE[view_of(clip)].short_axis
    }
    # A landmark that is set in one frame outweighs the network's in the other too.
    unset = [each for each in automatic.values() if each.name not in {name for name, _ in by_hand}]
    frames = corrected_frames(clip, record, edits)
    evidence = ClipEvidence(record, corrected_borders(borders, frames), (*unset, *by_hand.values()), spread)
    overlaps = fading((1 - min((frame.overlap for frame in frames), default=1.0)) / (1 - WRONG_TRACING_OVERLAP), 8)
    distances, shares = _misses(keyed, automatic, evidence)
    moved_mm = float(distances.max()) if len(distances) else np.inf
    return replace(evidence, agreement=overlaps * _agreement(distances, shares), moved_mm=moved_mm)
