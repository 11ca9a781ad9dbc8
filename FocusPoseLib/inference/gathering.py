"""Decides which of an exam's clips are used, names them, and gathers their evidence."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from itertools import count

import cv2
import numpy as np

from FocusPoseLib.errors import InputError
from FocusPoseLib.geometry.views import VIEW_TABLE, clip_name
from FocusPoseLib.inference.evidence import ViewEvidence, view_evidence
from FocusPoseLib.inference.frame_tracing import TracedFrames
from FocusPoseLib.inference.key_frames import found_timing, timing_at_rate
from FocusPoseLib.inference.one_patient import check_one_heartbeat
from FocusPoseLib.inference.recognition import Recognised
from FocusPoseLib.inference.rhythm import matched_between_clips
from FocusPoseLib.inference.selection import (
    Selection,
    adds_nothing,
    advantage,
    is_only_named,
    level_of,
    only_named_reason,
)
from FocusPoseLib.inference.threads import side_by_side
from FocusPoseLib.inference.timing import Timing
from FocusPoseLib.inference.view_records import SHOWS_FLOW, check_frame
from FocusPoseLib.networks.models import Models

MOST_CLIPS, MOST_OF_A_VIEW = 12, 3
FLIP_WORDS = {"lr": "mirrored", "ud": "upside down", "both": "turned by half a circle"}

_SAME_RECORDING = 0.985  # the correlation of two pictures
_COMPARED_PIXELS = 48
_TRACING_SHARE = 0.7  # of the work


def _look(picture: np.ndarray) -> np.ndarray:
    """Less the broad shading, which all pictures from one scanner share."""
    small = cv2.resize(picture, (_COMPARED_PIXELS,) * 2, interpolation=cv2.INTER_AREA).astype(np.float32)
    detail = (small - cv2.GaussianBlur(small, (0, 0), 4)).ravel()
    return detail / (np.linalg.norm(detail) + 1e-6)


def is_copy(picture: np.ndarray, others: Iterable[np.ndarray]) -> bool:
    """Whether it is one of the others, perhaps resized or encoded anew."""
    look = _look(picture)
    return any(look @ _look(other) > _SAME_RECORDING for other in others)


@dataclass(frozen=True, eq=False)
class _Take:
    file: str
    found: Recognised
    traced: TracedFrames | None  # None for a still
    found_timing: Timing

    @classmethod
    def of(cls, file: str, found: Recognised, models: Models) -> "_Take":
        found = replace(found, clip=found.clip.keeping_frames())
        traced = TracedFrames(found, models) if found.clip.header.frames > 1 else None
        return cls(file, found, traced, found_timing(found.clip, traced.signs if traced else None, found.options))

    @property
    def timing(self) -> Timing:
        return self.found_timing.with_choices(self.found.clip.header.path.name, self.found.options.chosen)

    @property
    def withheld(self) -> str | None:
        if is_only_named(self.found):
            return only_named_reason(self.found)
        return SHOWS_FLOW if self.found.clip.shows_flow else self.timing.withheld

    @property
    def pictures(self) -> list[np.ndarray]:
        return [frame.picture for frame in self.traced.frames.values()] if self.traced else [self.found.picture]

    @property
    def cycle_ms(self) -> float | None:
        beat, frame_ms = self.found_timing.beat, self.found.clip.header.frame_ms
        return beat.length * frame_ms if beat and beat.length and frame_ms else None

    def at_rate(self, cycle_ms: float | None) -> "_Take":
        if self.timing.beat or self.found.options.chosen or not (cycle_ms and self.traced):
            return self
        return replace(
            self, found_timing=timing_at_rate(self.found.clip, self.traced.signs, cycle_ms) or self.found_timing
        )

    def evidence(self, models: Models) -> ViewEvidence:
        seen = view_evidence(self.found, self.file, models, self.traced, self.timing)
        if is_only_named(self.found):  # an A4C that strays into A5C still lies about where its name says
            return replace(seen, record=replace(seen.record, withheld=self.withheld, only_named=True))
        return seen

    @property
    def notes(self) -> list[str]:
        found = self.found
        notes = [] if found.options.spacing_mm else [*found.clip.header.warnings]
        if not found.options.flip and found.grid.flip != "none":
            notes.append(f"{self.file} looks {FLIP_WORDS[found.grid.flip]}, and was turned back")
        return notes


@dataclass
class _Takes:
    """The clips of one view."""

    view: str
    waiting: dict[str, Recognised]  # best first
    used: list[_Take] = field(default_factory=list)  # the plain name's first

    def next_waiting(self) -> tuple[str, Recognised]:
        """A short-axis level that is still missing tells more than a retake."""
        levels = [level_of(take.found) for take in self.used if not take.withheld]

        def from_those_used(file: str) -> float:
            return min((abs(level_of(self.waiting[file]) - level) for level in levels), default=0)

        file = max(self.waiting, key=from_those_used)
        return file, self.waiting.pop(file)

    def objection(self, found: Recognised) -> str | None:
        for take in self.used:
            if not found.clip.shows_flow and is_copy(found.picture, take.pictures):
                return f"it is a copy of {take.file}"
        if self.used and adds_nothing(found, (best := self.used[0]).found):
            return f"{best.file} is the better {self.view}: {advantage(best.found, found)}"
        return None

    def add(self, take: _Take) -> dict[str, str]:
        """Returns what is passed over for holding no end-diastole, which only the tracing shows."""
        withheld = take.withheld
        if not self.used:
            self.used = [take]
            return {}
        best = self.used[0]
        if withheld:
            return {take.file: f"{best.file} is the better {self.view}: this one {withheld}"}
        is_given = best.found.view_source == "user" != take.found.view_source
        if best.withheld and not is_given:
            self.used = [take]
            return {best.file: f"{take.file} is the better {self.view}: this one {best.withheld}"}
        is_mid_still = VIEW_TABLE[self.view].short_axis and best.traced is None
        is_better = take.timing.beat and not (best.timing.beat or is_given or is_mid_still)
        self.used.insert(0 if is_better else len(self.used), take)
        return {}

    def over_the_limit(self, most_of_a_view: int) -> str:
        if len(self.used) < most_of_a_view:
            return f"an exam uses at most {MOST_CLIPS} clips"
        return f"{self.view} already has {' and '.join(take.file for take in self.used)}, and uses no more"


def _chosen_takes(
    selection: Selection, models: Models, on_share: Callable[[float], None], most_of_a_view: int
) -> dict[str, _Take]:
    """By the clips' names. Every view gets its best clip, and then the views take turns, the short axis first."""
    views = [_Takes(view, rivals) for view, rivals in selection.by_view.items()]
    expected, traced = sum(min(len(takes.waiting), most_of_a_view) for takes in views), count(1)

    def is_short(takes: _Takes, wanted: int) -> bool:
        has_room = len(takes.used) < wanted and sum(len(each.used) for each in views) < MOST_CLIPS
        return has_room or all(take.withheld for take in takes.used)

    def next_to_trace(takes: _Takes, wanted: int) -> tuple[_Takes, str, Recognised] | None:
        while takes.waiting and is_short(takes, wanted):
            file, found = takes.next_waiting()
            check_frame(found.clip, found.options)  # the user's mistake, which another clip must not hide
            if not (objection := takes.objection(found)):
                return takes, file, found
            selection.passed_over[file] = objection
        return None

    def fill(together: list[_Takes], wanted: int) -> None:
        while chosen := [each for takes in together if (each := next_to_trace(takes, wanted))]:
            outcomes = side_by_side(lambda each: _Take.of(each[1], each[2], models), chosen)
            for (takes, file, _), take in zip(chosen, outcomes, strict=True):
                if isinstance(take, InputError):
                    selection.unreadable(file, take)
                else:
                    selection.passed_over |= takes.add(take)
                on_share(min(next(traced) / expected, 1))

    fill(views, 1)
    turns = [(takes, most_of_a_view) for takes in views if VIEW_TABLE[takes.view].short_axis]
    for takes, wanted in turns + [(takes, wanted) for wanted in range(2, most_of_a_view + 1) for takes in views]:
        fill([takes], wanted)
    for takes in views:
        selection.passed_over |= {
            file: takes.objection(found) or takes.over_the_limit(most_of_a_view)
            for file, found in takes.waiting.items()
        }
    return {clip_name(takes.view, number): take for takes in views for number, take in enumerate(takes.used, 1)}


def gather_evidence(
    selection: Selection, models: Models, on_share: Callable[[float], None], most_of_a_view: int = MOST_OF_A_VIEW
) -> dict[str, ViewEvidence]:
    takes = _chosen_takes(selection, models, lambda share: on_share(_TRACING_SHARE * share), most_of_a_view)
    check_one_heartbeat((take.found, take.found_timing) for take in takes.values())
    cycles = [take.cycle_ms for take in takes.values() if take.cycle_ms]
    takes = {clip: take.at_rate(float(np.median(cycles)) if cycles else None) for clip, take in takes.items()}
    timings = matched_between_clips({clip: take.found_timing for clip, take in takes.items()})
    timed = [replace(take, found_timing=timings[clip]) for clip, take in takes.items()]
    evidence: dict[str, ViewEvidence] = {}
    for clip, take, seen in zip(takes, timed, side_by_side(lambda take: take.evidence(models), timed), strict=True):
        if isinstance(seen, InputError):
            raise seen
        evidence[clip] = seen
        selection.notes += take.notes
        on_share(_TRACING_SHARE + (1 - _TRACING_SHARE) * len(evidence) / len(takes))
    return evidence
