"""The figures of one output folder, paired exam by exam with another's, with a table's, or with its automatic ones."""

import unicodedata
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from FocusPoseLib.cohort.folders import is_numbered
from FocusPoseLib.cohort.summary import AUTOMATIC, summary_row, summary_rows
from FocusPoseLib.errors import InputError
from FocusPoseLib.estimation.figures import SHOWN_FIGURES
from FocusPoseLib.evaluation.agreement import ABSENT, FAILED, REJECTED, WITHHELD, Agreement, Reading, agreement_table
from FocusPoseLib.files import write_whole
from FocusPoseLib.new_files import write_new_files
from FocusPoseLib.reading.reference_values import read_reference_values
from FocusPoseLib.spreadsheets import csv_bytes
from FocusPoseLib.storage.archive import unpack
from FocusPoseLib.storage.folder import ARCHIVE

MOST_NAMED = 5  # in a remark


@dataclass(frozen=True, eq=False)
class _Exam:
    name: str
    readings: Mapping[str, Reading]
    inputs: frozenset[str] = frozenset()  # the digests of its files, where they are known


_NO_EXAM = _Exam("", {})


@dataclass(frozen=True)
class Comparison:
    sides: tuple[str, str]
    exams: list[tuple[str, str]]  # each exam's name on both sides, empty where it is absent
    agreements: dict[str, Agreement]  # by figure, with readings in the order of `exams`
    remarks: list[str]

    @property
    def table(self) -> str:
        return agreement_table("", {each.figure.label: each for each in self.agreements.values()}, self.sides)

    def _agreement_rows(self) -> Iterator[dict[str, Any]]:
        for name, each in self.agreements.items():
            row = {"figure": name, "exams": len(self.exams), "pairs": len(each.pairs)}
            row |= zip(("bias", "bias_low", "bias_high"), each.bias, strict=True)
            row |= zip(("sd", "lower_limit", "upper_limit"), (each.spread, *each.limits), strict=True)
            row["mean_absolute_difference"] = each.mean_absolute_difference
            row |= zip(("icc_2_1", "icc_low", "icc_high"), each.icc, strict=True)
            for side, gaps in zip(("first", "second"), each.gaps, strict=True):
                row |= {f"{side}_{gap}": count for gap, count in gaps.items()}
            yield row

    def _pair_rows(self) -> Iterator[dict[str, Any]]:
        for name, each in self.agreements.items():
            for names, *readings in zip(self.exams, each.first, each.second, strict=True):
                row: dict[str, Any] = {"figure": name}
                for side, exam, reading in zip(("first", "second"), names, readings, strict=True):
                    value, state = (None, reading) if isinstance(reading, str) else (reading, "measured")
                    row |= {f"{side}_exam": exam, side: value, f"{side}_state": state}
                yield row

    def save(self, folder: Path | str) -> list[Path]:
        """The two tables and a plot for each figure, unless the folder holds any of them already."""
        from FocusPoseLib.evaluation.bland_altman import write_bland_altman

        tables = {"agreement.csv": list(self._agreement_rows()), "pairs.csv": list(self._pair_rows())}
        writers = {name: partial(write_whole, content=csv_bytes([*rows[0]], rows)) for name, rows in tables.items()}
        for name, each in self.agreements.items():
            if len(each.pairs):
                writers[f"bland_altman_{name}.png"] = partial(write_bland_altman, {each.figure.label: each}, self.sides)
        return write_new_files(writers, Path(folder))


def _readings(row: Mapping[str, Any], automatic: bool) -> dict[str, Reading]:
    if row["status"] != "ok":
        return dict.fromkeys(SHOWN_FIGURES, FAILED)
    if automatic:
        return {name: _value(row, column) for name, column in AUTOMATIC.items() if column in row}
    rejected = SHOWN_FIGURES if row["review"] == REJECTED else row["rejected_figures"]
    return {name: REJECTED if name in rejected else _value(row, name) for name in SHOWN_FIGURES}


def _value(row: Mapping[str, Any], column: str) -> Reading:
    """A figure that the release which saved it did not know is absent."""
    return WITHHELD if (value := row.get(column, ABSENT)) is None else value


