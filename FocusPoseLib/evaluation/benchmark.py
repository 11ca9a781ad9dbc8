"""Times every stage and interface, on exams that are simulated for the purpose."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import FocusPoseLib
from FocusPoseLib.evaluation.plain import plain_poses
from FocusPoseLib.evaluation.tables import table
from FocusPoseLib.exports.kinds import EXPORTS
from FocusPoseLib.geometry.canvas import canvas_grid
from FocusPoseLib.geometry.extraction import fit_line, search_line
from FocusPoseLib.geometry.lines import chord, crossing, distances_to, sector_outline
from FocusPoseLib.geometry.views import PAPER_VIEWS
from FocusPoseLib.inference.caliper_tracking import with_calipers
from FocusPoseLib.networks.models import Models
from FocusPoseLib.networks.resampling import resample_image
from FocusPoseLib.pipeline import analyse
from FocusPoseLib.reading.clip import open_clip
from FocusPoseLib.simulation.cohort import Cohort, SimulatedExam
from FocusPoseLib.simulation.export import SCREEN, Recording, record, write_dicom
from FocusPoseLib.storage.folder import load_result, save_result
from FocusPoseLib.storage.report import report

SEED = 80
LARGE_SCREEN = (600, 800)
BEAT_FRAMES = 20
FOCUSPOSE = ("-m", "FocusPoseLib")
# A child's peak memory starts from its parent's, so a small process in between does the measuring.
MEASURED = (
    "import resource, subprocess, sys;"
    "subprocess.run([sys.executable, *sys.argv[1:]], check=True, capture_output=True);"
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


@dataclass(frozen=True)
class Written:
    folder: Path
    recordings: dict[str, Recording]


def _write(exam: SimulatedExam, folder: Path, frames: int, screen: tuple[int, int]) -> Written:
    recordings = {view: record(seen, min(frames, BEAT_FRAMES), screen=screen) for view, seen in exam.views.items()}
    for view, beat in recordings.items():
        repeated = replace(beat, frames=beat.frames[np.arange(frames) % BEAT_FRAMES])
        write_dicom(repeated, folder / f"{view}.dcm", folder.name)
    return Written(folder, recordings)


def _milliseconds(work: Callable[[], object], repeats: int = 1) -> float:
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return 1000 * float(np.median(times))


def _python(*arguments: object) -> tuple[float, int]:
    """The seconds and the peak megabytes of a new Python process."""
    library = {"PYTHONPATH": str(Path(FocusPoseLib.__file__).parents[1])}
    started = time.perf_counter()
    peak = subprocess.check_output([sys.executable, "-c", MEASURED, *map(str, arguments)], env=os.environ | library)
    return time.perf_counter() - started, int(peak) // (2**20 if sys.platform == "darwin" else 2**10)


def _stills_table(stills: dict[tuple[int, int], list[Written]], models: Models) -> str:
    def times(exam: Written) -> list[float]:
        plain = partial(plain_poses, exam.folder, {view: each.grid for view, each in exam.recordings.items()}, models)
        ours = _milliseconds(lambda: analyse(exam.folder, models=models).placement.solution, 3)
        return [ours, _milliseconds(partial(plain, True)), _milliseconds(partial(plain, False), 3)]

    rows = []
    for (height, width), exams in stills.items():
        ours, full, small = np.median([times(exam) for exam in exams], axis=0)
        rows.append([f"{width} x {height}", ours, full, f"{full / ours:.1f}x", small, f"{small / ours:.1f}x"])
    header = ["Stills", "FocusPose", "Plain, full image", "Gain", "Plain, 128 px heatmaps", "Gain"]
    return table("Five stills to poses in Python, models loaded (ms).", header, rows, digits=0)


def _lines_table(exams: list[Written], models: Models) -> str:
    extractors: dict[str, Callable[[np.ndarray], np.ndarray | None]] = {"Plain search": search_line, "Fit": fit_line}
    heatmaps, chords = [], []
    for seen in (exam.recordings for exam in exams):
        canvases = {view: resample_image(each.frames[0], each.grid, canvas_grid()) for view, each in seen.items()}
        for pair, heatmap in models.paper_heatmaps(canvases).items():
            true = crossing(*(seen[view].acquisition.probe.pose for view in pair))
            heatmaps.append(heatmap)
            chords.append(chord(true, sector_outline(canvases[pair[0]] > 0, canvas_grid())))

    def row(extract: Callable[[np.ndarray], np.ndarray | None]) -> list[float]:
        misses = [
            np.inf if line is None else distances_to(canvas_grid().to_mm(line), true).mean()
            for line, true in zip(map(extract, heatmaps), chords, strict=True)
            if true is not None
        ]
        return [_milliseconds(lambda: list(map(extract, heatmaps)), 3) / len(exams), float(np.median(misses))]

    rows = {name: row(extract) for name, extract in extractors.items()}
    return table(
        f"Extracting 20 lines from the same 128 px heatmaps, over {len(exams)} exams.",
        ["Extraction", "ms", "Median miss, mm", "Gain"],
        [[name, *cells, f"{rows['Plain search'][0] / cells[0]:.0f}x"] for name, cells in rows.items()],
    )


def _cine_tables(cines: dict[int, Written], models: Models, output: Path) -> Iterator[str]:
    def row(frames: int, exam: Path) -> list[object]:
        seconds = _milliseconds(lambda: report(analyse(exam, models=models))) / 1000
        cold = _python(*FOCUSPOSE, "run", exam, "-o", output / f"cines-{frames}")
        return [frames, seconds, round(5 * frames / seconds), *cold]

    yield table(
        "Five 800 x 600 JPEG cines to every measurement.",
        ["Frames a clip", "Python, models loaded (s)", "Frames a second", "Cold `focuspose run` (s)", "Peak MB"],
        [row(frames, exam.folder) for frames, exam in cines.items()],
    )
    frames, exam = next(iter(cines.items()))
    result, plax = analyse(exam.folder, models=models), exam.folder / "PLAX.dcm"
    clip, line = open_clip(plax), result.views["A4C"].grid.to_pixels([(-4, 30), (5, 110)])
    stages: dict[str, Callable[[], object]] = {
        "Open a clip and find its sector": lambda: open_clip(plax),
        f"Open it and decode its {frames} frames": lambda: list(open_clip(plax).frames()),
        "Decode them and place the calipers": lambda: with_calipers(
            result.views["PLAX"], clip.frames(), models.calipers
        ),
        "PLAX alone to contours and calipers in every frame": lambda: analyse(plax, models=models),
        "Solve after moving a line": lambda: result.with_line(("A4C", "A2C"), line).placement.solution,
        "Refit ED and ES after that": lambda: result.with_line(("A4C", "A2C"), line).measurements.intervals,
        "Save a result folder": lambda: save_result(result, output / "saved"),
        "Load it": lambda: load_result(output / "saved"),
    }
    rows = [[name, _milliseconds(work, 5)] for name, work in stages.items()]
    yield table(f"Stages, on the {frames}-frame cines.", ["Stage", "ms"], rows)


def _export_table(cines: dict[int, Written], output: Path) -> str:
    """Of the results that `_cine_tables` left there."""

    def cells(kind: str, frames: int) -> list[object]:
        folder, sources = output / f"export-{frames}-{kind}", ("--sources", cines[frames].folder)
        command = ("export", output / f"cines-{frames}", "-o", folder, "--kinds", kind)
        seconds, peak = _python(*FOCUSPOSE, *command, *sources * EXPORTS[kind].carries_identity)
        return [seconds, peak, sum(file.stat().st_size for file in folder.rglob("*.*")) / 10**6]

    rows = [[f"`{kind}`", frames, *cells(kind, frames)] for kind in EXPORTS for frames in cines]
    header = ["Kind", "Frames a clip", "Seconds", "Peak MB", "MB written"]
    return table("`focuspose export` of the same cines, from a cold start.", header, rows)


def _command_table(exams: list[Written], output: Path) -> str:
    def median(commands: list[tuple[object, ...]]) -> list[object]:
        seconds, megabytes = np.median([_python(*command) for command in commands], axis=0)
        return [seconds, round(megabytes)]

    def run(count: int, name: str) -> tuple[object, ...]:
        return (*FOCUSPOSE, "run", *(exam.folder for exam in exams[:count]), "-o", output / name)

    rows = [
        ['`python -c "import torch, monai"`', *median([("-c", "import torch, monai")] * 3)],
        ["`focuspose --help`", *median([(*FOCUSPOSE, "--help")] * 3)],
        ["`focuspose inspect`, one still", *median([(*FOCUSPOSE, "inspect", exams[0].folder / "A4C.dcm")])],
        ["`focuspose run`, five stills", *median([run(1, f"cold-{repeat}") for repeat in range(3)])],
    ]
    for count in sorted({len(exams) // 10, len(exams)} - {0}):
        rows.append([f"`focuspose run`, {count} such exams", *median([run(count, f"cohort-{count}")])])
    return table("Commands, from a cold start.", ["Command", "Seconds", "Peak MB of a process"], rows, digits=2)


def benchmark_tables(quick: bool) -> Iterator[str]:
    exams, models = list(Cohort.from_shape_model().exams(2 if quick else 100, SEED, PAPER_VIEWS)), Models()
    with TemporaryDirectory() as scratch:
        root = Path(scratch)
        small = [_write(exam, root / f"small-{index}", 1, SCREEN) for index, exam in enumerate(exams)]
        stills = {SCREEN: small[:3]}
        if not quick:
            stills[LARGE_SCREEN] = [
                _write(exams[index], root / f"large-{index}", 1, LARGE_SCREEN) for index in range(3)
            ]
        yield _stills_table(stills, models)
        yield _lines_table(small[:10], models)
        lengths = (BEAT_FRAMES,) if quick else (60, 600)
        cines = {frames: _write(exams[0], root / f"cine-{frames}", frames, LARGE_SCREEN) for frames in lengths}
        yield from _cine_tables(cines, models, root / "output")
        yield _export_table(cines, root / "output")
        yield _command_table(small, root / "output")
