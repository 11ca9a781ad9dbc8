"""What a person can do next for an exam, most useful first."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from enum import Enum
from itertools import chain

from FocusPoseLib.anatomy.landmark_words import key_landmarks
from FocusPoseLib.estimation.placement import LEFTOVER_WARNING_MM
from FocusPoseLib.estimation.result import Result
from FocusPoseLib.geometry.views import Pair
from FocusPoseLib.inference.records import calibration_of

# All by judgement. A person may not be able to see every landmark that is asked for.
ENOUGH_LANDMARKS = 2
ENOUGH_BORDER_POINTS = 4
PAIRS_TO_CHECK = 2
SOUND_TRUST = 0.9


class Task(Enum):
    LANDMARKS = "landmarks"
    BORDER = "border"
    REJECT = "reject"
    FRAME = "frame"
    SCALE = "scale"
    LINE = "line"
    CALIPERS = "calipers"


@dataclass(frozen=True)
class Step:
    """Two are equal if they ask the same of the same clips, whatever the reason."""

    task: Task
    clip: str
    text: str = field(compare=False)
    why: str = field(compare=False)
    landmarks: tuple[str, ...] = field(default=(), compare=False)  # to click at end-diastole, in this order
    pair: Pair | None = None


def _landmark_step(result: Result, clip: str, why: str) -> Step | None:
    words, names = key_landmarks(clip)
    if len(result.edits.landmarks.get((clip, "ed"), {}).keys() & set(names)) >= ENOUGH_LANDMARKS:
        return None
    return Step(Task.LANDMARKS, clip, f"{clip}: click {words}", why, names)


def _border_step(result: Result, clip: str, why: str) -> Step | None:
    edits = result.edits
    if (clip, "ed") in edits.contours or len(edits.border_points.get((clip, "ed", "lv"), ())) >= ENOUGH_BORDER_POINTS:
        return None
    return Step(Task.BORDER, clip, f"{clip}: click the LV's inner border where the outline is off", why)


def _for_wrong_frames(result: Result) -> Iterator[Step]:
    """These come first, since points that were set in another frame would be lost."""
    for clip, record in result.views.items():
        is_guess = clip in result.placement.misfits and not record.beats and "frame" not in record.chosen
        if (record.withheld or is_guess) and record.frame_count > 1 and (clip, "ed") not in result.edits.redrawn:
            why = f"It {record.withheld or 'does not fit, and no heartbeat was found in it'}"
            yield Step(Task.FRAME, clip, f"{clip}: choose its end-diastole, and apply", why)


def _for_misfits(result: Result) -> Iterator[Step | None]:
    """Every misfit gets its landmarks before any gets more, since each may be all that the others lacked."""
    reasons = {clip: f"It {result.placement.fault(clip)}" for clip in result.placement.misfits}
    yield from (_landmark_step(result, clip, why) for clip, why in reasons.items())
    yield from (_border_step(result, clip, why) for clip, why in reasons.items())
    for clip, why in reasons.items():
        if len(result.views) > 1 and not _landmark_step(result, clip, why) and not _border_step(result, clip, why):
            yield Step(Task.REJECT, clip, f"{clip}: check its view and flip, or reject it", why)


def _for_untraced(result: Result) -> Iterator[Step | None]:
    untraced = [clip for clip, record in result.views.items() if not record.contours]
    yield from (_landmark_step(result, clip, "Nothing is traced in it") for clip in untraced)
    yield from (_border_step(result, clip, "Nothing is traced in it") for clip in untraced)


def _for_retraced(result: Result) -> Iterator[Step | None]:
    for clip in filter(result.measurements.is_retraced, result.views):
        yield _border_step(result, clip, "Its outline now comes from the fitted heart")


def _for_missing_figures(result: Result) -> Iterator[Step]:
    views = result.views
    sound = [clip for clip in views if clip not in result.placement.misfits]
    if sound and not any(record.is_calibrated for record in views.values()):
        yield Step(Task.SCALE, sound[0], f"{sound[0]}: set its scale", "Without one there are no lengths or volumes")
    if "PLAX" in sound:
        if not views["PLAX"].is_calibrated:
            yield Step(Task.SCALE, "PLAX", "PLAX: set its scale", "Without one its calipers give no millimetres")
        if result.measurements.calipers(views["PLAX"].frame) is None:
            text = "PLAX: click both borders of the septum and of the posterior wall"
            yield Step(Task.CALIPERS, "PLAX", text, "It has no calipers")


def _line_step(pair: Pair, why: str) -> Step:
    return Step(Task.LINE, pair[0], f"{pair[0]}: check where {pair[1]} crosses it", why, pair=pair)


def _for_lines_at_odds(result: Result) -> Iterator[Step]:
    for pair in result.edits.lines:
        if (result.placement.line(pair).residual_mm or 0) > LEFTOVER_WARNING_MM:
            yield _line_step(pair, "The line that you set cannot hold together with the other corrections")


def _for_unsure_poses(result: Result) -> Iterator[Step | None]:
    placement = result.placement
    if placement.verdict == "good":
        return
    trust = {clip: placement.fit.standings[clip].automatic for clip in result.views}
    for clip in sorted(trust, key=trust.__getitem__):
        if trust[clip] < SOUND_TRUST:
            yield _landmark_step(result, clip, "Its tracing agrees only in part with the other views")
    for clip, (degrees, _) in sorted(placement.bounds.items(), key=lambda entry: -entry[1][0]):
        if degrees >= calibration_of(result.views).doubtful_degrees:
            yield _landmark_step(result, clip, f"Its pose may be off by {degrees:.0f}°")
    crossing = [pair for pair in placement.pairs_by_doubt if placement.crossing(pair) is not None]
    for pair in crossing[:PAIRS_TO_CHECK]:
        if not {pair, pair[::-1]} & result.edits.lines.keys():
            yield _line_step(pair, "This line would do most for the poses")


_BY_USE: tuple[Callable[[Result], Iterator[Step | None]], ...] = (
    _for_wrong_frames,
    _for_misfits,
    _for_untraced,
    _for_retraced,
    _for_lines_at_odds,
    _for_missing_figures,
    _for_unsure_poses,
)


def next_steps(result: Result) -> list[Step]:
    """Empty if nothing is left to do, as for an exam that is accepted or rejected."""
    if result.edits.review:
        return []
    steps = chain.from_iterable(find(result.kept) for find in _BY_USE)
    return list(dict.fromkeys(filter(None, steps)))
