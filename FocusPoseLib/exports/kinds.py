"""The table of exports. The command's help and the panel read it, so it imports nothing heavy."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ExportKind:
    name: str
    writer: str  # the module of this package whose `files` gives them
    label: str
    packages: tuple[str, ...] = ()  # that only exports need; Slicer installs them when they are first asked for
    carries_identity: bool = False  # of the patient and the study, which it takes from the source files


_ROWS = (ExportKind("contours", "sequences", "Every frame's contours, as posed sequences", ("pynrrd",)),)
EXPORT_PACKAGES = {"highdicom", "meshio", "pynrrd"}
EXPORTS = {kind.name: kind for kind in _ROWS}
DEFAULT_KINDS = tuple(kind.name for kind in _ROWS if not kind.carries_identity)


class NothingToExport(Exception):
    """This result lacks what one kind of export needs. The message says why."""
