"""Drops a scale that would make an impossible heart, and sizes the clips that have none."""

from collections.abc import Mapping
from copy import copy
from dataclasses import replace

import numpy as np

from FocusPoseLib.geometry.views import VIEW_TABLE
from FocusPoseLib.inference.recognition import Recognised

# Well beyond any adult's LV, which is 60 to 120 mm long and 30 to 90 mm across.
LENGTHS_MM, WIDTHS_MM = (45.0, 135.0), (20.0, 110.0)
# Of a typical heart. The network's sense of size must agree, so that a bad tracing is not blamed on the scale.
SMALL_HEART, LARGE_HEART = 0.75, 1.2
DEPTHS_MM = (50.0, 400.0)  # no adult's heart fits in less, and no cardiac probe reaches further
SAME_SIZE = 0.2  # by judgement: the views of one heart are given sizes within about a tenth of each other


def _impossible(found: Recognised) -> str | None:
    """What the clip's scale would make of it, if no heart is like that."""
    rows = np.flatnonzero(found.clip.sector.mask.any(axis=1))
    depth = np.abs(found.grid.to_mm(np.column_stack([0 * rows, rows]))[:, 1]).max()
    if not DEPTHS_MM[0] <= depth <= DEPTHS_MM[1]:
        return f"the image {depth:.0f} mm deep"
    if found.cavity_mm is None:
        return None
    width, length = found.cavity_mm
    is_apical = VIEW_TABLE[found.view].window == "apical"  # the other windows cut the LV short
    size, (least, most), word = (length, LENGTHS_MM, "long") if is_apical else (width, WIDTHS_MM, "across")
    is_impossible = (size < least and found.heart_size < SMALL_HEART) or (
        size > most and found.heart_size > LARGE_HEART
    )
    return f"the LV {size:.0f} mm {word}" if is_impossible else None


def _unscaled(found: Recognised, why: str) -> Recognised:
    clip, header = copy(found.clip), found.clip.header
    warning = f"{header.path.name}: {why}, so its scale is not used"
    clip.header = replace(header, spacing_mm=None, warnings=(*header.warnings, warning))
    return replace(found, clip=clip, options=replace(found.options, spacing_mm=None))


def with_sound_scales(clips: Mapping[str, Recognised]) -> dict[str, Recognised]:
    """A scale also goes if it agrees with an impossible one. A clip with none is scaled so that its heart is the size
    that the others show, or else the typical size."""
    sizes = {file: found.heart_size for file, found in clips.items() if found.is_calibrated}
    impossible = {file: what for file in sizes if (what := _impossible(clips[file]))}
    reasons = {
        file: f"its scale agrees with that of {clips[other].view}, which would make {what}"
        for other, what in impossible.items()
        for file, size in sizes.items()
        if abs(size / sizes[other] - 1) < SAME_SIZE and not SMALL_HEART < size < LARGE_HEART
    } | {file: f"its scale would make {what}" for file, what in impossible.items()}
    clips = dict(clips) | {file: _unscaled(clips[file], why) for file, why in reasons.items()}
    calibrated = [found for found in clips.values() if found.is_calibrated]
    # A zoomed clip shows too little of the heart to tell its size.
    telling = [found for found in calibrated if not found.clip.is_zoomed] or calibrated
    size = float(np.median([found.heart_size for found in telling])) if telling else 1.0
    return {file: found if found.is_calibrated else found.at_heart_size(size) for file, found in clips.items()}
