"""Scores models against a user's held-out exams."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path

import numpy as np
from tqdm import tqdm

from FocusPoseLib.anatomy.calipers import caliper_lengths
from FocusPoseLib.anatomy.labels import Contour
from FocusPoseLib.errors import InputError
from FocusPoseLib.estimation.result import Result
from FocusPoseLib.evaluation.comparison import Errors, mean_pose_errors
from FocusPoseLib.evaluation.poses import SUMMARY, scored, summary
from FocusPoseLib.evaluation.tables import dice, table, worst_if_withheld
from FocusPoseLib.evaluation.trial import run_again
from FocusPoseLib.geometry.pose import Pose
from FocusPoseLib.networks.manifest import read_manifest
from FocusPoseLib.networks.models import Models
from FocusPoseLib.storage.archive import unpack
from FocusPoseLib.storage.folder import ARCHIVE
from FocusPoseLib.training.loop import BAR_SECONDS
from FocusPoseLib.training.own_exams import OwnExam, find_own_exams, fold_to_hold_out, held_out_by, marks_of
from FocusPoseLib.training.trained_on import TrainedOn

BASELINE, SHIPPED, YOURS = "Mean pose", "Shipped model", "Your model"


@dataclass
class _Scores:
    poses: list[Errors] = field(default_factory=list)
    overlaps: list[float] = field(default_factory=list)
    lengths: list[float | None] = field(default_factory=list)

    def add(self, reviewed: Result, truth: dict, models: Models) -> None:
        """What the model does not give scores as the mean pose, no overlap, and the worst length."""
        try:
            found = run_again(reviewed, models, reviewed.views)
        except InputError:
            found = None
        views = found.views if found else {}
        has_reference = next(iter(reviewed.views)) in views
        self.poses.append(mean_pose_errors(reviewed, truth) | (scored(found, truth) if found and has_reference else {}))
        self.overlaps += [
            dice(labels == Contour.LV, views[view].contours["ed"] == Contour.LV) if view in views else 0.0
            for view, phase in sorted(reviewed.edits.redrawn)
            if phase == "ed" and (labels := reviewed.measurements.contours(view, phase)) is not None
        ]
        if (record := reviewed.views.get("PLAX")) and record.frame in reviewed.edits.calipers:
            true = caliper_lengths(record.grid.to_mm(reviewed.edits.calipers[record.frame]))[1]
            lvid = found.measurements.linear["lvidd_mm"] if found else None
            self.lengths.append(None if lvid is None else 100 * abs(lvid / true - 1))

    def row(self) -> list[object]:
        medians = [float(np.median(worst_if_withheld(each))) if each else "" for each in (self.overlaps, self.lengths)]
        return [*(summary(self.poses) if any(self.poses) else [""] * len(SUMMARY)), *medians]

    def blanks(self) -> Iterator[str]:
        if not any(self.poses):
            yield "No pose errors: a view is scored against another of its exam, and each of these has only one."
        if not self.overlaps:
            yield "No LV Dice: it counts only end-diastolic contours that were corrected, and these exams have none."
        if not self.lengths:
            yield "No LVIDd: it counts only end-diastolic calipers that were set by hand, and these exams have none."


def _marks_of_patient(folder: Path, read: Sequence[tuple[Result, dict[str, Pose]]]) -> set[str]:
    """Also of results that are no longer accepted, and of rejected clips, which may have been trained on before."""
    results = [*(result for result, _ in read), *map(unpack, folder.rglob(ARCHIVE))]
    return {mark for result in results for mark in marks_of(result)}


def reviewed_table(exams: Sequence[OwnExam], model_of_fold: Mapping[int, Path | None]) -> str:
    """Each fold's patients, scored by that fold's model and by the shipped one, unless either has learned from them."""
    shipped, scores = Models(), defaultdict[str, _Scores](_Scores)
    notes: list[str] = []
    known_patients = 0
    for fold, model in model_of_fold.items():
        rivals, learned = {}, TrainedOn()
        for name, models in ({SHIPPED: shipped} | ({YOURS: Models(model)} if model else {})).items():
            models.load()
            if (trained_on := TrainedOn.of(read_manifest(models.folder).values())).unrecorded:
                notes.append(
                    f"{name} is not scored: it comes from fine-tuning by FocusPose 0.1.0, which did not record its "
                    "patients, so it may have learned from any of these. Fine-tune the shipped model into a new folder."
                )
            else:
                rivals[name], learned = models, learned | trained_on
        held_out = [exam for exam in exams if exam.fold == fold]
        if not held_out:
            notes.append(f"No patient falls in fold {fold}. A fold comes from the name of the patient's folder.")
        bar = tqdm(held_out, f"scoring fold {fold}", unit="exam", mininterval=BAR_SECONDS)
        for patient, visits in groupby(bar, lambda exam: exam.patient):
            read = [exam.read(shipped) for exam in visits]
            if learned.marks & _marks_of_patient(patient, read):
                known_patients += 1
                continue
            for reviewed, true in read:
                truth = {
                    "views": {
                        view: {"ijk_to_ras": record.grid.ijk_to_ras(true[view])}
                        for view, record in reviewed.views.items()
                    }
                }
                scores[BASELINE].poses.append(mean_pose_errors(reviewed, truth))
                for name, models in rivals.items():
                    scores[name].add(reviewed, truth, models)
    if known_patients:
        notes.append(f"Patients left out because the model was trained on them: {known_patients}.")
    if not scores:
        return "\n".join(["No exam could be scored.", *dict.fromkeys(notes)])
    rows = [[name, *each.row()] for name, each in scores.items()]
    folds = f"fold{'s' * (len(model_of_fold) > 1)} {', '.join(map(str, model_of_fold))}"
    title = f"Error against {len(scores[BASELINE].poses)} held-out exams ({folds})."
    notes += scores[SHIPPED].blanks()
    scored_table = table(title, ["Method", *SUMMARY, "LV Dice", "LVIDd %"], rows, digits=2)
    return "\n".join([scored_table, "", *dict.fromkeys(notes)]).rstrip()


def model_table(folder: Path, model: Path | None, fold: int | None) -> str:
    """On the fold that the model held out, if it was fine-tuned."""
    own = held_out_by(model)
    if own and fold not in (None, own):
        raise InputError(f"This model held out fold {own} and was trained on fold {fold}; leave out --fold")
    exams = find_own_exams(folder)
    return reviewed_table(exams, {fold or fold_to_hold_out(exams, model): model})
