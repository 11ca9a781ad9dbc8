"""A clip's ECG, to look at: the DICOM waveform, or else the trace on the screen. Nothing is measured from it."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime

import numpy as np
from pydicom import Dataset
from pydicom.valuerep import DT, TM

from FocusPoseLib.reading.clip import Clip
from FocusPoseLib.reading.formats.dicom_layout import read_tags
from FocusPoseLib.reading.formats.grey import Decoder
from FocusPoseLib.reading.formats.kinds import Format, format_of
from FocusPoseLib.reading.header import Header
from FocusPoseLib.reading.screen_ecg import screen_ecg

WAVEFORM, SCREEN, R_WAVES = "the file's waveform", "the screen", "the file's R-wave times"


@dataclass(frozen=True, eq=False)
class Ecg:
    source: str
    frames: np.ndarray  # of each sample, with fractions
    values: np.ndarray  # upwards, in no unit; NaN in a gap


def _in_frames(times_ms: np.ndarray, header: Header) -> np.ndarray:
    """NaN for what is more than half a frame outside the clip."""
    assert header.times_ms is not None and header.frame_ms is not None
    knots = np.r_[-header.frame_ms / 2, header.times_ms, header.times_ms[-1] + header.frame_ms / 2]
    return np.interp(times_ms, knots, np.r_[-0.5, np.arange(header.frames), header.frames - 0.5], np.nan, np.nan)


def _first_frame_ms(tags: Dataset) -> float:
    """After Acquisition DateTime, from which a waveform is timed. Frame Delay counts from Content Time."""
    delay = float(tags.get("FrameDelay") or 0)
    if not (tags.get("AcquisitionDateTime") and tags.get("ContentTime")):
        return delay
    acquired = DT(tags.AcquisitionDateTime).replace(tzinfo=None)
    return delay + 1000 * (datetime.combine(acquired.date(), TM(tags.ContentTime)) - acquired).total_seconds()


def _leads(tags: Dataset) -> list[tuple[int, int]]:
    """Group and channel, with lead II first. Breathing and pressure are stored in the same way."""
    names = {
        (group, channel): " ".join(str(code.get("CodeMeaning")) for code in each.get("ChannelSourceSequence", ()))
        for group, item in enumerate(tags.get("WaveformSequence", ()))
        for channel, each in enumerate(item.ChannelDefinitionSequence)
    }
    words = {key: name.lower().replace(",", " ").split() for key, name in names.items()}
    return sorted((key for key in words if {"lead", "ecg"} & {*words[key]}), key=lambda key: "ii" not in words[key])


def _waveform(header: Header) -> Ecg | None:
    if header.times_ms is None or format_of(header.path) is not Format.DICOM:
        return None
    with header.path.open("rb") as file, suppress(AttributeError, LookupError, TypeError, ValueError, ArithmeticError):
        tags = read_tags(file)
        for group, channel in _leads(tags):
            item, values = tags.WaveformSequence[group], tags.waveform_array(group)[:, channel]
            start = float(item.get("MultiplexGroupTimeOffset") or 0) - _first_frame_ms(tags)
            frames = _in_frames(start + np.arange(len(values)) * (1000 / float(item.SamplingFrequency)), header)
            if (inside := np.isfinite(frames)).sum() > 1:
                return Ecg(WAVEFORM, frames[inside], values[inside])
    return None


def _r_waves(header: Header) -> Ecg | None:
    """As spikes on a flat line."""
    peaks = _in_frames(np.array(header.r_waves_ms), header) if header.times_ms is not None else np.empty(0)
    peaks = peaks[np.isfinite(peaks)]
    if not peaks.size:
        return None
    frames = np.r_[-0.5, peaks.repeat(3), header.frames - 0.5]
    return Ecg(R_WAVES, frames, np.r_[0, np.tile([0, 1, 0], peaks.size), 0].astype(float))


def read_ecg(clip: Clip, screens: Decoder, has_file: bool = True) -> Ecg | None:
    """`screens` gives whole frames, in colour if they have any."""
    if has_file and (waveform := _waveform(clip.header)):
        return waveform
    if trace := screen_ecg(screens, clip.header.frames, clip.sector.mask):
        return Ecg(SCREEN, *trace)
    return _r_waves(clip.header)
