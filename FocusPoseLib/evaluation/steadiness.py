"""Whether a real exam gives the same EF and flags when it is changed in ways that say nothing about the heart."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial

import cv2
import numpy as np
from tqdm import tqdm

from FocusPoseLib.estimation.result import Result
from FocusPoseLib.evaluation.tables import share, table
from FocusPoseLib.evaluation.trial import Trial, result_or_none
from FocusPoseLib.geometry.views import OTHER
from FocusPoseLib.pipeline import Source
from FocusPoseLib.reading.clip import clip_from_array
from FocusPoseLib.reading.discovery import find_exams
from FocusPoseLib.reading.formats.readers import read_frames, read_header
from FocusPoseLib.reading.options import FileOptions, Options

EF_POINTS = 3
FEWEST_FRAMES = 10


@dataclass(frozen=True)
class Cine:
    frames: np.ndarray
    times_ms: np.ndarray | None
    options: FileOptions

    def source(self, name: str) -> Source:
        return Source(partial(clip_from_array, self.frames, name, times_ms=self.times_ms), self.options)

    def scaled(self, factor: float | None) -> "Cine":
        given = self.options.spacing_mm
        spacing = (given[0] * factor, given[1] * factor) if given and factor else None
        return replace(self, options=replace(self.options, spacing_mm=spacing))

    def brightened(self, gain: float) -> "Cine":
        return replace(self, frames=np.stack([cv2.convertScaleAbs(frame, alpha=gain) for frame in self.frames]))

    def shrunk(self, factor: float) -> "Cine":
        frames = np.stack([cv2.resize(frame, None, None, factor, factor, cv2.INTER_AREA) for frame in self.frames])
        return replace(self, frames=frames).scaled(1 / factor)

    def later(self, count: int) -> "Cine":
        return replace(
            self, frames=self.frames[count:], times_ms=None if self.times_ms is None else self.times_ms[count:]
        )


Exam = Mapping[str, Cine]


def _each(change: Callable[[Cine], Cine]) -> Callable[[Exam], Exam]:
    return lambda exam: {file: change(cine) for file, cine in exam.items()}


def _scales_apart(factor: float) -> Callable[[Exam], Exam]:
    """A scale that all the clips share could not change an EF."""
    return lambda exam: {file: cine.scaled(factor ** (-1) ** place) for place, (file, cine) in enumerate(exam.items())}


SCALE_CHANGES = {
    "Scales 3% up and down in turn": _scales_apart(1.03),
    "Scales 3% down and up in turn": _scales_apart(1 / 1.03),
    "No scale": _each(lambda cine: cine.scaled(None)),
}
PICTURE_CHANGES = {
    "Gain x 0.7": _each(lambda cine: cine.brightened(0.7)),
    "Gain x 1.3": _each(lambda cine: cine.brightened(1.3)),
    "Size x 0.7": _each(lambda cine: cine.shrunk(0.7)),
    "Two frames later": _each(lambda cine: cine.later(2)),
}


def scaled_exams(trial: Trial) -> Iterator[tuple[str, Exam]]:
    options = Options(table=trial.folder("clips") / "clips.csv")
    for exam in find_exams([trial.folder("clips")])[: trial.count]:
        headers = [read_header(path) for path in exam.clips if options.for_file(path).view != OTHER]
        cines = {
            header.path.name: Cine(np.stack([*read_frames(header)]), header.times_ms, options.for_file(header.path))
            for header in headers
        }
        yield exam.name, cines


def public_exams(trial: Trial) -> Iterator[tuple[str, Exam]]:
    """Each person's clips, with their views given."""
    people = defaultdict(list)
    for file in trial.public_files if trial.public else ():
        if file.split == trial.split and file.view != OTHER and read_header(file.path).frames >= FEWEST_FRAMES:
            people[file.person].append(file)
    for person, files in [*people.items()][: trial.count]:
        excerpts = [(file.excerpt(), FileOptions(file.view)) for file in files]
        yield person, {f"clip {n}": Cine(each.frames, each.times_ms, given) for n, (each, given) in enumerate(excerpts)}


def outcome(exam: Exam, trial: Trial) -> Result | None:
    return result_or_none({file: cine.source(file) for file, cine in exam.items()}, trial.models)


def _ef(result: Result | None) -> float | None:
    return result.figures["ef_percent"] if result else None


def _flags(result: Result | None) -> tuple | None:
    """The verdict, and which files are measured, withheld or misfits."""
    if result is None:
        return None
    misfits = result.placement.misfits
    files = {(record.file, bool(record.withheld), clip in misfits) for clip, record in result.views.items()}
    return result.placement.verdict, files


def changes_of(exam: Exam) -> dict[str, Callable[[Exam], Exam]]:
    return (SCALE_CHANGES if any(cine.options.spacing_mm for cine in exam.values()) else {}) | PICTURE_CHANGES


def _row(name: str, pairs: list[tuple[float | None, float | None, bool]]) -> list[object]:
    """An EF that only one of the two gives counts as a jump."""
    moves = [np.inf if None in efs else abs(efs[0] - efs[1]) for *efs, _ in pairs if efs != [None, None]]  # type: ignore[operator]
    median = float(np.median(moves)) if moves else ""
    return [
        name,
        share(move <= EF_POINTS for move in moves),
        median,
        len(pairs) - len(moves),
        share(p[2] for p in pairs),
    ]


def _steadiness_table(title: str, exams: Iterator[tuple[str, Exam]], trial: Trial) -> Iterator[str]:
    pairs = defaultdict(list)
    for _, exam in tqdm(exams, disable=None, leave=False):
        plain = outcome(exam, trial)
        for name, change in changes_of(exam).items():
            changed = outcome(change(exam), trial)
            pairs[name].append((_ef(plain), _ef(changed), _flags(plain) == _flags(changed)))
    if pairs:
        rows = [_row(*each) for each in [*pairs.items(), ("All", [pair for each in pairs.values() for pair in each])]]
        header = ["Change", f"EF within {EF_POINTS} points", "Median move", "No EF either way", "Same flags"]
        yield table(f"{title} An EF that only one of the two runs gives counts as a jump.", header, rows)


def steadiness_tables(trial: Trial) -> Iterator[str]:
    title = "Changed against unchanged real exams of `clips/`, most of which were trained on."
    yield from _steadiness_table(title, scaled_exams(trial), trial)
    title = f"Changed against unchanged real public cines, {trial.split} half, which have no scale."
    yield from _steadiness_table(title, public_exams(trial), trial)
