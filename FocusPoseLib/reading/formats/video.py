"""Video files, and video streams inside DICOM."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from FocusPoseLib.errors import InputError, MissingDecoder
from FocusPoseLib.reading.header import Header, Turn, frame_times
from FocusPoseLib.reading.limits import MAX_FRAMES, check_size, cut_short

# FFmpeg goes by content, and would otherwise follow a playlist to other files.
_CONTAINERS = "mov,avi,gif,matroska,asf,mpeg,mpegts,mpegvideo,h264,hevc"
_EXACT_SEEKING = ("mov", "matroska")


def read_header(path: Path) -> Header:
    with path.open("rb") as file, _opened(file, path.name) as (container, stream):
        shape = (stream.codec_context.height, stream.codec_context.width)
        stamps, keys, packets = [], set(), 0
        # The packets give the true count and times without decoding; a container's own figures are often missing.
        for packet in islice((packet for packet in container.demux(stream) if packet.size), MAX_FRAMES + 1):
            if packet.is_corrupt:
                raise cut_short(path.name)
            packets += 1
            if not packet.is_discard:
                stamps.append(packet.dts if packet.pts is None or container.format.name == "avi" else packet.pts)
                if packet.is_keyframe:
                    keys.add(stamps[-1])
        check_size(path.name, packets, shape)
        family = container.format.name.split(",")[0]
        if family == "mov" and packets < stream.frames:
            raise cut_short(path.name)
        ordered = [] if None in stamps else sorted(stamps)
        times = frame_times(np.array(ordered) * float(1000 * stream.time_base), len(stamps))
        seekable = family in _EXACT_SEEKING and times is not None
        if times is None and stream.average_rate:
            times = frame_times(np.arange(len(stamps)) * float(1000 / stream.average_rate), len(stamps))
        aspect = float(1 / stream.sample_aspect_ratio) if stream.sample_aspect_ratio else None
        turn = _turn(file, path.name) if family in _EXACT_SEEKING else None
        if turn and turn.transposed:
            shape, aspect = shape[::-1], aspect and 1 / aspect
        return Header(
            path,
            len(stamps),
            shape,
            turn=turn,
            times_ms=times,
            stated_aspect=aspect,
            seek_points=tuple((index, stamp) for index, stamp in enumerate(ordered) if seekable and stamp in keys),
        )


def count_frames(file: BinaryIO, name: str) -> int:
    with _opened(file, name) as (container, stream):
        return sum(1 for packet in container.demux(stream) if packet.size and not packet.is_discard)


def _turn(file: BinaryIO, name: str) -> Turn | None:
    """Phones store video as the sensor saw it, with a display matrix. PyAV gives that only with a decoded frame."""
    file.seek(0)
    with _opened(file, name) as (container, stream):
        matrix = next(container.decode(stream)).side_data.get("DISPLAYMATRIX")
    if matrix is None:
        return None
    (x_to_x, x_to_y), (y_to_x, y_to_y) = np.frombuffer(matrix, np.int32).reshape(3, 3)[:2, :2].tolist()
    transposed = abs(x_to_y) > abs(x_to_x)
    across, down = (y_to_x, x_to_y) if transposed else (x_to_x, y_to_y)
    return Turn(transposed, -1 if across < 0 else 1, -1 if down < 0 else 1)


def decode(header: Header, indices: Sequence[int]) -> Iterator[np.ndarray]:
    with header.path.open("rb") as file:
        yield from decode_stream(file, header, indices)


def decode_stream(file: BinaryIO, header: Header, indices: Sequence[int]) -> Iterator[np.ndarray]:
    with _opened(file, header.path.name) as (container, stream):
        check_size(header.path.name, 1, (stream.codec_context.height, stream.codec_context.width))
        frames, position, frame = container.decode(stream), 0, None
        for index in indices:
            keys_before = bisect_right(header.seek_points, index, key=lambda point: point[0])
            if keys_before and header.seek_points[keys_before - 1][0] > position:
                position, stamp = header.seek_points[keys_before - 1]
                frames = _decode_from(container, stream, stamp)
            if index >= position:
                frame, position = next(islice(frames, index - position, None), None), index + 1
            if frame is None:
                raise cut_short(header.path.name)
            pixels = frame.to_ndarray(format="gray" if frame.format.name == "gray" else "rgb24")
            yield np.ascontiguousarray(header.turn.of(pixels)) if header.turn else pixels


def _decode_from(container: Any, stream: Any, stamp: int) -> Iterator[Any]:
    container.seek(stamp, stream=stream)
    return (frame for frame in container.decode(stream) if frame.pts >= stamp)


@contextmanager
def _opened(file: BinaryIO, name: str) -> Iterator[tuple[Any, Any]]:
    try:
        import av
    except ImportError:
        raise MissingDecoder(f"{name} is a video, and reading video needs the Python package av", "av") from None
    with av.open(file, "r", container_options={"format_whitelist": _CONTAINERS}) as container:
        if not container.streams.video:
            raise InputError(f"{name} holds no video")
        yield container, container.streams.video[0]
