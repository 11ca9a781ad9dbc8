"""The process that runs the networks for Slicer.

Each line of its input names a job's folder. It answers through files in that folder, so Slicer can look in without
waiting on a pipe. Taking the request away cancels the job, and closing the input ends the process.
"""

from __future__ import annotations

import json
import sys
import traceback
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from FocusPoseLib.anatomy.own_heart import OwnHeart
from FocusPoseLib.errors import InputError
from FocusPoseLib.estimation.result import Result
from FocusPoseLib.reading.clip import Clip, clip_from_array, open_clip
from FocusPoseLib.reading.header import Spacing
from FocusPoseLib.reading.options import FileOptions
from FocusPoseLib.storage.archive import pack, unpack
from FocusPoseLib.storage.numbering import numbered

if TYPE_CHECKING:
    from FocusPoseLib.networks.models import Models
    from FocusPoseLib.pipeline import Source

REQUEST, EVENTS, RESULT = "request.json", "events.jsonl", "result.zip"
SCENE_HEART, STORED_HEART = "segmentation.nrrd", "heart.zip"
AREAS = "areas.npy"
CAVITY_CURVE = "cavity curve"  # in place of a method: only trace the one clip's cavity


@dataclass(frozen=True, eq=False)
class Frames:
    """A clip that is in memory, with no file behind it."""

    pixels: np.ndarray
    spacing_mm: Spacing | None = None
    times_ms: np.ndarray | None = None


Origin = Path | Frames
HeartOrigin = Path | bytes | OwnHeart | None  # a file or folder, a NRRD file's content, or a result's heart


def open_origin(name: str, origin: Origin) -> Clip:
    if isinstance(origin, Path):
        return open_clip(origin)
    return clip_from_array(origin.pixels, name, origin.spacing_mm, origin.times_ms)


def write_request(
    job: Path,
    name: str,
    clips: Mapping[str, tuple[Origin, FileOptions]],
    method: str,
    model: Path,
    heart: HeartOrigin = None,
) -> None:
    entries = {}
    for number, (file, (origin, options)) in enumerate(clips.items()):
        entry: dict[str, Any] = {"options": options.given}
        if isinstance(origin, Path):
            entry["path"] = str(origin.absolute())
        else:
            np.save(job / f"{number}.npy", origin.pixels)
            times = None if origin.times_ms is None else origin.times_ms.tolist()
            entry |= {"pixels": f"{number}.npy", "spacing_mm": origin.spacing_mm, "times_ms": times}
        entries[file] = entry
    request = {"name": name, "clips": entries, "method": method, "model": str(model.absolute())}
    if isinstance(heart, Path):
        request["heart"] = str(heart.absolute())
    elif isinstance(heart, bytes):
        (job / SCENE_HEART).write_bytes(heart)
        request["heart"] = str(job / SCENE_HEART)
    elif heart:
        (job / STORED_HEART).write_bytes(pack(Result(name, {}, heart=heart), figures=False))
    (job / REQUEST).write_text(json.dumps(request))


def _read_clip(job: Path, file: str, entry: dict[str, Any]) -> Clip:
    if "path" in entry:
        return open_clip(entry["path"])
    spacing = entry["spacing_mm"] and tuple(entry["spacing_mm"])
    return open_origin(file, Frames(np.load(job / entry["pixels"]), spacing, entry["times_ms"]))


def _tell(job: Path, **event: Any) -> None:
    (job / REQUEST).stat()  # raises once the job is cancelled
    with (job / EVENTS).open("a") as events:
        events.write(json.dumps(event) + "\n")


def _trace_cavity(job: Path, source: Source, models: Models) -> None:
    from FocusPoseLib.inference.inspection import cavity_areas

    clip, done = source.open(), 0

    def on_frames(count: int) -> None:
        nonlocal done
        done += count
        _tell(job, share=done / clip.header.frames, task="Tracing the cavity")

    np.save(job / AREAS, cavity_areas(clip, source.options, models, on_frames))
    _tell(job, done=True)


def _analyse(job: Path) -> None:
    _tell(job, share=0.0, task="Loading the networks")
    from FocusPoseLib.pipeline import Source, analyse_sources, kept_models

    request = json.loads((job / REQUEST).read_text())
    sources = {}
    for file, entry in request["clips"].items():
        given = {key: tuple(value) if isinstance(value, list) else value for key, value in entry["options"].items()}
        sources[file] = Source(partial(_read_clip, job, file, entry), FileOptions(**given))  # type: ignore[arg-type]
    models = kept_models(Path(request["model"]))
    if request["method"] == CAVITY_CURVE:
        [source] = sources.values()
        _trace_cavity(job, source, models)
        return
    heart = unpack(job / STORED_HEART, "heart") if (job / STORED_HEART).exists() else request.get("heart")
    result = analyse_sources(
        request["name"],
        sources,
        request["method"],
        models,
        lambda share, task: _tell(job, share=share, task=task),
        heart,
    )
    # Messages name a file as it is on disk, which may be after the patient where the request's name for it is not.
    on_disk = {Path(entry["path"]).name: file for file, entry in request["clips"].items() if "path" in entry}
    hidden = {name: file for name, file in on_disk.items() if name != Path(file).name}
    (job / RESULT).write_bytes(pack(numbered(result, result.name, hidden)))
    _tell(job, done=True)


def serve() -> None:
    for line in sys.stdin:
        job = Path(json.loads(line))
        try:
            _analyse(job)
        except Exception as error:  # one job's failure leaves the networks loaded for the next
            if not isinstance(error, InputError) and (job / REQUEST).exists():
                traceback.print_exc()
            with suppress(OSError):
                _tell(job, error=str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}")
