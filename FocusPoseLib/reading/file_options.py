"""What a user can say about one file, and how each value is written."""

import re
import unicodedata
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal, get_args

from FocusPoseLib.anatomy.body import Body
from FocusPoseLib.errors import InputError
from FocusPoseLib.geometry.views import OTHER, VIEWS
from FocusPoseLib.reading.header import Spacing
from FocusPoseLib.reading.limits import MAX_FRAMES, MAX_SPACING_MM, MIN_SPACING_MM, is_plausible
from FocusPoseLib.reading.naming import parse_view_or_other

Flip = Literal["lr", "ud", "both", "none"]

_NUMBER = r"\+?((?:\d+[.,]?\d*|[.,]\d+)(?:e[+-]?\d+)?)\s*(?:mm)?"


@dataclass(frozen=True)
class FileOptions:
    view: str | None = None  # one of VIEWS, or OTHER to leave the file out
    spacing_mm: Spacing | None = None
    flip: Flip | None = None
    frame: int | None = None  # end-diastole
    systole: int | None = None  # the end-systolic frame
    beat: int | None = None  # the only one to measure; all three count from 0
    # These are the patient's, so one file of an exam gives them for all.
    height_cm: float | None = None
    weight_kg: float | None = None
    sex: str | None = None

    def __post_init__(self) -> None:
        if self.view not in (None, OTHER, *VIEWS):
            raise InputError(f"{self.view!r} is not a view; use one of {', '.join(VIEWS)}")
        if self.spacing_mm is not None and not is_plausible(self.spacing_mm):
            raise InputError(f"a spacing must be {MIN_SPACING_MM:g} to {MAX_SPACING_MM:g} mm per pixel")
        if self.flip not in (None, *get_args(Flip)):
            raise InputError(f"{self.flip!r} is not a flip; use lr, ud, both or none")
        for field, number in self.chosen.items():
            if not 0 <= number < MAX_FRAMES:
                raise InputError(f"a {'beat' if field == 'beat' else 'frame'} must be 0 to {MAX_FRAMES - 1}")
        if self.systole is not None and self.systole == self.frame:
            raise InputError("end-diastole and end-systole must be different frames")
        object.__setattr__(self, "sex", self.body.sex)

    @classmethod
    def parse(cls, field: str, text: str) -> "FileOptions":
        """Options with one field set from text."""
        return cls(**{field: _PARSERS[field](unicodedata.normalize("NFKC", text).strip())})

    @property
    def given(self) -> dict[str, Any]:
        return {field: value for field, value in vars(self).items() if value is not None}

    @property
    def chosen(self) -> dict[str, int]:
        """What is said about the beat."""
        return {field: value for field, value in self.given.items() if field in ("frame", "systole", "beat")}

    @property
    def body(self) -> Body:
        return Body.of(self.height_cm, self.weight_kg, self.sex)

    @property
    def of_image(self) -> "FileOptions":
        """Without the patient's, which change no analysis."""
        return replace(self, **vars(Body()))

    def overridden_by(self, other: "FileOptions") -> "FileOptions":
        return replace(self, **other.given)

    def joined_with(self, other: "FileOptions") -> "FileOptions":
        for field, value in other.given.items():
            if self.given.get(field, value) != value:
                raise InputError(f"this file is given two different values for {field}")
        return self.overridden_by(other)


def body_of(options: Iterable[FileOptions]) -> Body:
    """From those of an exam's files."""
    given: dict[str, Any] = {}
    for field, value in (pair for each in options for pair in vars(each.body).items()):
        if value is not None and given.setdefault(field, value) != value:
            raise InputError(f"This exam's files are given two different values for {field}")
    return Body(**given)


def _parse_size(what: str, unit: str, text: str) -> float:
    match = re.fullmatch(rf"\+?(\d{{1,9}}(?:[.,]\d*)?)\s*(?:{unit})?", text.lower())
    if not match:
        raise InputError(f"{text!r} is not a {what}; give a number of {unit}")
    return float(match[1].replace(",", "."))


def _parse_spacing(text: str) -> Spacing:
    # A comma can only be a decimal mark: no plausible spacing has thousands.
    match = re.fullmatch(rf"{_NUMBER}(?:\s*[x\u00d7]\s*{_NUMBER})?", text.lower())
    if not match:
        raise InputError(f"{text!r} is not a spacing; give millimetres per pixel, such as 0.3 or 0.3x0.15")
    return float(match[1].replace(",", ".")), float((match[2] or match[1]).replace(",", "."))


def _parse_number(what: str, text: str) -> int:
    match = re.fullmatch(r"\+?(\d{1,9})(?:[.,]0{1,2})?", text)  # 1.000 could be a thousand
    if not match:
        raise InputError(f"{text!r} is not a {what}; give a whole number from 0, with no separators")
    return int(match[1])


_PARSERS: dict[str, Callable[[str], Any]] = {
    "view": parse_view_or_other,
    "spacing_mm": _parse_spacing,
    "flip": str.lower,
    "frame": partial(_parse_number, "frame"),
    "systole": partial(_parse_number, "frame"),
    "beat": partial(_parse_number, "beat"),
    "height_cm": partial(_parse_size, "height", "cm"),
    "weight_kg": partial(_parse_size, "weight", "kg"),
    "sex": str,
}
