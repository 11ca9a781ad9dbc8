"""The table of per-file options, as a spreadsheet saves it."""

import csv
import io
import json
import re
from collections.abc import Iterator
from pathlib import Path

from FocusPoseLib.errors import InputError
from FocusPoseLib.reading.file_options import FileOptions

_MAX_BYTES = 20_000_000
_DELIMITERS = ",;\t|"
_COLUMNS = {
    "file": "file",
    "filename": "file",
    "view": "view",
    "spacingmm": "spacing_mm",
    "spacing": "spacing_mm",
    "mmperpxestimate": "spacing_mm",
    "flip": "flip",
    "frame": "frame",
    "systole": "systole",
    "beat": "beat",
}
_EMPTY = ("", "-", "na", "n/a", "#n/a", "null")


def read_table(path: Path) -> dict[str, FileOptions]:
    """The options for each file that the table names."""
    entries: dict[str, FileOptions] = {}
    for line, cells in _records(path):
        file = next(text for column, text in cells if column == "file")
        try:
            if not file:
                raise InputError("the row names no file")
            if "\ufffd" in file:
                raise InputError("the file's name is not in Unicode; save the table as CSV UTF-8")
            options = entries.get(file, FileOptions())
            for column, text in cells:
                if column != "file" and text.lower() not in _EMPTY:
                    options = options.joined_with(FileOptions.parse(column, text))
        except InputError as error:
            raise InputError(f"{path.name}, line {line}: {error}") from None
        entries[file] = options
    return {file: options for file, options in entries.items() if options.given}


def _records(path: Path) -> Iterator[tuple[int, list[tuple[str, str]]]]:
    """The line number and the (column, text) cells of each row that says something."""
    columns, rows = _header_and_rows(path)
    for line, row in rows:
        if any(row[len(columns) :]):
            raise InputError(f"{path.name}, line {line}: more cells than the header has; quote values with commas")
        cells = [(column, text) for column, text in zip(columns, row + [""] * len(columns), strict=False) if column]
        is_comment = bool(row) and row[0].startswith("# ")
        if any(text for _, text in cells) and not is_comment and _columns(row) != columns:
            yield line, cells


def _header_and_rows(path: Path) -> tuple[list[str | None], list[tuple[int, list[str]]]]:
    """The delimiter is the one that yields a header; titles and notes above that are passed over."""
    text = _text_of(path)
    for delimiter in _DELIMITERS:
        reader = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True)
        try:
            for row in reader:
                columns = _columns(row)
                if "file" in columns and set(columns) - {"file", None}:
                    return columns, [(reader.line_num, [cell.strip() for cell in cells]) for cells in reader]
        except csv.Error:
            continue
    raise InputError(
        f"{path.name} needs to be CSV with a column 'file' and one of 'view', 'spacing_mm', 'flip', 'frame', "
        "'systole', 'beat'"
    )


def _columns(row: list[str]) -> list[str | None]:
    return [_COLUMNS.get(re.sub(r"[\W_]", "", cell.lower())) for cell in row]


def _text_of(path: Path) -> str:
    try:
        with path.open("rb") as file:
            raw = file.read(_MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"the table {path.name} cannot be opened: {error.strerror}") from None
    if len(raw) > _MAX_BYTES:
        raise InputError(f"the table {path.name} is larger than {_MAX_BYTES // 10**6} MB")
    return raw.decode(json.detect_encoding(raw), errors="replace")
