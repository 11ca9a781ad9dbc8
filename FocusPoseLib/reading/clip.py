"""A still or a cine with everything outside its sector blacked out, and the text within it painted over."""

from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy import ndimage

from FocusPoseLib.errors import InputError
from FocusPoseLib.reading.formats.grey import Decoder, GreyFrame, grey_frames
from FocusPoseLib.reading.formats.readers import checked_indices
from FocusPoseLib.reading.frame_files import open_frames
from FocusPoseLib.reading.header import Header, Spacing, frame_times
from FocusPoseLib.reading.limits import check_size, is_plausible
from FocusPoseLib.reading.sector.blocks import grow, shrink
from FocusPoseLib.reading.sector.cover import Cover
from FocusPoseLib.reading.sector.finding import Sector, find_sector
from FocusPoseLib.reading.sector.foreground import large_shapes
from FocusPoseLib.reading.sector.lettering import text_in_any
from FocusPoseLib.reading.steadiness import OPENING_FRAMES, SteadyStretch, thumbnail

_SAMPLES = 5
_ZOOMED_GAP = 0.2  # of the depth, between the probe and the picture
_LEAST_FLOW = 0.004  # of the sector; an orientation mark is smaller
_FAN_OVERRUN, _PICTURE_OVERRUN = 1.01, 1.1  # of the region; a picture with no fan may take in what is beside it
_LIT = 24
_SAME_PICTURE = 0.8  # of the lit pixels are equal
_KEPT_PIXELS = 30_000_000  # about two seconds of a usual screen


class Clip:
    header: Header
    sector: Sector
    shows_flow: bool  # colour flow hides part of the heart in a frame that has been read

    def __init__(self, header: Header, decode: Decoder) -> None:
        if header.frames == 1:
            decode = _array_decoder(next(decode([0]))[None])
        self._decode = decode
        self.sector, samples = _sector_and_samples(header, decode)
        self._cover = Cover.of(self.sector.marks)
        [self._box] = ndimage.find_objects(self.sector.mask.view(np.uint8))
        self._thumbnails: dict[int, np.ndarray] = {}
        self._kept: dict[int, GreyFrame] = {}
        self._most_kept = 0
        self.shows_flow = any(_has_flow(sample, self.sector) for sample in samples)
        self.header = _without_stale_spacing(header, self.sector, np.max([sample.grey for sample in samples], axis=0))

    def keeping_frames(self) -> "Clip":
        """A copy that holds on to the first frames it decodes, for work that goes over them several times."""
        clip = copy(self)
        clip._kept, clip._thumbnails = {}, dict(self._thumbnails)
        clip._most_kept = _KEPT_PIXELS // self.sector.mask.size
        return clip

    def frames(self, indices: Sequence[int] | None = None) -> Iterator[np.ndarray]:
        """uint8 grey frames for ascending indices: 0 outside the sector, and at least 1 inside it."""
        wanted = checked_indices(self.header, indices)
        return (self._noted(index, frame) for index, frame in zip(wanted, self._grey_frames(wanted), strict=True))

    def steady_stretch(self, count: int) -> SteadyStretch:
        """Within the first `count` frames. Those that `frames` has given are not decoded again."""
        for _ in self.frames([index for index in range(count) if index not in self._thumbnails]):
            pass
        x, y = (
            (at - side.start) / (side.stop - side.start)
            for at, side in zip(self.sector.origin_px, self._box[::-1], strict=True)
        )
        return SteadyStretch.of([self._thumbnails[index] for index in range(count)], (x, y))

    @property
    def is_zoomed(self) -> bool:
        """Whether the near field is missing, as far as the sector's shape tells."""
        nearest = self._box[0].stop if self.sector.probe_at_bottom else self._box[0].start
        return not self.sector.is_fan or abs(nearest - self.sector.origin_px[1]) > _ZOOMED_GAP * self.sector.depth_px

    def pictures(self, indices: Sequence[int]) -> np.ndarray:
        """Frames to keep or show. Text that comes and goes is painted over too, which takes a look at each."""
        if self.header.frames == 1:
            return np.stack(list(self.frames(indices)))
        frames = list(self._grey_frames(indices))
        marks = self.sector.marks | text_in_any(np.stack([frame.grey for frame in frames]), self.sector.mask)
        coloured = [frame.coloured for frame in frames if frame.coloured is not None]
        if coloured and not self.shows_flow:
            marks |= grow(np.logical_or.reduce(coloured), 1, 1) & self.sector.mask
        cover = Cover.of(marks)
        return np.stack([self._masked(frame.grey, cover) for frame in frames])

    def shows(self, index: int, picture: np.ndarray) -> bool:
        """Whether a stored picture is of this frame, though another release may have masked it a little otherwise."""
        if picture.shape != self.header.shape:
            return False
        frame = next(self.frames([index]))
        lit = (np.minimum(frame, picture) > 0) & (np.maximum(frame, picture) > _LIT)
        return bool(np.count_nonzero(lit & (frame == picture)) > _SAME_PICTURE * np.count_nonzero(lit))

    def _noted(self, index: int, frame: GreyFrame) -> np.ndarray:
        shown = self._masked(frame.grey, self._cover)
        if index not in self._thumbnails:
            self._thumbnails[index] = thumbnail(shown, self._box)
            self.shows_flow = self.shows_flow or _has_flow(frame, self.sector)
        return shown

    def _grey_frames(self, indices: Sequence[int] | None) -> Iterator[GreyFrame]:
        wanted, kept = checked_indices(self.header, indices), dict(self._kept)
        decoded = grey_frames(self._decode, [index for index in wanted if index not in kept], self.header.frames)
        for index in wanted:
            frame = kept.get(index) or next(decoded)
            if len(self._kept) < self._most_kept:
                self._kept[index] = frame
            yield frame

    def _masked(self, grey: np.ndarray, cover: Cover) -> np.ndarray:
        inside = self.sector.mask.view(np.uint8)
        shown = grey * inside
        cover.paint(shown, grey)
        return np.maximum(shown, inside, out=shown)


