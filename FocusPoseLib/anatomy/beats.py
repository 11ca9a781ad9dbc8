"""End-diastole, end-systole and the phase of each frame."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

SYSTOLE_PHASE = 0.4  # systole's share of a beat at rest

PHASE_OF = {"ed": 0.0, "es": SYSTOLE_PHASE}
SHORTEST_BEAT_MS = 270  # 220 a minute
_BEAT_PROMINENCE = 0.4  # of the cavity's swing; the atrial kick and noise stay below it
_FULL_AT_CLIP_START = 0.8  # of the swing: a cavity this large in the first frames counts as end-diastole
_WHOLE_SYSTOLE_MS = 330, 450  # at rest; any longer, and the video has been slowed down
_SHORTEST_SYSTOLE_MS = 150  # below that of the fastest adult heart
_FEWEST_TO_SMOOTH = 8  # frames
_LEAST_SWING = 0.035  # of the cavity's area: the tracing of a frozen frame varies less
_PLAIN_FALL = 0.05  # of the same
_TURN = 0.15  # of the swing: the area must come back this far for a turn to be seen
_TROUGH = 0.15  # of the stroke
_LATER = 0.06  # of the stroke, for as long as the second half of ejection takes
_UNSEEN_FILLING = 0.4  # of the stroke: a loop cut at the R waves may miss the atrial kick
_STILL_MOVING = 0.15  # of the steepest step
_LONG_DIASTOLE = 0.41  # systole's share of the cycle is then at most this
_SLOW_START, _SLOW_END = 0.72, 0.4  # of the steepest step: the valves are shut as ejection begins and ends
_SHORTEST_LOOP_MS = 375  # 160 a minute
SYSTOLE_SHARES = (0.2, 0.6)  # of a cycle, from the slowest heart to the fastest
_USUAL_BEAT_MS = 750  # 80 a minute
_LONGEST_CYCLE = 3.7  # systoles


@dataclass(frozen=True)
class Beat:
    diastole: int
    systole: int  # after the diastole, unless the clip holds only a filling
    length: float | None = field(default=None, compare=False)  # frames to the next end-diastole, if that is known


class CavityCurve:
    """The LV cavity's area through a clip. Areas of 0 or NaN count as missing.

    A clip's largest and smallest cavity need not be the heart's, so an end of the beat counts only where the area is
    seen to turn, or to level off at the clip's edge.
    """

    def __init__(
        self,
        cavity_area: np.ndarray,
        times_ms: np.ndarray | None = None,
        r_waves_ms: Sequence[float] = (),
        period: float | None = None,
        loop_length: int | None = None,
    ):
        """The pictures tell the `period` of a longer clip, and the `loop_length` of one that lasts about a cycle."""
        self._period, self._loop_length = period, loop_length
        self._unsmoothed, self.times_ms = without_failures(np.where(cavity_area > 0, cavity_area, np.nan)), times_ms
        self.area = _smoothed(self._unsmoothed)
        # Where the pictures beat, a cavity that hardly changes is a wall that hardly moves, and no frozen frame.
        self._plain_fall, least_swing = (0.0, 0.0) if period else (_PLAIN_FALL, _LEAST_SWING)
        self.is_flat = bool(self.area.size < 2 or np.ptp(self.area) <= least_swing * self.area.max())
        # Mid-diastole is a plateau too, so slight turns count only in a clip that is as long as a beat.
        self._is_long = times_ms is not None and times_ms[-1] - times_ms[0] >= _USUAL_BEAT_MS
        timed = [] if self.is_flat else _beats_from_r_waves(self.area, times_ms, r_waves_ms)
        self.has_r_waves = bool(timed)
        # Each emptying, also those that the clip's ends cut.
        self.emptyings = timed or ([] if self.is_flat else _beats_from_cavity(self.area, times_ms))

    def whole_beats(self) -> list[Beat]:
        """In order. A clip that covers a cycle but cuts the emptying gives its filling instead."""
        beats, loop = [beat for beat in self.emptyings if self._is_whole(beat)], self._as_loop()
        uncut = [beat for beat in beats if beat.systole < self.area.size - 1]
        if loop:
            seen = [replace(beat, length=loop.length) for beat in uncut if beat.diastole]
            return seen[:1] or [loop]
        if uncut:
            return uncut
        diastole = self.plain_diastole()
        filling = Beat(diastole, int(self.area[:diastole].argmin())) if diastole else None
        return [filling] if filling and self._is_whole(filling) and (filling.systole or not beats) else beats

    def _as_loop(self) -> Beat | None:
        """A clip of just one cycle holds a beat wherever it starts. A piece from some way down the curve to the same
        height again closes too, but turns sharply where its ends meet and has no diastole to speak of."""
        count = self._loop_length or 0
        area = self.area[:count]
        if count < _FEWEST_TO_SMOOTH or self.is_flat or self.has_r_waves:
            return None
        if self.times_ms is not None and np.diff(self.times_ms).mean() * count < _SHORTEST_LOOP_MS:
            return None
        peak = int(area.argmax())
        around = np.append(np.roll(area, -peak), area[peak])
        beats = _beats_from_cavity(around, None)
        if len(beats) != 1:
            return None
        diastole, systole = beats[0].diastole, beats[0].systole
        if not SYSTOLE_SHARES[0] <= (share := (systole - diastole) / count) <= SYSTOLE_SHARES[1]:
            return None
        first, last = np.diff(area)[[0, -1]] / -np.diff(around).min()
        near = _TURN * np.ptp(area)
        cuts_peak = max(area[0], area[-1]) > area.max() - near and -first > _SLOW_START and last > -_STILL_MOVING
        cuts_trough = min(area[0], area[-1]) < area.min() + near and -last > _SLOW_END and first > -_STILL_MOVING / 3
        # The atrial kick makes a sharp peak too, but at the end of a long diastole.
        if cuts_trough or (cuts_peak and not (last > _STILL_MOVING and share <= _LONG_DIASTOLE)):
            return None
        return Beat((peak + diastole) % count, (peak + systole) % count, count)

    def cycles_before(self) -> dict[Beat, float]:
        """In milliseconds, or in frames if the clip is untimed, for each emptying but the first."""
        # The cavity's peak is flat and its trough sharp, so troughs time the rhythm better.
        emptyings = [beat for beat in self.emptyings if self.has_r_waves or beat.systole < self.area.size - 1]
        marks = [beat.diastole if self.has_r_waves else beat.systole for beat in emptyings]
        times = np.arange(self.area.size) if self.times_ms is None else self.times_ms
        return dict(zip(emptyings[1:], np.diff(times[marks]).tolist(), strict=True))

    def plain_diastole(self) -> int | None:
        if self.is_flat:
            return None
        frames = [*(beat.diastole for beat in self.emptyings), int(self.area.argmax())]
        return max(filter(self._is_diastole, frames), key=lambda frame: self.area[frame], default=None)

    def _is_whole(self, beat: Beat) -> bool:
        area, (first, last) = self.area, sorted((beat.diastole, beat.systole))
        falling = area if beat.diastole == first else -area
        unseen = falling[: first + 1].min() - falling[last:].max()
        stroke = area[beat.diastole] - area[beat.systole]
        rebound = (falling[first : last + 1] - np.minimum.accumulate(falling[first : last + 1])).max()
        return (
            stroke > 0
            and rebound <= _BEAT_PROMINENCE * stroke
            and unseen <= _UNSEEN_FILLING * stroke
            and self._is_diastole(beat.diastole)
            and self._is_systole(beat.systole, stroke)
        )

    def _is_diastole(self, frame: int) -> bool:
        area = self.area
        if self.has_r_waves:
            return any(beat.diastole == frame for beat in self.emptyings)
        if area[frame] - area[: frame + 1].min() < _TURN * np.ptp(area):
            return self._opens_with_a_whole_ejection()
        fall = area[frame] - area[frame:].min()
        has_turned = self._unsmoothed[-1] < self._unsmoothed[frame - 1 :].max()
        return bool(fall >= max(_TURN * np.ptp(area), self._plain_fall * area[frame]) or (self._is_long and has_turned))

    def _opens_with_a_whole_ejection(self) -> bool:
        if not self.emptyings:
            return False
        systole = self.emptyings[0].systole
        emptied = self.area[0] - self.area[: systole + 1]
        if emptied[-1] <= self._plain_fall * self.area[0]:
            return False
        steps = np.diff(emptied)
        later = [self.area[beat.diastole] for beat in self.emptyings[1:]]
        if self._period and later and self.area[0] >= min(later) - _TURN / 2 * emptied[-1]:
            return True
        # Few frames hide the slow start, but an emptying that lasts a whole systole cannot have begun much earlier.
        lasts_ms = 0 if self.times_ms is None or later else self.times_ms[systole] - self.times_ms[0]
        if _WHOLE_SYSTOLE_MS[0] <= lasts_ms <= _WHOLE_SYSTOLE_MS[1]:
            return True
        return bool(steps[0] < _SLOW_START * steps.max() and self._is_systole(systole, emptied[-1]))

    def _is_systole(self, frame: int, stroke: float) -> bool:
        area, steps = self.area, np.abs(np.diff(self.area))
        before, after = (side.max() - area[frame] >= _TURN * stroke for side in (area[: frame + 1], area[frame:]))
        if self._is_long and area[-1] - area[frame] < stroke / 3:  # a cycle from one end-systole to the next
            before = before or frame > 0 or steps[0] <= _SLOW_END * steps.max()
        return bool(before and (after or steps[-1] <= _SLOW_END * steps.max()))


def best_beat(beats: Sequence[Beat], area: np.ndarray) -> Beat:
    """The most typical of the beats that the clip's ends cut least. There must be at least one."""
    cuts = [2 * (beat.systole == area.size - 1) + (beat.diastole == 0) for beat in beats]
    whole = [beat for beat, cut in zip(beats, cuts, strict=True) if cut == min(cuts)]
    sizes = area[[(beat.diastole, beat.systole) for beat in whole],]
    from_typical = np.abs(sizes - np.median(sizes, axis=0)).sum(axis=1) / area.max()
    return whole[np.lexsort((-sizes[:, 0], from_typical.round(6)))[0]]


