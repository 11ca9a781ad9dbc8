"""Finds the files that a result was made from. It holds no identity, so only their content can tell."""

from functools import cache
from pathlib import Path

from pydicom import Dataset

from FocusPoseLib.errors import InputError
from FocusPoseLib.estimation.result import Result
from FocusPoseLib.exports.kinds import NothingToExport
from FocusPoseLib.inference.records import ViewRecord
from FocusPoseLib.reading.clip import Clip
from FocusPoseLib.reading.digests import content_digest
from FocusPoseLib.reading.discovery import ExamFiles, find_exams
from FocusPoseLib.reading.formats.dicom_layout import read_tags
from FocusPoseLib.reading.formats.kinds import Format, format_of
from FocusPoseLib.reading.frame_files import open_frames

_UIDS = ("StudyInstanceUID", "SeriesInstanceUID", "SOPInstanceUID", "SOPClassUID")


def _shows(path: Path, record: ViewRecord) -> bool:
    try:
        header, decode = open_frames(path)
        if (header.frames, header.shape) != (record.frame_count, record.grid.shape):
            return False
        clip = Clip(header, decode)
        return all(clip.shows(frame, record.loop.image_of(frame)) for frame in record.key_frames)
    except InputError:
        return False


def _clip_files(result: Result, paths: list[Path]) -> dict[str, Path]:
    """For each clip, or for none if one is missing. Its name only says which file to try first."""
    found = {}
    for clip, record in result.kept.views.items():
        likely_first = sorted(paths, key=lambda path: path.name != Path(record.file).name)
        if (path := next((path for path in likely_first if _shows(path, record)), None)) is None:
            return {}
        found[clip] = path
    return found


def _tags_to_refer_to(path: Path) -> Dataset | None:
    if format_of(path) is not Format.DICOM:
        return None
    with path.open("rb") as file:
        tags = read_tags(file)
    return tags if all(tags.get(keyword) for keyword in _UIDS) else None


class SourceFolder:
    """Of one exam or of many. Each file is hashed once, however many results are looked for."""

    def __init__(self, path: Path | str) -> None:
        self._name, self._exams = Path(path).absolute().name, find_exams([path])
        self._digest = cache(content_digest)

    def _candidates(self, result: Result, exam: ExamFiles) -> list[Path]:
        if not result.inputs or result.adjusted:  # only `run` keeps digests, and Slicer may have added clips since
            return exam.clips
        return [path for path in exam.files if self._digest(path) in result.inputs]

    def _matches(self, result: Result) -> list[dict[str, Path]]:
        for is_named in (True, False):
            exams = (exam for exam in self._exams if (exam.name == result.name) == is_named)
            if matches := [found for exam in exams if (found := _clip_files(result, self._candidates(result, exam)))]:
                return matches
        raise InputError(
            f"{self._name} does not hold all the files that {result.name} was made from, as they were then"
        )

    def dicom_tags(self, result: Result) -> dict[str, Dataset]:
        """Of each clip that came from a DICOM file. All are of one study."""
        matches = [
            {clip: tags for clip, path in files.items() if (tags := _tags_to_refer_to(path)) is not None}
            for files in self._matches(result)
        ]
        studies = {(tags.StudyInstanceUID, str(tags.get("PatientID"))) for each in matches for tags in each.values()}
        if len(studies) > 1:
            raise InputError(
                f"{self._name} holds the scans of {result.name} under more than one study; give the folder of one"
            )
        if not studies:
            raise NothingToExport("none of its clips is a DICOM file that names its study")
        return max(matches, key=len)
