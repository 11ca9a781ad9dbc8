from itertools import combinations, permutations

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from FocusPoseLib.anatomy.prior import pose_prior
from FocusPoseLib.errors import InputError
from FocusPoseLib.geometry.lines import crossing, distances_to, line_through
from FocusPoseLib.geometry.pose import PoseBelief, turn, unit
from FocusPoseLib.geometry.scoring import pose_errors
from FocusPoseLib.geometry.solver import LineEvidence, Problem, Solution, solve_poses
from FocusPoseLib.geometry.triplets import ALL_TRIPLETS, LEFT_OUT, solve_triplets
from FocusPoseLib.geometry.views import PAPER_VIEWS, VIEWS

CENTRES = dict.fromkeys(VIEWS, np.array([0, 80.0]))


@pytest.fixture(scope="module")
def truths(cohort):
    return [{view: seen.probe.pose for view, seen in exam.views.items()} for exam in cohort.exams(28, seed=7)]


def prior(views=VIEWS):
    return Solution.of({view: pose_prior()[view] for view in views})


def true_lines(poses):
    """Each centred where it passes the middle of its image."""
    lines = {}
    for view, other in permutations(poses, 2):
        start, end = crossing(poses[view], poses[other])
        along = unit(end - start)
        lines[view, other] = line_through(start + along * ((CENTRES[view] - start) @ along), along)
    return lines


def near(true):
    """Poses as sure as the network's."""
    return Solution.of({view: PoseBelief(true[view], pose_prior()[view].covariance / 9) for view in VIEWS})


def errors(found, true):
    return np.array(list(pose_errors(found, true, CENTRES, next(iter(true))).values()))


def fixes_every_pose(triplets):
    """A plane needs three points, and those that share a second view lie on one line."""
    for view in PAPER_VIEWS:
        own = [set(triplet) for triplet in triplets if view in triplet]
        if len(own) < 3 or len(set.intersection(*own)) > 1:
            return False
    return True


def test_exact_lines_give_the_poses_and_never_their_mirror(truths):
    for true in truths:
        lines = [LineEvidence(*pair, line, 0.01) for pair, line in true_lines(true).items()]
        assert errors(solve_poses([prior()], lines).poses, true).max() < 0.1


def test_noisy_lines_give_poses_nearly_as_good_as_the_lines(truths):
    rng, found = np.random.default_rng(0), []
    for true in truths:
        lines = []
        for pair, line in true_lines(true).items():
            x, y = turn((0, 0, 1), rng.normal(0, 2))[:2, :2] @ unit(line[1] - line[0])
            moved = line_through(line.mean(axis=0) + rng.normal(0, 1) * np.array([-y, x]), np.array([x, y]))
            lines.append(LineEvidence(*pair, moved, 1.4))
        found.append(errors(solve_poses([prior()], lines).poses, true))
    assert (np.median(found, axis=0).mean(axis=0) < (3, 2)).all()
    assert (np.max(found, axis=(0, 1)) < (7, 8)).all()


def test_a_wrong_automatic_line_does_not_drag_the_poses(truths):
    for true in truths[:8]:
        lines = true_lines(true)
        lines["PSAX", "PLAX"] += (25, 0)
        solved = solve_poses([near(true)], [LineEvidence(*pair, line, 1.0) for pair, line in lines.items()])
        assert errors(solved.poses, true).max() < 1


@pytest.mark.parametrize("views", [views for count in (2, 3, 4) for views in combinations(VIEWS, count)], ids="-".join)
def test_any_views_are_solved_so_that_their_lines_hold(truths, views):
    true = {view: truths[1][view] for view in views}
    lines = {pair: line for pair, line in true_lines(true).items() if np.abs(line.mean(axis=0) - (0, 80)).max() < 70}
    poses = solve_poses([prior(views)], [LineEvidence(*pair, line, by_hand=True) for pair, line in lines.items()]).poses
    assert list(poses) == list(views)
    for (view, other), line in lines.items():
        assert distances_to(crossing(poses[view], poses[other]), line).max() < 0.5


def test_a_hand_set_line_outweighs_all_automatic_evidence(truths):
    true = truths[0]
    lines = {pair: LineEvidence(*pair, line, 3.0) for pair, line in true_lines(true).items()}
    drawn = lines["PLAX", "PSAX"].points + np.array([[12, 0], [5, 0]])
    lines["PLAX", "PSAX"] = LineEvidence("PLAX", "PSAX", drawn, by_hand=True)
    poses = solve_poses([near(true)], list(lines.values())).poses
    assert distances_to(crossing(poses["PLAX"], poses["PSAX"]), drawn).max() < 0.3


def test_the_analytic_jacobian_of_the_lines_is_the_numerical_one(truths):
    problem = Problem(VIEWS, [LineEvidence(*pair, line) for pair, line in true_lines(truths[0]).items()], [prior()])
    seen = [pose.inverse() for pose in truths[1].values()]
    rotations, origins = np.stack([pose.rotation for pose in seen]), np.stack([pose.translation for pose in seen])

    def residuals(offsets):
        turned = Rotation.from_rotvec(offsets[:, :3]).as_matrix() @ rotations
        return problem.line_residuals(turned, origins + offsets[:, 3:])[0]

    numerical = [
        (residuals(step) - residuals(-step)) / 2e-6 for step in 1e-6 * np.eye(6 * len(VIEWS)).reshape(-1, len(VIEWS), 6)
    ]
    assert problem.line_residuals(rotations, origins)[1] == pytest.approx(np.stack(numerical, axis=2), abs=1e-3)


def test_the_triplet_equations_hold_for_exact_lines(truths):
    for exam in truths:
        true = {view: exam[view] for view in PAPER_VIEWS}
        assert errors(solve_triplets(true_lines(true), prior(PAPER_VIEWS).poses), true).max() < 0.1


def test_the_kept_triplets_fix_every_pose():
    assert len(LEFT_OUT) == 3
    assert fixes_every_pose([triplet for triplet in ALL_TRIPLETS if triplet not in LEFT_OUT])
    assert not fixes_every_pose([triplet for triplet in ALL_TRIPLETS if "SX" not in triplet or "A4C" in triplet])


def test_the_triplet_equations_name_a_missing_line(truths):
    lines = true_lines(truths[0])
    del lines["PSAX", "PLAX"]
    with pytest.raises(InputError, match="PLAX in PSAX"):
        solve_triplets(lines, prior().poses)
