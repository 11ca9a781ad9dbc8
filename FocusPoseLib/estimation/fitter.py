"""The fit's cost over all the clips, the trust in each, and the Gauss-Newton steps that lower it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import block_diag

from FocusPoseLib.anatomy.motion import HEART_UNKNOWNS
from FocusPoseLib.anatomy.prior import usual_poses
from FocusPoseLib.anatomy.surface_model import SurfaceModel
from FocusPoseLib.estimation.clip_evidence import ClipEvidence, clip_evidence
from FocusPoseLib.estimation.fit_terms import CLIP_UNKNOWNS, DELAY, SCALE, BorderTerms, LandmarkTerms, Rows, State
from FocusPoseLib.estimation.heart_fit import COUNTS
from FocusPoseLib.estimation.ramps import fading
from FocusPoseLib.estimation.trust import Part, Quadratic, judged, supported
from FocusPoseLib.geometry.coordinates import PixelGrid
from FocusPoseLib.geometry.lines import crossing, distances_to
from FocusPoseLib.geometry.pose import Pose, PoseBelief
from FocusPoseLib.geometry.solver import LineEvidence, Problem, Solution, solve_poses
from FocusPoseLib.geometry.views import Pair
from FocusPoseLib.inference.records import Edits, ViewRecord, calibration_of

# Of the logarithm; a depth is typed to the half centimetre.
SCALE_SDS = {"file": 0.002, "user": 0.03, "estimated": 0.15}
PRIOR_WIDENING = 1.7  # beside the network's poses, which allow for the prior already
DISAGREEMENT_SHARE = 0.3  # chosen on validation exams
DELAY_SD = 0.03  # of a beat: about one frame
FIRST_SLACKS = (4, 2, 1)  # one for each step; at first, every point is far from the mean shape
MOST_STEPS = 6
SETTLED = 3.0  # a step's squared length in SDs, over all the unknowns
UNRECOGNISED_LIMIT = 0.7  # of the usual chi-square limit: such a picture has more to prove
NUDGE_MM = 1.5  # no hand sets a line better, so a smaller move shifts the planes and hardly the heart
ENOUGH_BY_HAND = 2.5  # points: three place a plane
HEART = slice(0, HEART_UNKNOWNS)
_FIXED = 1e-3


@dataclass(frozen=True)
class Step:
    start: State
    state: State
    length: float
    rows: Rows
    cost: Quadratic
    without_lines: Solution | None = None  # these two only where lines are set by hand
    solution: Solution | None = None


class Fitter:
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
    def trust(self) -> np.ndarray:
        """In each clip's automatic evidence, by itself and against the others'."""
        return self.beforehand * self.suiting

    @property
    def weights(self) -> np.ndarray:
        """Where the contours of all clips fit ill, they are worse than they look, and count for less."""
        trust = self.trust * self.usable
        excess = trust @ self.chi_squares / max(trust.sum(), 1e-9) / self.limits.usual_chi_square
        return trust / max(excess, 1)

    @property
    def placed_by_hand(self) -> np.ndarray:
        """From 0 to 1: whether each clip has enough of a person's points to place it."""
        return np.array([fading(ENOUGH_BY_HAND / max(each.hand_points, 1e-3), 8) for each in self.evidence])

    def beliefs(self) -> list[Solution]:
        """The network's poses, widened where its contours do not hold, and the textbook's."""
        limits, predicted = self.limits, {}
        for clip, each, trust in zip(self.clips, self.evidence, self.trust, strict=True):
            if belief := each.record.predicted:
                widening = limits.misfit_widening + trust * (limits.pose_widening - limits.misfit_widening)
                predicted[clip] = PoseBelief(belief.pose, belief.covariance * widening**2 / max(each.agreement, 1e-3))
        usual = usual_poses(self.clips)
        if not predicted:
            return [usual]
        # A faded clip would pull on the others through the prior that they share, unless a person has placed it.
        clips, trust = (
            np.arange(len(self.clips)).repeat(6),
            np.maximum(self.trust, self.placed_by_hand).repeat(6),
        )
        shared = np.where(clips[:, None] == clips, 1, np.outer(trust, trust))
        # Where a person has overruled the network's pose, the prior no longer counts twice.
        widenings = np.repeat([PRIOR_WIDENING**each.agreement for each in self.evidence], 6)
        return [
            replace(usual, covariance=usual.covariance * shared * np.outer(widenings, widenings)),
            Solution.of(predicted),
        ]

    def _prior(self, state: State) -> tuple[float, Quadratic]:
        size = HEART_UNKNOWNS + CLIP_UNKNOWNS * len(self.clips)
        values, spreads = np.zeros(size), np.ones(size)
        values[HEART], values[self.scales], values[self.delays] = state.heart, state.log_scales, state.delays
        spreads[self.scales] = [SCALE_SDS[record.scale_source] for record in self.records]
        # A scale that was estimated from a tracing of something else says little.
        spreads[self.scales] *= 3 ** (self.free_scales * (1 - self.trust))
        spreads[self.delays] = [DELAY_SD if each.beats else _FIXED for each in self.evidence]
        hessian = np.diag(spreads**-2)
        # Typed scales may disagree, but are not all drawn towards a heart of the usual size.
        weights = self.weights * ~self.free_scales / spreads[self.scales] ** 2 + 1e-9 * ~self.free_scales
        mean = weights / max(weights.sum(), 1e-12) / _FIXED
        hessian[np.ix_(self.scales, self.scales)] += np.outer(mean, mean)
        gradient = hessian @ values
        cost = float(values @ gradient)
        of_poses = Problem(self.clips, [], self.beliefs()).linearise(state.rotations, state.origins, np.zeros(0))
        pose_cost, gradient[self.poses], hessian[np.ix_(self.poses, self.poses)] = of_poses
        return cost + pose_cost, Quadratic(gradient, hessian)

    def _parts(self, rows: Rows, by_hand: bool) -> list[Part]:
        parts, weights = [], rows.shares * rows.inlying
        for index, own in enumerate(self.own):
            chosen = (rows.clips == index) & (rows.by_hand == by_hand)
            roots = np.sqrt(weights[chosen]).astype(np.float32)
            jacobian, residuals = rows.jacobian[chosen] * roots[:, None], rows.residuals[chosen] * roots
            parts.append(Part(HEART, own, residuals @ jacobian, (jacobian.T @ jacobian).astype(float)))
        return parts

    def shown(self, state: State) -> tuple[dict[str, Pose], np.ndarray]:
        """The poses as they are shown, and the factor on each clip's grid. A typed scale is shown as it was typed."""
        scales = np.exp(state.log_scales * self.free_scales)
        origins = state.origins * scales[:, None] ** (1, 1, 0)
        seen = zip(self.clips, state.rotations, origins, strict=True)
        return {clip: Pose(rotation, origin).inverse() for clip, rotation, origin in seen}, scales

    def linearised(self, state: State, slack: float = 1) -> tuple[Rows, list[Part], list[Part], Quadratic]:
        """The rows, each clip's automatic and hand-set parts of the cost, and the priors'."""
        rows = Rows.joined([terms.rows(state, slack) for terms in self.terms])
        by_hand = self._parts(rows, True) if rows.by_hand.any() else []
        return rows, self._parts(rows, False), by_hand, self._prior(state)[1]

    def cost(self, state: State) -> float:
        """A chi-square, to compare fits that started apart."""
        rows = Rows.joined([terms.rows(state, 1) for terms in self.terms])
        return float(rows.costs @ np.where(rows.by_hand, 1, self.weights[rows.clips]) + self._prior(state)[0])

    def judge(self, automatic: list[Part], by_hand: list[Part], prior: Quadratic) -> None:
        # At their plain weight, or a correction in one view would make misfits of the sound ones.
        rest = prior.plus(by_hand, [1 / each.hand_worth for each in self.evidence][: len(by_hand)])
        is_alone = max(each.hand_points for each in self.evidence) < ENOUGH_BY_HAND
        limits = self.limits.most_chi_square * np.interp(self.recognised, (0, 1), (UNRECOGNISED_LIMIT, 1))
        self.chi_squares, self.suiting = judged(rest, automatic, self.beforehand * self.usable, is_alone, limits)

    def settled(self, state: State, length: float, judge: bool = False) -> Step:
        """Steps until one is shorter than `length`. With `judge`, the clips are judged, and it is taken anew."""
        for _ in range(MOST_STEPS):
            start, linearised = state, self.linearised(state)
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

    def judged_and_settled(self, state: State) -> Step:
        """Clips are judged while they all still count: once one has faded, its points are outliers and pull no more."""
        # Only a large edit takes more steps than none does, so that a small one cannot change their number.
        state = self.settled(state, 4 * SETTLED, judge=True).state
        for _ in range(1 + 2 * (self.suiting.min() < COUNTS)):
            state = self.step(state).state
        return self.settled(state, 4 * SETTLED)

    def step(self, state: State, slack: float = 1) -> Step:
        return self._stepped(state, *self.linearised(state, slack))

    def _stepped(self, state: State, rows: Rows, automatic: list[Part], by_hand: list[Part], prior: Quadratic) -> Step:
        cost = prior.plus(by_hand, np.ones(len(by_hand))).plus(automatic, self.weights)
        step = cost.step
        if not self.lines:
            return Step(state, state.moved(step), float(step @ cost.hessian @ step), rows, cost)
        # Lines are far from linear, so their own solver moves the poses, and all else follows them.
        covariance, unlined = np.linalg.inv(cost.hessian), state.moved(step)
        without_lines, scales = self.solution(unlined, covariance), self.shown(unlined)[1]
        lines = hand_lines(self.lines, self._grids(scales))
        solution = solve_poses([without_lines], lines)
        moves = [solution.poses[clip].offset_from(without_lines.poses[clip]) for clip in self.clips]
        moves = (np.array(moves) / scales[:, None] ** (0, 0, 0, 1, 1, 0)).ravel()
        moves *= 1 - fading(_largest_gap_mm(lines, without_lines) / NUDGE_MM, 3)
        follows = covariance[:, self.poses] @ np.linalg.solve(covariance[np.ix_(self.poses, self.poses)], moves)
        length = float((step + follows) @ cost.hessian @ (step + follows))
        return Step(state, unlined.moved(follows), length, rows, cost, without_lines, solution)

    def _grids(self, scales: np.ndarray) -> dict[str, PixelGrid]:
        return {
            clip: each.grid.scaled(scale) for clip, each, scale in zip(self.clips, self.records, scales, strict=True)
        }

    def solution(self, state: State, covariance: np.ndarray) -> Solution:
        poses, scales = self.shown(state)
        factors = (scales[:, None] ** (0, 0, 0, 1, 1, 0)).ravel()
        of_poses = covariance[np.ix_(self.poses, self.poses)] + self._disagreement(state)
        return Solution(poses, of_poses * np.outer(factors, factors))

    def _disagreement(self, state: State) -> np.ndarray:
        """Where the contours put a view far from where the network saw it, one of them is wrong. That happens more on
        unfamiliar pictures, which the covariance alone would not show."""
        gaps = np.zeros((len(self.clips), 6))
        for gap, each, rotation, origin in zip(gaps, self.evidence, state.rotations, state.origins, strict=True):
            if belief := each.record.predicted:
                gap[:] = Pose(rotation, origin).inverse().offset_from(belief.pose) * DISAGREEMENT_SHARE
        return block_diag(*(np.outer(gap, gap) for gap in gaps * (1 - self.placed_by_hand)[:, None]))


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
