"""Any supported file to a header and grey frames, or to one line that says why not."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path
from types import ModuleType

import numpy as np

from FocusPoseLib.errors import InputError
from FocusPoseLib.reading.formats import dicom, picture, video, volume
from FocusPoseLib.reading.formats.colour_models import is_converted_twice, is_unconverted_ybr, rgb_of_ybr
from FocusPoseLib.reading.formats.grey import Decoder, grey_frames
from FocusPoseLib.reading.formats.kinds import Format, format_of
from FocusPoseLib.reading.header import Header
from FocusPoseLib.reading.limits import check_size
from FocusPoseLib.reading.quiet import quietly

_READERS = {Format.DICOM: dicom, Format.VIDEO: video, Format.PICTURE: picture, Format.VOLUME: volume}


def read_header(path: Path | str) -> Header:
    """Decodes no pixels. Raises InputError for a file that is missing, damaged, not an image or beyond the limits."""
    path = Path(path)
    with _plain_errors(path):
        header: Header = _reader_for(path).read_header(path)
    check_size(path.name, header.frames, header.shape)
    return header


def read_frames(header: Header, indices: Sequence[int] | None = None) -> Iterator[np.ndarray]:
    """Streams uint8 grey frames on the file's own pixel grid, for ascending indices or else for all."""
    return (frame.grey for frame in grey_frames(decoder_for(header), checked_indices(header, indices), header.frames))


def decoder_for(header: Header) -> Decoder:
    def decode(indices: Sequence[int]) -> Iterator[np.ndarray]:
        with _plain_errors(header.path):
            frames = _reader_for(header.path).decode(header, indices)
        for _ in indices:
            with _plain_errors(header.path):
                pixels = next(frames)
            if pixels.shape[:2] != header.shape:
                raise InputError(f"{header.path.name} has a frame that is not the size that its header states")
            if is_converted_twice(pixels):
                raise InputError(
                    f"{header.path.name} is green and pink: its RGB pixels were taken for YBR when it was saved; "
                    "export it again"
                )
            yield rgb_of_ybr(pixels) if is_unconverted_ybr(pixels) else pixels

    return decode


def checked_indices(header: Header, indices: Sequence[int] | None) -> list[int]:
    wanted = list(range(header.frames)) if indices is None else [int(index) for index in indices]
    if any(later < earlier for earlier, later in pairwise(wanted)):
        raise ValueError("frame indices must ascend")
    for index in wanted:
        if not 0 <= index < header.frames:
            raise InputError(f"{header.path.name} has no frame {index}; its frames are 0 to {header.frames - 1}")
    return wanted


def _reader_for(path: Path) -> ModuleType:
    if not path.is_file():
        raise InputError(f"{path.name} is not a file" if path.exists() else f"{path.name} does not exist")
    kind = format_of(path)
    if kind is None:
        raise InputError(f"{path.name} is not DICOM, video, a picture, NRRD, NIfTI or MetaImage")
    return _READERS[kind]


@contextmanager
def _plain_errors(path: Path) -> Iterator[None]:
    """Decoders fail in many ways on a damaged file, in words that quote its folder or tags: none are passed on."""
    try:
        with quietly():
            yield
    except (InputError, MemoryError):
        raise
    except PermissionError:
        raise InputError(f"{path.name} cannot be opened: permission denied") from None
    except Exception as error:
        raise InputError(f"{path.name} cannot be read: it is damaged, cut short or not what its name says") from error
