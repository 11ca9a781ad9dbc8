"""Matches the user's per-file options to the files of the exams."""

import os
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from FocusPoseLib.errors import InputError
from FocusPoseLib.reading.discovery import ExamFiles
from FocusPoseLib.reading.file_options import FileOptions
from FocusPoseLib.reading.table import read_table

__all__ = ["FileOptions", "Options"]

_Parts = tuple[str, ...]


@dataclass(frozen=True)
class _Entry:
    file: str
    options: FileOptions
    from_table: bool
    tail: _Parts  # as written
    whole: _Parts  # taken from the current folder, or from the table's

    @classmethod
    def of(cls, file: str, options: FileOptions, table: Path | None = None) -> "_Entry":
        if "\0" in file:
            raise InputError("a file's name holds a null character")
        written = os.path.normpath(os.path.expanduser(file.replace("\\", "/")))
        whole = os.path.realpath(table.parent / written if table else written)
        return cls(file, options, table is not None, _parts(written), _parts(whole))


class Options:
    """Options by FILE: a path, or the trailing part of one, such as a name inside the exam."""

    def __init__(self, files: Mapping[str, FileOptions] | None = None, table: Path | None = None) -> None:
        rows = read_table(table) if table else {}
        self._entries = [_Entry.of(file, options, table) for file, options in rows.items()]
        self._entries += [_Entry.of(str(file), options) for file, options in (files or {}).items()]
        self._by_name: dict[str, list[_Entry]] = defaultdict(list)
        for entry in self._entries:
            for name in {*entry.tail[-1:], *entry.whole[-1:]}:
                self._by_name[name].append(entry)

    @classmethod
    def from_arguments(
        cls,
        views: Iterable[str] | None = None,
        spacings: Iterable[str] | None = None,
        flips: Iterable[str] | None = None,
        frames: Iterable[str] | None = None,
        table: Path | None = None,
        systoles: Iterable[str] | None = None,
        beats: Iterable[str] | None = None,
    ) -> "Options":
        """From `VIEW=FILE`, `FILE=MM` or `FILE=XxY`, `FILE=lr` and `FILE=N` strings, which win over the table."""
        files: dict[str, FileOptions] = defaultdict(FileOptions)
        for flag, field, form, arguments in (
            ("--view", "view", "VIEW=FILE", views),
            ("--spacing", "spacing_mm", "FILE=MM", spacings),
            ("--flip", "flip", "FILE=lr|ud|both|none", flips),
            ("--frame", "frame", "FILE=N", frames),
            ("--systole", "systole", "FILE=N", systoles),
            ("--beat", "beat", "FILE=N", beats),
        ):
            for argument in arguments or ():
                # A file's name may hold "=", and a value never does.
                file, _, value = argument.partition("=")[::-1] if field == "view" else argument.rpartition("=")
                if not (file and value):
                    raise InputError(f"{flag} takes {form}, not {Path(argument).name!r}")
                try:
                    files[file] = files[file].joined_with(FileOptions.parse(field, value))
                except InputError as error:
                    raise InputError(f"{flag} for {Path(file).name}: {error}") from None
        return cls(files, Path(table) if table else None)

    def for_file(self, path: Path) -> FileOptions:
        """Arguments win over the table, and a longer path over a shorter one."""
        options = FileOptions()
        for entry in sorted(self._matching(path), key=lambda entry: (not entry.from_table, len(entry.tail))):
            options = options.overridden_by(entry.options)
        return options

    def check(self, exams: Sequence[ExamFiles]) -> None:
        """Raises InputError for an entry that is mistyped, or that would give one scale to several exams."""
        matched: dict[_Entry, set[int]] = defaultdict(set)
        for number, exam in enumerate(exams):
            for entry in (entry for file in exam.files for entry in self._matching(file)):
                matched[entry].add(number)
        folders = {_parts(file.parent) for exam in exams for file in exam.files}
        folder_tails = {folder[start:] for folder in folders for start in range(len(folder))}
        table_is_used = any(entry.from_table for entry in matched)
        for entry in self._entries:
            name = Path(*entry.tail[-1:]).name
            if len(matched[entry]) > 1 and entry.options.spacing_mm:
                raise InputError(
                    f"the spacing for {name} fits files in {len(matched[entry])} exams, and scale differs between "
                    f"clips; give each with its folder, as in {exams[min(matched[entry])].root.name}/{name}"
                )
            if len(matched[entry]) > 1 and entry.options.body:
                raise InputError(
                    f"the height, weight or sex for {name} fits {len(matched[entry])} exams; give each with its "
                    "own folder or one of its files"
                )
            if matched[entry]:
                continue
            if not entry.from_table:
                raise InputError(f"{name} is given an option, but no exam has an image at that path")
            # A row for a file that exists is for another run; one for a missing file of these exams is mistyped.
            in_these_exams = entry.tail[:-1] in folder_tails or entry.whole[:-1] in folders
            if in_these_exams and not self._exists(entry, folders):
                raise InputError(f"the table names {name}, but its exam has no such image")
        if not table_is_used and any(entry.from_table and len(entry.tail) == 1 for entry in self._entries):
            raise InputError("no row of the table names an image of these exams")

    def _matching(self, path: Path) -> list[_Entry]:
        """An entry that speaks only of the patient may name a folder above the file."""
        given, real = _parts(os.path.abspath(path)), _parts(os.path.realpath(path))
        above = (entry for up in range(1, min(len(given), len(real))) for entry in self._at(given[:-up], real[:-up]))
        return [*(entry for entry in above if not entry.options.of_image.given), *self._at(given, real)]

    def _at(self, given: _Parts, real: _Parts) -> list[_Entry]:
        entries = dict.fromkeys(entry for name in (given[-1], real[-1]) for entry in self._by_name.get(name, ()))
        return [entry for entry in entries if entry.whole == real or given[-len(entry.tail) :] == entry.tail]

    @staticmethod
    def _exists(entry: _Entry, folders: set[_Parts]) -> bool:
        depth = len(entry.tail) - 1
        beside = [(*folder, entry.tail[-1]) for folder in folders if depth and folder[-depth:] == entry.tail[:-1]]
        return any(os.path.exists(Path(*parts)) for parts in (entry.whole, *beside))


def _parts(path: Path | str) -> _Parts:
    # macOS stores accents decomposed, and keyboards type them composed.
    return Path(unicodedata.normalize("NFC", os.path.normcase(path))).parts
