"""The rows of a CSV file, as a spreadsheet saves it or a person types it."""

import csv
import io
import json
import re
import unicodedata
from collections.abc import Iterator, Mapping
from pathlib import Path

from FocusPoseLib.errors import InputError

_MAX_BYTES = 20_000_000
_DELIMITERS = ",;\t|"
_EMPTY = ("", "-", "na", "n/a", "#n/a", "nan", "null")

Row = tuple[int, list[tuple[str, str]]]  # its line, and the (column, text) of each cell


def bare_name(heading: str) -> str:
    """Without case, spaces or punctuation, so that "EF (%)" is "ef_percent"."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", heading).lower().replace("%", "percent"))


def is_empty(text: str) -> bool:
    return text.lower() in _EMPTY


def read_rows(path: Path, columns: Mapping[str, str], key: str, needs: str) -> tuple[list[str], Iterator[Row]]:
    """The headings, and each row that says something. `columns` gives the column of each bare name that is known.
    The header is the first row with `key` and another of them, by any delimiter; titles above it are passed over."""
    text = _text_of(path)
    for delimiter in _DELIMITERS:
        reader = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True)
        try:
            for header in reader:
                found = _known(header, columns)
                if key in found and set(found) - {key, None}:
                    rows = [(reader.line_num, [cell.strip() for cell in cells]) for cells in reader]
                    return [cell.strip() for cell in header], _records(path, found, rows, columns)
        except csv.Error:
            continue
    raise InputError(f"{path.name} needs to be CSV with {needs}")


def _known(row: list[str], columns: Mapping[str, str]) -> list[str | None]:
    return [columns.get(bare_name(cell)) for cell in row]


def _records(
    path: Path, header: list[str | None], rows: list[tuple[int, list[str]]], columns: Mapping[str, str]
) -> Iterator[Row]:
    for line, row in rows:
        if any(row[len(header) :]):
            raise InputError(f"{path.name}, line {line}: more cells than the header has; quote values with commas")
        cells = [(column, text) for column, text in zip(header, row + [""] * len(header), strict=False) if column]
        is_comment = bool(row) and row[0].startswith("# ")
        if any(text for _, text in cells) and not is_comment and _known(row, columns) != header:
            yield line, cells


def _text_of(path: Path) -> str:
    try:
        with path.open("rb") as file:
            raw = file.read(_MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"the table {path.name} cannot be opened: {error.strerror}") from None
    if len(raw) > _MAX_BYTES:
        raise InputError(f"the table {path.name} is larger than {_MAX_BYTES // 10**6} MB")
    return raw.decode(json.detect_encoding(raw), errors="replace")
