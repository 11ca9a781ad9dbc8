"""A clip's beats, and what a person's choice of end-diastole, end-systole or the beat does to them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from FocusPoseLib.anatomy.beats import Beat
from FocusPoseLib.errors import InputError

TRACED_FRAMES = 150  # about five beats at 30 frames a second
NO_BEAT_THERE = "has no whole, steady heartbeat at that frame, so it gives no end-systolic figures"

_SAME_EVENT = 0.5  # of a systole: a frame this near to the automatic one corrects it, and a further one is unrelated


@dataclass(frozen=True)
class Timing:
    diastole: int
    beat: Beat | None = None  # the one that is shown
    beats: tuple[Beat, ...] = ()  # all that are measured
    other_beats: tuple[Beat, ...] = ()
    steady: range = range(0)
    withheld: str | None = None
    remarks: tuple[str, ...] = ()  # each follows the file's name
    curve: np.ndarray = field(default_factory=lambda: np.zeros(0), compare=False)  # how full the LV is in each frame
    is_timed: bool = False  # if not, the lengths below are in frames and not milliseconds
    frame_length: float = 1.0
    cycles: tuple[float, ...] = ()  # the lengths of all that the clip shows
    cycle_before: Mapping[Beat, float] = field(default_factory=dict)

    def among_the_first(self, beats: Sequence[Beat]) -> list[Beat]:
        """Those that start in the frames which are traced anyway, or else the first."""
        return [beat for beat in beats if beat.diastole < self.steady.start + TRACED_FRAMES] or [beats[0]]

    @property
    def all_beats(self) -> list[Beat]:
        return sorted([*self.beats, *self.other_beats], key=lambda beat: beat.diastole)

    def with_choices(self, file: str, chosen: Mapping[str, int]) -> "Timing":
        """`chosen` may hold `frame`, `systole` and `beat`."""
        timing = self._of_beat(file, chosen["beat"]) if "beat" in chosen else self
        frame, systole = chosen.get("frame"), chosen.get("systole")
        if frame is None and systole is None:
            return timing
        given = [each for each in (frame, systole) if each is not None]
        if timing.beat and all(each in self.steady for each in given):
            old = timing.beat if "beat" in chosen else timing._nearest(frame, systole)
            new = replace(
                old,
                diastole=old.diastole if frame is None else frame,
                systole=old.systole if systole is None else systole,
            )
            if new.diastole != new.systole:
                return replace(timing.corrected(file, old, new), withheld=None)
        if systole is None:
            return Timing(given[0], remarks=(NO_BEAT_THERE,), curve=self.curve)
        if frame is None and (self.withheld or self.diastole == systole):
            raise InputError(f"{file} has no other frame that is plainly end-diastole, so give that frame too")
        beat = Beat(self.diastole if frame is None else frame, systole)
        first, last = sorted((beat.diastole, beat.systole))
        return Timing(beat.diastole, beat, (beat,), steady=range(first, last + 1), curve=self.curve)

    def _of_beat(self, file: str, number: int) -> "Timing":
        found = self.all_beats
        if not 0 <= number < len(found):
            has = f"its beats are 0 to {len(found) - 1}" if found else "it holds no whole, steady heartbeat"
            raise InputError(f"{file} has no beat {number}: {has}")
        beat = found.pop(number)
        return replace(self, diastole=beat.diastole, beat=beat, beats=(beat,), other_beats=tuple(found), withheld=None)

    def _nearest(self, frame: int | None, systole: int | None) -> Beat:
        if frame is None:
            return min(self.all_beats, key=lambda beat: abs(beat.systole - (systole or 0)))
        return min(self.all_beats, key=lambda beat: (beat.systole <= frame, abs(beat.diastole - frame)))

    def corrected(self, file: str, old: Beat, new: Beat) -> "Timing":
        """The automatic frames err alike in every beat, so all move with the one that is corrected."""
        shifts = new.diastole - old.diastole, new.systole - old.systole
        if old.length and abs(new.systole - new.diastole) >= old.length:
            raise InputError(f"In {file}, frames {new.diastole} and {new.systole} are more than a beat apart")
        is_correction = max(map(abs, shifts)) <= _SAME_EVENT * abs(old.systole - old.diastole)
        if not is_correction:
            return replace(self, diastole=new.diastole, beat=new, beats=(new,), other_beats=self._without(old))
        moved = {
            beat: replace(beat, diastole=beat.diastole + shifts[0], systole=beat.systole + shifts[1])
            for beat in self.all_beats
        }
        measured = self.beats if old in self.beats else (old,)
        kept = [beat for beat in measured if {moved[beat].diastole, moved[beat].systole} <= {*self.steady}]
        beats = tuple(moved[beat] for beat in kept)
        return replace(self, diastole=new.diastole, beat=new, beats=beats, other_beats=self._without(*kept))

    def _without(self, *beats: Beat) -> tuple[Beat, ...]:
        return tuple(beat for beat in self.all_beats if beat not in beats)
