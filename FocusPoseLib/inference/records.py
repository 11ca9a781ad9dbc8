"""What a result is made of: the evidence from each file and, kept apart, a person's edits."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import cached_property
from typing import Any

import numpy as np

from FocusPoseLib.anatomy.beats import PHASE_OF, Beat, beat_phases, nearest_phase, with_lengths
from FocusPoseLib.anatomy.body import Body
from FocusPoseLib.anatomy.surface_model import Surface
from FocusPoseLib.calibration import Calibration
from FocusPoseLib.geometry.coordinates import OnGrid, PixelGrid
from FocusPoseLib.geometry.lines import sector_outline
from FocusPoseLib.geometry.pose import PoseBelief
from FocusPoseLib.geometry.views import Pair

KEY_PHASES = tuple(PHASE_OF)
OTHER_FRAME = "frame "
ACCEPTED, REJECTED = "accepted", "rejected"
# The names under which a person's points are given and stored.
BORDERS = {
    "lv": Surface.LV_INNER,
    "lv_outer": Surface.LV_OUTER,
    "la": Surface.LA,
    "rv": Surface.RV,
    "ra": Surface.RA,
    "aorta": Surface.AORTA,
}
HAND_LANDMARKS = (
    *("apex", "mitral_left", "mitral_right", "tricuspid_left", "tricuspid_right", "aortic_left", "aortic_right"),
    *("rv_insertion_anterior", "rv_insertion_inferior", "papillary_anterolateral", "papillary_posteromedial"),
)


@dataclass(frozen=True, eq=False)
class Loop:
    """One beat of a clip, starting at end-diastole; a still is a loop of one frame."""

    frames: tuple[int, ...]  # in the file
    phases: np.ndarray  # rising from 0, with end-systole at `SYSTOLE_PHASE`
    images: np.ndarray  # uint8 (frame, rows, columns); 0 outside the sector

    def image_of(self, frame: int) -> np.ndarray:
        return self.images[self.frames.index(frame)]

    def index_at(self, phase: float) -> int:
        return nearest_phase(self.phases, phase)


@dataclass(frozen=True, eq=False)
class Landmark:
    point: np.ndarray  # (column, row) in the file's pixels
    covariance: np.ndarray  # (2, 2) in square pixels


@dataclass(frozen=True, eq=False)
class ViewRecord:
    """One clip. A field that is added here needs a row in storage/schema.py."""

    file: str
    grid: PixelGrid
    scale_source: str  # file, user or estimated
    loop: Loop
    frame_count: int = 1
    times_ms: np.ndarray | None = None
    systole: int | None = None
    beats: tuple[Beat, ...] = ()  # those that are measured
    other_beats: tuple[Beat, ...] = ()  # whole, but unlike those or not chosen
    steady_frames: tuple[int, int] | None = None  # the first and the last
    chosen: Mapping[str, int] = field(default_factory=dict)  # the `frame`, `systole` and `beat` that a person gave
    withheld: str | None = None  # why its automatic contours and calipers give no figure; it is placed as usual
    notes: tuple[str, ...] = ()  # sentences for the result's warnings
    # The rest is what the networks said, and is absent from a view that is placed by hand.
    confidence: float = 1.0  # that the image shows this view
    only_named: bool = False  # the picture plainly shows none of the views, which is why it is withheld
    predicted: PoseBelief | None = None
    contours: Mapping[str, np.ndarray] = field(default_factory=dict)  # by key phase, on the file's pixels
    border_spreads_mm: Mapping[str, OnGrid] = field(default_factory=dict)  # by key phase; a map for each surface
    frame_contours: OnGrid | None = None  # of every frame; blank in those that were not traced
    landmarks: Mapping[str, Mapping[str, Landmark]] = field(default_factory=dict)  # by key phase, then by name
    contraction: np.ndarray | None = None  # of every frame, or of a still: 0 at end-diastole, 1 at end-systole
    calipers: np.ndarray | None = None  # (frame, 4, 2) in the file's pixels
    caliper_spreads_mm: np.ndarray | None = None  # (frame, 4)
    calipers_withheld: str | None = None  # the reason
    calibration: Calibration = field(default_factory=Calibration)  # of those networks, for judging all this

    @property
    def frame(self) -> int:
        """The frame taken as end-diastole."""
        return self.loop.frames[0]

    @property
    def image(self) -> np.ndarray:
        return self.loop.images[0]

    @property
    def is_calibrated(self) -> bool:
        return self.scale_source != "estimated"

    @property
    def centre_mm(self) -> np.ndarray:
        return self.grid.to_mm(self.grid.centre_px)

    def key_frame(self, phase: str) -> int | None:
        """`phase` is `ed` or `es` or, for a correction whose frame is no longer either, such as `frame 12`."""
        if phase.startswith(OTHER_FRAME):
            return int(phase.removeprefix(OTHER_FRAME))
        return self.frame if phase == "ed" else self.systole

    def is_measured_at(self, phase: str) -> bool:
        return bool(np.isfinite(self.place_in_beat(phase)[0]))

    def place_in_beat(self, phase: str) -> tuple[float, int]:
        """That frame's phase from 0 to 1, or NaN, and the number of its beat."""
        frame = self.key_frame(phase)
        at = PHASE_OF.get(phase, self.frame_phases[frame])
        return float(at), max(int(self.frame_beats[frame]), 0)

    def traced(self, phase: str) -> np.ndarray | None:
        """That frame's automatic contours, on the file's pixels."""
        if phase in KEY_PHASES or (frames := self.frame_contours) is None:
            return self.contours.get(phase)
        return replace(frames, values=frames.values[self.key_frame(phase)]).at(self.grid.all_mm())

    @property
    def key_frames(self) -> list[int]:
        return [frame for frame in (self.frame, self.systole) if frame is not None]

    @cached_property
    def all_beats(self) -> list[Beat]:
        """In order. A beat's number is its place here."""
        return with_lengths(sorted({*self.beats, *self.other_beats}, key=lambda beat: beat.diastole))

    @property
    def steady(self) -> range:
        known = self.steady_frames or [*self.loop.frames, *(f for b in self.beats for f in (b.diastole, b.systole))]
        return range(min(known), max(known) + 1)

    def is_traced(self, frame: int) -> bool:
        """In a long clip only a few beats are."""
        return self.frame_contours is None or bool(self.frame_contours.values[frame].any())

    @cached_property
    def _frame_cycles(self) -> tuple[np.ndarray, np.ndarray]:
        phases, numbers = np.full(self.frame_count, np.nan), np.full(self.frame_count, -1)
        phases[self.frame], numbers[self.frame] = 0, 0
        for number, beat in reversed([*enumerate(self.all_beats)]):  # so that a beat keeps the frames it lends
            if beat in self.beats and (beat.diastole == self.frame or self.is_traced(beat.diastole)):
                frames, own = beat_phases(beat, self.steady, self.times_ms)
                phases[frames], numbers[frames] = own, number
        return phases, numbers

    @property
    def frame_phases(self) -> np.ndarray:
        """NaN for a frame that is not to be measured. A clip with no beat has only `frame`, at 0."""
        return self._frame_cycles[0]

    @property
    def frame_beats(self) -> np.ndarray:
        """The number of each frame's beat, or -1 where it has no phase."""
        return self._frame_cycles[1]

    @property
    def cycle_ms(self) -> float | None:
        """The mean over all its beats, if it is timed and shows how long a beat takes."""
        lengths = [beat.length for beat in self.all_beats if beat.length]
        if self.times_ms is None or not lengths:
            return None
        return float(np.mean(lengths) * np.diff(self.times_ms[self.steady]).mean())

    @cached_property
    def outline(self) -> np.ndarray:
        return sector_outline(self.image > 0, self.grid)


