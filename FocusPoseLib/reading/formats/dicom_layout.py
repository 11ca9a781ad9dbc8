"""Where a DICOM file keeps its tags and its frames, and how many frames it really holds."""

import os
import zlib
from io import BytesIO
from typing import BinaryIO

import pydicom
from pydicom import Dataset, FileMetaDataset, encaps, uid
from pydicom.filereader import read_dataset, read_preamble
from pydicom.pixels.utils import get_expected_length

from FocusPoseLib.reading.formats import video
from FocusPoseLib.reading.limits import check_fits_memory, cut_short
from FocusPoseLib.reading.quiet import quietly

_ITEM_HEADER_BYTES = 8
_MAX_DEFLATED_TAG_BYTES = 16_000_000
_PIXEL_GROUP = 0x7FE0
_FRAME_STARTS = (b"\xff\xd8\xff", b"\xff\x4f\xff")  # JPEG and JPEG-LS; JPEG 2000


def read_tags(file: BinaryIO) -> Dataset:
    """Everything but the pixels."""
    return tags_and_pixels(file)[0]


def tags_and_pixels(file: BinaryIO, pixel_bytes: int = 0) -> tuple[Dataset, BinaryIO]:
    """The tags, and a stream at the start of the pixel data's value. pydicom would inflate a deflated file whole,
    however large it turns out to be, so here it is inflated only as far as `pixel_bytes` ask."""
    with quietly():
        file.seek(0)
        read_preamble(file, force=True)
        meta = FileMetaDataset(read_dataset(file, False, True, stop_when=lambda tag, *_: tag.group != 2))
        if meta.get("TransferSyntaxUID") == uid.DeflatedExplicitVRLittleEndian:
            file = _inflated(file, _MAX_DEFLATED_TAG_BYTES + pixel_bytes)
            tags = read_dataset(file, False, True, stop_when=lambda tag, *_: tag.group >= _PIXEL_GROUP)
            tags.file_meta = meta
        else:
            file.seek(0)
            tags = pydicom.dcmread(file, stop_before_pixels=True, force=True)
    implicit = tags.original_encoding[0]
    if "TransferSyntaxUID" not in tags.file_meta:
        tags.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian if implicit else uid.ExplicitVRLittleEndian
    file.seek(8 if implicit else 12, os.SEEK_CUR)
    return tags, file


def stated_frames(tags: Dataset) -> int:
    return int(tags.get("NumberOfFrames") or 1)


def frame_bytes(tags: Dataset) -> int:
    """Uncompressed."""
    return get_expected_length(tags) // stated_frames(tags)


def stored_frames(name: str, tags: Dataset, pixels: BinaryIO, file_bytes: int) -> int:
    """Anonymisers and converters drop or botch Number of Frames. Raises InputError if fewer than that are stored."""
    syntax, stated = tags.file_meta.TransferSyntaxUID, stated_frames(tags)
    if syntax in uid.UncompressedTransferSyntaxes:
        pixels.seek(-4, os.SEEK_CUR)
        length = int.from_bytes(pixels.read(4), "little" if syntax.is_little_endian else "big")
        # Some writers keep the name YBR_FULL_422 after decompressing, when frames are half as large again.
        is_unpacked = (
            tags.PhotometricInterpretation == "YBR_FULL_422" and length // 3 == stated * tags.Rows * tags.Columns
        )
        frames = stated if is_unpacked else max(stated, length // frame_bytes(tags))
        if syntax.is_deflated:
            check_fits_memory(name, frames * frame_bytes(tags))
        elif pixels.tell() + frames * frame_bytes(tags) > file_bytes:
            raise cut_short(name)
        return frames
    start = pixels.tell()
    encaps.parse_basic_offsets(pixels)
    fragments, offsets = encaps.parse_fragments(pixels)
    is_video = syntax in uid.MPEGTransferSyntaxes
    if fragments < (1 if is_video else stated):
        raise cut_short(name)
    if offsets[-1] + _ITEM_HEADER_BYTES + int.from_bytes(_read_at(pixels, offsets[-1] + 4, 4), "little") > file_bytes:
        raise cut_short(name)
    if is_video:
        check_fits_memory(name, file_bytes)
        pixels.seek(start)
        return max(stated, video.count_frames(video_stream(pixels), name))
    if fragments == stated or syntax == uid.RLELossless:
        return fragments
    return max(stated, sum(_read_at(pixels, offset + _ITEM_HEADER_BYTES, 3) in _FRAME_STARTS for offset in offsets))


def video_stream(pixels: BinaryIO) -> BinaryIO:
    encaps.parse_basic_offsets(pixels)
    return BytesIO(b"".join(encaps.generate_fragments(pixels)))


def _read_at(file: BinaryIO, offset: int, count: int) -> bytes:
    file.seek(offset)
    return file.read(count)


def _inflated(file: BinaryIO, limit: int) -> BinaryIO:
    inflater, inflated = zlib.decompressobj(-zlib.MAX_WBITS), BytesIO()
    while inflated.tell() < limit and not inflater.eof and (chunk := file.read(2**14)):
        inflated.write(inflater.decompress(chunk, limit - inflated.tell()))
    inflated.seek(0)
    return inflated
