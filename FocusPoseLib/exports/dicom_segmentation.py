"""Each clip's contours at end-diastole and end-systole, as DICOM segmentations of the source file's own frames."""

from collections.abc import Mapping
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import highdicom
import numpy as np
from highdicom.seg import Segmentation, SegmentDescription
from pydicom import Dataset, uid
from pydicom.sr.codedict import codes

from FocusPoseLib.anatomy.labels import CONTOUR_STYLES, Contour
from FocusPoseLib.estimation.result import Result
from FocusPoseLib.exports.dicom_identity import PRODUCT, new_series, reference_to, save_in_study
from FocusPoseLib.exports.kinds import NothingToExport
from FocusPoseLib.exports.standing import is_trusted
from FocusPoseLib.inference.records import KEY_PHASES
from FocusPoseLib.new_files import Writer, Writers
from FocusPoseLib.reading.formats.dicom_layout import stated_frames

SERIES_NUMBER = 9002  # after the scanner's own
STRUCTURES = {
    Contour.LV: codes.SCT.LeftVentricle,
    Contour.LV_WALL: codes.SCT.LeftVentricleMyocardium,
    Contour.LA: codes.SCT.LeftAtrium,
    Contour.RV: codes.SCT.RightVentricle,
    Contour.RA: codes.SCT.RightAtrium,
    Contour.AORTA: codes.SCT.Aorta,
}


def _segments(result: Result, clip: str, phase: str) -> list[SegmentDescription]:
    made, algorithm = "MANUAL", None
    if phase in result.views[clip].contours:
        made = "SEMIAUTOMATIC" if (clip, phase) in result.edits.redrawn else "AUTOMATIC"
        algorithm = highdicom.AlgorithmIdentificationSequence(
            PRODUCT, codes.DCM.ArtificialIntelligence, result.analysed_by.version
        )
    return [
        SegmentDescription(
            label.value,
            name,
            codes.SCT.AnatomicalStructure,
            STRUCTURES[label],
            made,
            algorithm,
            display_color=highdicom.color.CIELabColor.from_rgb(*(round(255 * part) for part in colour)),
        )
        for label, (name, colour) in CONTOUR_STYLES.items()
    ]


def _write(result: Result, clip: str, phase: str, source: Dataset, arguments: dict[str, Any], path: Path) -> None:
    # Ultrasound has no frame of reference, without which highdicom segments only a still. So it is shown one, and
    # the references are then turned to the true frame.
    still = reference_to(source)
    still.SOPClassUID = uid.UltrasoundImageStorage
    segmentation = Segmentation(
        [still],
        np.asarray(result.measurements.contours(clip, phase)),
        "BINARY",
        _segments(result, clip, phase),
        sop_instance_uid=highdicom.UID(),
        content_label=f"{clip}_{phase.upper()}",
        **arguments,
    )
    for element in segmentation.iterall():
        if element.keyword == "ReferencedSOPClassUID":
            element.value = source.SOPClassUID
    for group in segmentation.PerFrameFunctionalGroupsSequence if stated_frames(source) > 1 else ():
        [reference] = group.DerivationImageSequence[0].SourceImageSequence
        reference.ReferencedFrameNumber = 1 + (result.views[clip].key_frame(phase) or 0)
    segmentation.PatientOrientation = None  # required, but may be empty
    save_in_study(segmentation, source, path)


def files(result: Result, sources: Mapping[str, Dataset]) -> Writers:
    series, writers = new_series(SERIES_NUMBER, "contours"), dict[str, Writer]()
    for (clip, source), phase in product(sources.items(), KEY_PHASES):
        is_one_file = stated_frames(source) >= result.views[clip].frame_count
        stands = is_trusted(result, clip) or (clip, phase) in result.edits.redrawn
        labels = result.measurements.contours(clip, phase) if is_one_file and stands else None
        if labels is not None and labels.any():
            arguments = series | {"instance_number": len(writers) + 1}
            writers[f"dicom/{clip}_{phase}.dcm"] = partial(_write, result, clip, phase, source, arguments)
    if not writers:
        raise NothingToExport("no clip with trusted contours came from a single DICOM file")
    return writers
