"""Moves a record's end-systole among the frames that it holds, with neither the networks nor the file."""

from dataclasses import replace

import numpy as np

from FocusPoseLib.anatomy.beats import SYSTOLE_PHASE
from FocusPoseLib.errors import InputError
from FocusPoseLib.inference.records import OTHER_FRAME, ViewRecord
from FocusPoseLib.inference.timing import Timing


def with_systole(clip: str, record: ViewRecord, frame: int) -> ViewRecord:
    loop = record.loop
    if record.systole is None or frame not in loop.frames[1:]:
        held = f"its frames {', '.join(map(str, sorted(loop.frames[1:])))}" if record.systole is not None else "no beat"
        raise InputError(f"This result holds {held} of {clip}; for frame {frame}, run the exam again with `systole`")
    if frame == record.systole:
        return record
    beats = tuple(beat for beat in record.all_beats if beat in record.beats)
    others = tuple(beat for beat in record.all_beats if beat not in beats)
    shown = next(beat for beat in beats if beat.diastole == record.frame)
    timing = Timing(record.frame, shown, beats, others, record.steady).corrected(
        clip, shown, replace(shown, systole=frame)
    )
    phases = np.interp(loop.phases, [0, loop.phases[loop.frames.index(frame)], 1], [0, SYSTOLE_PHASE, 1])
    traced = record.traced(f"{OTHER_FRAME}{frame}")
    return replace(
        record,
        loop=replace(loop, phases=phases),
        systole=frame,
        beats=timing.beats,
        other_beats=timing.other_beats,
        chosen={**record.chosen, "frame": record.frame, "systole": frame},
        contours={"ed": record.contours["ed"]} | ({} if traced is None else {"es": traced * (record.image > 0)}),
        landmarks={phase: found for phase, found in record.landmarks.items() if phase != "es"},
    )
