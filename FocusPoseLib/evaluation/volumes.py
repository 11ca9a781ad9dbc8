"""The fitted figures against truth."""

from collections.abc import Iterator, Sequence

import numpy as np

from FocusPoseLib.estimation.figures import FIT, figures_from
from FocusPoseLib.estimation.fitted_figures import SYSTOLIC_FIGURES
from FocusPoseLib.evaluation.agreement import Agreement, agreement_table
from FocusPoseLib.evaluation.tables import share, table, worst_if_withheld
from FocusPoseLib.evaluation.trial import Case, Trial

ABSOLUTE = {"mapse_mm": "mm", "tapse_mm": "mm"} | {
    name: "points" for name, figure in figures_from(FIT).items() if figure.unit == "%"
}


def _errors(found: Sequence[float | None], true: Sequence[float], name: str) -> str:
    errors = worst_if_withheld(
        None if value is None else abs(value - truth) * (1 if name in ABSOLUTE else 100 / truth)
        for value, truth in zip(found, true, strict=True)
    )
    return f"{np.median(errors):.1f} / {errors.mean():.1f}"


def _volume_table(title: str, measured: list[tuple[dict, dict, dict]]) -> str:
    """`measured` holds each exam's figures, intervals and truth."""
    rows = []
    for name, figure in figures_from(FIT).items():
        if not (known := [exam for exam in measured if name in exam[2]]):
            continue
        true = [truth[name] for *_, truth in known]
        constant = float(np.median(true))
        columns = [
            [figures[key] for figures, *_ in known] if key in known[0][0] else None for key in (name, f"simpson_{name}")
        ]
        covered = share(
            name in intervals and intervals[name].low <= truth[name] <= intervals[name].high
            for _, intervals, truth in known
        )
        errors = [_errors(column, true, name) if column else "" for column in (*columns, [constant] * len(true))]
        label = f"{figure.label} ({ABSOLUTE.get(name, '%')})"
        rows.append([label, *errors, covered, share(figures[name] is not None for figures, *_ in known)])
    return table(
        f"Median / mean error on {title}.",
        ["Figure", "3D fit", "Simpson's", "Constant", "Within the 90% interval", "Measured"],
        rows,
    )


def _agreement_table(measured: list[tuple[dict, dict, dict]]) -> str:
    agreements = {}
    for name, figure in figures_from(FIT).items():
        if pairs := [(figures[name], truth[name]) for figures, _, truth in measured if truth.get(name) is not None]:
            agreements[figure.label] = Agreement(figure, *zip(*pairs, strict=True))
    return agreement_table("Agreement of the 3D fit in the same exams.", agreements, ("FocusPose", "truth"))


def _measured(case: Case) -> tuple[dict, dict, dict]:
    return case.result.measurements.figures, case.result.measurements.intervals, case.truth


def _at_rest(case: Case) -> tuple[dict, dict, dict]:
    figures, intervals, truth = _measured(case)
    return figures, intervals, {name: value for name, value in truth.items() if name not in SYSTOLIC_FIGURES}


def volume_tables(trial: Trial) -> Iterator[str]:
    measured, near_diastole, by_first_frame = [], [], []
    for case in trial.cines:
        measured.append(_measured(case))
        for view, record in case.result.views.items():
            phases = np.array(case.truth["views"][view]["phases"])
            within_a_frame = np.minimum(phases, 1 - phases) < 1.01 * np.median(np.diff(phases))
            near_diastole.append(within_a_frame[record.frame])
            by_first_frame.append(within_a_frame[0])
    yield _volume_table(trial.describe(len(measured), "cine exams"), measured)
    yield _agreement_table(measured)
    yield table(
        "End-diastole within one frame, in the same clips.",
        ["From the cavity", "Taking the first frame"],
        [[share(near_diastole), share(by_first_frame)]],
    )
    yield _volume_table(trial.describe(len(trial.stills), "still exams"), [_at_rest(case) for case in trial.stills])
    for name, cases in trial.outside.items():
        measured = [_measured(case) for case in cases]
        yield _volume_table(name, measured)
        yield _agreement_table(measured)
