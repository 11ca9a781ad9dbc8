"""Finds the pictures of each exam for the page, and says how the page is to reach them."""

import base64
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import quote

from FocusPoseLib.errors import InputError
from FocusPoseLib.storage.mending import mend_pictures
from FocusPoseLib.storage.picture import BEAT, KEY_FRAMES, PICTURE, PLANES

MOST_INSIDE_BYTES = 30 * 2**20  # a larger page is slow to open, and to write again after each review
MOST_REDRAWN = 20  # exams at a time, so that a large cohort from an earlier release does not hold up a save
_KINDS = {".jpg": ("image/jpeg", b"\xff\xd9"), ".png": ("image/png", b"IEND\xaeB`\x82")}  # and how such a file ends


def _size_if_whole(path: Path) -> int:
    ending = _KINDS[path.suffix][1]
    with suppress(OSError), path.open("rb") as file:
        size = file.seek(-len(ending), os.SEEK_END) + len(ending)
        return size if file.read() == ending else 0
    return 0


def _whole_pictures(folder: Path, names: Sequence[str]) -> dict[str, int]:
    return {name: size for name in names if (size := _size_if_whole(folder / name))}


def _names(report: Mapping[str, Any]) -> list[str]:
    views = report["views"]
    beats = [BEAT.format(clip) for clip, entry in views.items() if entry["systole_frame"] is not None]
    return [*map(KEY_FRAMES.format, views), *beats, *[PLANES] * any(entry["ijk_to_ras"] for entry in views.values())]


class PagePictures:
    """Every exam is added before any address is asked for, since it is their total that decides."""

    def __init__(self) -> None:
        self._sizes: dict[Path, dict[str, int]] = {}
        self._redrawn = 0

    def add(self, folder: Path, report: Mapping[str, Any]) -> None:
        """Pictures that are missing or damaged are drawn again. Failing that, the overview stands in for them."""
        names = _names(report)
        sizes = _whole_pictures(folder, names)
        if len(sizes) < len(names) and self._redrawn < MOST_REDRAWN:
            with suppress(InputError, OSError):
                mend_pictures(folder)
                self._redrawn += 1
            sizes = _whole_pictures(folder, names)
        self._sizes[folder] = sizes if len(sizes) == len(names) else _whole_pictures(folder, [PICTURE])

    @cached_property
    def are_inside(self) -> bool:
        return sum(sum(sizes.values()) for sizes in self._sizes.values()) <= MOST_INSIDE_BYTES

    def addresses(self, folder: Path) -> dict[str, str]:
        """By the names of the files."""
        addresses = {}
        for name in self._sizes[folder]:
            addresses[name] = f"{quote(os.fsencode(folder.name))}/{quote(name)}"
            if self.are_inside:
                with suppress(OSError):  # another process is saving this exam
                    content = base64.b64encode((folder / name).read_bytes()).decode()
                    addresses[name] = f"data:{_KINDS[Path(name).suffix][0]};base64,{content}"
        return addresses
