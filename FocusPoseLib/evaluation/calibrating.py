"""Fits a model folder's calibration on validation exams and on the choice half of the public files.

The networks see each exam once, with nothing withheld. The rest is fitted again from that evidence.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from dataclasses import asdict, dataclass, field, replace
from math import inf
from pathlib import Path

import numpy as np
from tqdm import tqdm

from FocusPoseLib.anatomy.calipers import caliper_lengths
from FocusPoseLib.calibration import Calibration, spread_key
from FocusPoseLib.errors import InputError
from FocusPoseLib.estimation.clip_evidence import clip_evidence
from FocusPoseLib.estimation.figures import Estimate
from FocusPoseLib.estimation.fitted_figures import EXCURSIONS
from FocusPoseLib.estimation.plausibility import tells_its_phase, with_phases_checked
from FocusPoseLib.estimation.result import Result
from FocusPoseLib.evaluation.landmark_truth import ellipses_away
from FocusPoseLib.evaluation.limits import FADING_MARGIN, Samples, holding_factor, refusal_threshold, shared_spread
from FocusPoseLib.evaluation.outcomes import outcome_of
from FocusPoseLib.evaluation.poses import errors_over_bounds
from FocusPoseLib.evaluation.real import CLOSE_PERCENT
from FocusPoseLib.evaluation.recognition import simulated_clips
from FocusPoseLib.evaluation.tables import share, table
from FocusPoseLib.evaluation.trial import Case, Trial
from FocusPoseLib.geometry.views import OTHER, PAPER_VIEWS, VIEWS
from FocusPoseLib.inference.recognition import recognise, refusal_score
from FocusPoseLib.inference.records import Edits, ViewRecord
from FocusPoseLib.networks.manifest import MANIFEST, read_manifest
from FocusPoseLib.networks.models import Models
from FocusPoseLib.reading.clip import Clip
from FocusPoseLib.reading.options import FileOptions
from FocusPoseLib.training.recipes import Job, complete_model_folder

STILL_EXAMS = 52  # the 13 validation hearts in turn
STILLS_PER_CINE, STILLS_PER_NAMING_EXAM = 2, 4
A_GUESS = 1 / (len(VIEWS) + 1)  # however sure the network is of the validation views, a likelier view is not withheld
HELD_HERE = 0.94  # by poses and by stills' figures, so that they hold nine times in ten on other pictures
HALFWAY = 0.5  # to end-systole
RARE_SHAPE_MARGIN = 2.0  # the validation hearts are few, and the rarest shapes are the patients who matter most


def _withholding_nothing(judged: Calibration) -> Calibration:
    floors = ("least_confidence", "least_caliper_confidence")
    ceilings = ["widest_border_mm", "most_chi_square", "widest_caliper_mm"]
    ceilings += ["most_contraction", "doubtful_contraction", "usual_chi_square", "most_shape_chi_square"]
    factors = ("degrees_factor", "millimetres_factor", "landmark_factor")
    numbers: dict = dict.fromkeys(floors, 0.0) | dict.fromkeys(ceilings, inf) | dict.fromkeys(factors, 1.0)
    return replace(judged, shared_spreads={}, **numbers)


def _under(result: Result, calibration: Calibration) -> Result:
    views = {view: replace(record, calibration=calibration) for view, record in result.views.items()}
    return replace(result, views=with_phases_checked(views)[0])


@dataclass
class Gathered:
    """What the networks said, with nothing withheld."""

    cases: list[Case] = field(default_factory=list)
    real_exams: list[Result] = field(default_factory=list)  # each person's views that have every labelled point right
    usable: Samples = field(default_factory=Samples)  # refusal scores
    others: Samples = field(default_factory=Samples)


def _score(clip: Clip, models: Models) -> float:
    return refusal_score(recognise(clip, FileOptions(), models).chances)


def _with_sound_calipers_only(record: ViewRecord, true: Sequence | np.ndarray | None, frame: int) -> ViewRecord:
    """Calipers that are known to be wrong are what their threshold is there to catch, so they must not set it."""
    if record.calipers is None or true is None:
        return record
    error = 100 * (caliper_lengths(record.calipers[frame])[1] / caliper_lengths(np.array(true))[1] - 1)
    return record if abs(error) <= CLOSE_PERCENT else replace(record, caliper_spreads_mm=None)


def _gather_real(trial: Trial, gathered: Gathered) -> None:
    """The view is given, as a file's name would, so that a well traced view counts even if the network doubts it."""
    people: dict[str, list[dict[str, ViewRecord]]] = defaultdict(list)
    for file in tqdm(trial.public_half(), "real files", disable=None, leave=False):
        excerpt = file.excerpt()
        try:
            score = _score(excerpt.clip(), trial.models)
        except InputError:  # refused before any network sees it
            continue
        (gathered.others if file.view == OTHER else gathered.usable).real.append(score)
        if file.view == OTHER or not file.points:
            continue
        outcome = outcome_of(file, trial.models, excerpt, file.view)
        if outcome.record and outcome.is_right:
            exams = people[file.person]
            if all(file.view in exam for exam in exams):
                exams.append({})
            record = _with_sound_calipers_only(outcome.record, file.calipers, excerpt.labelled)
            next(exam for exam in exams if file.view not in exam)[file.view] = record
    gathered.real_exams = [Result(person, views) for person, exams in people.items() for views in exams]


