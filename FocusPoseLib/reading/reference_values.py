"""A table of reference values: a row for each exam, and a column for each figure."""

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from FocusPoseLib.errors import InputError
from FocusPoseLib.reading.csv_rows import bare_name, is_empty, read_rows

EXAM = "exam"
_LARGEST = 1000  # no figure of a heart reaches it, so a comma can only be a decimal mark
_NUMBER = r"([+-]?(?:\d+[.,]?\d*|[.,]\d+)(?:e[+-]?\d{1,2})?)\s*"


@dataclass(frozen=True)
class ReferenceValues:
    values: dict[str, dict[str, float]]  # by exam, then by figure
    figures: list[str]  # that have a column
    ignored: list[str]  # the other columns


def _number(text: str, figure: str, unit: str) -> float:
    tidy, unit = (unicodedata.normalize("NFKC", each).lower().replace("\u2212", "-") for each in (text, unit))
    match = re.fullmatch(rf"{_NUMBER}(?:{re.escape(unit)})?", tidy)
    if not match or abs(value := float(match[1].replace(",", "."))) >= _LARGEST:
        raise InputError(
            f"{text!r} is not a value of {figure}; give a number under {_LARGEST}, or leave the cell empty"
        )
    return value


def _exam_name(text: str) -> str:
    if not text:
        raise InputError("the row names no exam")
    if "\ufffd" in text:
        raise InputError("the exam's name is not in Unicode; save the table as CSV UTF-8")
    return re.sub(r"^'(?=[=+\-@])", "", text)  # as summary.csv guards it


def read_reference_values(path: Path, units: Mapping[str, str]) -> ReferenceValues:
    """`units` gives the figures that may have a column."""
    columns = {bare_name(name): name for name in (EXAM, *units)}
    needs = f"a column '{EXAM}' and one for a figure, named as in summary.csv, such as 'ef_percent'"
    header, rows = read_rows(path, columns, EXAM, needs)
    values: dict[str, dict[str, float]] = {}
    for line, cells in rows:
        try:
            known = values.setdefault(_exam_name(next(text for column, text in cells if column == EXAM)), {})
            for figure, text in cells:
                if figure != EXAM and not is_empty(text):
                    value = _number(text, figure, units[figure])
                    if known.setdefault(figure, value) != value:
                        raise InputError(f"this exam is given two different values for {figure}")
        except InputError as error:
            raise InputError(f"{path.name}, line {line}: {error}") from None
    figures = [name for name in units if bare_name(name) in map(bare_name, header)]
    for figure in figures:
        sizes = [abs(known[figure]) for known in values.values() if figure in known]
        if units[figure] == "%" and sizes and max(sizes) < 1:
            raise InputError(f"{path.name}: {figure} holds fractions, such as {sizes[0]:g}; give it in percent")
    return ReferenceValues(values, figures, [name for name in header if name and bare_name(name) not in columns])
