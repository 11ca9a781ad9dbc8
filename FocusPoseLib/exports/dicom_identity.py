"""What both DICOM exports share: referring to the source images, and joining their study."""

from copy import copy, deepcopy
from pathlib import Path
from typing import Any

import highdicom
from pydicom import Dataset, FileMetaDataset, uid

from FocusPoseLib.reading.quiet import quietly
from FocusPoseLib.version import VERSION

PRODUCT = "FocusPose"
_COPIED = ("StudyInstanceUID", "SeriesInstanceUID", "SOPInstanceUID", "SOPClassUID", "Rows", "Columns")
_REQUIRED = (
    *("PatientID", "PatientName", "PatientBirthDate", "PatientSex", "ReferringPhysicianName"),
    *("StudyID", "StudyDate", "StudyTime", "AccessionNumber"),
)


def reference_to(tags: Dataset) -> Dataset:
    """A source image without its identity. highdicom refuses, and quotes, the malformed tags that real files have."""
    image = Dataset()
    image.file_meta = FileMetaDataset()
    image.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    for keyword in _COPIED:
        image.add(copy(tags[keyword]))
    for keyword in _REQUIRED:
        setattr(image, keyword, None)
    is_lossy = tags.file_meta.TransferSyntaxUID in (uid.JPEGBaseline8Bit, *uid.MPEGTransferSyntaxes)
    image.LossyImageCompression = "01" if is_lossy or tags.get("LossyImageCompression") == "01" else "00"
    return image


def new_series(number: int, contents: str) -> dict[str, Any]:
    """The arguments of a highdicom object that starts a series."""
    return {
        "series_instance_uid": highdicom.UID(),
        "series_number": number,
        "series_description": f"{PRODUCT} {contents}, research use only",
        "manufacturer": PRODUCT,
        "manufacturer_model_name": PRODUCT,
        "software_versions": VERSION,
        "device_serial_number": "0",
    }


def save_in_study(instance: highdicom.SOPClass, source: Dataset, path: Path) -> None:
    with quietly():
        identity = deepcopy(source)
        identity.decode()
        identity.SOPClassUID = uid.UltrasoundImageStorage  # highdicom looks up no retired or private class
        instance.copy_patient_and_study_information(identity)
        instance.SpecificCharacterSet = "ISO_IR 192"
        instance.save_as(path)
