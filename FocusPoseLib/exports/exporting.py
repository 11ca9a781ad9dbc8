"""A result to files for other programs: the one path that the command, Python and Slicer all take."""

from collections.abc import Iterable
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

from FocusPoseLib.errors import InputError
from FocusPoseLib.estimation.result import Result
from FocusPoseLib.exports.kinds import DEFAULT_KINDS, EXPORTS, NothingToExport
from FocusPoseLib.new_files import write_new_files


@dataclass(frozen=True)
class Exported:
    files: list[Path]
    skipped: dict[str, str]  # the kinds that this result cannot give, and why


def export_result(
    result: Result, folder: Path | str, kinds: Iterable[str] = DEFAULT_KINDS, sources: Path | str | None = None
) -> Exported:
    """Writes nothing if `folder` holds any of the files already. The DICOM kinds need `sources`, the exam's folder."""
    writers, skipped = {}, {}
    for name in dict.fromkeys([kinds] if isinstance(kinds, str) else kinds):
        if name not in EXPORTS:
            raise InputError(f"{name!r} is not an export; use {', '.join(EXPORTS)}")
        try:
            writers |= import_module(f"{__package__}.{EXPORTS[name].writer}").files(result)
        except NothingToExport as reason:
            skipped[name] = str(reason)
    return Exported(write_new_files(writers, Path(folder)), skipped)
