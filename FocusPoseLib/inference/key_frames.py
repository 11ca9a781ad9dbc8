"""Which frames of a clip may be measured as end-diastole and end-systole, and why none may."""

from dataclasses import replace

import numpy as np

from FocusPoseLib.anatomy.beats import SYSTOLE_SHARES, Beat, CavityCurve, best_beat, with_lengths
from FocusPoseLib.inference.fullness import fullness
from FocusPoseLib.inference.rhythm import with_like_beats
from FocusPoseLib.inference.timing import Timing
from FocusPoseLib.reading.clip import Clip
from FocusPoseLib.reading.options import FileOptions
from FocusPoseLib.reading.steadiness import SteadyStretch

NO_DIASTOLE = "holds no whole, steady heartbeat and no frame that is plainly end-diastole"

USUAL_FRAME_MS = 50  # for an untimed clip; scanners store 20 to 60 frames a second

_ROOM_FOR_A_BEAT = 1.3  # cycles
_MISSED_BEAT = 1.8  # periods
_PAIR_APART_MS = 200  # about the shortest systole
_PAIR_SHRINKS = 0.15  # of the cavity's area; more than between two frames in a row
_FROZEN_MS = 400  # long enough to hide a whole ejection


def key_frames(clip: Clip, signs: np.ndarray | None, options: FileOptions) -> Timing:
    """`signs` are the frames' `signs_of_filling`, or just the cavity's areas; without them the clip is a still."""
    return found_timing(clip, signs, options).with_choices(clip.header.path.name, options.chosen)


def found_timing(clip: Clip, signs: np.ndarray | None, options: FileOptions) -> Timing:
    """Before the person's choices are applied."""
    if signs is None:
        return Timing(options.frame or 0)
    signs = np.c_[signs]
    pair = _as_pair(clip, signs[:, 0], options.frame) if clip.header.frames == 2 else None
    return pair or _automatic(clip, signs, clip.steady_stretch(len(signs)))


def timing_at_rate(clip: Clip, signs: np.ndarray, cycle_ms: float) -> Timing | None:
    """The first beat of a clip that shows none as a whole, given how long one lasts in the exam's other clips. A weak
    beat is lost beside a slide of the probe, but is plain in a part of the clip."""
    stretch, times = clip.steady_stretch(len(signs)), clip.header.times_ms
    if times is None or len(stretch.frames) == 1:
        return None
    cycle = cycle_ms / np.diff(times[stretch.frames]).mean()
    length, traced = round(_ROOM_FOR_A_BEAT * cycle), np.isfinite(signs[stretch.frames, 0]).sum()
    parts = (stretch.part(slice(start, start + length)) for start in range(0, traced - length + 1, max(length // 3, 1)))
    timings = (_automatic(clip, signs, part, cycle) for part in parts if len(part.frames) > 1)
    return next((timing for timing in timings if timing.beat), None)


def _as_pair(clip: Clip, areas: np.ndarray, given: int | None) -> Timing | None:
    """Two frames that are far apart in time or in size were picked from a beat by someone, as its two ends."""
    diastole = int(areas.argmax()) if given is None else given
    is_apart = (clip.header.frame_ms or np.inf) >= _PAIR_APART_MS
    if not is_apart or areas[1 - diastole] >= (1 - _PAIR_SHRINKS * (given is None)) * areas[diastole]:
        return None
    beat = Beat(diastole, 1 - diastole)
    return Timing(
        diastole,
        beat,
        (beat,),
        steady=range(2),
        curve=areas,
        remarks=("has two frames, which are taken as end-diastole and end-systole",),
    )


def _automatic(clip: Clip, signs: np.ndarray, stretch: SteadyStretch, expected_period: float | None = None) -> Timing:
    header, frames, span = clip.header, stretch.frames, stretch.span
    remarks = (f"is steady only in frames {span[0]} to {span[-1]}; the rest is not used",) * (
        len(span) < 0.9 * len(signs)
    )
    if len(frames) == 1:
        still = "does not move, and is taken as a still whose phase is assumed"
        return Timing(int(frames[0]), remarks=(*remarks, still), curve=signs[:, 0])
    times = None if header.times_ms is None else header.times_ms[frames]
    frame_length = 1.0 if times is None else float(np.diff(times).mean())
    period = stretch.period(USUAL_FRAME_MS if times is None else frame_length)
    full = fullness(signs[frames], stretch.looks, period or expected_period)
    curve = CavityCurve(full, times, header.r_waves_ms, period, stretch.loop_length)
    every_frame = np.interp(np.arange(len(signs)), frames, full)
    whole = [
        beat
        for beat in curve.whole_beats()
        if (beat.length or stretch.comes_back(*sorted((beat.diastole, beat.systole)))) and not _freezes(beat, times)
    ]
    if not whole:
        if (diastole := curve.plain_diastole()) is None:
            return Timing(int(frames[curve.area.argmax()]), withheld=NO_DIASTOLE, remarks=remarks, curve=every_frame)
        remarks += ("holds no whole, steady heartbeat, so it gives no end-systolic figures",)
        return Timing(int(frames[diastole]), remarks=remarks, curve=every_frame)
    beats, before = _in_file(whole, curve, frames, period), curve.cycles_before()
    timing = Timing(
        0,
        beats=tuple(beats.values()),
        steady=range(frames[0], frames[-1] + 1),
        remarks=remarks,
        curve=every_frame,
        is_timed=times is not None,
        frame_length=frame_length,
        cycles=tuple(before.values()),
        cycle_before={beats[beat]: length for beat, length in before.items() if beat in beats},
    )
    best = best_beat(timing.among_the_first(timing.beats), every_frame)
    return with_like_beats(replace(timing, diastole=best.diastole, beat=best))


def _in_file(whole: list[Beat], curve: CavityCurve, frames: np.ndarray, period: float | None) -> dict[Beat, Beat]:
    """In the file's frames. A beat lasts until the next end-diastole, or for the last one, the pictures' period."""
    per_frame = int(np.ptp(frames)) / (len(frames) - 1)
    diastoles = [beat.diastole for beat in curve.emptyings]
    beats = []
    for beat in whole:
        first = int(frames[beat.diastole])
        soonest = beat.diastole + abs(beat.systole - beat.diastole)
        gaps = [int(frames[diastole]) - first for diastole in diastoles if diastole > soonest]
        # A short clip can seem to repeat by chance, at a period that leaves no time for diastole.
        is_possible = period and abs(beat.systole - beat.diastole) <= SYSTOLE_SHARES[1] * period
        cycle = beat.length or (period if is_possible else None)
        is_next = gaps and not beat.length and (not period or gaps[0] < _MISSED_BEAT * period * per_frame)
        beats.append(Beat(first, int(frames[beat.systole]), gaps[0] if is_next else cycle and cycle * per_frame))
    return dict(zip(whole, with_lengths(beats), strict=True))


def _freezes(beat: Beat, times_ms: np.ndarray | None) -> bool:
    """What the heart did while the picture stood still is not known."""
    if times_ms is None:
        return False
    first, last = sorted((beat.diastole, beat.systole))
    gaps = np.diff(times_ms)
    return bool(gaps[first : last + 1].max() > max(_FROZEN_MS, 3 * np.median(gaps)))
