"""Takes a person's edits from one analysis of an exam to the next. They stay on the images that they were made on."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import count

import numpy as np

from FocusPoseLib.errors import InputError
from FocusPoseLib.geometry.views import clip_name, view_of
from FocusPoseLib.inference.records import KEY_PHASES, OTHER_FRAME, Edits, ViewRecord

Clips = Mapping[str, ViewRecord]


def _new_names(before: Clips, after: Clips) -> dict[str, str]:
    """A file may come back as another view, or as another clip of its view."""

    def source(record: ViewRecord) -> tuple:
        return record.file, record.grid.shape, record.frame_count

    names = {clip: clip for clip in before if clip in after and source(before[clip]) == source(after[clip])}
    for clip, record in before.items():
        same = [new for new in after if new not in names.values() and source(after[new]) == source(record)]
        if clip not in names and len(same) == 1:
            names[clip] = same[0]
    return names


def under_earlier_names(before: Clips, after: Clips) -> Clips:
    """A file keeps its name while it stays that view. If the plain name falls free, the best clip takes it."""
    kept = {new: old for old, new in _new_names(before, after).items() if view_of(old) == view_of(new)}
    renamed: dict[str, ViewRecord] = {}
    for view in dict.fromkeys(map(view_of, after)):
        clips = [clip for clip in after if view_of(clip) == view]
        if view not in kept.values():
            kept[clips[0]] = view
        free = (name for number in count(2) if (name := clip_name(view, number)) not in {*kept.values(), *before})
        renamed |= dict(sorted({kept.get(clip) or next(free): after[clip] for clip in clips}.items()))
    return renamed


def _phase_of(frame: int | None, earlier: str, record: ViewRecord) -> str:
    phases = sorted(KEY_PHASES, key=lambda phase: phase != earlier)
    return next((phase for phase in phases if record.key_frame(phase) == frame), f"{OTHER_FRAME}{frame}")


def carried_warnings(edits: Edits, clips: Clips) -> list[str]:
    """Corrections of other frames are not shown with the contours, so a person is told of them."""
    return [
        f"{clip} was corrected in {phase}, which is no longer end-diastole or end-systole. That correction "
        + ("still counts" if clips[clip].is_measured_at(phase) else "is kept, but that frame is not measured")
        for clip, phase in sorted(edits.redrawn)
        if phase not in KEY_PHASES
    ]


def carried_edits(edits: Edits, before: Clips, after: Clips) -> tuple[Edits, list[str]]:
    """The edits of `before` that were made on images which `after` shows too, and the names of the rest."""
    names, lost = _new_names(before, after), []

    def on_frames(entries: Mapping, what: str) -> dict:
        kept = {}
        for (clip, phase, *border), entry in entries.items():
            if clip in names:
                new_phase = _phase_of(before[clip].key_frame(phase), phase, after[names[clip]])
                kept[(names[clip], new_phase, *border)] = entry
            else:
                when = phase.upper() if phase in KEY_PHASES else phase
                lost.append(" ".join(["the", when, *border, what, "of", clip]))
        return kept

    # A line marks where planes cross, which is the same in every frame.
    lines = {(names[a], names[b]): line for (a, b), line in edits.lines.items() if a in names and b in names}
    lost += [f"the line of {other} in {clip}" for clip, other in edits.lines if not names.keys() >= {clip, other}]
    # A stroke must not pass for a whole retracing because the automatic contours under it have changed.
    under = {(clip, phase): before[clip].traced(phase) for clip, phase in edits.contours} | dict(edits.painted_over)
    painted_over = {
        (clip, phase): labels
        for (clip, phase), labels in on_frames({key: under[key] for key in under if key[0] in names}, "").items()
        if labels is not None and not np.array_equal(labels, np.asarray(after[clip].traced(phase)))
    }
    carried = replace(
        edits,
        lines=lines,
        contours=on_frames(edits.contours, "contours"),
        painted_over=painted_over,
        border_points=on_frames(edits.border_points, "border points"),
        landmarks=on_frames(edits.landmarks, "landmarks"),
        calipers=edits.calipers if names.get("PLAX") == "PLAX" else {},
        review=edits.review if edits.is_rejected else None,
        rejected_clips={names[clip]: why for clip, why in edits.rejected_clips.items() if clip in names},
    )
    if carried.rejected_clips.keys() == after.keys():
        raise InputError("With these settings only rejected views are left; restore one first")
    return carried, lost + (["the calipers"] if edits.calipers and not carried.calipers else [])