def calibration_of(views: Mapping[str, ViewRecord]) -> Calibration:
    """One model folder analyses all of an exam."""
    return next((record.calibration for record in views.values()), Calibration())


@dataclass(frozen=True, eq=False)
class AutomaticLine:
    points: np.ndarray | None  # (2, 2) in the file's pixels; None where the planes do not cross in the image
    spread_mm: float
    confidence: float
    heatmap: OnGrid  # uint8


@dataclass(frozen=True)
class Review:
    state: str = ACCEPTED  # or REJECTED
    reason: str = ""
    by: str = ""
    at: str = ""  # ISO 8601

    @classmethod
    def now(cls, state: str, reason: str = "", by: str = "") -> Review:
        """The time is kept only with a name."""
        return cls(state, reason, by.strip(), datetime.now(UTC).isoformat(timespec="seconds") if by.strip() else "")


@dataclass(frozen=True, eq=False)
class Edits:
    """All in the files' own pixels, so that they stay on the anatomy when a scale, flip or pose changes."""

    lines: Mapping[Pair, np.ndarray | None] = field(default_factory=dict)  # None switches a line off
    contours: Mapping[tuple[str, str], np.ndarray] = field(default_factory=dict)  # by view and key phase
    calipers: Mapping[int, np.ndarray] = field(default_factory=dict)  # by frame of PLAX
    review: Review | None = None
    rejected_clips: Mapping[str, str] = field(default_factory=dict)  # and why
    rejected_figures: Mapping[str, str] = field(default_factory=dict)  # and why
    # (n, 2) in any order, by view, key phase and one of BORDERS
    border_points: Mapping[tuple[str, str, str], np.ndarray] = field(default_factory=dict)
    # What each of `contours` was painted over, where that is not the clip's automatic contours
    painted_over: Mapping[tuple[str, str], np.ndarray] = field(default_factory=dict)
    # By view and key phase, then by name
    landmarks: Mapping[tuple[str, str], Mapping[str, np.ndarray]] = field(default_factory=dict)
    body: Body = field(default_factory=Body)

    @property
    def reviewed(self) -> bool:
        return self.review is not None and self.review.state == ACCEPTED

    @property
    def is_rejected(self) -> bool:
        return self.review is not None and self.review.state == REJECTED

    def in_clips(self, clips: Collection[str]) -> Edits:
        """As they would be if the exam had no other clips."""
        return replace(
            self,
            lines={pair: line for pair, line in self.lines.items() if all(view in clips for view in pair)},
            contours={key: labels for key, labels in self.contours.items() if key[0] in clips},
            painted_over={key: labels for key, labels in self.painted_over.items() if key[0] in clips},
            border_points={key: points for key, points in self.border_points.items() if key[0] in clips},
            landmarks={key: points for key, points in self.landmarks.items() if key[0] in clips},
            calipers=self.calipers if "PLAX" in clips else {},
            rejected_clips={clip: why for clip, why in self.rejected_clips.items() if clip in clips},
        )

    @property
    def redrawn(self) -> set[tuple[str, str]]:
        """Each view and key phase that has paint, border points or landmarks."""
        return {*self.contours, *(key[:2] for key in self.border_points), *self.landmarks}

    @property
    def corrected(self) -> bool:
        return bool(self.lines or self.redrawn or self.calipers)

    def __bool__(self) -> bool:
        return bool(self.corrected or self.review or self.rejected_clips or self.rejected_figures or self.body)

    def fit_alike(self, other: Edits) -> bool:
        """Whether the two are the same evidence for the fit, as they are when only a review tells them apart."""

        def same(first: Any, second: Any) -> bool:
            if not isinstance(first, Mapping):
                return first is second or np.array_equal(first, second)
            return first.keys() == second.keys() and all(same(first[key], second[key]) for key in first)

        return (
            same(self.lines, other.lines)
            and same(self.contours, other.contours)
            and same(self.border_points, other.border_points)
            and same(self.landmarks, other.landmarks)
            and same(self.calipers, other.calipers)
            and self.rejected_clips.keys() == other.rejected_clips.keys()
        )
