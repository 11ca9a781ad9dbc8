"""Opens the heart that a user gives with an exam, and sees that it can be that of every exam."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from FocusPoseLib.anatomy.heart import Heart
from FocusPoseLib.anatomy.mapped_heart import is_mirrored, own_heart
from FocusPoseLib.anatomy.own_heart import OwnHeart
from FocusPoseLib.errors import InputError
from FocusPoseLib.reading.discovery import ExamFiles, find_exams
from FocusPoseLib.reading.formats.kinds import Format, format_by_name
from FocusPoseLib.reading.heart_maps import read_heart_map
from FocusPoseLib.reading.patient_names import patient_of

GivenHeart = Path | str | OwnHeart | None


def read_heart(path: Path) -> Heart:
    label_map = read_heart_map(path)
    try:
        heart = Heart.from_label_map(label_map)
    except InputError as error:
        raise InputError(f"{path.name}: {error}") from error
    if is_mirrored(heart):
        raise InputError(f"{path.name} shows a mirrored heart; check its orientation. Dextrocardia is not supported")
    return heart


def open_heart(given: GivenHeart) -> OwnHeart | None:
    return own_heart(read_heart(Path(given))) if isinstance(given, Path | str) else given


def _is_part_of(file: Path, heart: Path) -> bool:
    return heart == file.resolve() or (heart == file.resolve().parent and format_by_name(file) is Format.VOLUME)


def exams_beside(paths: Sequence[Path | str], heart: GivenHeart) -> list[ExamFiles]:
    """As `find_exams`, but without the heart's own files, which are often kept beside the clips."""
    exams = find_exams(paths)
    if isinstance(heart, Path | str):
        own = Path(heart).resolve()
        exams = [
            replace(exam, files=files)
            for exam in exams
            if (files := tuple(file for file in exam.files if not _is_part_of(file, own)))
        ]
        if not exams:
            raise InputError("There is no exam here besides the heart's own files")
    return exams


def check_one_heart(exams: Sequence[ExamFiles]) -> None:
    patients = set(map(patient_of, exams))
    if len(exams) > 1 and (len(patients) > 1 or None in patients):
        raise InputError(
            f"A heart is one patient's, and these {len(exams)} exams do not all carry the same patient's ID and "
            "name. Run each with its own heart; they may share the output folder"
        )
