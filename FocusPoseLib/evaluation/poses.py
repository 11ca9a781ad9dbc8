"""Pose accuracy: the paper's Table 1, fewer views, error bounds, and what corrections gain."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import combinations

import numpy as np

from FocusPoseLib.anatomy.prior import pose_prior
from FocusPoseLib.estimation.known_poses import true_poses_in_heart
from FocusPoseLib.estimation.result import Result
from FocusPoseLib.evaluation.comparison import Errors, errors_against, mean_pose_errors, true_poses
from FocusPoseLib.evaluation.tables import share, table
from FocusPoseLib.evaluation.trial import Case, Trial, run_again
from FocusPoseLib.geometry.lines import chord, crossing, line_through
from FocusPoseLib.geometry.pose import turn, unit
from FocusPoseLib.geometry.triplets import ALL_TRIPLETS, solve_triplets, triplet_points
from FocusPoseLib.geometry.views import PAPER_PAIRS, PAPER_VIEWS, VIEWS, Pair
from FocusPoseLib.pipeline import by_the_paper

HAND_DEGREES, HAND_MM = 2.0, 1.0
CORRECTED_PAIRS = 3
SIX_VIEW_EXAMS = 21
SUMMARY = ["Median °", "Median mm", "90th percentile °", "90th percentile mm"]


def scored(result: Result, truth: dict) -> Errors:
    """A view that is not placed scores as the mean pose."""
    errors, baseline = errors_against(result, truth), mean_pose_errors(result, truth)
    return {view: errors[view] if result.placement.is_placed(view) else baseline[view] for view in errors}


def errors_over_bounds(result: Result, truth: dict) -> list[np.ndarray]:
    """Degrees and millimetres, for each view but the one that the bounds are relative to."""
    errors = errors_against(result, truth, reference=result.placement.reference)
    return [np.divide(error, result.placement.bounds[view]) for view, error in errors.items()]


def _by_view(errors: Sequence[Errors], percentile: float) -> np.ndarray:
    views = [view for view in VIEWS if any(view in exam for exam in errors)]
    return np.array(
        [np.percentile([exam[view] for exam in errors if view in exam], percentile, axis=0) for view in views]
    )


def summary(errors: Sequence[Errors]) -> list[float]:
    """The median and the 90th percentile of each view, averaged over the views."""
    return [*_by_view(errors, 50).mean(axis=0), *_by_view(errors, 90).mean(axis=0)]


def _baseline_mid(case: Case) -> Errors:
    """The triplet equations on the lines where each image meets the other view's average pose."""
    true, mean = (
        true_poses_in_heart(case.result, case.truth),
        {view: pose_prior()[view].pose for view in PAPER_VIEWS},
    )
    lines = {
        (view, other): line for view, other in PAPER_PAIRS if (line := crossing(true[view], mean[other])) is not None
    }
    return errors_against(case.result, case.truth, solve_triplets(lines, mean))


def _with_our_solver(paper: Result, truth: dict) -> Errors:
    """Tells the paper's network apart from its equations."""
    return errors_against(paper, truth, paper.placement.by_lines_alone(weighted=True).poses)


def pose_tables(trial: Trial) -> Iterator[str]:
    paper = cache(lambda case: by_the_paper(case.result, trial.models))
    methods: dict[str, Callable[[Case], Errors]] = {
        "Baseline-mid": _baseline_mid,
        "Mean pose": lambda case: mean_pose_errors(case.result, case.truth),
        "`triplets`": lambda case: scored(paper(case), case.truth),
        "Its lines, our solver": lambda case: _with_our_solver(paper(case), case.truth),
        "`joint`": lambda case: scored(case.result, case.truth),
    }
    for name, cases in trial.pose_sets():
        errors = {method: [score(case) for case in cases] for method, score in methods.items()}
        rows = [
            [label, method, *_by_view(found, 50)[:, column], *summary(found)[column::2]]
            for column, label in enumerate(("Rotation (°)", "Displacement (mm)"))
            for method, found in errors.items()
        ]
        placed = share(
            view in case.result.views and case.result.placement.is_placed(view)
            for case in cases
            for view in PAPER_VIEWS
        )
        yield table(
            f"Median pose error on {name}. Views placed: {placed}.",
            ["Error", "Method", *PAPER_VIEWS[1:], "Average", "90th percentile"],
            rows,
        )
    if further := [view for view in trial.models.joint.views if view not in PAPER_VIEWS]:
        yield _further_views_table(trial, further)


def _further_views_table(trial: Trial, further: Sequence[str]) -> str:
    cases = list(trial.simulated(SIX_VIEW_EXAMS, cine=False, views=(*PAPER_VIEWS, *further)))
    errors, baseline = ([score(case.result, case.truth) for case in cases] for score in (scored, mean_pose_errors))
    rows = [
        [view, *summary([{view: exam[view]} for exam in errors]), *summary([{view: e[view]} for e in baseline])[:2]]
        for view in further
    ]
    title = f"Pose error of views that the paper lacks, on {trial.describe(len(cases), 'still exams')} with every view."
    return table(title, ["View", *SUMMARY, "Mean pose °", "Mean pose mm"], rows)


