"""Folders and files to exams."""

import json
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from FocusPoseLib.errors import InputError
from FocusPoseLib.reading.flat_folders import by_patient
from FocusPoseLib.reading.formats.dicom_layout import read_tags
from FocusPoseLib.reading.formats.dicom_tags import is_document, study_digest
from FocusPoseLib.reading.formats.kinds import Format, format_by_name, format_of, without_ending
from FocusPoseLib.reading.frame_files import cines_in
from FocusPoseLib.reading.naming import view_in_name
from FocusPoseLib.reading.quiet import quietly

_LABEL_MAP = re.compile(r"(_gt|[._-](seg|label|mask))\.(nrrd|nhdr|nii|nii\.gz|mhd|mha|png)$", re.IGNORECASE)
_SYSTEM_FOLDERS = ("__MACOSX", "$RECYCLE.BIN", "System Volume Information", "@eaDir")
_NAMELESS_FOLDERS = ("dicom", "dcm", "images")
_RESERVED_NAME = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?|summary(-\w+-\d+)?\.csv|report\.html", re.IGNORECASE)
_MAX_NAME_BYTES = 200


@dataclass(frozen=True)
class ExamFiles:
    name: str  # safe as one folder name
    root: Path
    files: tuple[Path, ...]

    @property
    def clips(self) -> list[Path]:
        """The files to open: of a cine that has a file for each frame, only the first."""
        return list(_by_first_frame(self.files))

    @property
    def names(self) -> list[str]:
        """Each file's path inside the exam."""
        return [path.relative_to(self.root).as_posix() for path in self.files]


@dataclass(frozen=True)
class _Image:
    path: Path
    study: str | None = None
    damaged: bool = False


def find_exams(paths: Iterable[Path | str]) -> list[ExamFiles]:
    """The exams in each folder, and an exam for each file that is given by itself, in the order of the arguments."""
    given = {Path(os.path.realpath(path)): Path(os.path.abspath(path)) for path in paths}
    exams: dict[tuple[Path, ...], ExamFiles] = {}
    for path in given.values():
        exams |= {exam.files: exam for exam in _exams_at(path)}
    if not exams:
        raise InputError("no exam was given")
    return _uniquely_named(_without_repeats(list(exams.values())))


def _exams_at(path: Path) -> list[ExamFiles]:
    if not os.path.exists(path):
        raise InputError(f"{path.name} does not exist")
    if not path.is_dir():
        if path.name.upper() == "DICOMDIR":
            return _exams_at(path.parent)
        if not path.is_file() or _identify(path) is None:
            raise InputError(f"{path.name} is not a DICOM image, video, picture, NRRD, NIfTI or MetaImage file")
        return [ExamFiles(without_ending(path.name), path.parent, tuple(cines_in(path.parent).get(path, [path])))]
    labels = _grouped([image for file in _walk(path, set()) if (image := _identify(file))], path)
    groups = sorted(labels)
    if not groups:
        hint = "is a FocusPose result, not an exam" if _is_output(path) else "holds no DICOM images, video or pictures"
        raise InputError(f"{path.name} {hint}")
    exams_under: dict[Path, int] = defaultdict(int)
    for files in groups:
        for folder in {folder for file in files for folder in file.parents if folder.is_relative_to(path)}:
            exams_under[folder] += 1
    roots = [_root_of(files, exams_under) for files in groups]
    return [
        ExamFiles("-".join(filter(None, (root.name, labels[files]))), root, files)
        for root, files in zip(roots, groups, strict=True)
    ]


def _walk(folder: Path, visited: set[Path]) -> Iterator[Path]:
    if folder.resolve() in visited or _is_output(folder):
        return
    visited.add(folder.resolve())
    try:
        entries = sorted(folder.iterdir(), key=lambda entry: (entry.is_symlink(), entry))
    except OSError as error:
        raise InputError(f"the folder {folder.name} cannot be opened: {error.strerror}") from None
    for entry in entries:
        if entry.name.startswith(".") or entry.name in _SYSTEM_FOLDERS:
            continue
        if entry.is_dir():
            yield from _walk(entry, visited)
        elif (entry.is_file() or not entry.exists()) and not _LABEL_MAP.search(entry.name):
            yield entry  # a broken link too, so that it is reported


def _is_output(folder: Path) -> bool:
    try:
        if (folder / "evidence.zip").exists():  # even while it is being written, or its result.json is damaged
            return True
        result = json.loads((folder / "result.json").read_bytes())
    except (OSError, ValueError):
        return False
    return isinstance(result, dict) and "format" in result


