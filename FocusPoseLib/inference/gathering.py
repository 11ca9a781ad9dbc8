"""Decides which of an exam's clips are used, names them, and gathers their evidence."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace

import cv2
import numpy as np

from FocusPoseLib.errors import InputError
from FocusPoseLib.geometry.views import VIEW_TABLE, clip_name
from FocusPoseLib.inference.evidence import ViewEvidence, view_evidence
from FocusPoseLib.inference.recognition import Recognised
from FocusPoseLib.inference.selection import (
    Selection,
    adds_nothing,
    advantage,
    is_only_named,
    level_of,
    only_named_reason,
)
from FocusPoseLib.inference.timing import ImpossibleChoice
from FocusPoseLib.inference.view_records import check_frame
from FocusPoseLib.networks.models import Models

MOST_CLIPS, MOST_OF_A_VIEW = 12, 3
FLIP_WORDS = {"lr": "mirrored", "ud": "upside down", "both": "turned by half a circle"}

_SAME_RECORDING = 0.985  # the correlation of two pictures
_COMPARED_PIXELS = 48


def _look(picture: np.ndarray) -> np.ndarray:
    """Less the broad shading, which all pictures from one scanner share."""
    small = cv2.resize(picture, (_COMPARED_PIXELS,) * 2, interpolation=cv2.INTER_AREA).astype(np.float32)
    detail = (small - cv2.GaussianBlur(small, (0, 0), 4)).ravel()
    return detail / (np.linalg.norm(detail) + 1e-6)


def is_copy(picture: np.ndarray, others: Iterable[np.ndarray]) -> bool:
    """Whether it is one of the others, perhaps resized or encoded anew."""
    look = _look(picture)
    return any(look @ _look(other) > _SAME_RECORDING for other in others)


@dataclass
class _Takes:
    """The clips of one view."""

    view: str
    waiting: dict[str, Recognised]  # best first
    used: dict[str, tuple[Recognised, ViewEvidence]] = field(default_factory=dict)  # the plain name's first

    def next_waiting(self) -> tuple[str, Recognised]:
        """A short-axis level that is still missing tells more than a retake."""
        levels = [level_of(found) for found, _ in self.used.values()] or None
        file = max(
            self.waiting,
            key=lambda file: min(abs(level_of(self.waiting[file]) - level) for level in levels) if levels else 0,
        )
        return file, self.waiting.pop(file)

    def objection(self, found: Recognised) -> str | None:
        for file, (_, seen) in self.used.items():
            if not found.clip.shows_flow and found.picture is not None and is_copy(found.picture, seen.pictures):
                return f"it is a copy of {file}"
        file, (best, _) = next(iter(self.used.items()))
        return f"{file} is the better {self.view}: {advantage(best, found)}" if adds_nothing(found, best) else None

    def add(self, file: str, found: Recognised, seen: ViewEvidence) -> dict[str, str]:
        """Returns what is passed over for holding no beat, which only the tracing shows."""
        if not self.used:
            self.used[file] = found, seen
            return {}
        first, (best, best_seen) = next(iter(self.used.items()))
        if seen.record.withheld:
            return {file: f"{first} is the better {self.view}: this one {seen.record.withheld}"}
        is_given = best.view_source == "user" != found.view_source
        if best_seen.record.withheld and not is_given:
            self.used = {file: (found, seen)}
            return {first: f"{file} is the better {self.view}: this one {best_seen.record.withheld}"}
        is_better = best_seen.record.systole is None and seen.record.systole is not None and not is_given
        is_better = is_better and not VIEW_TABLE[self.view].short_axis
        self.used = {file: (found, seen)} | self.used if is_better else self.used | {file: (found, seen)}
        return {}


def _evidence(file: str, found: Recognised, models: Models, on_frames: Callable[[int], None]) -> ViewEvidence:
    seen = view_evidence(found, file, models, on_frames)
    if is_only_named(found):  # an A4C that strays into A5C still lies about where its name says
        return replace(seen, record=replace(seen.record, withheld=only_named_reason(found), only_named=True))
    return seen


def _notes(file: str, found: Recognised) -> list[str]:
    notes = [] if found.options.spacing_mm else [*found.clip.header.warnings]
    if not found.options.flip and found.grid.flip != "none":
        notes.append(f"{file} looks {FLIP_WORDS[found.grid.flip]}, and was turned back")
    return notes


def gather_evidence(
    selection: Selection, models: Models, on_share: Callable[[float], None], most_of_a_view: int = MOST_OF_A_VIEW
) -> dict[str, ViewEvidence]:
    """By the clips' names. Every view gets its best clip, and then the views take turns, the short axis first."""
    views = [_Takes(view, rivals) for view, rivals in selection.by_view.items()]
    expected = [found for takes in views for found in [*takes.waiting.values()][:most_of_a_view]]
    total, done = sum(found.clip.header.frames for found in expected), 0

    def on_frames(count: int) -> None:
        nonlocal done
        done += count
        on_share(min(done / total, 1))

    def fill(takes: _Takes, wanted: int) -> None:
        def is_short() -> bool:
            if not takes.used or all(seen.record.withheld for _, seen in takes.used.values()):
                return True
            return len(takes.used) < wanted and sum(len(each.used) for each in views) < MOST_CLIPS

        while takes.waiting and is_short():
            file, found = takes.next_waiting()
            check_frame(found.clip, found.options)  # the user's mistake, which another clip must not hide
            if takes.used and (objection := takes.objection(found)):
                selection.passed_over[file] = objection
                continue
            try:
                selection.passed_over |= takes.add(file, found, _evidence(file, found, models, on_frames))
            except ImpossibleChoice:
                raise
            except InputError as error:
                selection.unreadable(file, error)

    for takes in views:
        fill(takes, 1)
    for takes in views:
        fill(takes, most_of_a_view if VIEW_TABLE[takes.view].short_axis else 1)
    for wanted in range(2, most_of_a_view + 1):
        for takes in views:
            fill(takes, wanted)
    for takes in views:
        selection.passed_over |= {
            file: takes.objection(found) or _over_the_limit(takes.view, takes.used, most_of_a_view)
            for file, found in takes.waiting.items()
        }
        selection.notes += [note for file, (found, _) in takes.used.items() for note in _notes(file, found)]
    return {
        clip_name(takes.view, number): seen
        for takes in views
        for number, (_, seen) in enumerate(takes.used.values(), 1)
    }


def _over_the_limit(view: str, used: Mapping[str, object], most_of_a_view: int) -> str:
    if len(used) < most_of_a_view:
        return f"an exam uses at most {MOST_CLIPS} clips"
    return f"{view} already has {' and '.join(used)}, and uses no more"
