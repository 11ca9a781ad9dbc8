"""An exam's result folder: the archive that holds everything, and the files made from it for other programs."""

import io
import json
import re
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from FocusPoseLib.anatomy.beats import PHASE_OF
from FocusPoseLib.estimation.result import Result
from FocusPoseLib.files import write_whole
from FocusPoseLib.geometry.coordinates import RAS_TO_LPS
from FocusPoseLib.geometry.views import VIEWS
from FocusPoseLib.locks import locked
from FocusPoseLib.storage.archive import pack, unpack
from FocusPoseLib.storage.picture import BEAT, KEY_FRAMES, PICTURE, PLANES, ExamPictures
from FocusPoseLib.storage.posed_volumes import segment_fields, write_posed
from FocusPoseLib.storage.report import REPORT, report

ARCHIVE = "evidence.zip"
LOCK = ".lock"
ESTIMATED_SCALE = "estimated scale: do not measure"
MESHES = {
    f"LV_{surface}_{key}.ply": (index, phase)
    for index, surface in enumerate(("inner", "outer"))
    for key, phase in PHASE_OF.items()
}
CONTOUR_ENDINGS = {"ed": ".seg.nrrd", "es": "_es.seg.nrrd"}
# Colour is kept at full resolution, or thin contours would turn grey.
_PICTURE_OPTIONS: dict[str, dict[str, Any]] = {
    ".png": {"format": "PNG", "compress_level": 1},
    ".jpg": {"format": "JPEG", "quality": 65, "subsampling": 0},
}
Writer = Callable[[Path], None]


def load_result(path: Path | str) -> Result:
    """From a result's folder, or any file in it."""
    path = Path(path)
    return unpack((path.parent if path.is_file() else path) / ARCHIVE)


def saving(folder: Path) -> AbstractContextManager[None]:
    """Held by whoever writes a result, from their last look at what is there."""
    return locked(folder / LOCK)


def save_result(result: Result, folder: Path | str) -> None:
    """Each file is replaced whole. The archive goes first, since the rest can be made again from it, and
    result.json last, so that a folder which has one is complete."""
    result = replace(result, saved=result.reported)  # so that nothing is worked out again for each file
    folder = Path(folder)
    with ThreadPoolExecutor(1) as helper:  # compressing leaves Python free to draw
        archive = helper.submit(pack, result)
        pictures = {name: helper.submit(_encoded, draw(), name) for name, draw in _drawings(result).items()}
        files = _measured_files(result) | {name: partial(_write, each.result) for name, each in pictures.items()}
        content = archive.result()
        with saving(folder):
            write_whole(folder / ARCHIVE, content)
            (folder / REPORT).unlink(missing_ok=True)
            _write_all(dict.fromkeys(_of_earlier_clips(folder)) | files, folder)
            write_report(result, folder)


def write_report(result: Result, folder: Path) -> None:
    write_whole(folder / REPORT, json.dumps(report(result), indent=1).encode() + b"\n")


def _of_earlier_clips(folder: Path) -> list[str]:
    """The files of every clip that has been saved here, which the new result may lack."""
    clip = rf"({'|'.join(VIEWS)})(_[1-9]\d?)?"
    posed = [clip + re.escape(ending) for ending in (".nrrd", *CONTOUR_ENDINGS.values())]
    pattern = "|".join([*posed, KEY_FRAMES.format(clip), BEAT.format(clip), PLANES])
    return [path.name for path in folder.iterdir() if re.fullmatch(pattern, path.name)]


def derived_files(result: Result) -> dict[str, Writer | None]:
    """How to write each file that is made from the archive, but for result.json. None for a mesh that it lacks."""
    return _measured_files(result) | picture_files(result)


def _measured_files(result: Result) -> dict[str, Writer | None]:
    files: dict[str, Writer | None] = {}
    for view, record in result.kept.views.items():
        pose = result.placement.ijk_to_ras(view)
        fields = {} if record.is_calibrated else {"FocusPose_scale": ESTIMATED_SCALE}
        files[f"{view}.nrrd"] = partial(write_posed, record.image, pose, fields)
        for phase, ending in CONTOUR_ENDINGS.items():
            if (labels := result.measurements.contours(view, phase)) is not None:
                files[f"{view}{ending}"] = partial(write_posed, labels, pose, fields | segment_fields(labels))
    return files | _meshes(result)


def _drawings(result: Result) -> dict[str, Callable[[], Image.Image]]:
    pictures = ExamPictures(result)
    return {PICTURE: pictures.overview} | pictures.for_page()


def picture_files(result: Result) -> dict[str, Writer]:
    return {name: partial(_write_picture, draw) for name, draw in _drawings(result).items()}


def _write_all(files: dict[str, Writer | None], folder: Path) -> None:
    for name, write in files.items():
        if write:
            write(folder / name)
        else:
            (folder / name).unlink(missing_ok=True)  # from an earlier run


def _encoded(picture: Image.Image, name: str) -> bytes:
    content = io.BytesIO()
    picture.save(content, **_PICTURE_OPTIONS[Path(name).suffix])
    return content.getvalue()


def _write(content: Callable[[], bytes], path: Path) -> None:
    write_whole(path, content())


def _write_picture(draw: Callable[[], Image.Image], path: Path) -> None:
    write_whole(path, _encoded(draw(), path.name))


def _write_mesh(vertices: np.ndarray, corners: np.ndarray, path: Path) -> None:
    """PLY in LPS millimetres, as Slicer expects."""
    faces = np.zeros(len(corners), [("corners", "u1"), ("indices", "<i4", 3)])
    faces["corners"], faces["indices"] = 3, corners
    points = (vertices @ RAS_TO_LPS[:3, :3]).astype("<f4")
    header = ["ply", "format binary_little_endian 1.0", "comment SPACE=LPS", f"element vertex {len(points)}"]
    header += [
        *(f"property float {axis}" for axis in "xyz"),
        f"element face {len(faces)}",
        "property list uchar int vertex_indices",
        "end_header\n",
    ]
    write_whole(path, "\n".join(header).encode() + points.tobytes() + faces.tobytes())


def _meshes(result: Result) -> dict[str, Writer | None]:
    """A mesh is a measurement, so an uncalibrated exam has none."""
    measurements, files = result.measurements, dict[str, Writer | None]()
    for name, (index, phase) in MESHES.items():
        surfaces = measurements.surfaces(phase) if ("esv_ml" if phase else "edv_ml") in measurements.intervals else None
        files[name] = None if surfaces is None else partial(_write_mesh, surfaces[index], measurements.faces)
    return files


def write_meshes(result: Result, folder: Path) -> None:
    _write_all(_meshes(result), folder)
