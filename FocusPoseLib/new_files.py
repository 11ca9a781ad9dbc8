"""Writing a set of files into a user's folder: all or none, and never over one that is there."""

import os
import shutil
import uuid
from collections.abc import Callable, Mapping
from pathlib import Path

from FocusPoseLib.errors import InputError

Writer = Callable[[Path], object]
Writers = Mapping[str, Writer]  # by the file's path inside the folder


def _require_free(paths: list[Path], folder: Path) -> None:
    if taken := [path for path in paths if os.path.lexists(path)]:
        raise InputError(
            f"{folder.name} already holds {taken[0].relative_to(folder).as_posix()}, so nothing was written; "
            "choose another folder"
        )


def write_new_files(writers: Writers, folder: Path) -> list[Path]:
    paths, scratch = [folder / name for name in writers], folder / f".partial-{uuid.uuid4().hex[:8]}"
    _require_free(paths, folder)
    try:
        for name, write in writers.items():
            (scratch / name).parent.mkdir(parents=True, exist_ok=True)
            write(scratch / name)
        _require_free(paths, folder)
        for path in paths:
            path.parent.mkdir(exist_ok=True)
        for name in writers:
            (scratch / name).rename(folder / name)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
    return paths
