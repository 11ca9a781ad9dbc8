"""From a clip to the record of a view. Needs no network, so that views can also be placed wholly by hand."""

from collections.abc import Sequence

import numpy as np

from FocusPoseLib.anatomy.beats import Beat, beat_phases
from FocusPoseLib.errors import InputError
from FocusPoseLib.geometry.coordinates import PixelGrid
from FocusPoseLib.inference.key_frames import key_frames
from FocusPoseLib.inference.records import Loop, ViewRecord
from FocusPoseLib.inference.timing import Timing
from FocusPoseLib.reading.clip import Clip
from FocusPoseLib.reading.options import FileOptions

USUAL_DEPTH_MM = 160.0  # the middle of what adults are scanned at
MAX_LOOP_FRAMES = 32
SHOWS_FLOW = "shows colour flow, which hides the borders"


def scale_source(clip: Clip, options: FileOptions) -> str:
    return "user" if options.spacing_mm else "file" if clip.header.spacing_mm else "estimated"


def first_grid(clip: Clip, options: FileOptions, flip: str | None = None) -> PixelGrid:
    """The grid before the heart has been seen: a file with no scale is taken to be of the usual depth."""
    header, sector = clip.header, clip.sector
    row_mm = USUAL_DEPTH_MM / sector.depth_px
    spacing = options.spacing_mm or header.spacing_mm or (row_mm / (header.pixel_aspect or 1), row_mm)
    if spacing[0] == spacing[1]:  # one number is the scale of the picture as shown, which keeps its height
        spacing = (spacing[1] / (header.pixel_aspect or 1), spacing[1])
    flip = flip or options.flip or ("ud" if sector.probe_at_bottom else "none")
    x, y = sector.origin_px
    if (flip in ("ud", "both")) != sector.probe_at_bottom:  # the beam enters from the sector's other end
        y += sector.depth_px * (-1 if sector.probe_at_bottom else 1)
    return PixelGrid(header.shape, (float(spacing[0]), float(spacing[1])), (float(x), float(y)), flip)


def check_frame(clip: Clip, options: FileOptions) -> None:
    header = clip.header
    if (frame := max(options.frame or 0, options.systole or 0)) >= header.frames:
        raise InputError(f"{header.path.name} has no frame {frame}: its frames are 0 to {header.frames - 1}")


def _loop_frames(beat: Beat, steady: range, times_ms: np.ndarray | None) -> tuple[list[int], np.ndarray]:
    frames, phases = beat_phases(beat, steady, times_ms)
    spaced = np.linspace(0, len(frames) - 1, min(len(frames), MAX_LOOP_FRAMES - 1)).astype(int)
    order = np.lexsort((frames != beat.diastole, phases))
    kept = order[np.isin(order, order[spaced]) | (frames[order] == beat.systole)]
    return frames[kept].tolist(), phases[kept]


def _read_loop(clip: Clip, frames: Sequence[int], phases: np.ndarray) -> Loop:
    images = dict(zip(sorted(frames), clip.pictures(sorted(frames)), strict=True))
    return Loop(tuple(frames), phases, np.stack([images[frame] for frame in frames]))


def view_record(
    clip: Clip, file: str, options: FileOptions, grid: PixelGrid | None = None, timing: Timing | None = None
) -> ViewRecord:
    """Without a `timing`, the clip is taken as a still."""
    check_frame(clip, options)
    header = clip.header
    keys = timing or key_frames(clip, None, options)
    if keys.beat is None:
        loop = _read_loop(clip, [keys.diastole], np.zeros(1))
    else:
        loop = _read_loop(clip, *_loop_frames(keys.beat, keys.steady, header.times_ms))
    return ViewRecord(
        file,
        grid or first_grid(clip, options),
        scale_source(clip, options),
        loop,
        header.frames,
        header.times_ms,
        keys.beat.systole if keys.beat else None,
        keys.beats,
        keys.other_beats,
        (keys.steady[0], keys.steady[-1]) if keys.steady else None,
        options.chosen,
        withheld=SHOWS_FLOW if clip.shows_flow else keys.withheld,
        notes=tuple(f"{file} {remark}" for remark in keys.remarks),
    )
