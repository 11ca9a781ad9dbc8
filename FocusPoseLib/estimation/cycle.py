"""How long the beat and its systole take, over the clips that are timed."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from FocusPoseLib.anatomy.beats import SYSTOLE_PHASE
from FocusPoseLib.estimation.figures import NINETY_PERCENT, Estimate
from FocusPoseLib.inference.records import ViewRecord

BEAT_END_FRAMES = 0.7  # by judgement: the SD of the frame that is found for end-diastole
# Of a cycle. Little moves late in diastole, so a clip that lacks some of it still ends where it began.
SHORTEST_LOOP, LONGEST_LOOP = 0.75, 1.2


@dataclass(frozen=True)
class Cycle:
    length_s: float
    systolic_share: float  # of the cycle
    rate: Estimate  # beats a minute
    rate_spread: float | None  # the SD over beats

    @classmethod
    def of(cls, records: Iterable[ViewRecord]) -> Cycle | None:
        """Medians, since one clip's beat may be mistaken."""
        beats = np.array(
            [
                (
                    beat.length,
                    (beat.systole - beat.diastole) % beat.length,
                    np.diff(record.times_ms[record.steady]).mean(),
                    len(record.steady) <= LONGEST_LOOP * beat.length,
                )
                for record in records
                if record.cycle_ms and record.times_ms is not None
                for beat in record.all_beats
                if beat.length
            ]
        )
        if not len(beats):
            return None
        is_loop = beats[:, 3].astype(bool)  # so its length may be only that of its clip
        lengths, systoles, frame_ms, _ = (beats if is_loop.all() else beats[~is_loop]).T
        rates = 60_000 / (lengths * frame_ms)
        rate, spread = float(np.median(rates)), float(rates.std(ddof=1)) if len(rates) > 1 else None
        by_frames = rate * np.sqrt(2) * BEAT_END_FRAMES / np.median(lengths)
        margin = NINETY_PERCENT * float(max(by_frames, spread or 0) / np.sqrt(len(rates)))
        lowest = min(rate - margin, SHORTEST_LOOP * rate) if is_loop.all() else rate - margin
        estimate = Estimate(rate, max(lowest, 0), rate + margin)
        return cls(60 / rate, float(np.median(systoles / lengths)), estimate, spread)

    def seconds(self, phases: np.ndarray) -> np.ndarray:
        """Phases put every heart's end-systole at the same place; time does not."""
        return self.length_s * np.interp(phases, (0, SYSTOLE_PHASE, 1), (0, self.systolic_share, 1))
