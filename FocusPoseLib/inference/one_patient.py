"""Refuses an exam whose clips carry no identity and are plainly not all of one heart."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from itertools import combinations

import numpy as np

from FocusPoseLib.errors import InputError
from FocusPoseLib.geometry.views import VIEW_TABLE
from FocusPoseLib.inference.recognition import Recognised
from FocusPoseLib.inference.rhythm import is_irregular
from FocusPoseLib.inference.selection import Selection
from FocusPoseLib.inference.timing import Timing

# By judgement. One poor clip can differ this much from its retake, so it takes two views to refuse an exam.
OTHER_HEART = 1.18  # in size
OTHER_RATE = 1.35
OTHER_EMPTYING = 0.2  # of the cavity's area
MOST_TAKES = 7  # of one view, in an exam that has no other


def _is_anonymous(found: Recognised) -> bool:
    return not found.clip.header.study and found.view_source != "user"


def _several_patients(sign: str) -> InputError:
    return InputError(
        f"This folder seems to hold several patients: {sign}. Put each patient in a folder of their own, "
        "or give the view of each clip that is to be used"
    )


def check_one_patient(selection: Selection) -> None:
    """By what a glance at each clip shows."""
    repeated = {
        view: anonymous
        for view, rivals in selection.by_view.items()
        if len(anonymous := [found for found in rivals.values() if _is_anonymous(found)]) > 1
    }
    # One heart's short axes differ with their level, so they count only where the other views cannot decide.
    long_axes = {view: clips for view, clips in repeated.items() if not VIEW_TABLE[view].short_axis}
    sizes = [
        [found.heart_size for found in clips if found.is_calibrated and not found.clip.is_zoomed]
        for clips in (long_axes if len(long_axes) > 1 else repeated).values()
    ]
    screens = Counter(
        pair
        for clips in repeated.values()
        for pair in combinations(
            sorted({found.clip.header.shape for found in clips if found.clip.header.frames > 1}), 2
        )
    )
    if sum(max(each) > OTHER_HEART * min(each) for each in sizes if each) > 1:
        sign = "repeated views show hearts of different sizes"
    elif max(screens.values(), default=0) > 1:
        sign = "the same views come from two different screens"
    elif len(selection.by_view) == 1 and any(len(clips) > MOST_TAKES for clips in repeated.values()):
        sign = f"it holds many clips of {next(iter(repeated))} and no other view"
    else:
        return
    raise _several_patients(sign)


def check_one_heartbeat(clips: Iterable[tuple[Recognised, Timing]]) -> None:
    """By the beats, which need no scale."""
    cycles: dict[str, list[float]] = defaultdict(list)
    emptyings: dict[str, list[float]] = defaultdict(list)
    for found, timing in clips:
        if _is_anonymous(found) and timing.beat and not is_irregular(timing):
            cycles[found.view] += (
                [float(np.median(timing.cycles))] if timing.is_timed and len(timing.cycles) > 1 else []
            )
            if not VIEW_TABLE[found.view].short_axis:  # its levels empty differently
                emptyings[found.view].append(1 - timing.curve[timing.beat.systole] / timing.curve[timing.diastole])
    if sum(max(each) > OTHER_RATE * min(each) for each in cycles.values() if each) > 1:
        raise _several_patients("repeated views beat at very different rates")
    if sum(np.ptp(each) > OTHER_EMPTYING for each in emptyings.values()) > 1:
        raise _several_patients("repeated views show hearts that empty very differently")
