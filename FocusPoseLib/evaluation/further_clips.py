"""What the clips beyond the paper's five gain, on the same exams with and without them."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from FocusPoseLib.estimation.result import Result
from FocusPoseLib.evaluation.poses import scored, summary
from FocusPoseLib.evaluation.tables import table, worst_if_withheld
from FocusPoseLib.evaluation.trial import Trial, result_or_none
from FocusPoseLib.geometry.views import PAPER_VIEWS, view_of
from FocusPoseLib.pipeline import Source, analyse_sources
from FocusPoseLib.reading.options import FileOptions

EXAMS = 21
FULL_STUDY = (*PAPER_VIEWS, "A3C", "PSAX_2", "PSAX_3")
WITH_RETAKES = (*FULL_STUDY, "A4C_2", "A2C_2", "PLAX_2")
STUDIES = {
    "The five views": PAPER_VIEWS,
    "And A3C, and basal and apical PSAX": FULL_STUDY,
    "And retakes of A4C, A2C and PLAX": WITH_RETAKES,
}
FIGURES = {"edv_ml": "EDV (%)", "esv_ml": "ESV (%)", "ef_percent": "EF (points)", "mass_g": "Mass (%)"}


def _pose_errors(result: Result, truth: dict[str, Any]) -> dict[str, tuple[float, float]]:
    """Of the five files that every study has, whatever their clips came to be called, relative to A4C's."""
    names = {record.file: clip for clip, record in result.views.items() if record.file in PAPER_VIEWS}
    errors = scored(result, {"views": {clip: truth["views"][file] for file, clip in names.items()}})
    return {file: errors[clip] for file, clip in names.items() if clip in errors}


def _figure_error(result: Result, truth: dict[str, Any], name: str) -> float | None:
    value = result.measurements.figures[name]
    return None if value is None else abs(value - truth[name]) * (1 if name == "ef_percent" else 100 / truth[name])


def further_clip_tables(trial: Trial) -> Iterator[str]:
    outcomes: dict[str, list[tuple]] = {study: [] for study in STUDIES}
    refused = 0
    for recorded, truth in trial.recordings(EXAMS, cine=True, views=WITH_RETAKES):
        for study, files in STUDIES.items():
            sources = {file: Source(partial(recorded[file].clip, file), FileOptions()) for file in files}
            if (result := result_or_none(sources, trial.models)) is None:  # retakes can pass for another patient's
                refused += 1
                given = {file: Source(each.open, FileOptions(view_of(file))) for file, each in sources.items()}
                result = analyse_sources("simulated", given, models=trial.models)
            errors = [_figure_error(result, truth, name) for name in FIGURES]
            outcomes[study].append((len(result.views), _pose_errors(result, truth), *errors))
    # A better clip may push one of the five out, and its error must not just vanish from one row.
    shared = [set.intersection(*(set(poses) for _, poses, *_ in exam)) for exam in zip(*outcomes.values(), strict=True)]
    rows = []
    for study, exams in outcomes.items():
        used, poses, *figures = zip(*exams, strict=True)
        paired = [{file: errors[file] for file in files} for errors, files in zip(poses, shared, strict=True)]
        cells = [f"{np.median(each):.1f} / {each.mean():.1f}" for each in map(worst_if_withheld, figures)]
        rows.append([study, float(np.mean(used)), *summary(paired)[:3], *cells])
    yield table(
        f"Error as clips are added, on {trial.describe(len(used), 'cine exams')}. Poses are those of the files "
        "that all three use, and figures give the median / mean. "
        f"Studies that were refused until their views were given: {refused} of {len(used) * len(STUDIES)}.",
        ["Study", "Clips used", "Median °", "Median mm", "90th percentile °", *FIGURES.values()],
        rows,
    )
