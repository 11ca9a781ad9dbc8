"""Which frames of a clip may be measured as end-diastole and end-systole, and why none may."""

import numpy as np

from FocusPoseLib.anatomy.beats import Beat, CavityCurve, best_beat, like_beats, with_lengths
from FocusPoseLib.inference.timing import Timing
from FocusPoseLib.reading.clip import Clip
from FocusPoseLib.reading.options import FileOptions

NO_DIASTOLE = "holds no whole, steady heartbeat and no frame that is plainly end-diastole"

_PAIR_APART_MS = 200  # about the shortest systole
_PAIR_SHRINKS = 0.15  # of the cavity's area; more than between two frames in a row
_FROZEN_MS = 400  # long enough to hide a whole ejection


def key_frames(clip: Clip, areas: np.ndarray | None, options: FileOptions) -> Timing:
    """`areas` are the LV cavity's in the first frames."""
    name = clip.header.path.name
    if areas is None:
        still = Timing(options.frame or 0)
        return still.with_choices(name, options.chosen) if options.chosen.keys() - {"frame"} else still
    if clip.header.frames == 2 and (pair := _as_pair(clip, areas, options.frame)):
        return pair.with_choices(name, options.chosen)
    return _automatic(clip, areas).with_choices(name, options.chosen)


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
        remarks=("has two frames, which are taken as end-diastole and end-systole",),
    )


def _automatic(clip: Clip, areas: np.ndarray) -> Timing:
    header, stretch = clip.header, clip.steady_stretch(len(areas))
    frames, span = stretch.frames, stretch.span
    times = None if header.times_ms is None else header.times_ms[frames]
    remarks = [f"is steady only in frames {span[0]} to {span[-1]}; the rest is not used"] * (
        len(span) < 0.9 * len(areas)
    )
    curve = CavityCurve(areas[frames], times, header.r_waves_ms)
    if len(frames) == 1:
        return Timing(
            int(frames[0]), remarks=(*remarks, "does not move, and is taken as a still whose phase is assumed")
        )
    whole = [
        beat
        for beat in curve.whole_beats()
        if stretch.comes_back(*sorted((beat.diastole, beat.systole))) and not _freezes(beat, times)
    ]
    if not whole:
        diastole = curve.plain_diastole()
        if diastole is None:
            return Timing(int(frames[curve.area.argmax()]), withheld=NO_DIASTOLE, remarks=tuple(remarks))
        remarks.append("holds no whole, steady heartbeat, so it gives no end-systolic figures")
        return Timing(int(frames[diastole]), remarks=tuple(remarks))
    alike = like_beats(whole, curve)
    if alike is not None:
        remarks.append("has an irregular rhythm; only beats that follow cycles of like length are measured")
    in_file = with_lengths([Beat(int(frames[beat.diastole]), int(frames[beat.systole])) for beat in whole])
    beats = dict(zip(whole, in_file, strict=True))
    measured = tuple(beats[beat] for beat in alike or whole)
    others = tuple(beat for beat in in_file if beat not in measured)
    best = beats[best_beat(alike or whole, curve.area)]
    return Timing(best.diastole, best, measured, others, range(frames[0], frames[-1] + 1), remarks=tuple(remarks))


def _freezes(beat: Beat, times_ms: np.ndarray | None) -> bool:
    """What the heart did while the picture stood still is not known."""
    if times_ms is None:
        return False
    first, last = sorted((beat.diastole, beat.systole))
    gaps = np.diff(times_ms)
    return bool(gaps[first : last + 1].max() > max(_FROZEN_MS, 3 * np.median(gaps)))
