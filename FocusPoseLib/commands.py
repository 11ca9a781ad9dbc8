"""What each `focuspose` command does and prints. Each imports only what it needs."""

import json
import sys
from argparse import Namespace
from importlib import import_module
from pathlib import Path
from typing import Any

from tqdm import tqdm

from FocusPoseLib.errors import InputError
from FocusPoseLib.evaluation.catalogue import EVALUATIONS
from FocusPoseLib.importing import import_quickly
from FocusPoseLib.reading.options import Options

MAX_SIMULATED_FRAMES = 1000
TRAINING_TORCH = "2.13"  # as in the `train` extra; inference runs on much older ones


def _options(arguments: Namespace) -> Options:
    return Options.from_arguments(
        arguments.view,
        arguments.spacing,
        arguments.flip,
        arguments.frame,
        arguments.table,
        arguments.systole,
        arguments.beat,
    )


def _run_exams(paths: list[Path], output: Path, **settings: Any) -> list[Path]:
    """Returns the result folders, or none if any exam failed."""
    import_quickly("FocusPoseLib.cohort.runner")
    from FocusPoseLib.cohort.runner import run_cohort
    from FocusPoseLib.cohort.summary import mixed_warning, summary_rows, summary_warning
    from FocusPoseLib.storage.folder import REPORT

    with tqdm(total=1.0, bar_format="{l_bar}{bar}| {elapsed}<{remaining}", disable=None, leave=False) as bar:

        def progress(share: float, doing: str) -> None:
            bar.set_description(doing, refresh=False)
            bar.update(share - bar.n)

        outcomes = run_cohort(
            paths,
            output,
            progress=progress,
            on_numbered=lambda name, number: bar.write(f"{name}: -> {output / number}"),
            **settings,
        )
    for outcome in outcomes:
        if outcome.error:
            print(f"focuspose: {outcome.exam.name}: {outcome.error}", file=sys.stderr)
            continue
        report = json.loads((outcome.folder / REPORT).read_bytes())
        print(f"{outcome.exam.name}: {' '.join(report['views'])}, placement {report['verdict']} -> {outcome.folder}")
        for remark in [
            *filter(None, [outcome.remark]),
            *report["warnings"],
            *(
                f"Passed over {file}: {why}"
                for file, why in report["passed_over"].items()
                if why not in report["warnings"]
            ),
        ]:
            print(f"  {remark}")
    for warning in filter(None, [summary_warning(output), mixed_warning(summary_rows(output))]):
        print(f"focuspose: {warning}", file=sys.stderr)
    return [] if any(outcome.error for outcome in outcomes) else [outcome.folder for outcome in outcomes]


def run(arguments: Namespace) -> int:
    settings = {name: getattr(arguments, name) for name in ("method", "model", "number_exams", "workers", "heart")}
    return 0 if _run_exams(arguments.exams, arguments.output, options=_options(arguments), **settings) else 1


def refit(arguments: Namespace) -> int:
    from FocusPoseLib.cohort.refit import refit_results

    failed = False
    for folder, outcome in refit_results(arguments.results, arguments.save):
        if isinstance(outcome, InputError):
            failed = True
            print(f"focuspose: {outcome}", file=sys.stderr)
        else:
            print(f"{folder.name}: {outcome}")
    if not arguments.save:
        print("Nothing was saved; add --save to take the new figures")
    return int(failed)


