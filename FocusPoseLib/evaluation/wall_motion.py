"""The 17 segments against the simulator's truth, and whether an akinetic region is found."""

from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import replace

import numpy as np

from FocusPoseLib.anatomy.segments import SEGMENTS, are_neighbours
from FocusPoseLib.estimation.figures import SEGMENT_FIGURES
from FocusPoseLib.evaluation.tables import share, table, worst_if_withheld
from FocusPoseLib.evaluation.trial import Case, Trial
from FocusPoseLib.simulation.cohort import Cohort
from FocusPoseLib.simulation.patient import Disease, Patient

AKINETIC_EXAMS = 30
OTHERWISE_EF = 0.45, 0.7  # of the rest of the wall, so that the region stands out as an infarct's does
LOCATED_BY = ("relative_motion_percent", "motion_percent", "thickening_percent")


class AkineticCohort(Cohort):
    def patient(self, heart: str, rng: np.random.Generator) -> Patient:
        disease = replace(Disease.random(rng), akinesia=1.0, ejection_fraction=rng.uniform(*OTHERWISE_EF))
        return Patient(self.hearts[heart], disease, rng, self.modes)


def _found(case: Case, name: str) -> np.ndarray:
    heart = case.result.measurements.whole_heart
    return heart.segments[name] if heart and name in heart.segments else np.full(len(SEGMENTS), np.nan)


def segment_table(title: str, cases: Sequence[Case]) -> str:
    rows = []
    for name, figure in SEGMENT_FIGURES.items():
        found = np.array([_found(case, name) for case in cases])
        true = np.array([case.truth["segments"][name] for case in cases])
        errors = (worst_if_withheld(np.abs(each - true).ravel()) for each in (found, np.median(true, axis=0)))
        rows.append([f"{figure.label} ({figure.unit})", *map(np.median, errors), share(np.isfinite(found).ravel())])
    header = ["Figure", "3D fit", "A constant for each segment", "Seen"]
    return table(f"Median error of a segment in {title}. An unseen one counts as the worst error.", header, rows)


def akinesia_table(title: str, cases: Sequence[Case]) -> str:
    true = [case.truth["akinetic_segment"] for case in cases]

    def cells(named: Sequence[int | None]) -> list[str]:
        pairs = list(zip(named, true, strict=True))
        near = (found is not None and are_neighbours(found, truth) for found, truth in pairs)
        return [share(near), share(found == truth for found, truth in pairs)]

    def least(values: np.ndarray) -> int | None:
        return None if np.isnan(values).all() else int(np.nanargmin(values)) + 1

    rows = []
    for name in LOCATED_BY:
        label = SEGMENT_FIGURES[name].label
        rows.append([f"{label}: the least", *cells([least(_found(case, name)) for case in cases])])
        exact = [least(np.array(case.truth["segments"][name])) for case in cases]
        rows.append(["The same, in the true heart", *cells(exact)])
    best = max(range(1, len(SEGMENTS) + 1), key=lambda number: sum(are_neighbours(number, each) for each in true))
    rows.append(["Baseline: the best constant segment", *cells([best] * len(true))])
    header = ["Segment named", "Right or a neighbour", "Right"]
    return table(f"Where an akinetic region is put, in {title}. Neighbours share an edge.", header, rows)


def akinetic_trial(trial: Trial) -> Trial:
    """Of the whole hearts alone, since real ventricles bring their own motion."""
    whole = {name: heart for name, heart in trial.cohort.hearts.items() if name not in trial.cohort.ventricles}
    akinetic = copy(trial)
    akinetic.cohort = AkineticCohort(whole)
    return akinetic


def wall_motion_tables(trial: Trial) -> Iterator[str]:
    yield segment_table(trial.describe(len(trial.cines), "cine exams"), trial.cines)
    akinetic = akinetic_trial(trial)
    cases = list(akinetic.simulated(AKINETIC_EXAMS, cine=True))
    yield akinesia_table(akinetic.describe(len(cases), "cine exams"), cases)
