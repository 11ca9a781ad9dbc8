"""A whole result, edits included, as one zip of JSON and NumPy arrays. Nothing in it is pickled."""

import io
import json
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np

from FocusPoseLib.errors import InputError
from FocusPoseLib.estimation.result import Result
from FocusPoseLib.storage.codecs import MAX_UNPACKED_BYTES, RECORDS
from FocusPoseLib.storage.migrations import results as format_1
from FocusPoseLib.storage.schema import RESULT, SCHEMA_VERSION

INDEX = "index.json"
_DAMAGE = (
    *(OSError, EOFError, zipfile.BadZipFile, zlib.error, NotImplementedError, RuntimeError),  # in the zip
    *(TokenError, SyntaxError, LookupError, TypeError, ValueError, AttributeError),  # in an array or the index
)


class DamagedResultError(InputError):
    pass


class _Members:
    def __init__(self, archive: zipfile.ZipFile):
        self._archive = archive

    def put(self, array: np.ndarray, deflate: bool = True) -> str:
        name = f"{len(self._archive.filelist)}.npy"
        # Measured floats are slow to deflate, and shrink by less than a tenth.
        entry = name if deflate and array.dtype.kind != "f" else zipfile.ZipInfo(name)
        with self._archive.open(entry, "w", force_zip64=True) as member:
            np.save(member, array, allow_pickle=False)
        return name

    def get(self, name: str) -> np.ndarray:
        with self._archive.open(name) as member:
            return np.lib.format.read_array(member, allow_pickle=False)


def pack(result: Result, figures: bool = True) -> bytes:
    """With what it reports, unless `figures` is false."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        stored = RESULT.write(replace(result, saved=result.reported if figures else None), _Members(archive))
        archive.writestr(INDEX, json.dumps({"format": SCHEMA_VERSION, "result": stored}))
    return buffer.getvalue()


@contextmanager
def _opened(source: bytes | Path) -> Iterator[tuple[dict[str, Any], _Members, int]]:
    """The index in today's form, its arrays, and the format that it was saved in."""
    name = "The stored result" if isinstance(source, bytes) else f"{source.parent.name}/{source.name}"
    try:
        with zipfile.ZipFile(io.BytesIO(source) if isinstance(source, bytes) else source) as archive:
            if sum(member.file_size for member in archive.filelist) > MAX_UNPACKED_BYTES:
                raise InputError(f"{name} is over 4 GB unpacked, which no result is")
            index, arrays = json.loads(archive.read(INDEX)), _Members(archive)
            if index["format"] > SCHEMA_VERSION:
                raise InputError(f"{name} was saved by a newer FocusPose (format {index['format']})")
            stored = format_1.upgraded(index["result"], arrays) if index["format"] == 1 else index["result"]
            yield stored, arrays, index["format"]
    except _DAMAGE as error:
        raise DamagedResultError(f"{name} is missing or damaged") from error


def unpack(source: bytes | Path, part: str | None = None) -> Any:
    """The result, or just one of its attributes, such as `edits`, without reading the images."""
    with _opened(source) as (stored, arrays, version):
        if part:
            key, codec = next((key, codec) for key, attribute, codec in RECORDS[Result] if attribute == part)
            return codec.read(stored[key], arrays)
        result = RESULT.read(stored, arrays)
    if version == 1 and isinstance(source, Path):
        return format_1.as_in_folder(result, unpack_old_fit(source), source.parent)
    return result


def unpack_old_fit(source: bytes | Path) -> format_1.OldFit:
    with _opened(source) as (stored, arrays, _):
        return format_1.OldFit.read(stored, arrays)
