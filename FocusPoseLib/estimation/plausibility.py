"""Checks that a clip's phase is what its figures would take it to be."""

from collections.abc import Mapping
from dataclasses import replace

from FocusPoseLib.inference.records import ViewRecord


def with_phases_checked(views: Mapping[str, ViewRecord]) -> tuple[dict[str, ViewRecord], list[str]]:
    """A clip with no beat is not measured if it is plainly contracted. The notes say where a phase is only assumed."""
    checked = dict(views)
    for view, record in views.items():
        if record.systole is not None or record.withheld or record.contraction is None:
            continue
        if record.contraction[record.frame] > record.calibration.most_contraction:
            checked[view] = replace(record, withheld="shows the heart in systole, not at end-diastole")
    assumed = [view for view, record in checked.items() if record.frame_count == 1 and not record.withheld]
    note = f"The phase of a still is assumed to be end-diastole: {', '.join(assumed)}"
    return checked, [note] * bool(assumed)
