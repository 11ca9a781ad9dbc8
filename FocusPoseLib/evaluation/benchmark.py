"""Times the command and the library against their targets, on exams that are simulated for the purpose."""

import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from typing import NamedTuple

import numpy as np

import FocusPoseLib
from FocusPoseLib.errors import InputError
from FocusPoseLib.evaluation.plain import plain_poses
from FocusPoseLib.evaluation.tables import table
from FocusPoseLib.geometry.views import PAPER_VIEWS
from FocusPoseLib.networks.models import Models
from FocusPoseLib.pipeline import analyse
from FocusPoseLib.simulation.cohort import Cohort
from FocusPoseLib.simulation.export import SCREEN, Recording, record, write_dicom
from FocusPoseLib.storage.folder import save_result

SEED = 80
LARGE_SCREEN = (600, 800)
BEAT_FRAMES = 20
MOST_MEGABYTES = 1500
THIS_RELEASE = Path(FocusPoseLib.__file__).parents[1]
# A child's peak memory starts from its parent's, so a small process in between does the measuring.
MEASURED = (
    "import resource, subprocess, sys;"
    "status = subprocess.run([sys.executable, '-P', *sys.argv[1:]], stdout=subprocess.DEVNULL).returncode;"
    "print(status, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)
Exam = dict[str, Recording]  # by view


class Sizes(NamedTuple):
    exams: int
    frames: int  # of each cine
    clips: int  # of the smaller study
    growth: int
    repeats: int


FULL, QUICK = Sizes(exams=10, frames=60, clips=12, growth=10, repeats=3), Sizes(2, BEAT_FRAMES, 5, 2, 1)


class Cost(NamedTuple):
    seconds: float
    megabytes: int | None = None  # at the peak of the largest process


@dataclass(frozen=True)
class Row:
    work: str
    ours: Cost
    against: str
    baseline: Cost | None
    most: float | None  # the target: our time over the baseline's

    @property
    def cells(self) -> list[object]:
        peak = self.ours.megabytes
        named = [self.work, self.ours.seconds, peak or "", self.against]
        if self.baseline is None:
            return [*named, "needs `--earlier`", "", "", ""]
        ratio = self.ours.seconds / self.baseline.seconds
        is_met = self.most and ratio <= self.most and (peak or 0) < MOST_MEGABYTES
        verdict = [f"{self.most:.2g}", "Yes" if is_met else "**No**"] if self.most else ["", ""]
        return [*named, self.baseline.seconds, ratio, *verdict]


def _table(title: str, rows: Iterator[Row]) -> str:
    header = ["Work", "Seconds", "Peak MB", "Baseline", "Its seconds", "Ratio", "Target, at most", "Met"]
    return table(title, header, [row.cells for row in rows], digits=2)


def _seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def _medians(pairs: Sequence[tuple[Cost, Cost]]) -> tuple[Cost, Cost]:
    """Each pair is timed back to back, so that other work on the machine slows both alike."""
    ours, baseline = (
        sorted(costs, key=lambda cost: cost.seconds)[len(pairs) // 2] for costs in zip(*pairs, strict=True)
    )
    return ours, baseline


def _python(*arguments: object, release: Path = THIS_RELEASE) -> Cost:
    """Of a new process, which keeps its bytecode as an installed package does."""
    environment = os.environ | {"PYTHONPATH": str(release), "PYTHONDONTWRITEBYTECODE": ""}
    started = time.perf_counter()
    done = subprocess.run([sys.executable, "-c", MEASURED, *map(str, arguments)], env=environment, capture_output=True)
    seconds, (status, peak) = time.perf_counter() - started, map(int, done.stdout.split())
    if status:
        raise InputError(f"A timed run of {release.name} failed: {done.stderr.decode(errors='replace').strip()}")
    return Cost(seconds, peak // (2**20 if sys.platform == "darwin" else 2**10))


def _repeated(beat: Recording, frames: int) -> Recording:
    return replace(beat, frames=beat.frames[np.arange(frames) % len(beat.frames)])


class _Bench:
    def __init__(self, root: Path, sizes: Sizes, earlier: Path | None):
        self.root, self.sizes, self.earlier, self.models = root, sizes, earlier, Models()
        hearts = list(Cohort.from_shape_model().exams(sizes.exams, SEED, PAPER_VIEWS))
        self.stills, self.beats = (
            [{view: record(seen, frames, screen=screen) for view, seen in heart.views.items()} for heart in hearts]
            for frames, screen in ((1, SCREEN), (BEAT_FRAMES, LARGE_SCREEN))
        )
        self.still_exams = [self._write(exam, 1) for exam in self.stills]
        self.cine_exams = [self._write(exam, sizes.frames) for exam in self.beats]
        for release in filter(None, [THIS_RELEASE, earlier]):  # so that nothing is timed while it is first read
            self._run(self.still_exams[:1], release)

    def _folder(self) -> Path:
        return Path(mkdtemp(dir=self.root))

    def _write(self, exam: Exam, frames: int) -> Path:
        folder = self._folder()
        for view, beat in exam.items():
            write_dicom(_repeated(beat, frames), folder / f"{view}.dcm", folder.name)
        return folder

    def _run(self, exams: Sequence[Path], release: Path = THIS_RELEASE) -> Cost:
        return _python("-m", "FocusPoseLib", "run", *exams, "-o", self._folder(), release=release)

    def _against_plain(self, exam: Path, recordings: Exam) -> tuple[Cost, Cost]:
        grids = {view: still.grid for view, still in recordings.items()}
        ours = _seconds(lambda: analyse(exam, models=self.models).placement.solution)
        return Cost(ours), Cost(_seconds(partial(plain_poses, exam, grids, self.models)))

    def _against_earlier(self, work: str, exams: Sequence[Path], most: float | None) -> Row:
        baseline = self._run(exams, self.earlier) if self.earlier else None
        return Row(work, self._run(exams), "The earlier release", baseline, most)

    def _saved_and_analysed(self, exam: Path) -> tuple[Cost, Cost]:
        started = time.perf_counter()
        result = analyse(exam, models=self.models)
        _ = result.reported
        analysing = time.perf_counter() - started
        return Cost(_seconds(partial(save_result, result, self._folder()))), Cost(analysing)

    def _saving(self, work: str, exams: Sequence[Path]) -> Row:
        saved, analysed = _medians([self._saved_and_analysed(exam) for exam in exams[: self.sizes.repeats]])
        return Row(work, saved, "Analysing it", analysed, 0.1)

    def speed(self) -> Iterator[Row]:
        stills, cines = self.still_exams, self.cine_exams
        self._against_plain(stills[0], self.stills[0])  # loads the models
        ours, plain = _medians([*map(self._against_plain, stills, self.stills)])
        yield Row("Five stills to poses, models loaded", ours, "The plain pipeline", plain, 1 / 2)
        yield self._against_earlier(f"`focuspose run` on {len(cines)} exams of five cines", cines, 1 / 1.5)
        yield self._saving("Saving a result of five cines", cines)
        yield self._saving("Saving a result of five stills", stills)
        cold, imported = _medians(
            [(self._run([exam]), _python("-c", "import torch, monai")) for exam in stills[: self.sizes.repeats]]
        )
        yield Row("A cold `focuspose run` on five stills", cold, "`import torch, monai`", imported, 1.2)

    def _studies(self) -> tuple[Path, Path]:
        """Of files whose names say nothing. The larger holds each clip of the smaller many times."""
        small, large, count = self._folder(), self._folder(), self.sizes.clips
        for number, beat in enumerate(islice((beat for exam in self.beats for beat in exam.values()), count)):
            write_dicom(_repeated(beat, self.sizes.frames), small / f"IM{number:04}", small.name)
        for number, clip in enumerate(sorted(small.iterdir()) * self.sizes.growth):
            shutil.copy(clip, large / f"IM{number:04}")
        return small, large

    def growth(self) -> Iterator[Row]:
        growth, frames, clips, few = self.sizes.growth, self.sizes.frames, self.sizes.clips, self.sizes.exams // 2
        small, large = self._studies()
        long = self._write(self.beats[0], growth * frames)
        many = [self._write(exam, 1) for exam in islice(cycle(self.stills), growth * few)]
        for work, more, against, less in (
            (f"A study of {growth * clips} cines", [large], f"{clips} cines", [small]),
            (f"Five cines of {growth * frames} frames", [long], f"{frames} frames", self.cine_exams[:1]),
            (f"{len(many)} exams of five stills", many, f"{few} exams", many[:few]),
        ):
            yield Row(work, self._run(more), against, self._run(less), growth)

    def real(self, clips: Path) -> Iterator[Row]:
        exams = sorted((path for path in clips.iterdir() if path.is_dir()), key=lambda exam: -len(os.listdir(exam)))
        count = sum(len(os.listdir(exam)) for exam in exams)
        yield self._against_earlier(f"`focuspose run` on {len(exams)} exams, {count} videos in all", exams, None)
        yield self._saving(f"Saving a result of {len(os.listdir(exams[0]))} videos", exams[:1])


def benchmark_tables(quick: bool = False, earlier: Path | None = None, data: Path | None = None) -> Iterator[str]:
    """`earlier` is the unpacked source of a release to compare with. `data` holds real exams, in clips/."""
    if earlier and not (earlier / "FocusPoseLib" / "__main__.py").is_file():
        raise InputError("--earlier needs the unpacked source of a release: the folder that holds FocusPoseLib/")
    if data and not any(data.glob("clips/*/")):
        raise InputError("--data needs a folder that holds clips/, with a folder in it for each exam")
    with TemporaryDirectory() as scratch:
        bench = _Bench(Path(scratch), QUICK if quick else FULL, earlier and earlier.resolve())
        yield _table("Simulated exams.", bench.speed())
        yield _table(f"`focuspose run` on {bench.sizes.growth} times the work, simulated.", bench.growth())
        if data:
            yield _table("Real clips.", bench.real(data / "clips"))
