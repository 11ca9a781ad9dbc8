"""What a solution's covariance says about errors, and about which line is most worth setting by hand."""

from collections.abc import Mapping

import numpy as np
from scipy.special import gammaincinv

from FocusPoseLib.geometry.pose import cross_matrices
from FocusPoseLib.geometry.solver import LineEvidence, Problem, Solution
from FocusPoseLib.geometry.views import Pair

HAND_NOISE_MM = 1.5  # assumed: how far from the truth a person sets a line


def _error_jacobians(
    solution: Solution, centres_mm: Mapping[str, np.ndarray], relative_to: str
) -> dict[str, np.ndarray]:
    """Per view, how the offsets change its pose relative to that one: 3 rows of degrees, then 3 of mm."""
    views = list(solution.poses)
    reference, first = solution.poses[relative_to].inverse(), views.index(relative_to)
    jacobians = {}
    for index, view in enumerate(views):
        if index == first:
            continue
        pose = solution.poses[view]
        relative, centre = reference.rotation @ pose.rotation, pose.apply(centres_mm[view])
        jacobian = np.zeros((6, len(views), 6))
        jacobian[:3, first, :3], jacobian[:3, index, :3] = np.degrees(np.eye(3)), -np.degrees(relative)
        jacobian[3:, first] = np.hstack([-cross_matrices(reference.rotation @ centre), np.eye(3)])
        jacobian[3:, index] = relative @ np.hstack([cross_matrices(centre @ pose.rotation), -np.eye(3)])
        jacobians[view] = jacobian.reshape(6, -1)
    return jacobians


def _length_bound(covariance: np.ndarray) -> float:
    """The 90th percentile of a Gaussian vector's length, from a gamma distribution with the same moments."""
    mean, variance = np.trace(covariance), 2 * (covariance**2).sum()
    return float(np.sqrt(gammaincinv(mean**2 / variance, 0.9) * variance / mean))


def error_bounds(
    solution: Solution, centres_mm: Mapping[str, np.ndarray], factors: tuple[float, float], reference: str | None = None
) -> dict[str, tuple[float, float]]:
    """90% bounds in degrees and millimetres, for every view but the `reference`, by default the first.
    `factors` widen the two, since the solver takes its evidence as independent."""
    bounds = {}
    for view, jacobian in _error_jacobians(solution, centres_mm, reference or next(iter(solution.poses))).items():
        covariance = jacobian @ solution.covariance @ jacobian.T
        bounds[view] = (
            factors[0] * _length_bound(covariance[:3, :3]),
            factors[1] * _length_bound(covariance[3:, 3:]),
        )
    return bounds


def rank_pairs(
    solution: Solution,
    centres_mm: Mapping[str, np.ndarray],
    crossings: Mapping[Pair, list[LineEvidence]],
    reference: str,
) -> list[Pair]:
    """Orders pairs so that each, if set by hand after those before it, removes the most error."""
    views, errors = list(solution.poses), np.stack(list(_error_jacobians(solution, centres_mm, reference).values()))
    seen = [pose.inverse() for pose in solution.poses.values()]
    state = np.stack([pose.rotation for pose in seen]), np.stack([pose.translation for pose in seen])
    observed = {
        pair: Problem(views, lines, [solution]).line_residuals(*state)[1].reshape(-1, 6 * len(views))
        for pair, lines in crossings.items()
    }

    def after(covariance: np.ndarray, pair: Pair) -> np.ndarray:
        shared = covariance @ observed[pair].T
        return covariance - shared @ np.linalg.solve(
            observed[pair] @ shared + HAND_NOISE_MM**2 * np.eye(shared.shape[1]), shared.T
        )

    def total_error(covariance: np.ndarray) -> float:
        return float(np.sqrt(((errors @ covariance) * errors).reshape(-1, 3 * len(covariance)).sum(axis=1)).sum())

    order: list[Pair] = []
    covariance = solution.covariance
    while outcomes := {pair: after(covariance, pair) for pair in crossings if pair not in order}:
        order.append(min(outcomes, key=lambda pair: total_error(outcomes[pair])))
        covariance = outcomes[order[-1]]
    return order
