"""How full the LV is in each frame, by the agreement of everything that moves with it."""

from collections.abc import Sequence

import numpy as np

from FocusPoseLib.anatomy.beats import without_failures
from FocusPoseLib.anatomy.labels import Contour

_FEWEST_TO_COMPARE = 6  # frames
_SHARED_ERROR = 0.15  # of a sign's variance: no sign is trusted beyond this, however well it agrees
_OUTLYING = 1.5  # times the usual gap between the tracing and the pictures
_FAINT_CHANGE = 0.3  # of the strongest change in the pictures; weaker ones count less and less


def signs_of_filling(contours: np.ndarray, areas: np.ndarray, contraction: np.ndarray) -> np.ndarray:
    """(frame, sign). Each rises as the LV fills, and the first is its cavity's area."""
    counts = np.array([np.bincount(labels.ravel(), minlength=len(Contour)) for labels in contours], float)
    signs = [areas, counts[:, Contour.RV], -counts[:, Contour.LA], -counts[:, Contour.RA], _annulus_height(contours)]
    return np.column_stack([*signs, -contraction])


def _annulus_height(contours: np.ndarray) -> np.ndarray:
    """Along the LV's axis, or NaN where it does not meet the LA."""
    places = np.full((len(contours), 2, 2), np.nan)
    for frame, labels in enumerate(contours):
        cavity, atrium = labels == Contour.LV, labels == Contour.LA
        annulus = np.argwhere(cavity[:-1] & atrium[1:]), np.argwhere(cavity[:, :-1] & atrium[:, 1:])
        if len(points := np.concatenate(annulus)):  # the LA lies below the LV or to its right
            places[frame] = (
                4 * np.argwhere(cavity[::4, ::4]).sum(axis=0) / max(cavity[::4, ::4].sum(), 1),
                points.mean(axis=0),
            )
    seen = places[np.isfinite(places[:, 0, 0])]
    return places[:, 1] @ np.diff(seen, axis=1).mean(axis=0)[0] if len(seen) else places[:, 0, 0]


def _standard(values: np.ndarray) -> np.ndarray:
    return (values - values.mean()) / (values.std() + 1e-9)


def _agreed(signs: Sequence[np.ndarray]) -> np.ndarray:
    """Each counts by how well it agrees with the others."""
    scores = np.array([_standard(sign) for sign in signs])
    weights = np.ones(len(scores))
    weights[0] = 3
    for _ in range(3):
        total = weights @ scores
        agreement = np.array(
            [np.mean(own * _standard(total - w * own)) for own, w in zip(scores, weights, strict=True)]
        )
        explained = agreement.clip(0, 1) ** 2
        weights = explained / (1 - explained + _SHARED_ERROR)
        weights[0] = max(weights[0], weights.max(), 0.1) * 2
    return _standard(weights @ scores)


def _in_the_pictures(curve: np.ndarray, looks: np.ndarray, traced: np.ndarray) -> np.ndarray:
    """The part of the curve that the pictures' main changes explain, in every frame. A tracing that fails on a picture
    like the others is not among those."""
    centre = looks[traced].mean(axis=0)
    known = looks[traced] - centre
    strengths, modes = np.linalg.eigh(known @ known.T)
    inverse = modes / (strengths + _FAINT_CHANGE * strengths[-1]) @ modes.T
    explained = _standard(known @ (known.T @ (inverse @ curve)))
    explained *= np.mean(explained * curve)
    reach = _OUTLYING * np.median(np.abs(curve - explained))
    return (looks - centre) @ (known.T @ (inverse @ curve.clip(explained - reach, explained + reach)))


def _without_drift(values: np.ndarray, period: float | None) -> np.ndarray:
    """Less the mean over the cycle around each frame, which breathing and the hand move."""
    if period is None:
        return values
    length = min(round(period), len(values))
    sums = np.concatenate([np.zeros_like(values[:1]), np.cumsum(values, axis=0)])
    starts = (np.arange(len(values)) - length // 2).clip(0, len(values) - length)
    return values - (sums[starts + length] - sums[starts]) / length


def fullness(signs: np.ndarray, looks: np.ndarray, period: float | None = None) -> np.ndarray:
    """On the scale of the cavity's area. Frames that were not traced have NaN for it, and get theirs from `looks`."""
    traced = np.isfinite(signs[:, 0])
    area = without_failures(np.where(signs[traced, 0] > 0, signs[traced, 0], np.nan))
    if len(area) < _FEWEST_TO_COMPARE:
        return np.interp(np.arange(len(signs)), np.flatnonzero(traced), area)
    steady = [_without_drift(sign, period) for sign in (area, *map(without_failures, signs[traced, 1:].T))]
    agreed = _agreed(steady)
    curve = _in_the_pictures(agreed, _without_drift(looks, period), traced)
    swing = min(steady[0].std(), area.mean() / 2) / (curve[traced].std() + 1e-9)
    return np.maximum(area.mean() + swing * (curve - curve[traced].mean()), area.mean() / 100)
