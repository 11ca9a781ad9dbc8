"""Makes a result's damaged or missing files again from its archive."""

import json
import zlib
from collections.abc import Mapping
from pathlib import Path

from PIL import Image

from FocusPoseLib.estimation.result import Result
from FocusPoseLib.storage.folder import (
    REPORT,
    Writer,
    derived_files,
    load_result,
    picture_files,
    save_result,
    saving,
    write_report,
)
from FocusPoseLib.storage.report import report

# These are the same in every release's report of one saved result.
_LASTING = ("verdict", "doubt", "reviewed", "corrected", "warnings", "measurements", "intervals", "passed_over")


def _is_readable(path: Path) -> bool:
    """A file that opens is left alone even if it differs, since a person may have changed it."""
    try:
        if path.suffix in (".png", ".jpg"):
            with Image.open(path) as picture:
                return picture.load() is not None
        if path.suffix == ".ply":
            header, _, body = path.read_bytes().partition(b"end_header\n")
            vertices, faces = (int(part.split()[1]) for part in header.split(b"\nelement ")[1:3])
            return len(body) >= 12 * vertices + 13 * faces
        header, _, body = path.read_bytes().partition(b"\n\n")
        return header.startswith(b"NRRD") and bool(zlib.decompress(body, 31) if b"encoding: gz" in header else body)
    except (OSError, ValueError, IndexError, SyntaxError, zlib.error):
        return False


def _has_report(result: Result, folder: Path) -> bool:
    try:
        written, expected = json.loads((folder / REPORT).read_bytes()), report(result)
        return all(written[key] == expected[key] for key in _LASTING) and list(written["views"]) == list(result.views)
    except (OSError, ValueError, LookupError, TypeError):
        return False


def _mend(files: Mapping[str, Writer | None], folder: Path) -> None:
    for name, write in files.items():
        if write and not _is_readable(folder / name):
            write(folder / name)


def mend_pictures(folder: Path) -> None:
    with saving(folder):
        _mend(picture_files(load_result(folder)), folder)


def mend_result(result: Result, folder: Path) -> None:
    """`result` is the one that was opened from `folder`."""
    with saving(folder):
        if result.saved is None or not (folder / REPORT).exists():  # a save was cut short, so any file may be stale
            save_result(result, folder)
            return
        _mend(derived_files(result), folder)
        if not _has_report(result, folder):
            write_report(result, folder)
