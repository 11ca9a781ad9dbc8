"""Whether the smallest corrections leave the figures and the verdict alone."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
from scipy import ndimage
from tqdm import tqdm

from FocusPoseLib.anatomy.labels import Contour
from FocusPoseLib.estimation.result import Result
from FocusPoseLib.evaluation.tables import share, table
from FocusPoseLib.evaluation.trial import Trial
from FocusPoseLib.geometry.pose import unit
from FocusPoseLib.geometry.views import Pair
from FocusPoseLib.pipeline import analyse_sources, exam_sources
from FocusPoseLib.reading.discovery import find_exams
from FocusPoseLib.reading.options import Options

TARGET_PERCENT = 0.5
EXAMS, TRIES = 8, 3
FAR_PIXELS = 20
VERDICTS = ("not placed", "poor", "check", "good")


def largest_change(before: Result, after: Result) -> tuple[float, str]:
    """In percent, and in which figure. One that comes or goes has changed without limit."""
    old, new = before.figures, after.figures
    changes = {
        name: 100 * abs(other / one - 1) if (one := old[name]) and (other := new[name]) is not None else np.inf
        for name in old
        if old[name] != new[name]
    }
    return max(((change, name) for name, change in changes.items()), default=(0.0, ""))


def painted(result: Result, rng: np.random.Generator) -> Iterator[tuple[str, Result]]:
    """In one key frame that is chosen at random."""
    frames = [
        (clip, phase, labels)
        for clip, record in result.views.items()
        for phase in record.contours
        if (labels := result.measurements.contours(clip, phase)) is not None and (labels == Contour.LV).any()
    ]
    if not frames:
        return
    clip, phase, labels = frames[rng.integers(len(frames))]
    cavity = labels == Contour.LV
    outside = ndimage.distance_transform_cdt(~cavity, "taxicab")
    for name, places, label in (
        ("One pixel on the border", outside == 1, Contour.LV),
        ("One pixel inside the cavity", cavity, Contour.BACKGROUND),
        ("One pixel far outside", outside > FAR_PIXELS, Contour.LV),
    ):
        changed = labels.copy()
        changed.flat[rng.choice(np.flatnonzero(places))] = label
        yield name, result.with_contours(clip, phase, changed)
    yield (
        "For comparison: all the border by 3 pixels",
        result.with_contours(clip, phase, np.where(outside <= 3, Contour.LV, labels)),
    )


def moved_lines(result: Result, count: int, pixels: float, rng: np.random.Generator) -> Result | None:
    """Sideways, from where they are shown. None if the exam has too few."""
    shown: dict[Pair, np.ndarray] = {
        pair: points
        for first, second in result.placement.pairs_by_doubt
        for pair in ((first, second), (second, first))
        if (points := result.placement.line(pair).points) is not None
    }
    if len(shown) < count:
        return None
    for index in rng.permutation(len(shown))[:count]:
        pair, points = list(shown.items())[index]
        across, down = unit(points[1] - points[0])
        result = result.with_line(pair, points + rng.choice([-pixels, pixels]) * np.array([-down, across]))
    return result


def nudged(result: Result, rng: np.random.Generator) -> Iterator[tuple[str, Result]]:
    yield from painted(result, rng)
    for name, count, pixels in (("A line by one pixel", 1, 1), ("Four lines by 3 pixels", 4, 3)):
        if moved := moved_lines(result, count, pixels, rng):
            yield name, moved


def nudge_table(results: Sequence[Result], description: str, tries: int = TRIES) -> str:
    rng, outcomes = np.random.default_rng(0), defaultdict(list)
    for result in tqdm([*results] * tries, disable=None, leave=False):
        for name, edited in nudged(result, rng):
            before, after = (VERDICTS.index(each.placement.verdict) for each in (result, edited))
            outcomes[name].append((*largest_change(result, edited), after - before))
    rows = []
    for name, found in outcomes.items():
        changes, figures, steps = (np.array(column) for column in zip(*found, strict=True))
        worst = f"{changes.max():.2f} {figures[changes.argmax()]}"
        rows.append(
            [name, np.median(changes), worst, share(changes < TARGET_PERCENT), share(steps == 0), share(steps > 0)]
        )
    header = ["Correction", "Median %", "Worst %", f"Under {TARGET_PERCENT}%", "Same verdict", "Better verdict"]
    return table(f"The largest change in any figure after a tiny correction, on {description}.", header, rows, digits=2)


def nudge_tables(trial: Trial) -> Iterator[str]:
    options = Options(table=trial.folder("clips") / "clips.csv")
    exams = find_exams([trial.folder("clips")])[: trial.count]
    real = [analyse_sources(exam.name, exam_sources(exam, options), models=trial.models) for exam in exams]
    yield nudge_table(real, f"{len(real)} real exams, which the networks were trained on")
    simulated = [case.result for case in trial.simulated(EXAMS, cine=True)]
    yield nudge_table(simulated, trial.describe(len(simulated), "cine exams"))