def open_clip(path: Path | str) -> Clip:
    return Clip(*open_frames(Path(path)))


def clip_from_array(
    frames: np.ndarray, name: str, spacing_mm: Spacing | None = None, times_ms: np.ndarray | None = None
) -> Clip:
    """From (rows, columns) or (frames, rows, columns) of any numeric type, with or without a last axis of RGB(A)."""
    pixels = np.asarray(frames)
    is_colour = pixels.ndim > 2 and pixels.shape[-1] in (3, 4)
    if pixels.ndim - is_colour == 2:
        pixels = pixels[None]
    if pixels.ndim - is_colour != 3 or pixels.dtype.kind not in "buif":
        raise InputError(f"{name} is not a 2D image or a series of them")
    count, rows, columns = pixels.shape[:3]
    check_size(name, count, (rows, columns))
    if spacing_mm is not None and not is_plausible(spacing_mm):
        raise InputError(f"{name} has a spacing that is not plausible for ultrasound")
    times = None if times_ms is None else frame_times(times_ms, count)
    header = Header(Path(name), count, (rows, columns), spacing_mm, times)
    return Clip(header, _array_decoder(pixels[..., :3] if is_colour else pixels))


def _array_decoder(pixels: np.ndarray) -> Decoder:
    return lambda indices: (pixels[index] for index in indices)


def _sector_and_samples(header: Header, decode: Decoder) -> tuple[Sector, list[GreyFrame]]:
    for span in sorted({min(header.frames, OPENING_FRAMES), header.frames}):  # the whole, if the opening is blank
        indices = np.unique(np.linspace(0, span - 1, _SAMPLES).round().astype(int)).tolist()
        samples = [frame for frame in grey_frames(decode, indices, header.frames) if np.ptp(frame.grey) > 0]
        if samples:
            sector = find_sector(np.stack([s.grey for s in samples]), header.pixel_aspect, _always_coloured(samples))
            if sector.mask.any():
                return sector, samples
    raise InputError(f"{header.path.name} is blank: it shows no ultrasound image")


def _has_flow(frame: GreyFrame, sector: Sector) -> bool:
    """Flow comes in patches; letters and traces are thin."""
    if frame.coloured is None:
        return False
    step = max(1, round(sector.depth_px / 150))
    inside = sector.mask[::step, ::step]
    patches = shrink(frame.coloured[::step, ::step] & inside, 1, 1)
    return bool(np.count_nonzero(patches) > _LEAST_FLOW * np.count_nonzero(inside))


def _always_coloured(samples: list[GreyFrame]) -> np.ndarray | None:
    masks = [sample.coloured for sample in samples if sample.coloured is not None]
    return np.logical_and.reduce(masks) if len(masks) == len(samples) else None


def _without_stale_spacing(header: Header, sector: Sector, brightest: np.ndarray) -> Header:
    """An image that was enlarged with its tags left alone has tissue beyond the region that should hold it."""
    if header.region is None or header.refusal:
        return header
    left, top, right, bottom = header.region
    lit = (sector.mask & ~sector.marks & (brightest > _LIT))[::2, ::2]
    tissue = large_shapes(ndimage.uniform_filter(lit.astype(np.float32), 5) > 0.5, 0.1)  # less rulers and legends
    rows, columns = (2 * np.flatnonzero(tissue.any(axis=axis)) for axis in (1, 0))
    if not (rows.size and columns.size):
        return header
    overrun = max((rows[-1] + 1 - top) / (bottom - top), (np.ptp(columns) + 1) / (right - left))
    # A region that was the whole screen may have room to spare, but the probe has moved to the new screen's middle.
    growth, x = header.shape[1] / right, sector.origin_px[0]
    is_grown = left == top == 0 and growth > _FAN_OVERRUN and abs(header.shape[0] - growth * bottom) < 2
    is_grown = is_grown and abs(x - header.shape[1] / 2) < abs(x - right / 2)
    if not is_grown and overrun <= (_FAN_OVERRUN if sector.is_fan else _PICTURE_OVERRUN):
        return header
    warning = (
        f"{header.path.name}: its sector does not fit its ultrasound region, "
        "so it was resized or moved after it was calibrated and its scale is not used"
    )
    return replace(header, spacing_mm=None, warnings=(*header.warnings, warning))
