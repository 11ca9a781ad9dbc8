"""Fits one beating heart, and each clip's pose, scale and timing, to all of an exam's evidence.

The automatic evidence is fitted first. Every result, edited or not, then takes the same further steps from there, so a
slight edit changes it slightly, and the order of the edits does not matter.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from FocusPoseLib.anatomy.beats import SYSTOLE_PHASE, phases_apart
from FocusPoseLib.anatomy.motion import HEART_UNKNOWNS
from FocusPoseLib.anatomy.surface_model import Surface, SurfaceModel
from FocusPoseLib.estimation.fit_starts import automatic_state, restarted
from FocusPoseLib.estimation.fit_terms import Rows
from FocusPoseLib.estimation.fitter import ENOUGH_BY_HAND, HEART, SETTLED, Fitter, Step
from FocusPoseLib.estimation.heart_fit import COUNTS, HeartFit, Standing
from FocusPoseLib.inference.records import Edits, ViewRecord

UNRECOGNISED = "does not look like that view"
ANOTHER_HEART = "does not fit the heart that the other views show"


def _standing(fitter: Fitter, index: int, rows: Rows) -> Standing:
    evidence, own = fitter.evidence[index], rows.by_hand & (rows.clips == index)
    unsuited = ANOTHER_HEART if fitter.recognised[index] >= COUNTS else UNRECOGNISED
    doubts = evidence.doubts | {UNRECOGNISED: fitter.support[index]}
    doubts[unsuited] = doubts.get(unsuited, 1) * fitter.suiting[index]
    held = rows.shares[own] @ rows.inlying[own] / max(rows.shares[own].sum(), 1e-9)
    by_hand = held * fitter.placed_by_hand[index]
    automatic = float(fitter.trust[index])
    return Standing(automatic, float(by_hand), evidence.recognised, min(doubts, key=doubts.__getitem__))


def _beat_departures(fitter: Fitter, rows: Rows, covariance: np.ndarray) -> np.ndarray:
    """The first beats of all the clips are taken together, then the second, and so on."""
    by_clip = []
    for index, (own, weight) in enumerate(zip(fitter.own, fitter.weights, strict=True)):
        chosen = (rows.clips == index) & (rows.beats >= 0) & ~rows.by_hand
        in_beat = (np.unique(rows.beats[chosen])[:, None] == rows.beats[chosen]) * rows.shares[chosen]
        sizes = in_beat.sum(axis=1)
        whole = sizes >= 0.6 * sizes.max(initial=0)
        if whole.sum() > 1 and weight > 0:
            pulls = (in_beat[whole] * (rows.inlying * rows.residuals)[chosen]) @ rows.jacobian[chosen]
            pulls *= weight * sizes.sum() / sizes[whole, None]
            by_clip.append((pulls.mean(axis=0) - pulls) @ covariance[np.r_[HEART, own], HEART])
    beats = np.arange(max(map(len, by_clip), default=0))
    return sum((each[beats % len(each)] for each in by_clip), np.zeros((len(beats), HEART_UNKNOWNS)))


def _finished(fitter: Fitter, last: Step) -> HeartFit:
    covariance, scales = np.linalg.inv(last.cost.hessian), fitter.shown(last.state)[1]
    solution = fitter.solution(last.state, covariance)
    standings = [_standing(fitter, index, last.rows) for index in range(len(fitter.clips))]
    automatic = fitter.trust * fitter.usable
    borders, systolic = {}, []
    for clip, each, trust, scale in zip(fitter.clips, fitter.evidence, automatic, scales, strict=True):
        own, counted = each.borders, np.where(each.borders.by_hand, 1, trust)
        borders[clip] = replace(own, points=own.points * scale, shares=own.shares * counted)
        at_systole = (own.surfaces == Surface.LV_INNER) & (phases_apart(own.phases, SYSTOLE_PHASE) < 0.1)
        systolic.append((at_systole & (counted >= COUNTS)).sum() >= ENOUGH_BY_HAND)
    return HeartFit(
        fitter.model,
        last.state.heart,
        covariance[HEART, HEART],
        last.solution or solution,
        last.without_lines or solution,
        dict(zip(fitter.clips, scales.tolist(), strict=True)),
        dict(zip(fitter.clips, standings, strict=True)),
        {
            clip: max(float(own), each.by_hand)
            for clip, own, each in zip(fitter.clips, automatic, standings, strict=True)
        },
        borders,
        any(systolic),
        dict(zip(fitter.clips, fitter.chi_squares.tolist(), strict=True)),
        fitter.limits.most_shape_chi_square,
        _beat_departures(fitter, last.rows, covariance),
    )


def fit_heart(views: Mapping[str, ViewRecord], edits: Edits, model: SurfaceModel) -> HeartFit:
    fitter, state = Fitter(views, edits, model), automatic_state(views, model)
    if any(each.hand_points for each in fitter.evidence):
        state = restarted(fitter, state)
    last = fitter.judged_and_settled(state)
    if edits.lines:
        # They join only for the last step, so that a line which is set where it is shown changes nothing.
        fitter.lines = dict(edits.lines)
        last = fitter.step(last.start)
        if last.length >= 4 * SETTLED:
            last = fitter.judged_and_settled(last.state)
    return _finished(fitter, last)