def phases_apart(phases: ArrayLike, others: ArrayLike) -> np.ndarray:
    """The shorter way round the cycle."""
    return np.abs((np.subtract(phases, others) + 0.5) % 1 - 0.5)


def nearest_phase(phases: np.ndarray, phase: float) -> int:
    return int(phases_apart(phases, phase).argmin())


def with_lengths(beats: Sequence[Beat]) -> list[Beat]:
    """For those that have none: each lasts until the next, or if one is missing between, as long as the others do."""
    gaps = {
        beat: after.diastole - beat.diastole
        for beat, after in pairwise(beats)
        if after.diastole - beat.diastole <= _LONGEST_CYCLE * (beat.systole - beat.diastole)
    }
    usual = float(np.median([*gaps.values()])) if gaps else None
    return [replace(beat, length=beat.length or gaps.get(beat, usual)) for beat in beats]


def beat_phases(beat: Beat, steady: range, times_ms: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
    """The frames of one cycle and their phases: 0 at end-diastole, SYSTOLE_PHASE at end-systole, and linear in time
    between. Where the clip ends too soon, the missing phases come from before the beat."""
    frames = np.array(steady)
    times = frames if times_ms is None else times_ms[frames]
    since = times - times[beat.diastole - steady.start]
    systole = since[beat.systole - steady.start]
    cycle = systole / (SYSTOLE_PHASE - (systole < 0))
    if beat.length and beat.length > abs(beat.systole - beat.diastole):
        end, step = beat.diastole + beat.length, np.ptp(times) / np.ptp(frames)
        cycle = max(np.interp(end, frames, since) + step * max(end - frames[-1], 0), 1.01 * abs(systole))
    start = min(max(since[-1] - cycle, since[0]), 0)
    inside = (since < cycle) & ((since > start) | (since == since[0]) & (since[-1] - since[0] < cycle) | (since >= 0))
    inside[beat.systole - steady.start] = True
    phases = np.interp(since % cycle, [0, systole % cycle, cycle], [0, SYSTOLE_PHASE, 1])
    return frames[inside], phases[inside]


def without_failures(values: np.ndarray) -> np.ndarray:
    """With NaN filled in, and single frames that jump out put back."""
    area = np.array(values, dtype=float, ndmin=1)
    known = np.isfinite(area)
    if not known.any():
        return np.zeros(area.size)
    frames = np.arange(area.size)
    area = np.interp(frames, frames[known], area[known])
    if area.size < _FEWEST_TO_SMOOTH:
        return area
    # A frame far from both neighbours, by the measure of the clip's own steps, is a failed contour.
    median = ndimage.median_filter(area, 3, mode="mirror")
    return np.where(np.abs(area - median) > 5 * np.percentile(np.abs(np.diff(area)), 70), median, area)


def _smoothed(area: np.ndarray) -> np.ndarray:
    """The ends stay as they are, since their slopes tell where in the beat the clip was cut."""
    if area.size < _FEWEST_TO_SMOOTH:
        return area
    return np.concatenate([area[:1], np.convolve(area, [0.2, 0.6, 0.2], "valid"), area[-1:]])


def _beats_from_r_waves(area: np.ndarray, times_ms: np.ndarray | None, r_waves_ms: Sequence[float]) -> list[Beat]:
    if times_ms is None:
        return []
    step = np.diff(times_ms).mean()
    inside = [time for time in r_waves_ms if times_ms[0] - step <= time <= times_ms[-1] + step]
    diastoles = sorted({int(np.abs(times_ms - time).argmin()) for time in inside})
    # Some scanners fill the tag with zeros, or list only one wave of many: that says nothing of the other beats.
    if len(r_waves_ms) == 1 and len(_beats_from_cavity(area, times_ms)) > 2:
        return []
    return [
        beat
        for beat in _with_systoles(area, diastoles)
        if times_ms[beat.systole] - times_ms[beat.diastole] >= _SHORTEST_SYSTOLE_MS or beat.systole < area.size - 1
    ]


def _beats_from_cavity(area: np.ndarray, times_ms: np.ndarray | None) -> list[Beat]:
    swing = np.ptp(area)
    peaks = _peaks(area, _BEAT_PROMINENCE * swing)
    has_filled = area[peaks[0]] - area[: peaks[0] + 1].min() >= _BEAT_PROMINENCE * swing
    if not has_filled and area[peaks[0]] < area.min() + _FULL_AT_CLIP_START * swing:
        del peaks[0]  # the clip starts partway through an ejection
    diastoles: list[int] = []
    for peak in peaks:
        if diastoles and times_ms is not None and times_ms[peak] - times_ms[diastoles[-1]] < SHORTEST_BEAT_MS:
            diastoles[-1] = max(diastoles[-1], peak, key=lambda frame: area[frame])
        else:
            diastoles.append(peak)
    beats = [_at_end_of_filling(area, beat) for beat in _with_systoles(area, diastoles)]
    return [beat for beat in beats if area[beat.diastole] - area[beat.systole] >= _BEAT_PROMINENCE * swing]


def _peaks(area: np.ndarray, prominence: float) -> list[int]:
    """The maxima between valleys at least this deep. The first and the last may lie at the clip's ends."""
    peaks, valley = [0], None
    for frame, value in enumerate(area):
        if valley is None:
            if value > area[peaks[-1]]:
                peaks[-1] = frame
            elif area[peaks[-1]] - value >= prominence:
                valley = value
        elif value - valley >= prominence:
            peaks, valley = [*peaks, frame], None
        else:
            valley = min(valley, value)
    return peaks


def _with_systoles(area: np.ndarray, diastoles: list[int]) -> list[Beat]:
    spans = pairwise([*diastoles, area.size])
    return [Beat(start, start + 1 + _trough(area[start:end])) for start, end in spans if end > start + 1]


def _trough(beat: np.ndarray) -> int:
    """Counted from the frame after the first. A trough is flat, so its middle is steadier than its lowest frame."""
    area, lowest = beat[1:], int(beat[1:].argmin())
    depths = area[lowest] + _TROUGH * (beat[0] - area[lowest]) - area
    if depths[-1] > 0 or depths[lowest] <= 0:  # it is cut, and so has no middle
        return lowest
    frames, weights = np.arange(area.size), depths.clip(0)
    middle = np.average(frames, weights=weights)
    # Ejection fades out and filling starts abruptly, so it ends after the middle.
    return round(middle + np.sqrt(np.average((frames - middle) ** 2, weights=weights)) / 3)


def _at_end_of_filling(area: np.ndarray, beat: Beat) -> Beat:
    """The cavity may be as large early in diastole as at its end, so later frames are given a start."""
    falling = area[beat.diastole : beat.systole + 1]
    stroke = falling[0] - falling[-1]
    half = int(np.argmax(falling <= falling[0] - stroke / 2))
    start = _LATER * stroke * np.arange(half + 1) / max(len(falling) - 1 - half, 1)
    return replace(beat, diastole=beat.diastole + int((falling[: half + 1] + start).argmax()))
