"""One exam of a cohort: analysed, or kept and mended, but never written over a person's work."""

import errno
import hashlib
import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from FocusPoseLib.anatomy.body import Body
from FocusPoseLib.anatomy.own_heart import OwnHeart
from FocusPoseLib.cohort.folders import FAILURE, is_numbered
from FocusPoseLib.cohort.likeness import share_shown
from FocusPoseLib.errors import InputError
from FocusPoseLib.estimation.provenance import installed_fit, networks_in
from FocusPoseLib.estimation.result import Result
from FocusPoseLib.files import write_whole
from FocusPoseLib.importing import import_quickly
from FocusPoseLib.reading.discovery import ExamFiles
from FocusPoseLib.reading.file_options import body_of
from FocusPoseLib.reading.naming import view_in_name
from FocusPoseLib.reading.options import Options
from FocusPoseLib.storage.archive import DamagedResultError
from FocusPoseLib.storage.folder import ARCHIVE, REPORT, load_result, save_result, saving
from FocusPoseLib.storage.mending import mend_result
from FocusPoseLib.storage.numbering import file_numbers, numbered, numbered_text

Progress = Callable[[float, str], None]
_OTHER_WORK = ("review", "adjusted", "earlier", "rejected_views", "rejected_figures")  # keys of result.json


@dataclass(frozen=True)
class Outcome:
    exam: ExamFiles
    folder: Path
    error: str | None = None
    remark: str | None = None


def _digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=float).encode()).hexdigest()[:16]


@dataclass(frozen=True)
class Task:
    exam: ExamFiles
    digests: tuple[str, ...]
    options: Options
    folder: Path
    method: str
    model: Path
    numbered: bool
    heart: OwnHeart | None = None

    @cached_property
    def numbers(self) -> dict[str, str]:
        """A folder that was numbered stays so, and so do its files."""
        was_numbered = is_numbered(self.folder.name) and self.folder.name != self.exam.name
        return file_numbers(self.exam.names) if self.numbered or was_numbered else {}

    def body_over(self, stored: Result | None) -> Body:
        """A run without the table keeps what an earlier one was told."""
        given = body_of(self.options.for_file(path) for path in self.exam.files)
        return (stored.listed_body if stored else Body()).overridden_by(given)

    @cached_property
    def request(self) -> str:
        """Of what was asked for: the files' contents and the settings."""
        files = [
            _digest(digest, view_in_name(path.name), self.options.for_file(path).of_image.given)
            for digest, path in zip(self.digests, self.exam.files, strict=True)
        ]
        return _digest(sorted(files), self.method, *([self.heart.digest] if self.heart else []))

    @cached_property
    def fingerprint(self) -> str:
        fit, names = installed_fit(), [] if self.numbers else self.exam.names
        return f"{self.request}-{_digest(fit.version, fit.models, networks_in(self.model).models, self.digests, names)}"


def _analyse(task: Task, progress: Progress | None) -> Result:
    import_quickly("FocusPoseLib.pipeline")  # only now, since a run that has nothing left to do needs no torch
    from FocusPoseLib.pipeline import analyse_sources, exam_sources, kept_models

    models = kept_models(task.model)
    sources = exam_sources(task.exam, task.options)
    result = analyse_sources(task.folder.name, sources, task.method, models, progress, task.heart)
    return replace(numbered(result, task.folder.name, task.numbers), fingerprint=task.fingerprint, inputs=task.digests)


def _stored(folder: Path) -> Result | None:
    """None also for a damaged archive, if its report shows that no person's work was in it."""
    if not (folder / ARCHIVE).exists() and not (folder / REPORT).exists():
        return None
    try:
        return load_result(folder)
    except DamagedResultError as error:
        with suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
            report = json.loads((folder / REPORT).read_bytes())
            if not (report["corrected"] or report["reviewed"] or any(map(report.get, _OTHER_WORK))):
                return None
        raise InputError(
            f"{error}, and may hold corrections, so nothing was changed; put back a copy of it, "
            "or move its folder away to start again"
        ) from error


def _kept(task: Task, stored: Result | None) -> Outcome | None:
    """None if the exam is to be analysed."""
    if stored is None:
        return None
    error = remark = None
    if stored.fingerprint != task.fingerprint:
        if not (stored.edits or stored.adjusted or any(figures.review for figures in stored.earlier)):
            return None
        if _answers(stored, task):
            remark = "It was corrected or reviewed, so it is kept as it was saved; `focuspose refit` fits it again"
        else:
            error = "Its corrected or reviewed result is kept; use another output folder for the new files or settings"
    if error is None and task.body_over(stored) != stored.listed_body:
        save_result(replace(stored, listed_body=task.body_over(stored)), task.folder)
    else:
        mend_result(stored, task.folder)
    return Outcome(task.exam, task.folder, error, remark)


def _answers(stored: Result, task: Task) -> bool:
    """Whether it is of these files and settings. One that no run of this format made is known by its pixels."""
    if stored.inputs:
        return stored.fingerprint.startswith(task.request)
    is_same_heart = (stored.heart and stored.heart.digest) == (task.heart and task.heart.digest)
    return stored.method == task.method and is_same_heart and share_shown(stored, task.exam.files) == 1


def _bring_up_to_date(task: Task, progress: Progress | None) -> Outcome:
    with saving(task.folder):
        for leftover in task.folder.glob(".partial-*"):
            leftover.unlink()
        if kept := _kept(task, _stored(task.folder)):
            return kept
    result = _analyse(task, progress)
    with saving(task.folder):
        stored = _stored(task.folder)  # a person may have saved a correction meanwhile
        if kept := _kept(task, stored):
            return kept
        if stored and (not stored.inputs or _answers(stored, task)):
            result = result.succeeding(stored)
        save_result(replace(result, listed_body=task.body_over(stored)), task.folder)
    return Outcome(task.exam, task.folder)


def bring_up_to_date(task: Task, progress: Progress | None) -> Outcome:
    try:
        outcome = _bring_up_to_date(task, progress)
    except Exception as error:  # whatever one exam does, the rest go on
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise
        # Other errors may quote a path or a tag, so only their kind is written down.
        if isinstance(error, InputError):
            reason = shown = str(error)
        elif isinstance(error, OSError) and error.strerror:
            reason = shown = f"A file could not be read or written: {error.strerror}"
        else:
            reason = f"Unexpected {type(error).__name__}"
            shown = f"{reason}: {error}"
        with suppress(PermissionError):
            write_whole(task.folder / FAILURE, json.dumps({"error": numbered_text(reason, task.numbers)}).encode())
        return Outcome(task.exam, task.folder, shown)
    (task.folder / FAILURE).unlink(missing_ok=True)
    return outcome