def export(arguments: Namespace) -> int:
    from FocusPoseLib.cohort.refit import results_in
    from FocusPoseLib.exports.exporting import checked_kinds, export_result
    from FocusPoseLib.exports.sources import SourceFolder
    from FocusPoseLib.storage.folder import load_result

    needs_sources = any(kind.carries_identity for kind in checked_kinds(arguments.kinds, bool(arguments.sources)))
    if arguments.sources and not needs_sources:
        raise InputError("--sources is only for the DICOM exports; ask for them with --kinds dicom-sr dicom-seg")
    folders, failed = results_in(arguments.results), False
    sources = SourceFolder(arguments.sources) if needs_sources else None
    for folder in tqdm(folders, unit="exam", disable=None, leave=False):
        output = arguments.output / folder.name
        try:
            exported = export_result(load_result(folder), output, arguments.kinds, sources)
        except InputError as error:
            failed = True
            tqdm.write(f"focuspose: {error}", file=sys.stderr)
            continue
        tqdm.write(f"{folder.name}: {len(exported.files)} files -> {output}")
        for kind, reason in exported.skipped.items():
            tqdm.write(f"  No {kind}: {reason}")
    return int(failed)


def compare(arguments: Namespace) -> None:
    from FocusPoseLib.evaluation.paired_figures import compare_outputs

    comparison = compare_outputs(arguments.first, arguments.second)
    print(comparison.table, *comparison.remarks, sep="\n\n")
    if arguments.output:
        print(f"\n{len(comparison.save(arguments.output))} files -> {arguments.output}")


def demo(arguments: Namespace) -> int:
    from FocusPoseLib.evaluation.comparison import errors_against, mean_pose_errors
    from FocusPoseLib.resources import SAMPLE_EXAM, SAMPLE_TRUTH
    from FocusPoseLib.storage.folder import PICTURE, load_result

    folders = _run_exams([SAMPLE_EXAM], arguments.output)
    if not folders:
        return 1
    result, truth = load_result(folders[0]), json.loads(SAMPLE_TRUTH.read_bytes())
    print("\nThe exam is simulated, so its truth is known. Pose error relative to A4C (and that of the mean pose):")
    baseline = mean_pose_errors(result, truth)
    for view, (degrees, millimetres) in errors_against(result, truth).items():
        usual = "{:.1f} deg, {:.1f} mm".format(*baseline[view])
        print(f"  {view:5}{degrees:5.1f} deg {millimetres:5.1f} mm   ({usual})")
    for name in ("edv_ml", "ef_percent", "lvidd_mm"):
        value = result.measurements.figures[name]
        print(f"  {name:11}{'withheld' if value is None else f'{value:6.1f}'}   (truth {truth[name]:.1f})")
    print(f"Picture: {folders[0] / PICTURE}")
    return 0


def inspect(arguments: Namespace) -> int:
    import_quickly("FocusPoseLib.inference.inspection")
    from FocusPoseLib.inference.inspection import describe, inspect_file
    from FocusPoseLib.networks.models import Models
    from FocusPoseLib.reading.discovery import find_exams

    options, models = _options(arguments), Models(arguments.model)
    files = [
        file
        for path in arguments.files
        for file in ([file for exam in find_exams([path]) for file in exam.clips] if path.is_dir() else [path])
    ]
    rows = [
        inspect_file(file, options.for_file(file), models)
        for file in tqdm(files, unit="file", disable=None, leave=False)
    ]
    if arguments.json:
        print(json.dumps(rows, indent=1))
    else:
        for row in rows:
            print(describe(row))
    return int(any(row["error"] for row in rows))


def _named_hearts(paths: list[Path]) -> dict[str, Any]:
    from FocusPoseLib.reading.own_heart import read_heart

    names = [path.name.split(".")[0] for path in paths]
    return {
        name if names.count(name) == 1 else f"{name}_{number}": read_heart(path)
        for number, (name, path) in enumerate(zip(names, paths, strict=True), 1)
    }


