"""Runs exams into an output folder: in parallel, resumably, past bad exams, and never over a correction."""

import errno
import multiprocessing
import os
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from contextlib import suppress
from pathlib import Path

from FocusPoseLib.cohort.folders import Claimant, claim_folders, exam_lock
from FocusPoseLib.cohort.page import PAGE, is_users_page, write_page
from FocusPoseLib.cohort.summary import DAMAGED_REPORT, SUMMARY, is_users_table, summary_rows, write_summary
from FocusPoseLib.cohort.task import Outcome, Progress, Task, bring_up_to_date
from FocusPoseLib.errors import InputError
from FocusPoseLib.locks import BusyError
from FocusPoseLib.networks.manifest import read_manifest
from FocusPoseLib.reading.digests import content_digest
from FocusPoseLib.reading.discovery import ExamFiles
from FocusPoseLib.reading.options import FileOptions, Options
from FocusPoseLib.reading.own_heart import GivenHeart, check_one_heart, exams_beside, open_heart
from FocusPoseLib.reading.patient_names import is_named_after_patient
from FocusPoseLib.resources import MODELS
from FocusPoseLib.storage.folder import load_result, saving
from FocusPoseLib.storage.mending import mend_result

EXAMS_PER_WORKER = 2  # workers import torch side by side, so starting them costs about two exams of stills
MAX_WORKERS = 8  # at about 0.7 GB each, these fit a laptop
SUMMARY_SECONDS = 20


def _attempt(task: Task, wait: bool, progress: Progress | None = None) -> Outcome | None:
    """None if another process has the exam."""
    try:
        with exam_lock(task.folder, wait):
            return bring_up_to_date(task, progress)
    except BusyError:
        return None


def _start_worker() -> None:
    os.environ["OMP_NUM_THREADS"] = os.environ["OPENCV_FOR_THREADS_NUM"] = "1"

    def leave_with_parent() -> None:
        multiprocessing.parent_process().join()  # type: ignore[union-attr]
        os._exit(1)

    threading.Thread(target=leave_with_parent, daemon=True).start()


def _outcomes(tasks: list[Task], workers: int, progress: Progress | None) -> Iterator[Outcome]:
    waiting = dict(enumerate(tasks))
    if workers > 1:
        pool = ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), _start_worker)
        try:
            futures = {pool.submit(_attempt, task, False): index for index, task in waiting.items()}
            for future in as_completed(futures):
                if future.exception() is None and (outcome := future.result()):  # a dead worker's exams are done below
                    del waiting[futures[future]]
                    yield outcome
        finally:
            pool.shutdown(cancel_futures=True)
    for wait in (False, True):
        for index, task in list(waiting.items()):
            if outcome := _attempt(task, wait, progress):
                del waiting[index]
                yield outcome


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _claimants(exams: Sequence[ExamFiles], number_exams: bool, progress: Progress) -> Iterator[Claimant]:
    for index, exam in enumerate(exams, 1):
        progress(0, f"Reading the files of exam {index} of {len(exams)}")
        yield Claimant(exam, tuple(map(content_digest, exam.files)), number_exams or is_named_after_patient(exam))


def _run(tasks: list[Task], output: Path, workers: int | None, progress: Progress) -> list[Outcome]:
    outcomes: dict[Path, Outcome] = {}

    def report(share: float, doing: str) -> None:
        progress((len(outcomes) + share) / len(tasks), doing)

    summarised = time.monotonic()
    for outcome in _outcomes(tasks, workers or min(_cores(), MAX_WORKERS, len(tasks) // EXAMS_PER_WORKER), report):
        outcomes[outcome.folder] = outcome
        report(0, f"{len(outcomes)} of {len(tasks)} exams")
        if time.monotonic() > summarised + SUMMARY_SECONDS:
            write_summary(output)
            summarised = time.monotonic()
    for folder in (output / row["exam"] for row in summary_rows(output) if row.get("error") == DAMAGED_REPORT):
        with suppress(InputError), saving(folder):  # of an earlier run's exam
            mend_result(load_result(folder), folder)
    write_page(write_summary(output), output)
    return [outcomes[task.folder] for task in tasks]


def run_cohort(
    paths: Sequence[Path | str],
    output: Path | str,
    options: Options | None = None,
    method: str = "joint",
    model: Path | str | None = None,
    number_exams: bool = False,
    workers: int | None = None,
    progress: Progress | None = None,
    on_numbered: Callable[[str, str], None] = lambda name, number: None,
    heart: GivenHeart = None,
) -> list[Outcome]:
    """Writes a folder for each exam, summary.csv and report.html. `on_numbered` hears of each folder from an earlier
    run that is numbered though its exam is not in this one."""
    exams, output = exams_beside(paths, heart), Path(output)
    if heart:
        check_one_heart(exams)
    options, model, heart = options or Options(), Path(model or MODELS), open_heart(heart)
    progress = progress or (lambda share, doing: None)
    options.check(exams)
    read_manifest(model)
    for name, is_users in ((SUMMARY, is_users_table), (PAGE, is_users_page)):
        if is_users(output):
            raise InputError(
                f"The output folder holds a {name} that is not FocusPose's; move it, or use another output folder"
            )
    claimants, tasks = list(_claimants(exams, number_exams, progress)), []
    try:
        folders, renamed = claim_folders(claimants, output, number_exams)
        for name, number in renamed.items():
            on_numbered(name, number)
        for each, folder in zip(claimants, folders, strict=True):
            own = {str(path): given for path in each.exam.files if (given := options.for_file(path)) != FileOptions()}
            tasks.append(Task(each.exam, each.digests, Options(own), folder, method, model, each.numbered, heart))
        return _run(tasks, output, workers, progress)
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        raise InputError(
            "The disk is full. What was finished is kept; make room and run the same command again"
        ) from error
