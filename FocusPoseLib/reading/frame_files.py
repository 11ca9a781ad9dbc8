"""Cines that were saved as one file for each frame. Such a cine goes by the name of its first file."""

import os
import re
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

import numpy as np

from FocusPoseLib.errors import InputError
from FocusPoseLib.reading.formats.dicom_layout import read_tags
from FocusPoseLib.reading.formats.dicom_tags import moment_ms
from FocusPoseLib.reading.formats.grey import Decoder
from FocusPoseLib.reading.formats.kinds import Format, format_of
from FocusPoseLib.reading.formats.readers import decoder_for, read_frames, read_header
from FocusPoseLib.reading.header import Header, frame_times
from FocusPoseLib.reading.limits import check_size
from FocusPoseLib.reading.quiet import quietly
from FocusPoseLib.reading.steadiness import thumbnail

FEWEST_FRAMES = 8  # more than an exam has stills of one view

_NUMBERED = re.compile(r"(.*?)(\d+)(\D*)")
_LONGEST_STEP_MS = 1000  # clocks may count whole seconds; stills that someone stored are further apart
_LARGEST_CHANGE = 0.27  # of the brightness, between two frames in a row; other views and other hearts differ more


@dataclass(frozen=True)
class _Frame:
    path: Path
    number: int
    moment_ms: float | None = None


def cines_in(folder: Path) -> dict[Path, list[Path]]:
    """The files of each such cine, under the first of them."""
    return {folder / name: [frame.path for frame in frames] for name, frames in _listed_cines(folder).items()}


def open_frames(path: Path) -> tuple[Header, Decoder]:
    """Of a file, or of the whole cine if the file is the first frame of one."""
    header = read_header(path)
    frames = _listed_cines(path.parent).get(path.name, []) if header.frames == 1 else []
    if not frames:
        return header, decoder_for(header)
    check_size(path.name, len(frames), header.shape)

    def decode(indices: Sequence[int]) -> Iterator[np.ndarray]:
        return (next(decoder_for(replace(header, path=frames[index].path))([0])) for index in indices)

    times = frame_times(np.array([frame.moment_ms for frame in frames], float), len(frames))
    return replace(header, frames=len(frames), times_ms=times), decode


def _listed_cines(folder: Path) -> dict[str, list[_Frame]]:
    try:
        names = tuple(sorted(name for name in os.listdir(folder) if not name.startswith(".")))
    except OSError:
        return {}
    if len(names) < FEWEST_FRAMES:
        return {}
    # Another patient's export may take the same names. Looking at every file for each of them would be too slow.
    return _cines_among(folder, names, tuple(_stamp(folder / name) for name in (".", *names[:: len(names) // 4])))


def _stamp(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_mtime_ns, status.st_size


@lru_cache(maxsize=16)
def _cines_among(folder: Path, names: tuple[str, ...], _stamps: tuple) -> dict[str, list[_Frame]]:
    series: dict[Hashable, list[_Frame]] = defaultdict(list)
    for name in names:
        if found := _series_and_frame(folder / name):
            series[found[0]].append(found[1])
    long_enough = (frames for frames in series.values() if len(frames) >= FEWEST_FRAMES)
    runs = (run for frames in long_enough for run in _runs(sorted(frames, key=lambda frame: frame.number)))
    return {run[0].path.name: run for run in runs if len(run) >= FEWEST_FRAMES}


def _series_and_frame(path: Path) -> tuple[Hashable, _Frame] | None:
    numbered = _NUMBERED.fullmatch(path.name)
    try:
        kind = format_of(path) if path.is_file() else None
        if kind is Format.DICOM:
            with path.open("rb") as file, quietly():
                tags = read_tags(file)
                number = tags.get("InstanceNumber")
                if int(tags.get("NumberOfFrames") or 1) > 1 or (number is None and not numbered):
                    return None
                place = int(numbered[2] if number is None and numbered else number)
                series = [tags.get(keyword) for keyword in ("SeriesInstanceUID", "ImagePositionPatient")]
                return str(series), _Frame(path, place, moment_ms(tags))
    except Exception:  # it is reported when it is opened by itself
        return None
    return ((numbered[1], numbered[3]), _Frame(path, int(numbered[2]))) if numbered and kind is Format.PICTURE else None


def _runs(frames: list[_Frame]) -> list[list[_Frame]]:
    """Scanners number their stills too, and put them in one series, so each frame must also carry on from the last."""
    runs: list[list[_Frame]] = []
    setting, look = None, np.zeros(0)
    for frame in frames:
        earlier_setting, earlier_look = setting, look
        try:
            header = read_header(frame.path)
            if header.frames > 1:
                continue
            look = thumbnail(next(read_frames(header)), np.s_[:, :]).astype(int)
        except InputError:
            setting = None
            continue
        setting = (header.shape, header.spacing_mm, header.study)
        carries_on = (
            setting == earlier_setting
            and (frame.moment_ms or 0) - (runs[-1][-1].moment_ms or 0) <= _LONGEST_STEP_MS
            and np.abs(look - earlier_look).sum() < _LARGEST_CHANGE * np.maximum(look, earlier_look).sum()
        )
        if not carries_on:
            runs.append([])
        runs[-1].append(frame)
    return runs
