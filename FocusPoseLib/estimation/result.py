"""An exam's evidence and edits, and everything that follows from them. None of this needs torch."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from FocusPoseLib.anatomy.body import Body
from FocusPoseLib.anatomy.own_heart import OwnHeart
from FocusPoseLib.errors import InputError
from FocusPoseLib.estimation import edit_checks
from FocusPoseLib.estimation.carried_edits import carried_edits, carried_warnings, under_earlier_names
from FocusPoseLib.estimation.figures import FIGURES, Estimate
from FocusPoseLib.estimation.measurements import Measurements
from FocusPoseLib.estimation.placement import Placement
from FocusPoseLib.estimation.provenance import Provenance, installed_fit
from FocusPoseLib.estimation.reference_ranges import INDEXED_FROM, Range, indexed, reference_ranges
from FocusPoseLib.estimation.rejected_clips import PlacementAmongRejected
from FocusPoseLib.estimation.reported import EarlierFigures, Reported, SavedMeasurements, SavedPlacement
from FocusPoseLib.geometry.views import Pair
from FocusPoseLib.inference.records import (
    ACCEPTED,
    BORDERS,
    KEY_PHASES,
    REJECTED,
    AutomaticLine,
    Edits,
    Review,
    ViewRecord,
)
from FocusPoseLib.inference.retiming import with_systole

LONGEST_REASON = 200  # characters; it has to fit a cell of the summary


class ModelsChangedWarning(UserWarning):
    """An edit is about to fit a saved result with other models than those that it was saved with."""


@dataclass(frozen=True, eq=False)
class Result:
    """Never changes: each edit gives a new result, so undo is going back to the one before."""

    name: str
    views: Mapping[str, ViewRecord]  # the clips by name, in the order of VIEWS; `view_of` gives a clip's view
    lines: Mapping[Pair, AutomaticLine] = field(default_factory=dict)  # of the paper's method
    method: str = "joint"  # or triplets; a result with no automatic evidence is solved as joint
    edits: Edits = field(default_factory=Edits)
    notes: tuple[str, ...] = ()  # warnings from reading the files
    passed_over: Mapping[str, str] = field(default_factory=dict)  # file, and why
    fingerprint: str = ""  # of the inputs, settings and models, so that a finished exam is not run again
    inputs: tuple[str, ...] = ()  # the digests of the exam's files, by which a cohort knows it again
    adjusted: bool = False  # a person has run it again with settings of their own
    analysed_by: Provenance = field(default_factory=Provenance)  # the networks that gave the evidence
    saved: Reported | None = None  # what it reported when it was saved, which holds until an edit
    earlier: tuple[EarlierFigures, ...] = ()  # under other models, oldest first
    automatic: EarlierFigures | None = None  # what it said before its first correction, under the models of that day
    listed_body: Body = field(default_factory=Body)  # from the options; `edits.body` is what a person typed
    heart: OwnHeart | None = None  # the patient's own, in whose frame the views are then placed

    @property
    def kept(self) -> Result:
        """As if its rejected clips had never been there. All that is fitted and reported comes from this."""
        return self._without_rejected if self.edits.rejected_clips else self

    @cached_property
    def _without_rejected(self) -> Result:
        views = {view: record for view, record in self.views.items() if view not in self.edits.rejected_clips}
        lines = {pair: line for pair, line in self.lines.items() if views.keys() >= set(pair)}
        # The paper's equations need all five views.
        return replace(
            self, views=views, lines=lines if self.saved else {}, edits=self.edits.in_clips(views), method="joint"
        )

    @cached_property
    def placement(self) -> Placement:
        if self.edits.rejected_clips:
            return PlacementAmongRejected(self.views, self.kept.placement)
        if self.saved:
            return SavedPlacement(self.views, self.lines, self.edits, self.method, self.saved, self.heart)
        return Placement(self.views, self.lines, self.edits, self.method, self.heart)

    @cached_property
    def measurements(self) -> Measurements:
        placement = self.kept.placement
        return SavedMeasurements(placement, self.saved) if self.saved else Measurements(placement)

    def stands(self, figure: str) -> bool:
        """Whether neither the figure, nor the one that it indexes, nor the whole exam is rejected."""
        return not (self.edits.is_rejected or self.edits.rejected_figures.keys() & {figure, INDEXED_FROM.get(figure)})

    @property
    def body(self) -> Body:
        return self.listed_body.overridden_by(self.edits.body)

    @property
    def reference_ranges(self) -> dict[str, Range]:
        return reference_ranges(self.body)

    @property
    def figures(self) -> dict[str, float | None]:
        """Those of `measurements` and those indexed to the body, with None for any that is rejected."""
        figures = self.measurements.figures | {"bsa_m2": self.body.surface_m2}
        figures |= {name: each.value for name, each in indexed(self.measurements.intervals, self.body).items()}
        return {name: value if self.stands(name) else None for name, value in figures.items()}

    @property
    def intervals(self) -> dict[str, Estimate]:
        intervals = self.measurements.intervals | indexed(self.measurements.intervals, self.body)
        return {name: estimate for name, estimate in intervals.items() if self.stands(name)}

    @property
    def automatic_figures(self) -> Mapping[str, float | None]:
        """Empty for a result that an earlier release corrected, since it did not keep them."""
        if self.edits.fit_alike(Edits()):
            return self.measurements.figures
        return self.automatic.figures if self.automatic else {}

    def _automatic_beside(self, edits: Edits) -> EarlierFigures | None:
        if edits.fit_alike(Edits()):
            return None
        if not self.edits.fit_alike(Edits()):
            return self.automatic
        measured = self.measurements
        return EarlierFigures(self.fitted_by, self.placement.verdict, measured.figures, measured.intervals, None)

    @property
    def warnings(self) -> list[str]:
        if self.saved:
            return list(self.saved.warnings)
        notes = [*self.notes, *(note for record in self.kept.views.values() for note in record.notes)]
        notes += carried_warnings(self.kept.edits, self.views)
        if self.earlier and (changes := self.earlier[-1].changes_to(self.measurements.figures)):
            notes.insert(0, f"Changed with the models: {', '.join(changes)}")
        return [*notes, *self.placement.warnings, *self.measurements.warnings]

    @cached_property
    def reported(self) -> Reported:
        """Slow unless it is saved: it fits the LV at every phase."""
        return self.saved or Reported.of(self.kept.placement, self.measurements, self.warnings)

    @property
    def reported_at_rest(self) -> Reported:
        """Quick: without the volume curve, and with the surfaces of end-diastole alone."""
        return Reported.of(self.kept.placement, self.measurements, self.warnings, motion=False)

    @property
    def fitted_by(self) -> Provenance:
        return self.saved.fitted_by if self.saved else installed_fit()

    @property
    def models_changed(self) -> str | None:
        """What to tell a person before they edit it, if it was saved with other models than the installed ones."""
        changes = installed_fit().changes_since(self.fitted_by)
        if not changes:
            return None
        return (
            f"This result was saved with other models ({', '.join(changes)}). Its figures stay as they were until "
            "it is corrected or fitted again; then the old ones are kept beside the new, and it needs a new review"
        )

    def refitted(self) -> Result:
        """With the installed models. If those have changed, the old figures and their review go to `earlier`."""
        return self._with_installed_models if self.models_changed else replace(self, saved=None)

    @cached_property
    def _with_installed_models(self) -> Result:
        edits = replace(self.edits, review=None if self.edits.reviewed else self.edits.review)
        return replace(self, lines=self.lines if self.method == "triplets" else {}, edits=edits).succeeding(self)

    def succeeding(self, old: Result) -> Result:
        """Keeps the figures of the result that this one replaces, if other models made them."""
        same_models = (old.fitted_by, old.analysed_by) == (installed_fit(), self.analysed_by)
        placed_by_hand = not any(record.predicted or record.contours for record in old.views.values())
        replaced = (
            ()
            if same_models or (placed_by_hand and not old.saved)
            else (EarlierFigures.of(old.reported, old.edits.review),)
        )
        return replace(self, saved=None, earlier=(*old.earlier, *replaced))

    def with_edits(self, **changes: Any) -> Result:
        """Changes fields of `edits`. It is fitted again only if they are evidence for the fit."""
        result = self
        if self.saved and not self.edits.fit_alike(replace(self.edits, **changes)):
            if self.models_changed:
                warnings.warn(self.models_changed, ModelsChangedWarning, stacklevel=2)
            result = self.refitted()
        edits = replace(result.edits, **changes)
        return replace(result, edits=edits, automatic=self._automatic_beside(edits))

    def _edited(self, kind: str, key: Any, value: Any, remove: bool = False) -> Result:
        entries = {other: entry for other, entry in getattr(self.edits, kind).items() if other != key}
        return self.with_edits(**{kind: entries if remove else entries | {key: value}})

    def _require(self, *views: str) -> None:
        if len(set(views)) < len(views) or not set(views) <= set(self.views):
            raise InputError(f"{' and '.join(views)}: this exam has {', '.join(self.views)}")
        if rejected := [view for view in views if view in self.edits.rejected_clips]:
            raise InputError(f"{rejected[0]} is rejected; restore it first")

    def _require_frame(self, view: str, phase: str) -> None:
        self._require(view)
        is_key = phase in KEY_PHASES and self.views[view].key_frame(phase) is not None
        if not is_key and (view, phase) not in self.edits.redrawn:
            raise InputError(f"{view} has no frame for phase {phase!r}")

    def with_line(self, pair: Pair, points: ArrayLike) -> Result:
        """Sets where `pair[1]` crosses the image of `pair[0]`, by two points in that file's pixels."""
        self._require(*pair)
        return self._edited("lines", pair, edit_checks.checked_line(points))

    def previewing_line(self, pair: Pair, points: ArrayLike) -> Result:
        """Like `with_line`, but quick enough for the frames of a drag: only its planes and lines are to be used."""
        moved = self._unsaved.with_line(pair, points)
        moved.kept.__dict__["placement"] = self._unsaved.kept.placement.with_lines(moved.kept.edits)
        return moved

    @cached_property
    def _refitted(self) -> Result:
        return self.refitted()

    @property
    def _unsaved(self) -> Result:
        return self._refitted if self.saved else self

    def with_line_off(self, pair: Pair) -> Result:
        self._require(*pair)
        return self._edited("lines", pair, None)

    def with_line_reset(self, pair: Pair) -> Result:
        return self._edited("lines", pair, None, remove=True)

    def with_contours(self, view: str, phase: str, labels: np.ndarray | None) -> Result:
        """Replaces the contours at `ed` or `es`, on the file's pixels; None goes back to the automatic ones."""
        self._require_frame(view, phase)
        painted = None if labels is None else edit_checks.checked_labels(labels, view, self.views[view].grid)
        result = self._edited("contours", (view, phase), painted, remove=painted is None)
        if painted is None:
            return result._edited("painted_over", (view, phase), None, remove=True)
        if (view, phase) not in self.edits.contours and self.measurements.is_retraced(view):
            # What is shown is the fit's own section, which a touch of the brush must not turn into evidence.
            return result._edited("painted_over", (view, phase), self.measurements.contours(view, phase))
        return result

    def with_border_points(self, view: str, phase: str, points: ArrayLike | None, border: str = "lv") -> Result:
        """The border passes through these (column, row) points, in any order, and no longer through earlier ones."""
        self._require_frame(view, phase)
        if border not in BORDERS:
            raise InputError(f"There is no border {border!r}; the names are {', '.join(BORDERS)}")
        checked = edit_checks.checked_border_points(points, view, self.views[view].grid)
        return self._edited("border_points", (view, phase, border), checked, remove=checked is None)

    def with_landmarks(self, view: str, phase: str, landmarks: Mapping[str, ArrayLike | None] | None) -> Result:
        """Sets these (column, row) points and keeps the others. None for a point removes it, and None for all, all."""
        self._require_frame(view, phase)
        before, grid = self.edits.landmarks.get((view, phase), {}), self.views[view].grid
        merged = {} if landmarks is None else edit_checks.merged_landmarks(before, landmarks, view, grid)
        return self._edited("landmarks", (view, phase), merged, remove=not merged)

    def with_calipers(self, frame: int, points: ArrayLike | None) -> Result:
        """Sets the four calipers in a frame of PLAX, in the file's pixels; None goes back to the automatic ones."""
        self._require("PLAX")
        if not 0 <= frame < self.views["PLAX"].frame_count:
            raise InputError(f"PLAX has no frame {frame}")
        return self._edited(
            "calipers",
            int(frame),
            None if points is None else edit_checks.checked_points(points, 4, "Calipers"),
            remove=points is None,
        )

    def with_systole(self, view: str, frame: int) -> Result:
        """Takes another of the shown beat's frames as end-systole. Corrections stay on their frames."""
        self._require(view)
        record = with_systole(view, self.views[view], frame)
        if record is self.views[view]:
            return self
        if self.models_changed:
            warnings.warn(self.models_changed, ModelsChangedWarning, stacklevel=2)
        return replace(self._unsaved, views={**self.views, view: record}).with_edits_of(self._unsaved)[0]

    def with_body(
        self, height_cm: float | None = None, weight_kg: float | None = None, sex: str | None = None
    ) -> Result:
        """For indexed figures and reference ranges. Where one is None, that of the options holds."""
        return self.with_edits(body=Body.of(height_cm, weight_kg, sex))

    def with_reviewed(self, reviewed: bool = True, by: str = "") -> Result:
        """Accepts the exam, or takes any review back. With a name, the time is kept too."""
        return self.with_edits(review=Review.now(ACCEPTED, by=by) if reviewed else None)

    def with_rejection(self, reason: str, part: str | None = None, by: str = "") -> Result:
        """Rejects the exam, or the part of it that is a clip's or a figure's name."""
        reason = " ".join(reason.split())
        if not 0 < len(reason) <= LONGEST_REASON:
            raise InputError(f"Give a reason for the rejection, in at most {LONGEST_REASON} characters")
        if part is None:
            return self.with_edits(review=Review.now(REJECTED, reason, by))
        if self.views.keys() - self.edits.rejected_clips.keys() == {part}:
            raise InputError(f"{part} is the only view that is left; reject the exam instead")
        return self._edited(self._rejections_of(part), part, reason)

    def without_rejection(self, part: str | None = None) -> Result:
        if part is None:
            return self.with_edits(review=None) if self.edits.is_rejected else self
        return self._edited(self._rejections_of(part), part, None, remove=True)

    def _rejections_of(self, part: str) -> str:
        if part not in self.views and part not in FIGURES:
            raise InputError(f"{part} is neither one of this exam's views nor the name of a figure")
        return "rejected_clips" if part in self.views else "rejected_figures"

    def with_edits_of(self, earlier: Result) -> tuple[Result, list[str]]:
        """Takes over the edits that were drawn on images which this result shows too, and names the rest."""
        views = under_earlier_names(earlier.views, self.views)
        edits, lost = carried_edits(earlier.edits, earlier.views, views)
        # It is still the exam that a cohort run gave, so the same command must leave it alone.
        result = replace(
            self,
            views=views,
            edits=edits,
            automatic=replace(self, views=views)._automatic_beside(edits),
            fingerprint=earlier.fingerprint,
            inputs=earlier.inputs,
            listed_body=earlier.listed_body.overridden_by(self.listed_body),
            adjusted=bool(earlier.fingerprint),
        )
        return result.succeeding(earlier), lost
