"""Fits saved results again with the installed models, on request."""

import os
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from pathlib import Path

from FocusPoseLib.cohort.page import write_page
from FocusPoseLib.cohort.summary import SUMMARY, write_summary
from FocusPoseLib.errors import InputError
from FocusPoseLib.storage.folder import ARCHIVE, load_result, save_result, saving


def _result_folders(path: Path) -> list[Path]:
    folders = [path] if (path / ARCHIVE).is_file() else sorted(file.parent for file in path.glob(f"*/{ARCHIVE}"))
    if not folders:
        raise InputError(f"{path.name} holds no FocusPose result")
    return folders


def results_in(paths: Sequence[Path]) -> list[Path]:
    """Each path is a result's folder or an output folder."""
    return list(dict.fromkeys(Path(os.path.abspath(folder)) for path in paths for folder in _result_folders(path)))


def _refit(folder: Path, save: bool) -> str:
    old = load_result(folder)
    if not old.models_changed:
        return "already fitted with the installed models"
    new = old.refitted()
    changes = new.earlier[-1].changes_to(new.measurements.figures)
    if new.placement.verdict != old.placement.verdict:
        changes.append(f"placement from {old.placement.verdict} to {new.placement.verdict}")
    if save:
        save_result(new, folder)
    return (", ".join(changes) or "no figure changes") + "; it needs a new review" * old.edits.reviewed


def refit_results(paths: Sequence[Path], save: bool) -> Iterator[tuple[Path, str | InputError]]:
    """What changes in each result, or why it cannot be opened."""
    folders = results_in(paths)
    for folder in folders:
        try:
            with saving(folder) if save else nullcontext():
                yield folder, _refit(folder, save)
        except InputError as error:
            yield folder, error
    for output in {folder.parent for folder in folders if save and (folder.parent / SUMMARY).is_file()}:
        write_page(write_summary(output), output)
