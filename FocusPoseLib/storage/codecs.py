"""The parts that the schema is built from. Each turns a value into JSON and back; arrays go to a store of their own."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

MAX_UNPACKED_BYTES = 4 * 2**30  # far above any result, so that a zip bomb is refused


class Arrays(Protocol):
    def put(self, array: np.ndarray, deflate: bool = True) -> str: ...
    def get(self, name: str) -> np.ndarray: ...


@dataclass(frozen=True)
class Codec:
    write: Callable[[Any, Arrays], Any]
    read: Callable[[Any, Arrays], Any]


def _scalar(kind: type) -> Codec:
    return Codec(lambda value, _: kind(value), lambda stored, _: kind(stored))


TEXT, WHOLE, NUMBER, FLAG = _scalar(str), _scalar(int), _scalar(float), _scalar(bool)
ARRAY = Codec(lambda array, arrays: arrays.put(array), lambda name, arrays: arrays.get(name))
POINTS = Codec(lambda array, _: np.asarray(array, float).tolist(), lambda stored, _: np.array(stored, float))
# For what is JSON already, under the documented names of result.json.
AS_IS = Codec(lambda value, _: value, lambda stored, _: stored)


def _write_frames(frames: np.ndarray, arrays: Arrays) -> dict[str, str]:
    """Only the pixels inside the sector, and as they are: deflating speckle gains little more, and would take most of
    the time of a save."""
    sector = frames.max(axis=0) > 0
    pixels = np.stack([frame[sector] for frame in frames])
    return {"sector": arrays.put(sector), "pixels": arrays.put(pixels, deflate=False)}


def _read_frames(stored: str | dict[str, str], arrays: Arrays) -> np.ndarray:
    if isinstance(stored, str):  # formats 1 and 2 hold whole frames
        return arrays.get(stored)
    sector, pixels = arrays.get(stored["sector"]), arrays.get(stored["pixels"])
    if len(pixels) * sector.size > MAX_UNPACKED_BYTES:
        raise ValueError("no clip is this large")
    frames = np.zeros((len(pixels), *sector.shape), pixels.dtype)
    for frame, inside in zip(frames, pixels, strict=True):
        frame[sector] = inside
    return frames


MASKED_FRAMES = Codec(_write_frames, _read_frames)


def stepped(steps_per_unit: int) -> Codec:
    """For a series of arrays that change little: whole steps from each to the next, which deflate well."""
    return Codec(
        lambda series, arrays: arrays.put(
            np.diff(np.rint(series * steps_per_unit), axis=0, prepend=0).astype(np.int32)
        ),
        lambda name, arrays: (arrays.get(name).cumsum(axis=0) / steps_per_unit).astype(np.float32),
    )


def optional(codec: Codec) -> Codec:
    return Codec(
        lambda value, arrays: None if value is None else codec.write(value, arrays),
        lambda stored, arrays: None if stored is None else codec.read(stored, arrays),
    )


def list_of(codec: Codec) -> Codec:
    return Codec(
        lambda values, arrays: [codec.write(value, arrays) for value in values],
        lambda stored, arrays: tuple(codec.read(item, arrays) for item in stored),
    )


def by_name(codec: Codec) -> Codec:
    return Codec(
        lambda values, arrays: {name: codec.write(value, arrays) for name, value in values.items()},
        lambda stored, arrays: {name: codec.read(item, arrays) for name, item in stored.items()},
    )


def by_key(key: Codec, codec: Codec) -> Codec:
    """As a list of [key, value], for keys that are not text."""
    return Codec(
        lambda values, arrays: [[key.write(at, arrays), codec.write(value, arrays)] for at, value in values.items()],
        lambda stored, arrays: {key.read(at, arrays): codec.read(item, arrays) for at, item in stored},
    )


Row = tuple[str, str, Codec]  # the stored key, the attribute that holds it in the code, and how it is stored
RECORDS: dict[type, tuple[Row, ...]] = {}


def record(kind: type, *rows: Row) -> Codec:
    """A key that is absent leaves its attribute at the default, so adding an optional one needs no migration."""
    RECORDS[kind] = rows
    return Codec(
        lambda value, arrays: {key: codec.write(getattr(value, name), arrays) for key, name, codec in rows},
        lambda stored, arrays: kind(
            **{name: codec.read(stored[key], arrays) for key, name, codec in rows if key in stored}
        ),
    )
