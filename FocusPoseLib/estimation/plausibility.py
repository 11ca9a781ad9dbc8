"""Checks that a clip's phase is what its figures would take it to be."""

from collections.abc import Mapping
from dataclasses import replace

from FocusPoseLib.geometry.views import VIEW_TABLE, view_of
from FocusPoseLib.inference.records import ViewRecord

IN_SYSTOLE = "shows the heart in systole, not at end-diastole"
AMONG_SYSTOLES = "is not known to show end-diastole, since other stills of this exam show systole"


def tells_its_phase(clip: str, record: ViewRecord) -> bool:
    """The mitral valve and the LA tell it, so a still must plainly be of a view that shows them well."""
    view = VIEW_TABLE[view_of(clip)]
    return record.confidence > 0.5 and not view.short_axis and view.window != "subcostal"


def _not_at_diastole(views: Mapping[str, ViewRecord]) -> dict[str, str]:
    """Stills are taken for end-diastole until one of the exam's is seen to be in systole. After that, each must look
    like end-diastole, and so must most of them."""
    unproven = {
        clip: float(record.contraction[record.frame])
        for clip, record in views.items()
        if record.contraction is not None and record.systole is None and not record.withheld
        if "frame" not in record.chosen
    }
    reasons = {clip: IN_SYSTOLE for clip, seen in unproven.items() if seen > views[clip].calibration.most_contraction}
    stills = {clip: seen for clip, seen in unproven.items() if views[clip].frame_count == 1}
    telling = {clip: seen for clip, seen in stills.items() if tells_its_phase(clip, views[clip])}
    systolic = [clip for clip in telling if stills[clip] > views[clip].calibration.doubtful_contraction]
    if not systolic or len(stills) == 1:
        return reasons
    relaxed = {clip for clip in stills if stills[clip] <= views[clip].calibration.usual_contraction}
    kept = relaxed if 2 * len(relaxed & telling.keys()) > len(telling) else set()
    return dict.fromkeys(stills.keys() - kept, AMONG_SYSTOLES) | dict.fromkeys(systolic, IN_SYSTOLE) | reasons


def with_phases_checked(views: Mapping[str, ViewRecord]) -> tuple[dict[str, ViewRecord], list[str]]:
    """A clip with no beat is not measured if it is plainly contracted. The notes say where a phase is only assumed."""
    checked = dict(views) | {clip: replace(views[clip], withheld=why) for clip, why in _not_at_diastole(views).items()}
    assumed = [view for view, record in checked.items() if record.frame_count == 1 and not record.withheld]
    note = f"The phase of a still is assumed to be end-diastole: {', '.join(assumed)}"
    return checked, [note] * bool(assumed)
