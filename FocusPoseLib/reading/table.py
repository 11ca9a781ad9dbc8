"""The table of per-file options, as a spreadsheet saves it."""

from pathlib import Path

from FocusPoseLib.errors import InputError
from FocusPoseLib.reading.csv_rows import is_empty, read_rows
from FocusPoseLib.reading.file_options import FileOptions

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
    # A bare height could be the picture's.
    "heightcm": "height_cm",
    "weightkg": "weight_kg",
    "sex": "sex",
    "gender": "sex",
}
_NEEDS = f"a column 'file' and one of {', '.join(map(repr, vars(FileOptions())))}"


def read_table(path: Path) -> dict[str, FileOptions]:
    """The options for each file that the table names."""
    entries: dict[str, FileOptions] = {}
    for line, cells in read_rows(path, _COLUMNS, "file", _NEEDS)[1]:
        file = next(text for column, text in cells if column == "file")
        try:
            if not file:
                raise InputError("the row names no file")
            if "\ufffd" in file:
                raise InputError("the file's name is not in Unicode; save the table as CSV UTF-8")
            options = entries.get(file, FileOptions())
            for column, text in cells:
                if column != "file" and not is_empty(text):
                    options = options.joined_with(FileOptions.parse(column, text))
        except InputError as error:
            raise InputError(f"{path.name}, line {line}: {error}") from None
        entries[file] = options
    return {file: options for file, options in entries.items() if options.given}
