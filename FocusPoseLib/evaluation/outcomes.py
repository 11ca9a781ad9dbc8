"""What FocusPose makes of one public file, judged against its labels."""

from dataclasses import dataclass

import cv2
import numpy as np

from FocusPoseLib.anatomy.calipers import caliper_lengths
from FocusPoseLib.errors import InputError
from FocusPoseLib.evaluation.public_files import Excerpt, PublicFile
from FocusPoseLib.geometry.views import OTHER
from FocusPoseLib.inference.records import ViewRecord
from FocusPoseLib.networks.models import Models
from FocusPoseLib.networks.resampling import sample_at
from FocusPoseLib.pipeline import Source, analyse_sources
from FocusPoseLib.reading.options import FileOptions


@dataclass(frozen=True, eq=False)
class Outcome:
    file: PublicFile
    picture: np.ndarray  # the labelled frame, as FocusPose was given it
    view: str = OTHER
    objection: str | None = None  # why the file was refused, or marked as a misfit
    contours: np.ndarray | None = None
    calipers: np.ndarray | None = None  # None where they are withheld
    flip: str = "none"
    record: ViewRecord | None = None

    @property
    def is_used(self) -> bool:
        return self.view != OTHER and not self.objection

    @property
    def is_named_rightly(self) -> bool:
        return self.view == self.file.view

    @property
    def points_right(self) -> list[bool]:
        return [
            self.contours is not None and bool(self.contours[point.row, point.column] == point.label)
            for point in self.file.points
        ]

    @property
    def is_right(self) -> bool:
        return self.is_named_rightly if self.file.view == OTHER else self.is_used and all(self.points_right)

    @property
    def diameter_error(self) -> float | None:
        """In percent, signed."""
        if self.calipers is None or self.file.calipers is None:
            return None
        return float(100 * (caliper_lengths(self.calipers)[1] / caliper_lengths(self.file.calipers)[1] - 1))


def contours_in_frame(record: ViewRecord, frame: int) -> np.ndarray | None:
    """On the file's pixels."""
    for phase, labels in record.contours.items():
        if record.key_frame(phase) == frame:
            return labels
    if record.frame_contours is None:
        return None
    traced = record.frame_contours
    return sample_at(traced.values[frame], traced.grid, record.grid.all_mm(), cv2.INTER_NEAREST)


def outcome_of(file: PublicFile, models: Models, excerpt: Excerpt | None = None, view: str | None = None) -> Outcome:
    """FocusPose is told neither the file's name, nor its scale, nor which frame is labelled; only `view`, if given."""
    excerpt = excerpt or file.excerpt()
    picture = excerpt.frames[excerpt.labelled].copy()
    source = Source(excerpt.clip, FileOptions(view))
    models.load()  # a broken model folder must not count as a refusal
    try:
        result = analyse_sources("public", {"clip": source}, models=models)
    except InputError as error:
        return Outcome(file, picture, objection=str(error))
    ((found, record),) = result.views.items()
    contours, calipers = contours_in_frame(record, excerpt.labelled), result.measurements.calipers(excerpt.labelled)
    return Outcome(file, picture, found, result.placement.fault(found), contours, calipers, record.grid.flip, record)
