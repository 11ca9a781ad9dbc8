"""What FocusPose makes of one file, from its header and a few frames."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from FocusPoseLib.errors import InputError
from FocusPoseLib.geometry.views import OTHER
from FocusPoseLib.inference.frame_tracing import TracedFrames
from FocusPoseLib.inference.key_frames import key_frames
from FocusPoseLib.inference.recognition import recognise
from FocusPoseLib.inference.selection import NO_VIEW, is_only_named, only_named_reason, refusal
from FocusPoseLib.networks.models import Models
from FocusPoseLib.plain import plain
from FocusPoseLib.reading.clip import Clip, open_clip
from FocusPoseLib.reading.frame_files import open_frames
from FocusPoseLib.reading.options import FileOptions

KEYS = (
    "frames",
    "spacing_mm",
    "frame_ms",
    "view",
    "view_source",
    "looks_like",
    "confidence",
    "flip",
    "probe_px",
    "estimated_spacing_mm",
    "diastole",
    "systole",
    "beats",
    "passed_over",
    "error",
)


def cavity_areas(clip: Clip, options: FileOptions, models: Models, on_frames: Callable[[int], None]) -> np.ndarray:
    """The frames' `signs_of_filling`, as an analysis finds them, so that `key_frames` gives the same beats."""
    if (reason := refusal(clip, options)) or (found := recognise(clip, options, models)).view == OTHER:
        raise InputError(f"{clip.header.path.name} has no cavity curve: {reason or NO_VIEW}")
    return TracedFrames(found, models, on_frames).signs


def inspect_file(path: Path, options: FileOptions, models: Models) -> dict[str, Any]:
    facts: dict[str, Any] = {"file": str(path)} | dict.fromkeys(KEYS) | {"warnings": []}
    try:
        header = open_frames(path)[0]
        facts |= {"frames": header.frames, "frame_ms": header.frame_ms}
        clip = open_clip(path)
        header = clip.header
        facts |= {
            "spacing_mm": options.spacing_mm or header.spacing_mm,
            "probe_px": clip.sector.origin_px,
            "warnings": list(header.warnings),
        }
        if reason := refusal(clip, options):
            return plain(facts | {"passed_over": reason}, 4)
        found = recognise(clip, options, models)
        facts["looks_like"] = None if found.seen_view == OTHER else found.seen_view
        if found.view == OTHER:
            return plain(facts | {"passed_over": NO_VIEW}, 4)
        facts |= {
            "view": found.view,
            "view_source": found.view_source,
            "confidence": found.chances[found.view],
            "flip": found.grid.flip,
        }
        facts["estimated_spacing_mm"] = None if facts["spacing_mm"] else found.grid.spacing
        doubt = only_named_reason(found) if is_only_named(found) else found.disagreement
        facts["warnings"] += [f"{path.name} {doubt}"] if doubt else []
        if header.frames > 1:
            keys = key_frames(clip, TracedFrames(found, models).signs, options)
            facts |= {"diastole": None if keys.withheld else keys.diastole, "systole": keys.beat and keys.beat.systole}
            facts["beats"] = [[beat.diastole, beat.systole] for beat in keys.all_beats]
            facts["warnings"] += [f"{path.name} {remark}" for remark in (*keys.remarks, keys.withheld) if remark]
    except InputError as error:
        facts["error"] = str(error)
    return plain(facts, 4)


def describe(facts: dict[str, Any]) -> str:
    """The facts as lines of text. An unknown view or scale is said, and other unknowns are left out."""
    unknown = {} if facts["error"] else {"view": "none", "spacing_mm": "not calibrated"}
    lines = [facts["file"]]
    for key, value in list(facts.items())[1:]:
        text = "; ".join(map(str, value)) if isinstance(value, list) else unknown.get(key) if value is None else value
        lines += [] if text in (None, "") else [f"  {key:21}{text}"]
    return "\n".join(lines)
