"""Exam in, result out: the one path that the command line, Python and Slicer all take."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from pathlib import Path

from FocusPoseLib.errors import InputError
from FocusPoseLib.estimation.plausibility import with_phases_checked
from FocusPoseLib.estimation.provenance import networks_in
from FocusPoseLib.estimation.result import Result
from FocusPoseLib.geometry.views import PAPER_VIEWS
from FocusPoseLib.inference.evidence import paper_lines
from FocusPoseLib.inference.gathering import MOST_OF_A_VIEW, gather_evidence
from FocusPoseLib.inference.one_patient import check_one_patient
from FocusPoseLib.inference.scales import with_sound_scales
from FocusPoseLib.inference.selection import Selection, consider, look_at
from FocusPoseLib.inference.threads import side_by_side
from FocusPoseLib.networks.models import Models
from FocusPoseLib.reading.clip import Clip, open_clip
from FocusPoseLib.reading.discovery import ExamFiles
from FocusPoseLib.reading.file_options import body_of
from FocusPoseLib.reading.options import FileOptions, Options
from FocusPoseLib.reading.own_heart import GivenHeart, exams_beside, open_heart
from FocusPoseLib.reading.patient_names import is_named_after_patient
from FocusPoseLib.storage.numbering import UNNAMED, file_numbers, numbered

METHODS = ("joint", "triplets")

Progress = Callable[[float, str], None]  # the share that is done, and what is being done


@dataclass(frozen=True)
class Source:
    """A clip that is opened only when it is needed, and what the user said about it."""

    open: Callable[[], Clip]
    options: FileOptions


def kept_models(folder: Path) -> Models:
    """The same ones from exam to exam, until the folder's networks or its calibration change."""
    return _kept_models(folder, repr(networks_in(folder)))


@lru_cache(maxsize=1)
def _kept_models(folder: Path, _checksums: str) -> Models:
    return Models(folder)


def exam_sources(exam: ExamFiles, options: Options | None = None) -> dict[str, Source]:
    options = options or Options()
    return {
        path.relative_to(exam.root).as_posix(): Source(partial(open_clip, path), options.for_file(path))
        for path in exam.clips
    }


def analyse(
    exam: Path | str,
    options: Options | None = None,
    method: str = "joint",
    models: Models | None = None,
    progress: Progress | None = None,
    heart: GivenHeart = None,
) -> Result:
    """The result for a folder or file that holds one exam. `heart` is the patient's own, as a label map's path."""
    exams = exams_beside([exam], heart)
    if len(exams) > 1:
        raise InputError(f"{Path(exam).name} holds {len(exams)} exams; choose one of them, or run them as a cohort")
    if options:
        options.check(exams)
    result = analyse_sources(exams[0].name, exam_sources(exams[0], options), method, models, progress, heart)
    if not is_named_after_patient(exams[0]):
        return result
    return numbered(result, UNNAMED, file_numbers(exams[0].names))


def analyse_sources(
    name: str,
    sources: Mapping[str, Source],
    method: str = "joint",
    models: Models | None = None,
    progress: Progress | None = None,
    heart: GivenHeart = None,
) -> Result:
    """`sources` are keyed by the file names that the result will give."""
    if method not in METHODS:
        raise InputError(f"{method!r} is not a method; use {' or '.join(METHODS)}")
    models, progress = models or Models(), progress or (lambda share, task: None)
    body = body_of(source.options for source in sources.values())
    heart = open_heart(heart)
    models.load()
    selection = Selection()
    progress(0, "Recognising views")
    looks = side_by_side(lambda source: look_at(source.open(), source.options, models), list(sources.values()))
    for index, (file, found) in enumerate(zip(sources, looks, strict=True), 1):
        consider(selection, file, found)
        progress(0.25 * index / len(sources), "Recognising views")
    check_one_patient(selection)
    selection.candidates = with_sound_scales(selection.candidates)
    most_of_a_view = MOST_OF_A_VIEW if method == "joint" else 1
    evidence = gather_evidence(
        selection, models, lambda share: progress(0.25 + 0.7 * share, "Tracing the heart"), most_of_a_view
    )
    if not evidence:
        reasons = list(
            dict.fromkeys(
                reason if reason.startswith(Path(file).name) else f"{file}: {reason}"
                for file, reason in selection.passed_over.items()
            )
        )
        raise InputError(
            "No view could be used. " + "; ".join(reasons[:3]) + ("; and more" if len(reasons) > 3 else "")
        )
    progress(0.95, "Fitting the heart")
    records, phase_notes = with_phases_checked({view: seen.record for view, seen in evidence.items()})
    result = Result(
        name,
        records,
        notes=(*selection.notes, *phase_notes),
        passed_over=selection.passed_over,
        analysed_by=networks_in(models.folder),
        listed_body=body,
        heart=heart,
    )
    return result if method == "joint" else by_the_paper(result, models)


def by_the_paper(result: Result, models: Models) -> Result:
    """The same images, placed by the method of Freitas et al. alone."""
    if missing := [view for view in PAPER_VIEWS if view not in result.views]:
        raise InputError(f"The triplets method needs all five views, and this exam has no {' or '.join(missing)}")
    records = {view: result.views[view] for view in PAPER_VIEWS}
    passed_over = dict(result.passed_over) | {
        record.file: f"the triplets method has no place for {view}"
        for view, record in result.views.items()
        if view not in PAPER_VIEWS
    }
    lines = paper_lines(records, models)
    return replace(result, views=records, lines=lines, method="triplets", passed_over=passed_over, saved=None)
