"""A result to files for other programs: the one path that the command, Python and Slicer all take."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from pathlib import Path

from pydicom import Dataset

from FocusPoseLib.errors import InputError
from FocusPoseLib.estimation.result import Result
from FocusPoseLib.exports.kinds import DEFAULT_KINDS, EXPORTS, ExportKind, NothingToExport
from FocusPoseLib.exports.sources import SourceFolder
from FocusPoseLib.new_files import Writer, write_new_files


@dataclass(frozen=True)
class Exported:
    files: list[Path]
    skipped: dict[str, str]  # the kinds that this result cannot give, and why


def checked_kinds(names: Iterable[str], has_sources: bool) -> list[ExportKind]:
    kinds = []
    for name in dict.fromkeys([names] if isinstance(names, str) else names):
        if name not in EXPORTS:
            raise InputError(f"{name!r} is not an export; use {', '.join(EXPORTS)}")
        if EXPORTS[name].carries_identity and not has_sources:
            raise InputError(f"{name} takes the study's identity from the source files, so give their folder too")
        kinds.append(EXPORTS[name])
    return kinds


def export_result(
    result: Result,
    folder: Path | str,
    kinds: Iterable[str] = DEFAULT_KINDS,
    sources: Path | str | SourceFolder | None = None,
) -> Exported:
    """Writes nothing if `folder` holds any of the files already. The DICOM kinds need `sources`, the exam's folder."""
    wanted = checked_kinds(kinds, bool(sources))
    if result.edits.is_rejected:
        return Exported([], {kind.name: "the exam is rejected" for kind in wanted})

    @cache
    def source_tags() -> dict[str, Dataset]:
        return (sources if isinstance(sources, SourceFolder) else SourceFolder(sources or "")).dicom_tags(result)

    writers, skipped = dict[str, Writer](), {}
    for kind in wanted:
        files = import_module(f"{__package__}.{kind.writer}").files
        try:
            writers |= files(result, source_tags()) if kind.carries_identity else files(result)
        except NothingToExport as reason:
            skipped[kind.name] = str(reason)
    return Exported(write_new_files(writers, Path(folder)), skipped)