def _exams_in(output: Path, automatic: bool = False) -> list[_Exam]:
    if (output / ARCHIVE).is_file():
        output, rows = output.parent, [row for row in [summary_row(output)] if row]
    else:
        rows = summary_rows(output) if output.is_dir() else []
    if not rows:
        raise InputError(
            f"{output.name} {'is not a folder of FocusPose results' if output.exists() else 'does not exist'}"
        )
    exams = []
    for row in rows:
        inputs = ()
        with suppress(InputError):
            inputs = unpack(output / row["exam"] / ARCHIVE, "inputs")
        exams.append(_Exam(row["exam"], _readings(row, automatic), frozenset(inputs)))
    return exams


def _as_typed(exam: _Exam) -> str:
    """A spreadsheet drops a number's leading zeros, and a person does not mind the case."""
    name = unicodedata.normalize("NFKC", exam.name).casefold()
    return name.lstrip("0") or "0" if name.isdecimal() else name


def _may_be_one(first: _Exam, second: _Exam) -> bool:
    """Each run numbers its exams in its own order."""
    return not (is_numbered(first.name) and first.inputs and second.inputs and not first.inputs & second.inputs)


def _paired(first: list[_Exam], second: list[_Exam]) -> list[tuple[_Exam, _Exam]]:
    """By their files, and then by their names. A key that several exams of one side share pairs none."""
    partners: dict[_Exam, _Exam] = {}
    keys: tuple[Callable[[_Exam], Hashable], ...] = (lambda exam: exam.inputs, lambda exam: exam.name, _as_typed)
    for key in keys:
        groups: dict[Hashable, tuple[list[_Exam], list[_Exam]]] = defaultdict(lambda: ([], []))
        taken = {*partners, *partners.values()}
        for side, exams in enumerate((first, second)):
            for exam in exams:
                if exam not in taken and key(exam):
                    groups[key(exam)][side].append(exam)
        partners |= {
            ours[0]: theirs[0]
            for ours, theirs in groups.values()
            if len(ours) == len(theirs) == 1 and _may_be_one(ours[0], theirs[0])
        }
    taken = set(partners.values())
    return [(exam, partners.get(exam, _NO_EXAM)) for exam in first] + [(_NO_EXAM, e) for e in second if e not in taken]


def _listed(what: str, names: list[str]) -> list[str]:
    more = f" and {len(names) - MOST_NAMED} more" if len(names) > MOST_NAMED else ""
    return [f"{what}: {', '.join(names[:MOST_NAMED])}{more}"] if names else []


def compare_outputs(first: Path | str, second: Path | str | None = None) -> Comparison:
    """`second` is an output folder or a CSV of reference values. Without it, `first`'s automatic figures are compared
    with those that it reports."""
    first, second = Path(first).resolve(), Path(second).resolve() if second else None
    ours, remarks = _exams_in(first, automatic=second is None), []
    figures = list(SHOWN_FIGURES if second else (name for name in SHOWN_FIGURES if name in AUTOMATIC))
    if second is None:
        sides, theirs = ("automatic", "corrected"), _exams_in(first)
    else:
        sides = ("first", "second") if first.name == second.name else (first.name, second.name)
        if second.is_file():
            reference = read_reference_values(second, {name: each.unit for name, each in SHOWN_FIGURES.items()})
            theirs, figures = [_Exam(*row) for row in reference.values.items()], reference.figures
            remarks += _listed("Columns that name no figure", reference.ignored)
        else:
            theirs = _exams_in(second)
    pairs = _paired(ours, theirs)
    if all(_NO_EXAM in pair for pair in pairs):
        raise InputError(f"{sides[0]} and {sides[1]} have no exam in common; the exams are named like {ours[0].name}")
    agreements = {}
    for name in figures:
        readings = [[pair[side].readings.get(name, ABSENT) for pair in pairs] for side in (0, 1)]
        if not all(isinstance(reading, str) for side in readings for reading in side):
            agreements[name] = Agreement(SHOWN_FIGURES[name], *readings)
    if not agreements:
        raise InputError(f"Neither {sides[0]} nor {sides[1]} has a value for any figure")
    if unmeasured := [name for name in figures if name not in agreements]:
        remarks.append(f"No exam has a value on either side: {', '.join(unmeasured)}")
    for side in (0, 1):
        remarks += _listed(f"Only in {sides[side]}", [pair[side].name for pair in pairs if pair[1 - side] is _NO_EXAM])
    return Comparison(sides, [(one.name, other.name) for one, other in pairs], agreements, remarks)
