"""Which beats are measured when the rhythm is irregular. The cycle before a beat sets how far the LV fills."""

from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np

from FocusPoseLib.anatomy.beats import Beat, best_beat
from FocusPoseLib.inference.timing import Timing

IRREGULAR = "has an irregular rhythm; only beats that follow cycles of like length are measured"
UNMATCHED = "has an irregular rhythm, and no beat like those of the other clips"

_IRREGULAR = 1.25  # the longest cycle over the shortest
_LIKE_LENGTH = 0.15  # by judgement: more than sinus rhythm varies
_NEAR_ENOUGH = 0.3  # for a clip that has no like beat


def is_irregular(timing: Timing) -> bool:
    lengths = timing.cycles
    return len(lengths) > 1 and max(lengths) > _IRREGULAR * min(lengths) + timing.frame_length


def _usual_length(lengths: Collection[float]) -> float:
    """The prevailing one if there is one, or else a long one, as an early beat is never typical."""
    median = float(np.median([*lengths]))
    like = sum(abs(length - median) <= _LIKE_LENGTH * median for length in lengths)
    return median if like >= 3 and like > len(lengths) / 2 else float(np.percentile([*lengths], 75, method="higher"))


def _after(timing: Timing, length: float, tolerance: float = _LIKE_LENGTH) -> list[Beat]:
    reach = max(tolerance * length, timing.frame_length)
    return [beat for beat, before in timing.cycle_before.items() if abs(before - length) <= reach]


def _measuring(timing: Timing, beats: list[Beat]) -> Timing:
    others = tuple(beat for beat in timing.all_beats if beat not in beats)
    best = best_beat(timing.among_the_first(beats), timing.curve)
    return replace(timing, diastole=best.diastole, beat=best, beats=tuple(beats), other_beats=others)


def with_like_beats(timing: Timing) -> Timing:
    """Within one clip."""
    if not is_irregular(timing):
        return timing
    beats = _after(timing, _usual_length(timing.cycles)) or timing.all_beats
    return replace(_measuring(timing, beats), remarks=(*timing.remarks, IRREGULAR))


def matched_between_clips(timings: Mapping[str, Timing]) -> dict[str, Timing]:
    """Each has been through `with_like_beats`. A clip that is plainly regular keeps its own rate."""
    timed = {clip: timing for clip, timing in timings.items() if timing.is_timed and timing.cycle_before}
    irregular = {clip: timing for clip, timing in timed.items() if is_irregular(timing)}
    if not irregular:
        return dict(timings)
    open_clips = irregular | {clip: timing for clip, timing in timed.items() if len(timing.cycles) == 1}
    usual = _usual_length([length for timing in timed.values() for length in timing.cycles])
    lengths = [length for timing in open_clips.values() for length in timing.cycle_before.values()]
    shared = max(
        [usual, *(length for length in lengths if length >= (1 - _NEAR_ENOUGH) * usual)],
        key=lambda length: (sum(bool(_after(each, length)) for each in open_clips.values()), -abs(length - usual)),
    )
    matched = {}
    for clip, timing in open_clips.items():
        if beats := _after(timing, shared) or _after(timing, shared, _NEAR_ENOUGH):
            matched[clip] = _measuring(timing, beats)
        elif clip in irregular and any(_after(other, shared) for other in open_clips.values()):
            matched[clip] = replace(timing, withheld=UNMATCHED)
    return dict(timings) | matched
