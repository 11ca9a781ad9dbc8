"""A patient's height, weight and sex."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from numbers import Real

from FocusPoseLib.errors import InputError

SEXES = ("female", "male")
# Numbers are refused, since their coding differs between sites.
_SPELLINGS = {
    **dict.fromkeys(("f", "female", "w", "woman"), "female"),
    **dict.fromkeys(("m", "male", "man"), "male"),
    **dict.fromkeys(("", "o", "other", "u", "unknown")),
}
# From a newborn to the largest adult. Metres and grams fall outside.
HEIGHTS_CM, WEIGHTS_KG = (30, 260), (1, 400)


@dataclass(frozen=True)
class Body:
    height_cm: float | None = None
    weight_kg: float | None = None
    sex: str | None = None

    def __post_init__(self) -> None:
        for value, what, (least, most), unit in (
            (self.height_cm, "height", HEIGHTS_CM, "cm"),
            (self.weight_kg, "weight", WEIGHTS_KG, "kg"),
        ):
            if value is not None and not (isinstance(value, Real) and least <= float(value) <= most):
                raise InputError(f"a {what} must be {least} to {most} {unit}, not {value!r}")
        if self.sex not in (None, *SEXES):
            raise InputError(f"{self.sex!r} is not a sex that the reference ranges know; use female or male")

    @classmethod
    def of(cls, height_cm: float | None, weight_kg: float | None, sex: str | None) -> Body:
        """With the sex as people write it."""
        return cls(height_cm, weight_kg, _SPELLINGS.get(str(sex).strip().lower(), sex))

    def __bool__(self) -> bool:
        return self != Body()

    def overridden_by(self, other: Body) -> Body:
        return replace(self, **{field: value for field, value in vars(other).items() if value is not None})

    @property
    def surface_m2(self) -> float | None:
        """By Mosteller, N Engl J Med 1987, doi:10.1056/NEJM198710223171717."""
        return math.sqrt(self.height_cm * self.weight_kg / 3600) if self.height_cm and self.weight_kg else None