def _identify(path: Path) -> _Image | None:
    try:
        kind = format_of(path)
    except OSError:
        return _Image(path, damaged=True) if format_by_name(path) else None
    if kind is not Format.DICOM:
        return _Image(path) if kind else None
    try:
        with path.open("rb") as file, quietly():
            tags = read_tags(file)
            if is_document(tags):
                return None
            # A header that is cut short may hold half of an identity.
            return _Image(path, study_digest(tags, path)) if "Rows" in tags else _Image(path, damaged=True)
    except Exception:  # read_header names the file later
        return _Image(path, damaged=True)


def _grouped(images: list[_Image], top: Path) -> dict[tuple[Path, ...], str]:
    """By study. A file with no identity joins its folder's study if there is just one, or else its folder's like.
    Each group comes with what tells it from the other patients in its folder, if the file names do."""
    groups: dict[str | Path, list[Path]] = defaultdict(list)
    studies_in: dict[Path, set[str]] = defaultdict(set)
    for image in images:
        if image.study:
            groups[image.study].append(image.path)
            studies_in[image.path.parent].add(image.study)
    for image in images:
        if not image.study:
            folder = image.path.parent
            studies = studies_in.get(folder, set())
            if image.damaged and not studies:  # it gives no pixels, so it can safely be reported with its neighbours
                studies = {s for other, found in studies_in.items() if other.parent == folder.parent for s in found}
                studies = {s for s in studies if _common_folder(groups[s]) == folder.parent and len(studies) == 1}
            groups[next(iter(studies)) if len(studies) == 1 else folder].append(image.path)
    for key in [key for key in groups if isinstance(key, Path) and key != top]:
        if view_in_name(key.name) and len(_by_first_frame(groups[key])) == 1 < len(groups[key]):
            groups[key.parent] += groups.pop(key)  # a folder of frames is a clip of the exam above it
    labels = {}
    for group, files in groups.items():
        clips = _by_first_frame(files) if isinstance(group, Path) else {files[0]: files}
        for label, firsts in by_patient(list(clips)).items():
            labels[tuple(sorted(file for first in firsts for file in clips[first]))] = label
    return labels


def _by_first_frame(files: Sequence[Path]) -> dict[Path, list[Path]]:
    present = set(files)
    found = (cine for folder in {file.parent for file in files} for cine in cines_in(folder).items())
    cines = {first: frames for first, frames in found if present.issuperset(frames)}
    later = {frame for frames in cines.values() for frame in frames[1:]}
    return {file: cines.get(file, [file]) for file in files if file not in later}


def _common_folder(files: Iterable[Path]) -> Path:
    return Path(os.path.commonpath([file.parent for file in files]))


def _root_of(files: tuple[Path, ...], exams_under: dict[Path, int]) -> Path:
    """The files' folder, or the export that it is part of when that holds no other exam."""
    root = _common_folder(files)
    for parent in root.parents:
        if exams_under.get(parent) != 1:
            break
        if (parent / "DICOMDIR").exists() or (parent == root.parent and root.name.lower() in _NAMELESS_FOLDERS):
            root = parent
    return root


def _without_repeats(exams: list[ExamFiles]) -> list[ExamFiles]:
    """When one argument lies inside another, the larger exam stands."""
    size_of_largest: dict[Path, int] = defaultdict(int)
    for exam in exams:
        for file in exam.files:
            size_of_largest[file] = max(size_of_largest[file], len(exam.files))
    return [exam for exam in exams if any(size_of_largest[file] == len(exam.files) for file in exam.files)]


def _uniquely_named(exams: list[ExamFiles]) -> list[ExamFiles]:
    """Exams that share a name are numbered in the order of their paths, whatever the order of the arguments."""
    wanted = {exam.files: _safe_name(exam.name) for exam in exams}
    plain = {name.casefold() for name in wanted.values()}
    names: dict[tuple[Path, ...], str] = {}
    taken: set[str] = set()
    for files in sorted(wanted):
        name, number = wanted[files], 1
        while name.casefold() in taken or (number > 1 and name.casefold() in plain):
            number += 1
            name = f"{wanted[files]}-{number}"
        names[files] = name
        taken.add(name.casefold())
    return [ExamFiles(names[exam.files], exam.root, exam.files) for exam in exams]


def _safe_name(name: str) -> str:
    name = name.encode(errors="replace")[:_MAX_NAME_BYTES].decode(errors="ignore")
    name = re.sub(r'[\x00-\x1f<>:"/\\|?*]', "_", name).strip(" .") or "exam"
    return f"_{name}" if _RESERVED_NAME.fullmatch(name) else name
