"""Every frame's contours, and the measured beat's images, as Slicer's volume sequences."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import nrrd
import numpy as np

from FocusPoseLib.estimation.result import Result
from FocusPoseLib.exports.frame_contours import contours_of_frames, traced_frames
from FocusPoseLib.exports.kinds import NothingToExport
from FocusPoseLib.geometry.coordinates import RAS_TO_LPS
from FocusPoseLib.new_files import Writers
from FocusPoseLib.storage.folder import ESTIMATED_SCALE

MAX_PART_BYTES = 2**28  # unpacked; a longer clip goes into several files, since each is written and read whole


def _write(result: Result, clip: str, frames: Sequence[int], pixels: np.ndarray, node: str, path: Path) -> None:
    ijk_to_lps = RAS_TO_LPS @ result.placement.ijk_to_ras(clip)
    header = {
        "space": "left-posterior-superior",
        "space directions": np.vstack([ijk_to_lps[:3, :3].T, np.full(3, np.nan)]),
        "space origin": ijk_to_lps[:3, 3],
        "kinds": ["domain", "domain", "domain", "list"],
        "labels": ["", "", "", "frame"],
        "axis 3 index type": "numeric",
        "axis 3 index values": " ".join(map(str, frames)),
        "DataNodeClassName": node,
    }
    if not result.views[clip].is_calibrated:
        header["FocusPose_scale"] = ESTIMATED_SCALE
    nrrd.write(str(path), pixels[:, None], header, compression_level=1, index_order="C")


def _write_contours(result: Result, clip: str, frames: Sequence[int], path: Path) -> None:
    _write(result, clip, frames, contours_of_frames(result, clip, frames), "vtkMRMLLabelMapVolumeNode", path)


def _write_beat(result: Result, clip: str, path: Path) -> None:
    loop = result.views[clip].loop
    _write(result, clip, sorted(loop.frames), loop.images[np.argsort(loop.frames)], "vtkMRMLScalarVolumeNode", path)


def files(result: Result) -> Writers:
    writers = {}
    for clip, record in result.kept.views.items():
        if not (frames := traced_frames(result, clip)):
            continue
        # Slicer names a node after its file, and shows no field of the header.
        ending = f"{'' if record.is_calibrated else '_not_to_scale'}.seq.nrrd"
        writers[f"{clip}_beat{ending}"] = partial(_write_beat, result, clip)
        step = max(MAX_PART_BYTES // record.image.size, 1)
        for start in range(0, len(frames), step):
            part = f"_from_{frames[start]:05}" if len(frames) > step else ""
            writers[f"{clip}_contours{part}{ending}"] = partial(
                _write_contours, result, clip, frames[start : start + step]
            )
    if not writers:
        raise NothingToExport("no clip has contours")
    return writers
