"""How well two measurements of the same things agree: Bland and Altman's limits, and the intraclass correlation."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import stats

from FocusPoseLib.estimation.figures import Estimate, Figure
from FocusPoseLib.evaluation.tables import table

LEVEL = 0.95
FEWEST_PAIRS = 3  # for limits and a correlation
# Why an exam has no value. The last is for one that is not on that side at all.
WITHHELD, REJECTED, FAILED, ABSENT = GAPS = ("withheld", "rejected", "failed", "absent")
ICC_FORM = "ICC(2,1): two-way random effects, absolute agreement, single measurements"
_UPPER = (1 + LEVEL) / 2
_UNKNOWN = Estimate(np.nan, np.nan, np.nan)

Reading = float | str | None  # a value, or one of GAPS; None and NaN are withheld


def intraclass_correlation(ratings: np.ndarray) -> Estimate:
    """Of (subject, rater), in the form of ICC_FORM, with the interval of Shrout and Fleiss (1979)."""
    n, k = ratings.shape
    centred = ratings - ratings.mean()
    by_subject, by_rater = centred.mean(axis=1, keepdims=True), centred.mean(axis=0)
    subjects, raters = k * (by_subject**2).sum() / (n - 1), n * (by_rater**2).sum() / (k - 1)
    error = ((centred - by_subject - by_rater) ** 2).sum() / ((n - 1) * (k - 1))
    if not np.ptp(ratings, axis=0).any():
        return _UNKNOWN
    icc = (subjects - error) / (subjects + (k - 1) * error + k * (raters - error) / n)
    if np.isclose(icc, 1, rtol=0, atol=1e-12):
        return Estimate(1.0, 1.0, 1.0)
    of_raters, of_error = k * icc * raters, (n * (1 + (k - 1) * icc) - k * icc) * error
    freedom = (of_raters + of_error) ** 2 / (of_raters**2 / (k - 1) + of_error**2 / ((n - 1) * (k - 1)))
    ratios = np.array([stats.f.ppf(_UPPER, n - 1, freedom), 1 / stats.f.ppf(_UPPER, freedom, n - 1)])
    rest = k * raters + (k * n - k - n) * error
    low, high = n * (subjects - ratios * error) / (ratios * rest + n * subjects)
    return Estimate(float(icc), float(low), float(high))


def _gap(reading: Reading) -> str | None:
    return reading if isinstance(reading, str) else WITHHELD if reading is None or np.isnan(reading) else None


@dataclass(frozen=True, eq=False)
class Agreement:
    """Of one figure, with a reading of each exam on both sides. Differences are `first` less `second`."""

    figure: Figure
    first: Sequence[Reading]
    second: Sequence[Reading]

    @cached_property
    def pairs(self) -> np.ndarray:
        both = zip(self.first, self.second, strict=True)
        return np.array([pair for pair in both if not any(map(_gap, pair))], float).reshape(-1, 2)

    @property
    def gaps(self) -> tuple[dict[str, int], ...]:
        """For each side, how many exams have no value, by cause."""
        sides = ([_gap(reading) for reading in side] for side in (self.first, self.second))
        return tuple({gap: side.count(gap) for gap in GAPS} for side in sides)

    @property
    def differences(self) -> np.ndarray:
        return self.pairs[:, 0] - self.pairs[:, 1]

    @property
    def mean_absolute_difference(self) -> float:
        return float(np.abs(self.differences).mean()) if len(self.pairs) else np.nan

    @property
    def spread(self) -> float:
        return float(self.differences.std(ddof=1)) if len(self.pairs) >= FEWEST_PAIRS else np.nan

    @property
    def bias(self) -> Estimate:
        if not (count := len(self.pairs)):
            return _UNKNOWN
        mean, reach = float(self.differences.mean()), float(stats.t.ppf(_UPPER, count - 1) * self.spread / count**0.5)
        return Estimate(mean, mean - reach, mean + reach)

    @property
    def limits(self) -> tuple[float, float]:
        reach = float(stats.norm.ppf(_UPPER)) * self.spread
        return self.bias.value - reach, self.bias.value + reach

    @property
    def icc(self) -> Estimate:
        return intraclass_correlation(self.pairs) if len(self.pairs) >= FEWEST_PAIRS else _UNKNOWN

    @property
    def difference_unit(self) -> str:
        return "points" if self.figure.unit == "%" else self.figure.unit


def _span(low: float, high: float, digits: int) -> str:
    return f"{low:.{digits}f} to {high:.{digits}f}" if np.isfinite([low, high]).all() else ""


def _with_interval(estimate: Estimate, digits: int) -> str:
    span = _span(estimate.low, estimate.high, digits)
    return "" if np.isnan(estimate.value) else f"{estimate.value:.{digits}f}" + f" ({span})" * bool(span)


def agreement_table(title: str, agreements: Mapping[str, Agreement], sides: tuple[str, str]) -> str:
    """A row for each, under its key. `sides` name the first and the second."""
    rows = []
    for label, each in agreements.items():
        digits = max(each.figure.digits, 1)
        rows.append(
            [
                label + f" ({each.difference_unit})" * bool(each.difference_unit),
                f"{len(each.pairs)} of {len(each.first)}",
                _with_interval(each.bias, digits),
                _span(*each.limits, digits),
                f"{each.mean_absolute_difference:.{digits}f}" if len(each.pairs) else "",
                _with_interval(each.icc, 2),
                *(", ".join(f"{count} {gap}" for gap, count in gaps.items() if count) for gaps in each.gaps),
            ]
        )
    method = f"Differences are {sides[0]} less {sides[1]}. Intervals and limits are at {LEVEL:.0%}. {ICC_FORM}."
    header = ["Figure", "Pairs", "Bias", "Limits of agreement", "Mean absolute difference", "ICC"]
    return table(f"{title} {method}".strip(), [*header, *(f"Without a value: {side}" for side in sides)], rows)