def view_tables(trial: Trial) -> Iterator[str]:
    rows = []
    for size in range(2, len(PAPER_VIEWS) + 1):
        subsets = list(combinations(PAPER_VIEWS, size))
        cases = [
            (
                run_again(case.result, trial.models, subsets[index % len(subsets)])
                if size < len(PAPER_VIEWS)
                else case.result,
                case.truth,
            )
            for index, case in enumerate(trial.stills)
        ]
        rows.append(
            [
                size,
                *summary([scored(*case) for case in cases]),
                *summary([mean_pose_errors(*case) for case in cases])[:2],
            ]
        )
    title = f"Pose error with each choice of views in turn, on {trial.describe(len(trial.stills), 'still exams')}."
    yield table(title, ["Views", *SUMMARY, "Mean pose °", "Mean pose mm"], rows)


def corrected(case: Case, pairs: Sequence[Pair], rng: np.random.Generator) -> Result:
    """Both lines of each pair set to the truth by an unsteady hand."""
    result, true = case.result, true_poses(case.result, case.truth)
    for view, other in (side for pair in pairs for side in (pair, pair[::-1])):
        record = result.views[view]
        if (ends := chord(crossing(true[view], true[other]), record.outline)) is not None:
            x, y = unit(ends[1] - ends[0])
            middle, direction = (
                ends.mean(axis=0) + rng.normal(0, HAND_MM) * np.array([-y, x]),
                turn((0, 0, 1), rng.normal(0, HAND_DEGREES))[:2, :2] @ (x, y),
            )
            result = result.with_line((view, other), record.grid.to_pixels(line_through(middle, direction)))
    return result


def correction_tables(trial: Trial) -> Iterator[str]:
    rng, coverage = np.random.default_rng(0), []
    for name, cases in trial.pose_sets():
        choices: dict[str, Callable[[list[Pair]], list[Pair]]] = {
            "None": lambda pairs: [],
            "Three at random": lambda pairs: [pairs[index] for index in rng.permutation(len(pairs))[:CORRECTED_PAIRS]],
            "The three ranked first": lambda pairs: pairs[:CORRECTED_PAIRS],
            "All": lambda pairs: pairs,
        }
        rows = [
            [
                label,
                *summary(
                    [
                        scored(corrected(case, choose(case.result.placement.pairs_by_doubt), rng), case.truth)
                        for case in cases
                    ]
                ),
            ]
            for label, choose in choices.items()
        ]
        yield table(
            f"Pose error after setting pairs by hand, with {HAND_DEGREES:g}° / {HAND_MM:g} mm of noise, on {name}.",
            ["Pairs set", *SUMMARY],
            rows,
        )
        held = np.array([ratio for case in cases for ratio in errors_over_bounds(case.result, case.truth)]) <= 1
        coverage.append([name, share(held[:, 0]), share(held[:, 1])])
    yield table("How often the 90% error bounds hold.", ["Exams", "Rotation", "Displacement"], coverage)
    verdicts = {
        verdict: [scored(case.result, case.truth) for case in trial.stills if case.result.placement.verdict == verdict]
        for verdict in ("good", "check", "poor")
    }
    rows = [[verdict, len(errors), *summary(errors)] for verdict, errors in verdicts.items() if errors]
    yield table(
        f"Pose error by verdict, on {trial.describe(len(trial.stills), 'still exams')}.",
        ["Verdict", "Exams", *SUMMARY],
        rows,
    )


def triplet_choice_tables(trial: Trial) -> Iterator[str]:
    misses: dict[tuple[str, ...], list[float]] = {triplet: [] for triplet in ALL_TRIPLETS}
    for case in trial.stills:
        result, true = by_the_paper(case.result, trial.models), true_poses(case.result, case.truth)
        found = {
            pair: result.views[pair[0]].grid.to_mm(line.points)
            for pair, line in result.lines.items()
            if line.points is not None
        }
        exact = {pair: line for pair in PAPER_PAIRS if (line := crossing(true[pair[0]], true[pair[1]])) is not None}
        for triplet in ALL_TRIPLETS:
            misses[triplet].append(
                np.linalg.norm(triplet_points(triplet, found) - triplet_points(triplet, exact), axis=1).mean()
            )
    medians = {" ".join(triplet): float(np.median(values)) for triplet, values in misses.items()}
    rows = sorted(medians.items(), key=lambda row: -row[1])
    yield table(
        f"Error of each triplet's point, on {trial.describe(len(trial.stills), 'still exams')}.",
        ["Triplet", "Median mm"],
        rows,
    )
