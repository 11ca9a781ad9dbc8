"""Fits one beating heart, and each clip's pose, scale and timing, to all of an exam's evidence.

The automatic evidence is fitted first. Every result, edited or not, then takes the same further steps from there, so a
slight edit changes it slightly, and the order of the edits does not matter.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from FocusPoseLib.anatomy.beats import SYSTOLE_PHASE, phases_apart
from FocusPoseLib.anatomy.motion import HEART_UNKNOWNS
from FocusPoseLib.anatomy.prior import pose_prior, usual_poses
from FocusPoseLib.anatomy.surface_model import Surface, SurfaceModel
from FocusPoseLib.estimation.clip_evidence import ClipEvidence, clip_evidence
from FocusPoseLib.estimation.fit_terms import (
    CLIP_UNKNOWNS,
    DELAY,
    SCALE,
    BorderTerms,
    LandmarkTerms,
    Rows,
    State,
)
from FocusPoseLib.estimation.heart_fit import COUNTS, HeartFit, Standing
from FocusPoseLib.estimation.pose_search import beating_field, likeliest_pose
from FocusPoseLib.estimation.ramps import fading
from FocusPoseLib.estimation.sections import aligned_to_landmarks
from FocusPoseLib.estimation.trust import Part, Quadratic, judged, supported
from FocusPoseLib.geometry.coordinates import PixelGrid
from FocusPoseLib.geometry.lines import crossing, distances_to
from FocusPoseLib.geometry.pose import Pose, PoseBelief
from FocusPoseLib.geometry.solver import LineEvidence, Problem, Solution, solve_poses
from FocusPoseLib.geometry.views import Pair, view_of
from FocusPoseLib.inference.records import Edits, ViewRecord, calibration_of

UNRECOGNISED = "does not look like that view"
ANOTHER_HEART = "does not fit the heart that the other views show"
SCALE_SDS = {
    "file": 0.002,
    "user": 0.03,
    "estimated": 0.15,
}  # of the logarithm; a depth is typed to the half centimetre
PRIOR_WIDENING = 1.7  # beside the network's poses, which allow for the prior already
DELAY_SD = 0.03  # of a beat: about one frame
FIRST_SLACKS = (4, 2, 1)  # one for each step; at first, every point is far from the mean shape
MOST_STEPS = 6
SETTLED = 3.0  # a step's squared length in SDs, over all the unknowns
UNRECOGNISED_LIMIT = 0.7  # of the usual chi-square limit: such a picture has more to prove
NUDGE_MM = 1.5  # no hand sets a line better, so a smaller move shifts the planes and hardly the heart
ENOUGH_BY_HAND = 2.5  # points: three place a plane
_HEART = slice(0, HEART_UNKNOWNS)
_FIXED = 1e-3


@dataclass(frozen=True)
class _Step:
    start: State
    state: State
    length: float
    rows: Rows
    cost: Quadratic
    without_lines: Solution | None = None  # these two only where lines are set by hand
    solution: Solution | None = None


class _Fitter:
    def __init__(self, views: Mapping[str, ViewRecord], edits: Edits, model: SurfaceModel):
        self.clips, self.records, self.model = tuple(views), list(views.values()), model
        self.limits, self.lines = calibration_of(views), dict[Pair, np.ndarray | None]()
        self.evidence: list[ClipEvidence] = [clip_evidence(clip, record, edits) for clip, record in views.items()]
        self.terms = BorderTerms(model, self.evidence), LandmarkTerms(model, self.evidence)
        sound = np.array([np.prod(list(each.doubts.values())) for each in self.evidence])
        self.recognised = np.array([each.recognised for each in self.evidence])
        self.support = supported(sound, self.recognised)
        self.beforehand = sound * self.support
        self.usable = np.array([record.only_named or not record.withheld for record in self.records])
        self.chi_squares, self.suiting = np.zeros(len(views)), np.ones(len(views))
        self.free_scales = np.array([not record.is_calibrated for record in self.records])
        own = HEART_UNKNOWNS + CLIP_UNKNOWNS * np.arange(len(views))
        self.own = [slice(start, start + CLIP_UNKNOWNS) for start in own]
        self.poses, self.scales, self.delays = (own[:, None] + np.arange(6)).ravel(), own + SCALE, own + DELAY

    @property
    def weights(self) -> np.ndarray:
        """Where the contours of all clips fit ill, they are worse than they look, and count for less."""
        trust = self.beforehand * self.suiting * self.usable
        excess = trust @ self.chi_squares / max(trust.sum(), 1e-9) / self.limits.usual_chi_square
        return trust / max(excess, 1)

    def beliefs(self) -> list[Solution]:
        """The network's poses, widened where its contours do not hold, and the textbook's."""
        limits, predicted = self.limits, {}
        for clip, each, trust in zip(self.clips, self.evidence, self.beforehand * self.suiting, strict=True):
            if belief := each.record.predicted:
                widening = limits.misfit_widening + trust * (limits.pose_widening - limits.misfit_widening)
                predicted[clip] = PoseBelief(belief.pose, belief.covariance * widening**2 / max(each.agreement, 1e-3))
        usual = usual_poses(self.clips)
        if not predicted:
            return [usual]
        # A faded clip would pull on the others through the prior that they share.
        clips, trust = np.arange(len(self.clips)).repeat(6), (self.beforehand * self.suiting).repeat(6)
        shared = np.where(clips[:, None] == clips, 1, np.outer(trust, trust))
        return [replace(usual, covariance=usual.covariance * shared * PRIOR_WIDENING**2), Solution.of(predicted)]

    def start(self) -> State:
        usual, *predicted = self.beliefs()
        first = {clip: pose_prior()[view_of(clip)].pose for clip in self.clips} | (predicted or [usual])[0].poses
        return State.at(list(first.values()))

    def restarted(self, automatic: State) -> State:
        """A clip that was traced wrongly starts again from its textbook pose, laid on what a person set. So does the
        heart, since that tracing has dented it and moved the other clips."""
        unedited = _Fitter(dict(zip(self.clips, self.records, strict=True)), Edits(), self.model)
        unedited.judge(*unedited._linearised(automatic)[1:])
        state, is_restarted = self.start(), False
        log_scales = state.log_scales.copy()
        for index, (clip, each) in enumerate(zip(self.clips, self.evidence, strict=True)):
            if not each.hand_points or min(self.beforehand[index], unedited.suiting[index]) >= COUNTS:
                continue
            self.suiting[index], is_restarted = unedited.suiting[index], True
            if laid := aligned_to_landmarks(self.model, automatic.heart, clip, each):
                seen, log_scales[index] = laid[0].inverse(), np.log(laid[1])
                state.rotations[index], state.origins[index] = seen.rotation, seen.translation
        return self.from_afar(replace(state, log_scales=log_scales)) if is_restarted else automatic

    def _prior(self, state: State) -> Quadratic:
        size = HEART_UNKNOWNS + CLIP_UNKNOWNS * len(self.clips)
        values, spreads = np.zeros(size), np.ones(size)
        values[_HEART], values[self.scales], values[self.delays] = state.heart, state.log_scales, state.delays
        spreads[self.scales] = [SCALE_SDS[record.scale_source] for record in self.records]
        # A scale that was estimated from a tracing of something else says little.
        spreads[self.scales] *= 3 ** (self.free_scales * (1 - self.beforehand * self.suiting))
        spreads[self.delays] = [DELAY_SD if each.beats else _FIXED for each in self.evidence]
        hessian = np.diag(spreads**-2)
        # Typed scales may disagree, but are not all drawn towards a heart of the usual size.
        weights = self.weights * ~self.free_scales / spreads[self.scales] ** 2 + 1e-9 * ~self.free_scales
        mean = weights / max(weights.sum(), 1e-12) / _FIXED
        hessian[np.ix_(self.scales, self.scales)] += np.outer(mean, mean)
        gradient = hessian @ values
        _, gradient[self.poses], hessian[np.ix_(self.poses, self.poses)] = Problem(
            self.clips, [], self.beliefs()
        ).linearise(state.rotations, state.origins, np.zeros(0))
        return Quadratic(gradient, hessian)

    def _parts(self, rows: Rows, by_hand: bool) -> list[Part]:
        parts, weights = [], rows.shares * rows.inlying
        for index, own in enumerate(self.own):
            chosen = (rows.clips == index) & (rows.by_hand == by_hand)
            roots = np.sqrt(weights[chosen]).astype(np.float32)
            jacobian, residuals = rows.jacobian[chosen] * roots[:, None], rows.residuals[chosen] * roots
            parts.append(Part(_HEART, own, residuals @ jacobian, (jacobian.T @ jacobian).astype(float)))
        return parts

    def _shown(self, state: State) -> tuple[dict[str, Pose], np.ndarray]:
        """The poses as they are shown, and the factor on each clip's grid. A typed scale is shown as it was typed."""
        scales = np.exp(state.log_scales * self.free_scales)
        origins = state.origins * scales[:, None] ** (1, 1, 0)
        seen = zip(self.clips, state.rotations, origins, strict=True)
        return {clip: Pose(rotation, origin).inverse() for clip, rotation, origin in seen}, scales

    def _linearised(self, state: State, slack: float = 1) -> tuple[Rows, list[Part], list[Part], Quadratic]:
        """The rows, each clip's automatic and hand-set parts of the cost, and the priors'."""
        rows = Rows.joined([terms.rows(state, slack) for terms in self.terms])
        by_hand = self._parts(rows, True) if rows.by_hand.any() else []
        return rows, self._parts(rows, False), by_hand, self._prior(state)

    def judge(self, automatic: list[Part], by_hand: list[Part], prior: Quadratic) -> None:
        # At their plain weight, or a correction in one view would make misfits of the sound ones.
        rest = prior.plus(by_hand, [1 / each.hand_worth for each in self.evidence][: len(by_hand)])
        is_alone = max(each.hand_points for each in self.evidence) < ENOUGH_BY_HAND
        limits = self.limits.most_chi_square * np.interp(self.recognised, (0, 1), (UNRECOGNISED_LIMIT, 1))
        self.chi_squares, self.suiting = judged(rest, automatic, self.beforehand * self.usable, is_alone, limits)

    def settled(self, state: State, length: float, judge: bool = False) -> _Step:
        """Steps until one is shorter than `length`. With `judge`, the clips are judged, and it is taken anew."""
        for _ in range(MOST_STEPS):
            start, linearised = state, self._linearised(state)
            last = self._stepped(start, *linearised)
            state = last.state
            if last.length < length:
                break
        if not judge:
            return last
        self.judge(*linearised[1:])
        return self._stepped(start, *linearised)

    def from_afar(self, state: State, slacks: Sequence[float] = FIRST_SLACKS) -> State:
        for slack in slacks:
            state = self.step(state, slack).state
        return self.settled(state, SETTLED).state

    def searched(self, state: State) -> State:
        """Each traced clip goes to the best of many poses in the heart as it is now."""
        field, seen = beating_field(self.model, state.heart), []
        for index, (clip, each) in enumerate(zip(self.clips, self.evidence, strict=True)):
            pose, usual = Pose(state.rotations[index], state.origins[index]).inverse(), pose_prior()[view_of(clip)]
            # An estimated scale would have to be searched too.
            if each.record.predicted and len(each.borders) and each.record.is_calibrated:
                widenings = (each.record.predicted, self.limits.pose_widening), (usual, PRIOR_WIDENING)
                beliefs = [PoseBelief(belief.pose, belief.covariance * factor**2) for belief, factor in widenings]
                pose = likeliest_pose(field, each.borders, self.weights[index], beliefs, pose)
            seen.append(pose)
        return replace(State.at(seen), heart=state.heart, log_scales=state.log_scales, delays=state.delays)

    def judged_and_settled(self, state: State) -> _Step:
        """Clips are judged while they all still count: once one has faded, its points are outliers and pull no more."""
        # Only a large edit takes more steps than none does, so that a small one cannot change their number.
        state = self.settled(state, 4 * SETTLED, judge=True).state
        for _ in range(1 + 2 * (self.suiting.min() < COUNTS)):
            state = self.step(state).state
        return self.settled(state, 4 * SETTLED)

    def step(self, state: State, slack: float = 1) -> _Step:
        return self._stepped(state, *self._linearised(state, slack))

    def _stepped(self, state: State, rows: Rows, automatic: list[Part], by_hand: list[Part], prior: Quadratic) -> _Step:
        cost = prior.plus(by_hand, np.ones(len(by_hand))).plus(automatic, self.weights)
        step = cost.step
        if not self.lines:
            return _Step(state, state.moved(step), float(step @ cost.hessian @ step), rows, cost)
        # Lines are far from linear, so their own solver moves the poses, and all else follows them.
        covariance, unlined = np.linalg.inv(cost.hessian), state.moved(step)
        without_lines, scales = self._solution(unlined, covariance), self._shown(unlined)[1]
        lines = hand_lines(self.lines, self._grids(scales))
        solution = solve_poses([without_lines], lines)
        moves = [solution.poses[clip].offset_from(without_lines.poses[clip]) for clip in self.clips]
        moves = (np.array(moves) / scales[:, None] ** (0, 0, 0, 1, 1, 0)).ravel()
        moves *= 1 - fading(_largest_gap_mm(lines, without_lines) / NUDGE_MM, 3)
        follows = covariance[:, self.poses] @ np.linalg.solve(covariance[np.ix_(self.poses, self.poses)], moves)
        length = float((step + follows) @ cost.hessian @ (step + follows))
        return _Step(state, unlined.moved(follows), length, rows, cost, without_lines, solution)

    def _grids(self, scales: np.ndarray) -> dict[str, PixelGrid]:
        return {
            clip: each.grid.scaled(scale) for clip, each, scale in zip(self.clips, self.records, scales, strict=True)
        }

    def _solution(self, state: State, covariance: np.ndarray) -> Solution:
        poses, scales = self._shown(state)
        factors = (scales[:, None] ** (0, 0, 0, 1, 1, 0)).ravel()
        return Solution(poses, covariance[np.ix_(self.poses, self.poses)] * np.outer(factors, factors))

    def _standing(self, index: int, rows: Rows) -> Standing:
        evidence, own = self.evidence[index], rows.by_hand & (rows.clips == index)
        unsuited = ANOTHER_HEART if self.recognised[index] >= COUNTS else UNRECOGNISED
        doubts = evidence.doubts | {UNRECOGNISED: self.support[index]}
        doubts[unsuited] = doubts.get(unsuited, 1) * self.suiting[index]
        held = rows.shares[own] @ rows.inlying[own] / max(rows.shares[own].sum(), 1e-9)
        by_hand = held * fading(ENOUGH_BY_HAND / max(evidence.hand_points, 1e-3), 8)
        automatic = float(self.beforehand[index] * self.suiting[index])
        return Standing(automatic, float(by_hand), evidence.recognised, min(doubts, key=doubts.__getitem__))

    def _beat_departures(self, rows: Rows, covariance: np.ndarray) -> np.ndarray:
        """The first beats of all the clips are taken together, then the second, and so on."""
        by_clip = []
        for index, (own, weight) in enumerate(zip(self.own, self.weights, strict=True)):
            chosen = (rows.clips == index) & (rows.beats >= 0) & ~rows.by_hand
            in_beat = (np.unique(rows.beats[chosen])[:, None] == rows.beats[chosen]) * rows.shares[chosen]
            sizes = in_beat.sum(axis=1)
            whole = sizes >= 0.6 * sizes.max(initial=0)
            if whole.sum() > 1 and weight > 0:
                pulls = (in_beat[whole] * (rows.inlying * rows.residuals)[chosen]) @ rows.jacobian[chosen]
                pulls *= weight * sizes.sum() / sizes[whole, None]
                by_clip.append((pulls.mean(axis=0) - pulls) @ covariance[np.r_[_HEART, own], _HEART])
        beats = np.arange(max(map(len, by_clip), default=0))
        return sum((each[beats % len(each)] for each in by_clip), np.zeros((len(beats), HEART_UNKNOWNS)))

    def finished(self, last: _Step) -> HeartFit:
        covariance, scales = np.linalg.inv(last.cost.hessian), self._shown(last.state)[1]
        solution = self._solution(last.state, covariance)
        standings = [self._standing(index, last.rows) for index in range(len(self.clips))]
        automatic = self.beforehand * self.suiting * self.usable
        borders, systolic = {}, []
        for clip, each, trust, scale in zip(self.clips, self.evidence, automatic, scales, strict=True):
            own, counted = each.borders, np.where(each.borders.by_hand, 1, trust)
            borders[clip] = replace(own, points=own.points * scale, shares=own.shares * counted)
            at_systole = (own.surfaces == Surface.LV_INNER) & (phases_apart(own.phases, SYSTOLE_PHASE) < 0.1)
            systolic.append((at_systole & (counted >= COUNTS)).sum() >= ENOUGH_BY_HAND)
        return HeartFit(
            self.model,
            last.state.heart,
            covariance[_HEART, _HEART],
            last.solution or solution,
            last.without_lines or solution,
            dict(zip(self.clips, scales.tolist(), strict=True)),
            dict(zip(self.clips, standings, strict=True)),
            {
                clip: max(float(own), each.by_hand)
                for clip, own, each in zip(self.clips, automatic, standings, strict=True)
            },
            borders,
            any(systolic),
            dict(zip(self.clips, self.chi_squares.tolist(), strict=True)),
            self.limits.most_shape_chi_square,
            self._beat_departures(last.rows, covariance),
        )


