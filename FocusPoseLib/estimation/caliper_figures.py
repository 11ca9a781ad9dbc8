"""The calipers of PLAX with a person's corrections in place, and the linear figures that they give."""

from functools import cached_property

import numpy as np

from FocusPoseLib.anatomy.beats import Beat
from FocusPoseLib.anatomy.calipers import beat_indices, caliper_lengths
from FocusPoseLib.estimation.caliper_check import why_no_diameter
from FocusPoseLib.estimation.figures import CALIPERS, figures_from, reportable
from FocusPoseLib.estimation.heart_fit import COUNTS
from FocusPoseLib.estimation.placement import Placement


class CaliperFigures:
    def __init__(self, placement: Placement):
        self._placement, self._views, self._edits = placement, placement.views, placement.edits

    def points(self, frame: int) -> np.ndarray | None:
        """(4, 2) in the pixels of PLAX, with any edit in place; None where they are withheld."""
        record = self._views.get("PLAX")
        if record is None or frame in self._edits.calipers:
            return self._edits.calipers.get(frame)
        if record.calipers is None or record.calipers_withheld or record.withheld:
            return None
        standing = self._placement.fit.standings["PLAX"]
        return record.calipers[frame] if standing.automatic >= COUNTS and standing.is_its_view else None

    @cached_property
    def withheld(self) -> str | None:
        """Why the automatic ones give no figure."""
        record = self._views.get("PLAX")
        if record is None or self.points(record.frame) is None:
            return record.calipers_withheld if record else None
        return record.calipers_withheld or why_no_diameter(self._placement)

    @cached_property
    def _vouched_frames(self) -> set[int]:
        """A person who moves a caliper vouches for its beat."""
        moved = set(self._edits.calipers)
        ends = ({beat.diastole, beat.systole} for beat in self._views["PLAX"].beats)
        return moved.union(*(pair for pair in ends if pair & moved))

    def _points_mm(self, frame: int | None) -> np.ndarray | None:
        if frame is None or (self.withheld and frame not in self._vouched_frames):
            return None
        points = self.points(frame)
        return None if points is None else self._views["PLAX"].grid.to_mm(points)

    @cached_property
    def lvid_curve(self) -> np.ndarray | None:
        """Per frame of PLAX, NaN where withheld: millimetres if it is calibrated, else percent of end-diastole."""
        record = self._views.get("PLAX")
        if record is None:
            return None
        frames = (self._points_mm(frame) for frame in range(record.frame_count))
        curve = np.array([np.nan if points is None else caliper_lengths(points)[1] for points in frames])
        curve = curve if record.is_calibrated else 100 * curve / curve[record.frame]
        return None if np.isnan(curve).all() else curve

    @cached_property
    def beats(self) -> list[dict]:
        """The linear measurements of each beat of PLAX."""
        record = self._views.get("PLAX")
        rows: list[dict] = []
        if record is None:
            return rows
        for beat in record.beats or (Beat(record.frame, record.frame),):
            systole = beat.systole if record.beats else None
            if (at_diastole := self._points_mm(beat.diastole)) is not None:
                by_hand = bool({beat.diastole, systole} & set(self._edits.calipers))
                figures = beat_indices(at_diastole, self._points_mm(systole))
                if not by_hand and (figures["fractional_shortening_percent"] or 0) < 0:
                    figures = beat_indices(at_diastole, None)
                figures = reportable(figures, record.is_calibrated)
                rows.append({"diastole": beat.diastole, "systole": systole, "set_by_user": by_hand} | figures)
        return rows

    @property
    def by_beat(self) -> dict[str, list[float]]:
        """Of the corrected beats only, if there are any, so that a correction is never outvoted."""
        beats = [beat for beat in self.beats if beat["set_by_user"]] or self.beats
        return {name: [beat[name] for beat in beats if beat[name] is not None] for name in figures_from(CALIPERS)}
