"""The table of exports. The command's help and the panel read it, so it imports nothing heavy."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ExportKind:
    name: str
    writer: str  # the module of this package whose `files` gives them
    label: str
    packages: tuple[str, ...] = ()  # that only exports need; Slicer installs them when they are first asked for
    carries_identity: bool = False  # of the patient and the study, which it takes from the source files


_ROWS = (
    ExportKind("contours", "sequences", "Every frame's contours, as posed sequences", ("pynrrd",)),
    ExportKind("meshes", "meshes", "The chambers' meshes through the beat", ("meshio",)),
    ExportKind("heart", "heart_labels", "The fitted heart, as a 3D segmentation"),
    ExportKind("tables", "tables", "Figures, curves, segments and frames, as CSV"),
    ExportKind("dicom-sr", "dicom_report", "DICOM structured report", ("highdicom",), carries_identity=True),
    ExportKind("dicom-seg", "dicom_segmentation", "DICOM segmentations", ("highdicom",), carries_identity=True),
)
EXPORTS = {kind.name: kind for kind in _ROWS}
DEFAULT_KINDS = tuple(kind.name for kind in _ROWS if not kind.carries_identity)
EXPORT_PACKAGES = {package for kind in _ROWS for package in kind.packages}


class NothingToExport(Exception):
    """This result lacks what one kind of export needs. The message says why."""
