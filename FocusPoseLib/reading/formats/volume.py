"""NRRD (Slicer's sequences too), NIfTI and MetaImage. The first two axes longer than one are columns and rows."""

import gzip
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from FocusPoseLib.errors import InputError
from FocusPoseLib.files import itk_name
from FocusPoseLib.reading.header import VOLUME_REFUSAL, Header, frame_times
from FocusPoseLib.reading.limits import (
    DOTS_PER_INCH_DOUBT,
    check_fits_memory,
    cut_short,
    is_dots_per_inch,
    is_plausible,
)

_MS_PER_UNIT = {"s": 1000.0, "ms": 1.0}
_NIFTI_TIME_UNITS = 0b111000  # of xyzt_units


@dataclass(frozen=True)
class _Layout:
    image_axes: list[int]  # ITK's axes that are longer than one
    frames: int
    frames_are_components: bool  # as ITK presents a Slicer sequence


def read_header(path: Path) -> Header:
    reader = _reader(path)
    size, layout = reader.GetSize(), _layout(reader, path.name)
    check_fits_memory(path.name, pixel_bytes(reader))
    across, down = layout.image_axes[:2]
    spacing = (abs(reader.GetSpacing()[across]), abs(reader.GetSpacing()[down]))
    stated = spacing != (1.0, 1.0)  # what writers put when they know no better
    doubt = None if is_plausible(spacing) else "its spacing is not plausible for ultrasound and is not used"
    doubt = DOTS_PER_INCH_DOUBT if is_dots_per_inch(spacing) else doubt
    times = frame_times(_stamps_ms(reader, layout), layout.frames)
    return Header(
        path,
        layout.frames,
        (size[down], size[across]),
        spacing_mm=spacing if stated and not doubt else None,
        times_ms=times,
        refusal=VOLUME_REFUSAL if times is None and _has_slices(reader, layout) else None,
        warnings=(f"{path.name}: {doubt}",) if doubt else (),
    )


def decode(header: Header, indices: Sequence[int]) -> Iterator[np.ndarray]:
    reader = _reader(header.path)
    layout = _layout(reader, header.path.name)
    check_nifti_is_whole(header.path, reader)
    image = reader.Execute()
    pixels = sitk.GetArrayViewFromImage(image).reshape(-1, *header.shape, reader.GetNumberOfComponents())
    if layout.frames_are_components:
        pixels = pixels.swapaxes(0, 3)
    for index in indices:
        # A copy, since the view dies with the image.
        yield pixels[index, :, :, slice(3) if pixels.shape[3] >= 3 else 0].copy()


def _reader(path: Path) -> sitk.ImageFileReader:
    reader = sitk.ImageFileReader()
    reader.SetFileName(itk_name(path))
    reader.ReadImageInformation()
    return reader


def pixel_bytes(reader: sitk.ImageFileReader) -> int:
    value_bytes = sitk.Image([1, 1], reader.GetPixelID()).GetSizeOfPixelComponent()
    return math.prod(reader.GetSize()) * reader.GetNumberOfComponents() * value_bytes


def check_nifti_is_whole(path: Path, reader: sitk.ImageFileReader) -> None:
    """ITK reads a NIfTI file that is cut short without complaint."""
    if not reader.HasMetaDataKey("vox_offset"):
        return
    end = int(float(_text(reader, "vox_offset"))) + math.prod(reader.GetSize()) * int(_text(reader, "bitpix")) // 8
    with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
        file.seek(end - 1)
        if not file.read(1):
            raise cut_short(path.name)


def _layout(reader: sitk.ImageFileReader, name: str) -> _Layout:
    size, components = reader.GetSize(), reader.GetNumberOfComponents()
    axes = [axis for axis, length in enumerate(size) if length > 1]
    listed = components > 4 or (components > 1 and _sequence_values(reader) is not None and len(axes) == 2)
    listed = listed and "color" not in _text(reader, "NRRD_kinds[pixel]")
    if len(axes) + listed not in (2, 3) or len(axes) < 2:
        raise InputError(f"{name} is not a 2D image or a series of them")
    return _Layout(axes, components if listed else math.prod(size[axis] for axis in axes[2:]), listed)


def _has_slices(reader: sitk.ImageFileReader, layout: _Layout) -> bool:
    """A cine's third step is 1, a time or a beam's thickness; a volume's is about the size of its pixels."""
    if layout.image_axes != [0, 1, 2] or _sequence_values(reader) is not None:
        return False
    across, down, step = reader.GetSpacing()[:3]
    return step != 1 and 0.7 * min(across, down) <= step <= 3 * max(across, down)


def _stamps_ms(reader: sitk.ImageFileReader, layout: _Layout) -> np.ndarray:
    values = _sequence_values(reader)
    if values is not None:
        axis = "pixel" if layout.frames_are_components else layout.image_axes[-1]
        unit = _text(reader, f"NRRD_units[{axis}]") or "s"
        if unit not in _MS_PER_UNIT or not all(re.fullmatch(r"-?\d+\.?\d*(e-?\d+)?", value) for value in values):
            return np.empty(0)
        stamps = np.array(values, dtype=float) * _MS_PER_UNIT[unit]
    elif layout.image_axes[2:] == [3] and int(_text(reader, "xyzt_units") or 0) & _NIFTI_TIME_UNITS:
        stamps = np.arange(layout.frames) * 1000 * reader.GetSpacing()[3]  # ITK converts to seconds
    else:
        return np.empty(0)
    is_frame_count = stamps.size > 1 and np.diff(stamps).min() >= 1000  # Slicer's default index is 0, 1, 2 "seconds"
    return np.empty(0) if is_frame_count else stamps


def _sequence_values(reader: sitk.ImageFileReader) -> list[str] | None:
    keys = (key for key in reader.GetMetaDataKeys() if re.fullmatch(r"axis \d index values", key))
    return next((reader.GetMetaData(key).split() for key in keys), None)


def _text(reader: sitk.ImageFileReader, key: str) -> str:
    return reader.GetMetaData(key) if reader.HasMetaDataKey(key) else ""
