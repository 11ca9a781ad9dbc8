"""How far each clip's automatic evidence is trusted, once it has been held against the others'."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from FocusPoseLib.estimation.ramps import fading

ROUNDS = 3
STEEPNESS = 6


@dataclass(frozen=True)
class Quadratic:
    """A cost near the present state."""

    gradient: np.ndarray
    hessian: np.ndarray

    def plus(self, parts: Sequence[Part], weights: Sequence[float] | np.ndarray) -> Quadratic:
        gradient, hessian = self.gradient.copy(), self.hessian.copy()
        for part, weight in zip(parts, weights, strict=True):
            gradient[part.unknowns] += weight * part.gradient
            for rows, own_rows in part.blocks:
                for columns, own_columns in part.blocks:
                    hessian[rows, columns] += weight * part.hessian[own_rows, own_columns]
        return Quadratic(gradient, hessian)

    @property
    def step(self) -> np.ndarray:
        # Not by SciPy, whose own BLAS threads would spin against NumPy's and make the fit eight times slower.
        return -np.linalg.solve(self.hessian, self.gradient)


@dataclass(frozen=True)
class Part:
    """A clip's share of the cost, over the heart's unknowns and its own."""

    heart: slice
    own: slice
    gradient: np.ndarray
    hessian: np.ndarray

    @property
    def unknowns(self) -> np.ndarray:
        return np.r_[self.heart, self.own]

    @property
    def blocks(self) -> tuple[tuple[slice, slice], ...]:
        return (self.heart, self.heart), (self.own, slice(self.heart.stop, None))


def _pulls(rest: Quadratic, parts: Sequence[Part], weights: np.ndarray, freedoms: np.ndarray) -> np.ndarray:
    """How far each clip, if it were trusted, would pull the heart from what all else says: a chi-square per degree
    of freedom. The model bends enough to meet a wrong view, so its residuals alone would not show it."""
    whole, found = rest.plus(parts, weights), []
    for part, weight, freedom in zip(parts, weights, freedoms, strict=True):
        without, with_it = whole.plus([part], [-weight]), whole.plus([part], [1 - weight])
        moved = with_it.step - without.step
        found.append(moved @ without.hessian @ moved / freedom)
    return np.array(found)


def supported(sound: np.ndarray, recognised: np.ndarray) -> np.ndarray:
    """The share of its trust that each clip keeps. An A4C that strays towards A5C still cuts the heart, so a picture
    that is not recognised counts where two others are there to hold it against."""
    others = (sound * recognised).sum() - sound * recognised
    return recognised + (1 - recognised) * np.array([fading(1.5 / max(each, 1e-6), 12) for each in others])


def judged(
    rest: Quadratic, parts: Sequence[Part], beforehand: np.ndarray, is_alone: bool, limits: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each clip's chi-square, and the share of its trust that this leaves. `limits` are where that is
    halved, and `is_alone` says that no view rests on a person's points.

    A wrong view strains its sound neighbours too, so they are judged again as it fades.
    """
    covariance = np.linalg.inv(rest.plus(parts, beforehand).hessian)
    shared = [np.sum(part.hessian * covariance[np.ix_(part.unknowns, part.unknowns)]) for part in parts]
    freedoms, left = np.clip(shared, 6, 40), np.ones(len(parts))
    for _ in range(ROUNDS):
        chi_squares = _pulls(rest, parts, beforehand * left, freedoms)
        fitting = np.array([fading(each, STEEPNESS) for each in chi_squares / limits])
        # Against the mean heart alone a rare heart would fade too, so the best clip always counts.
        best = (fitting * beforehand).max() / max(beforehand.max(), 1e-9) if is_alone else 1
        settled = np.minimum(fitting / max(best, 1e-9), 1)
        if np.abs(settled - left).max() < 0.02:
            break
        left = np.sqrt(left * settled)
    return chi_squares, settled
