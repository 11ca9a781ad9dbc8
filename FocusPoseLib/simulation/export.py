"""Simulated exams as a scanner would hand them over: pictures on a pixel grid, and DICOM files."""

import io
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from pydicom import Dataset, FileMetaDataset, uid
from pydicom.encaps import encapsulate

from FocusPoseLib.anatomy.beats import SYSTOLE_PHASE, nearest_phase
from FocusPoseLib.anatomy.calipers import beat_indices
from FocusPoseLib.files import replacing, write_whole
from FocusPoseLib.geometry.coordinates import PixelGrid
from FocusPoseLib.geometry.lines import chord, crossing, sector_outline
from FocusPoseLib.plain import plain
from FocusPoseLib.reading.clip import Clip, clip_from_array
from FocusPoseLib.simulation.bmode import Acquisition
from FocusPoseLib.simulation.cohort import SimulatedExam
from FocusPoseLib.simulation.truth import true_calipers, true_figures

SCREEN = (360, 480)
BEAT_MS = 860.0


@dataclass(frozen=True, eq=False)
class Recording:
    acquisition: Acquisition
    grid: PixelGrid
    phases: np.ndarray
    frames: np.ndarray
    frame_ms: float

    def frame_at(self, phase: float) -> int:
        return nearest_phase(self.phases, phase)

    def clip(self, name: str) -> Clip:
        return clip_from_array(self.frames, name, self.grid.spacing, np.arange(len(self.frames)) * self.frame_ms)


def record(
    acquisition: Acquisition,
    frames: int = 1,
    frames_per_beat: int = 20,
    first: int = 0,
    screen: tuple[int, int] = SCREEN,
) -> Recording:
    """`first` is how many frames into a beat the clip starts."""
    probe, (rows, columns) = acquisition.probe, screen
    step = probe.depth_mm * max(1 / (0.94 * rows), 2 * np.sin(np.radians(probe.width_degrees / 2)) / (0.98 * columns))
    grid = PixelGrid(screen, (step, step), ((columns - 1) / 2, 0.03 * rows))
    phases, millimetres = (first + np.arange(frames)) / frames_per_beat % 1, grid.all_mm().astype(np.float32)
    images = np.stack([acquisition.beams(phase).image(millimetres) for phase in phases])
    return Recording(acquisition, grid, phases, images, BEAT_MS / frames_per_beat)


def write_dicom(recording: Recording, path: Path, study: str, quality: int = 85, patient: str | None = None) -> None:
    frames, (rows, columns) = recording.frames, recording.grid.shape
    region = Dataset()
    region.RegionSpatialFormat = region.RegionDataType = 1
    region.RegionFlags = region.RegionLocationMinX0 = region.RegionLocationMinY0 = 0
    region.RegionLocationMaxX1, region.RegionLocationMaxY1 = columns - 1, rows - 1
    region.PhysicalUnitsXDirection = region.PhysicalUnitsYDirection = 3  # centimetres
    region.PhysicalDeltaX, region.PhysicalDeltaY = (float(step) / 10 for step in recording.grid.spacing)
    file = Dataset()
    file.file_meta = FileMetaDataset()
    file.file_meta.TransferSyntaxUID = uid.JPEGBaseline8Bit
    file.SOPClassUID = uid.UltrasoundMultiFrameImageStorage if len(frames) > 1 else uid.UltrasoundImageStorage
    file.StudyInstanceUID, file.SeriesInstanceUID, file.SOPInstanceUID = (
        uid.generate_uid(entropy_srcs=[study, part]) for part in ("study", "series", path.name)
    )
    file.PatientName, file.PatientID, file.Modality = "Simulated^Heart", (patient or study)[:64], "US"
    file.SequenceOfUltrasoundRegions = [region]
    file.Rows, file.Columns, file.SamplesPerPixel, file.PhotometricInterpretation = rows, columns, 1, "MONOCHROME2"
    file.BitsAllocated, file.BitsStored, file.HighBit, file.PixelRepresentation = 8, 8, 7, 0
    if len(frames) > 1:
        file.NumberOfFrames, file.FrameTime, file.FrameIncrementPointer = (
            len(frames),
            f"{recording.frame_ms:.3f}",
            0x00181063,
        )
    encoded = [io.BytesIO() for _ in frames]
    for frame, buffer in zip(frames, encoded, strict=True):
        Image.fromarray(frame).save(buffer, "JPEG", quality=quality)
    file.PixelData = encapsulate([buffer.getvalue() for buffer in encoded])
    with replacing(path) as scratch:
        file.save_as(scratch, enforce_file_format=True)


def exam_truth(exam: SimulatedExam, recordings: dict[str, Recording]) -> dict[str, Any]:
    """Laid out like result.json."""
    poses = {view: recording.acquisition.probe.pose for view, recording in recordings.items()}
    views, lines, figures = {}, [], true_figures(exam.patient)
    for view, recording in recordings.items():
        grid = recording.grid
        views[view] = {
            "ijk_to_ras": grid.ijk_to_ras(exam.patient.to_ras @ poses[view]),
            "centre_ij": grid.centre_px,
            "ed_frame": recording.frame_at(0),
            "phases": recording.phases,
        }
        outline = sector_outline(recording.frames[0] > 0, grid)
        for other in (other for other in poses if other != view):
            ends = chord(crossing(poses[view], poses[other]), outline)
            lines.append({"view": view, "other": other, "points": None if ends is None else grid.to_pixels(ends)})
    if "PLAX" in poses:
        calipers = [true_calipers(exam.patient, poses["PLAX"], phase) for phase in recordings["PLAX"].phases]
        views["PLAX"]["calipers"] = [
            None if points is None else recordings["PLAX"].grid.to_pixels(points) for points in calipers
        ]
        diastole, systole = (true_calipers(exam.patient, poses["PLAX"], phase) for phase in (0, SYSTOLE_PHASE))
        figures |= {} if diastole is None else beat_indices(diastole, systole)
    return plain({"heart": exam.heart_name, "views": views, "lines": lines} | figures, 6)


def write_exam(
    exam: SimulatedExam,
    folder: Path,
    study: str,
    frames: int = 1,
    screen: tuple[int, int] = SCREEN,
    patient: str | None = None,
) -> dict[str, Any]:
    """One DICOM file per view, its true contours at end-diastole as a PNG, and truth.json. Each study is another
    patient's, unless `patient` gives an ID."""
    recordings = {view: record(acquisition, frames, screen=screen) for view, acquisition in exam.views.items()}
    for view, recording in recordings.items():
        write_dicom(recording, folder / f"{view}.dcm", study, patient=patient)
        with replacing(folder / f"{view}_gt.png") as scratch:
            Image.fromarray(recording.acquisition.beams(0).contours(recording.grid.all_mm())).save(scratch)
    truth = exam_truth(exam, recordings)
    write_whole(folder / "truth.json", json.dumps(truth).encode() + b"\n")
    return truth
