"""DICOM stills and cines."""

from collections.abc import Iterator, Sequence
from io import BytesIO
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from PIL import Image, ImageFile
from pydicom import Dataset, encaps, uid
from pydicom.pixels import apply_color_lut, get_decoder, iter_pixels

from FocusPoseLib.errors import InputError, MissingDecoder
from FocusPoseLib.reading.formats import dicom_tags, video
from FocusPoseLib.reading.formats.colour_models import is_converted_twice, rgb_of_ybr
from FocusPoseLib.reading.formats.dicom_layout import (
    frame_bytes,
    read_tags,
    stated_frames,
    stored_frames,
    tags_and_pixels,
    video_stream,
)
from FocusPoseLib.reading.formats.grey import pixels_of
from FocusPoseLib.reading.header import Header
from FocusPoseLib.reading.limits import check_size

_LOSSLESS_JPEG = (uid.JPEGLossless, uid.JPEGLosslessSV1)


def read_header(path: Path) -> Header:
    with path.open("rb") as file:
        tags, pixels = tags_and_pixels(file)
        if dicom_tags.is_document(tags):
            raise InputError(f"{path.name} is a DICOM file with no image in it")
        shape = (int(tags.Rows), int(tags.Columns))
        check_size(path.name, stated_frames(tags), shape)
        _check_decodable(path.name, tags)
        frames = stored_frames(path.name, tags, pixels, path.stat().st_size)
    calibration = dicom_tags.calibration(tags)
    return Header(
        path,
        frames,
        shape,
        spacing_mm=calibration.spacing_mm,
        times_ms=dicom_tags.times_ms(tags, frames),
        r_waves_ms=dicom_tags.r_waves_ms(tags),
        study=dicom_tags.study_digest(tags, path),
        refusal=dicom_tags.refusal(tags),
        warnings=(f"{path.name}: {calibration.warning}",) if calibration.warning else (),
        stated_aspect=dicom_tags.stated_aspect(tags),
        region=calibration.region,
    )


def decode(header: Header, indices: Sequence[int]) -> Iterator[np.ndarray]:
    with header.path.open("rb") as file:
        for index, pixels in zip(indices, _frames(file, header, indices), strict=False):
            if is_converted_twice(pixels):  # RGB that is tagged as YBR
                with header.path.open("rb") as again:
                    pixels = next(_frames(again, header, [index], as_stored=True))
            yield pixels


def _frames(file: BinaryIO, header: Header, indices: Sequence[int], as_stored: bool = False) -> Iterator[np.ndarray]:
    tags = read_tags(file)
    syntax, colour_model = tags.file_meta.TransferSyntaxUID, tags.PhotometricInterpretation
    if syntax in uid.MPEGTransferSyntaxes:
        return video.decode_stream(video_stream(file), header, indices)
    if syntax == uid.JPEGBaseline8Bit and colour_model.startswith(("YBR", "MONOCHROME2")):
        # What most scanners export. Pillow alone is several times faster than pydicom's plug-in and conversion.
        return map(_stored_channels if as_stored else pixels_of, _jpeg_frames(file, header, indices))
    if _is_lossless_jpeg_of_bytes(tags):
        frames = map(_stored_channels, _jpeg_frames(file, header, indices))
        return _as_displayed(
            map(rgb_of_ybr, frames) if colour_model.startswith("YBR") and not as_stored else frames, tags
        )
    source: Dataset | Path = header.path
    if syntax.is_deflated:  # which cannot be read a frame at a time
        size = header.frames * frame_bytes(tags)
        source, pixels = tags_and_pixels(file, size)
        source.add_new("PixelData", "OB", pixels.read(size))
    options: dict[str, Any] = {"transfer_syntax_uid": syntax, "number_of_frames": header.frames}
    return _as_displayed(iter_pixels(source, indices=indices, raw=as_stored, **options), tags)


def _jpeg_frames(file: BinaryIO, header: Header, indices: Sequence[int]) -> Iterator[ImageFile.ImageFile]:
    for index in indices:
        yield Image.open(BytesIO(encaps.get_frame(file, index, number_of_frames=header.frames)), formats=["JPEG"])


def _is_lossless_jpeg_of_bytes(tags: Dataset) -> bool:
    """Pillow decodes these, though pydicom does not ask it to."""
    return tags.file_meta.TransferSyntaxUID in _LOSSLESS_JPEG and tags.BitsAllocated == 8


def _stored_channels(picture: ImageFile.ImageFile) -> np.ndarray:
    if picture.mode == "RGB":
        # Only the tags say what the channels hold. libjpeg would guess, and refuses to convert a lossless picture.
        picture.tile = [picture.tile[0]._replace(args=("RGB", "RGB"))]
    return np.array(picture)


def _as_displayed(frames: Iterator[np.ndarray], tags: Dataset) -> Iterator[np.ndarray]:
    """pydicom has already turned YBR into RGB; palettes and inverted grey are left to its caller."""
    if tags.PhotometricInterpretation == "PALETTE COLOR":
        palette = apply_color_lut(np.arange(2**tags.BitsAllocated, dtype=f"uint{tags.BitsAllocated}"), tags)[:, :3]
        palette = (palette >> 8 if palette.max() > 255 else palette).astype(np.uint8)
        return (palette.take(frame, axis=0) for frame in frames)
    if tags.PhotometricInterpretation == "MONOCHROME1":
        white = 2 ** (tags.BitsStored - tags.PixelRepresentation) - 1
        return (white - frame for frame in frames)
    return frames


def _check_decodable(name: str, tags: Dataset) -> None:
    syntax = tags.file_meta.TransferSyntaxUID
    if syntax in uid.MPEGTransferSyntaxes or _is_lossless_jpeg_of_bytes(tags):
        return
    try:
        decoder = get_decoder(syntax)
    except NotImplementedError:
        raise InputError(f"{name} uses a DICOM transfer syntax that cannot be decoded; export it again") from None
    is_too_deep = syntax == uid.JPEGExtended12Bit and tags.BitsStored > 8 and decoder.available_plugins == ("pillow",)
    if decoder.is_available and not is_too_deep:
        return
    if syntax in uid.JPEGLSTransferSyntaxes:
        raise MissingDecoder(f"{name} is JPEG-LS, which needs the Python package pyjpegls", "pyjpegls")
    if syntax in uid.JPEGTransferSyntaxes:
        needs = "the Python packages pylibjpeg and pylibjpeg-libjpeg (GPL-3.0)"
        raise MissingDecoder(
            f"{name} is JPEG of more than 8 bits, which needs {needs}", "pylibjpeg", "pylibjpeg-libjpeg"
        )
    needs = "the Python packages pylibjpeg and pylibjpeg-openjpeg"
    raise MissingDecoder(f"{name} is {syntax.name}, which needs {needs}", "pylibjpeg", "pylibjpeg-openjpeg")