def hand_lines(lines: Mapping[Pair, np.ndarray | None], grids: Mapping[str, PixelGrid]) -> list[LineEvidence]:
    return [
        LineEvidence(*pair, grids[pair[0]].to_mm(points), by_hand=True)
        for pair, points in sorted(lines.items())
        if points is not None
    ]


def _largest_gap_mm(lines: Sequence[LineEvidence], solution: Solution) -> float:
    crossings = (crossing(solution.poses[line.view], solution.poses[line.other]) for line in lines)
    gaps = (
        np.inf if at is None else distances_to(at, line.points).max() for line, at in zip(lines, crossings, strict=True)
    )
    return float(max(gaps, default=0))


@lru_cache(maxsize=2)
def _automatic_state(clips: Sequence[tuple[str, ViewRecord]], model: SurfaceModel, is_known: bool) -> State:
    """Remembered, since every edit starts from it."""
    fitter = _Fitter(dict(clips), Edits(), model)
    if not is_known:
        return fitter.from_afar(fitter.start())
    return fitter.from_afar(fitter.searched(fitter.step(fitter.start(), FIRST_SLACKS[0]).state), FIRST_SLACKS[1:])


def fit_heart(views: Mapping[str, ViewRecord], edits: Edits, model: SurfaceModel, is_known: bool = False) -> HeartFit:
    """`is_known` says that the model's mean is the patient's own shape."""
    fitter, state = _Fitter(views, edits, model), _automatic_state(tuple(views.items()), model, is_known)
    if any(each.hand_points for each in fitter.evidence):
        state = fitter.restarted(state)
    last = fitter.judged_and_settled(state)
    if edits.lines:
        # They join only for the last step, so that a line which is set where it is shown changes nothing.
        fitter.lines = dict(edits.lines)
        last = fitter.step(last.start)
        if last.length >= 4 * SETTLED:
            last = fitter.judged_and_settled(last.state)
    return fitter.finished(last)