def simulate(arguments: Namespace) -> None:
    from FocusPoseLib.geometry.views import VIEWS
    from FocusPoseLib.simulation.cohort import Cohort
    from FocusPoseLib.simulation.export import write_exam
    from FocusPoseLib.simulation.probe import REFUSED_VIEWS

    if arguments.frames > MAX_SIMULATED_FRAMES or arguments.seed < 0:
        raise InputError(f"--frames may be at most {MAX_SIMULATED_FRAMES}, and --seed must not be negative")
    hearts = _named_hearts(arguments.heart or [])
    cohort = Cohort(hearts, as_mapped=not arguments.disease) if hearts else Cohort.from_shape_model()
    exams = cohort.exams(arguments.count, arguments.seed, VIEWS + REFUSED_VIEWS * arguments.refused)
    for index, exam in enumerate(tqdm(exams, total=arguments.count, unit="exam", disable=None, leave=False)):
        name = f"simulated_{arguments.seed}_{index:04}"
        patient = f"simulated_{exam.patient.heart.source.digest}" if cohort.as_mapped else None
        write_exam(exam, arguments.output / name, name, arguments.frames, patient=patient)
        print(arguments.output / name)


def _calibrate(arguments: Namespace) -> None:
    from FocusPoseLib.evaluation.calibrating import calibrate_folder
    from FocusPoseLib.training.recipes import Job

    if not arguments.public:
        print("focuspose: without --public, no threshold is checked on real scans", file=sys.stderr)
    job = Job(arguments.output, arguments.data, non_commercial=not arguments.no_camus, model=arguments.model)
    print(*calibrate_folder(job, arguments.public, arguments.count), f"Written to {job.output}", sep="\n\n")


def train(arguments: Namespace) -> None:
    from dataclasses import replace

    import torch

    if arguments.what == "calibration":
        return _calibrate(arguments)
    if torch.__version__ < TRAINING_TORCH:
        raise InputError(f"Training needs torch {TRAINING_TORCH} or later, and this is {torch.__version__}")
    from FocusPoseLib.evaluation.reviewed import reviewed_table
    from FocusPoseLib.training.fine_tuning import fine_tune
    from FocusPoseLib.training.own_exams import find_own_exams, fold_to_hold_out
    from FocusPoseLib.training.recipes import RECIPES, Job, complete_model_folder

    job = Job(
        arguments.output,
        arguments.data,
        arguments.minutes,
        arguments.seed,
        not arguments.no_camus,
        arguments.model,
        arguments.workers,
    )
    job.prepare()
    if not arguments.exams:
        print(f"Reading {job.data_folder}", file=sys.stderr)
        RECIPES[arguments.what](job)
        complete_model_folder(job)
        print(f"Written to {job.output}")
        return
    exams = find_own_exams(arguments.exams)
    folders = (
        {fold: job.output / f"fold-{fold}" for fold in sorted({exam.fold for exam in exams})}
        if arguments.cross_validate
        else {arguments.fold or fold_to_hold_out(exams, job.model): job.output}
    )
    for fold, folder in folders.items():
        held_out = sum(exam.fold == fold for exam in exams)
        print(f"Training on {len(exams) - held_out} exams, with {held_out} held out in fold {fold}", file=sys.stderr)
        fine_tune(replace(job, output=folder), exams, fold)
    print(reviewed_table(exams, folders))


def evaluate(arguments: Namespace) -> None:
    from FocusPoseLib.evaluation.reviewed import model_table
    from FocusPoseLib.evaluation.trial import Trial
    from FocusPoseLib.networks.models import Models

    if arguments.exams:
        print(model_table(arguments.exams, arguments.model, arguments.fold))
        return
    if unknown := [name for name in arguments.what if name not in EVALUATIONS]:
        raise InputError(f"{unknown[0]!r} is not an evaluation; use {', '.join(EVALUATIONS)}")
    trial = Trial(
        Models(arguments.model), arguments.data, arguments.split, arguments.count, arguments.public, arguments.sheets
    )
    for name in arguments.what:
        module, function = EVALUATIONS[name]
        for table in getattr(import_module(f"FocusPoseLib.evaluation.{module}"), function)(trial):
            print(table, end="\n\n", flush=True)


def benchmark(arguments: Namespace) -> None:
    from FocusPoseLib.evaluation.benchmark import benchmark_tables

    for table in benchmark_tables(arguments.quick, arguments.earlier, arguments.data):
        print(table, end="\n\n", flush=True)
