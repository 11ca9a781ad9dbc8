"""A user's own exams as truth: reviewed results, and exams with tracked poses."""

from __future__ import annotations

import hashlib
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from tqdm import tqdm

from FocusPoseLib.errors import InputError
from FocusPoseLib.estimation.figures import CALIPERS, FIGURES, FIT, SIMPSON
from FocusPoseLib.estimation.known_poses import true_poses_in_heart
from FocusPoseLib.estimation.result import Result
from FocusPoseLib.geometry.pose import Pose
from FocusPoseLib.geometry.views import BIPLANE_VIEWS
from FocusPoseLib.networks.manifest import read_manifest
from FocusPoseLib.networks.models import Models
from FocusPoseLib.pipeline import analyse
from FocusPoseLib.reading.digests import content_digest
from FocusPoseLib.reading.discovery import find_exams
from FocusPoseLib.storage.archive import unpack
from FocusPoseLib.storage.folder import ARCHIVE, load_result
from FocusPoseLib.training.loop import BAR_SECONDS
from FocusPoseLib.training.tracked_poses import TRACKED_POSES, read_tracked_poses

FOLDS = 5


def _without_rejected_tracings(result: Result) -> Result:
    """The contours or calipers behind a rejected figure are not truth."""
    sources = {FIGURES[name].source for name in result.edits.rejected_figures if name in FIGURES}
    untraced = result.views if FIT in sources else BIPLANE_VIEWS if SIMPSON in sources else ()
    views = {
        view: replace(record, contours={}, frame_contours=None, landmarks={}) if view in untraced else record
        for view, record in result.views.items()
    }
    traced = result.edits.in_clips([view for view in result.views if view not in untraced])
    edits = replace(traced, lines=result.edits.lines, calipers={} if CALIPERS in sources else result.edits.calipers)
    return replace(result, views=views, edits=edits)


def _mark(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def marks_of(result: Result, key_frames_only: bool = False) -> set[str]:
    """Digests by which an exam is known again under any name: of all its files together, and of its frames' speckle.

    A frame counts by its middle alone, which a change in masking seldom touches. No single file has a mark,
    since a small one's content could be guessed from it.
    """
    marks = {_mark("".join(sorted(result.inputs)).encode())} if result.inputs else set()
    for record in result.views.values():
        for frame, image in zip(record.loop.frames, record.loop.images, strict=True):
            if frame in (record.frame, record.systole) or not key_frames_only:
                rows, columns = (slice(3 * size // 8, 5 * size // 8) for size in image.shape)
                is_blank = len(np.unique(image[rows, columns])) < 3
                marks.add(_mark((image if is_blank else image[rows, columns]).tobytes()))
    return marks


@dataclass(frozen=True)
class OwnExam:
    folder: Path
    patient: Path  # the folder that holds all of this patient's exams

    @property
    def fold(self) -> int:
        """From the patient's name alone, so that it stays as other patients come and go."""
        name = unicodedata.normalize("NFC", self.patient.name).casefold()
        return int(_mark(name.encode("utf-8", "replace")), 16) % FOLDS + 1

    @property
    def _is_tracked(self) -> bool:
        return not (self.folder / ARCHIVE).exists()

    def _scans(self) -> tuple[str, ...]:
        return tuple(content_digest(file) for exam in find_exams([self.folder]) for file in exam.files)

    def digest(self) -> str:
        """Changes with the images, and with any correction."""
        if self._is_tracked:
            return _mark("".join(sorted((*self._scans(), content_digest(self.folder / TRACKED_POSES)))).encode())
        return _mark((self.folder / ARCHIVE).read_bytes())

    def read(self, models: Models) -> tuple[Result, dict[str, Pose]]:
        """The result, and its true poses in the heart frame."""
        if not self._is_tracked:
            result = load_result(self.folder).kept
            # Lines tie the views to each other; corrected contours also tie them to the heart.
            fit = result.measurements.fit if result.edits.redrawn else None
            return _without_rejected_tracings(result), (fit or result.placement).solution.poses
        truth, result = read_tracked_poses(self.folder), analyse(self.folder, models=models)
        if missing := [view for view in result.views if view not in truth["views"]]:
            raise InputError(f"{self.folder.name}/{TRACKED_POSES} has no pose for {missing[0]}")
        return replace(result, inputs=self._scans()), true_poses_in_heart(result, truth)


def find_own_exams(folder: Path) -> list[OwnExam]:
    """Each folder directly inside is one patient, whether it is an exam or holds several."""
    found = {path.parent for path in folder.rglob(TRACKED_POSES) if not (path.parent / ARCHIVE).exists()}
    found |= {path.parent for path in folder.rglob(ARCHIVE) if unpack(path, "edits").reviewed}
    exams = [OwnExam(path, folder / path.relative_to(folder).parts[0]) for path in sorted(found - {folder})]
    if len({exam.patient for exam in exams}) < FOLDS:
        raise InputError(f"{folder.name} needs at least {FOLDS} patients with a reviewed result or a {TRACKED_POSES}")
    return exams


def held_out_by(model: Path | None) -> int | None:
    return read_manifest(model).get("joint", {}).get("held_out_fold") if model else None


def fold_to_hold_out(exams: Sequence[OwnExam], model: Path | None) -> int:
    """The model's own, or else the first that has a patient."""
    return held_out_by(model) or min(exam.fold for exam in exams)


def read_own_exams(exams: Sequence[OwnExam], models: Models, task: str) -> Iterator[tuple[Result, dict[str, Pose]]]:
    return (exam.read(models) for exam in tqdm(exams, task, unit="exam", mininterval=BAR_SECONDS))