def gather(trial: Trial) -> Gathered:
    gathered, count = Gathered(), trial.count or STILL_EXAMS
    if trial.public:
        _gather_real(trial, gathered)
    trial = copy(trial)
    trial.count = None  # it is of the stills alone
    gathered.cases += trial.simulated(count, cine=False, views=trial.models.joint.views)
    gathered.cases += trial.simulated(max(round(count / STILLS_PER_CINE), 1), cine=True, views=PAPER_VIEWS)
    for clip, view in simulated_clips(trial, max(count // STILLS_PER_NAMING_EXAM, 1)):
        if view in (*trial.models.joint.views, OTHER):
            (gathered.others if view == OTHER else gathered.usable).simulated.append(_score(clip, trial.models))
    return gathered


def _view_signs(view: str, record: ViewRecord, is_real: bool) -> Iterator[tuple[str, float | None]]:
    yield "confidence", record.confidence
    yield "border", clip_evidence(view, record, Edits()).border_spread_mm
    if view == "PLAX" and record.caliper_spreads_mm is not None:
        yield "caliper confidence", record.confidence
        yield "calipers", float(record.caliper_spreads_mm[record.key_frames].mean())
    # A real still's phase is not known, but a beat has an end-diastole somewhere.
    if record.contraction is not None and (record.systole is not None if is_real else record.frame_count == 1):
        least = float(np.nanmin(record.contraction))
        yield "contraction", least
        yield "telling contraction", least if tells_its_phase(view, record) else None


def _exam_signs(result: Result, sound: Mapping[str, ViewRecord], is_real: bool) -> Iterator[tuple[str, float | None]]:
    for view, record in sound.items():
        yield from _view_signs(view, record, is_real)
    if fit := result.measurements.fit:
        yield from (("chi-square", fit.chi_squares.get(view)) for view in sound)
        yield "mean chi-square", float(np.mean(list(fit.chi_squares.values())))
        yield "shape", fit.shape_chi_square


def _sound_views(case: Case) -> dict[str, ViewRecord]:
    """Those that the loose hand has not missed."""
    truth = case.truth["views"]
    sound = {view: record for view, record in case.result.views.items() if truth[view]["shows_its_view"]}
    if plax := sound.get("PLAX"):
        sound["PLAX"] = _with_sound_calipers_only(plax, truth["PLAX"]["calipers"][plax.frame], plax.frame)
    return sound


def _signs(cases: Sequence[Case], real_exams: Sequence[Result]) -> dict[str, Samples]:
    signs: dict[str, Samples] = defaultdict(Samples)
    exams = [(case.result, _sound_views(case), False) for case in cases]
    for result, sound, is_real in exams + [(result, dict(result.views), True) for result in real_exams]:
        for name, value in _exam_signs(result, sound, is_real):
            if value is not None:
                (signs[name].real if is_real else signs[name].simulated).append(value)
    return signs


def with_thresholds(calibration: Calibration, signs: Mapping[str, Samples]) -> Calibration:
    contraction = signs["contraction"].ceiling() if "contraction" in signs else HALFWAY
    telling = signs.get("telling contraction", Samples([1.0]))
    return replace(
        calibration,
        least_confidence=min(signs["confidence"].floor(), A_GUESS),
        widest_border_mm=signs["border"].ceiling(),
        most_chi_square=signs["chi-square"].ceiling(FADING_MARGIN),
        least_caliper_confidence=min(signs["caliper confidence"].floor(), A_GUESS),
        widest_caliper_mm=signs["calipers"].ceiling(),
        most_contraction=max(contraction, HALFWAY),
        doubtful_contraction=max(*telling.percentiles(97), HALFWAY),
        usual_contraction=max(telling.percentiles(75)),
        usual_chi_square=max(signs["mean chi-square"].percentiles(50)),
        most_shape_chi_square=RARE_SHAPE_MARGIN * max(signs["shape"].percentiles(100)),
    )


def _with_factors(calibration: Calibration, cases: Sequence[Case]) -> Calibration:
    """`cases` are fitted with its thresholds, and with no factor."""
    poses, landmarks = [], []
    figures: dict[str, list[tuple[Estimate, float]]] = defaultdict(list)
    for result, truth in ((case.result, case.truth) for case in cases):
        poses += errors_over_bounds(result, truth)
        for view, record in result.views.items():
            found, true = record.landmarks.get("ed", {}), truth["views"][view]["landmarks"]
            if record.frame_count == 1:
                landmarks += [ellipses_away(found[name], point) for name, point in true.items() if name in found]
        for name, estimate in result.measurements.intervals.items():
            figures[spread_key(name, result.placement.fit.has_systole)] += (
                [(estimate, truth[name])] if name in truth else []
            )
    spreads = {key: shared_spread(measured, key not in EXCURSIONS) for key, measured in figures.items() if measured}
    for name in list(spreads):  # the validation hearts are few, and a still cannot be surer than a cine
        if (of_stills := spread_key(name, beats=False)) in spreads:
            spreads[of_stills] = max(shared_spread(figures[of_stills], held=HELD_HERE), spreads[name])
    degrees, millimetres = (holding_factor(ratios, HELD_HERE) for ratios in np.transpose(poses))
    return replace(
        calibration,
        degrees_factor=degrees,
        millimetres_factor=millimetres,
        landmark_factor=holding_factor(landmarks) if landmarks else 1.0,
        shared_spreads=spreads,
    )


def calibrate(trial: Trial) -> tuple[Calibration, list[str]]:
    """With tables of what it was fitted to. Only the validation half is ever used."""
    trial.models.load()
    before, models = trial.models.calibration, copy(trial.models)
    models.calibration = lenient = _withholding_nothing(before)
    trial = copy(trial)
    trial.models, trial.split = models, "validation"
    gathered = gather(trial)
    signs = _signs(gathered.cases, [_under(exam, lenient) for exam in gathered.real_exams])
    strict = with_thresholds(lenient, signs)
    fitted = _with_factors(strict, [replace(case, result=_under(case.result, strict)) for case in gathered.cases])
    fitted = replace(fitted, most_other_chance=refusal_threshold(gathered.usable, gathered.others))
    return fitted, [_signs_table(signs), _passing_table(fitted, gathered), _changes_table(before, fitted)]


def calibrate_folder(job: Job, public: Path | None, count: int | None) -> list[str]:
    """For the networks in the output folder. Those that it lacks are first copied from the job's model."""
    if job.model and (job.output / MANIFEST).exists():
        own, given = read_manifest(job.output), read_manifest(job.model)
        if other := [name for name in own if name in given and own[name].get("sha256") != given[name].get("sha256")]:
            raise InputError(f"{job.output.name} holds another {other[0]} model than --model; use a new folder")
    trial = Trial(Models(job.output), job.data_folder, "validation", count, public, non_commercial=job.non_commercial)
    job.output.mkdir(parents=True, exist_ok=True)
    complete_model_folder(job)
    calibration, tables = calibrate(trial)
    calibration.save(job.output)
    return tables


def _signs_table(signs: Mapping[str, Samples]) -> str:
    def cells(values: Sequence[float]) -> list[object]:
        return [len(values), *(np.percentile(values, (0, 50, 100)) if values else [""] * 3)]

    rows = [[name, *cells(samples.simulated), *cells(samples.real)] for name, samples in signs.items()]
    spread = ["Least", "Median", "Most"]
    return table("What the networks say of sound views.", ["Sign", "Simulated", *spread, "Real", *spread], rows, 2)


def _passing_table(fitted: Calibration, gathered: Gathered) -> str:
    rows = [
        [name, *(share(np.greater(scores, fitted.most_other_chance)) for scores in (samples.simulated, samples.real))]
        for name, samples in (("Usable views refused", gathered.usable), ("Other images refused", gathered.others))
    ]
    placements = [_under(exam, fitted).placement for exam in gathered.real_exams]
    misfits = (view in placement.misfits for placement in placements for view in placement.views)
    rows.append(["Sound views marked as misfits", "", share(misfits)])
    return table("On the files that it was fitted to, so not evidence of accuracy.", ["", "Simulated", "Real"], rows)


def _changes_table(before: Calibration, fitted: Calibration) -> str:
    old, new = ((numbers := asdict(each)) | numbers["shared_spreads"] for each in (before, fitted))
    rows = [[name, old.get(name, ""), value] for name, value in new.items() if name != "shared_spreads"]
    return table("The calibration.", ["Name", "Before", "Now"], rows, digits=3)
