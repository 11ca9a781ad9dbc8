"""Volumes and sequences that are already in the scene, as an exam's clips."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import slicer

from FocusPoseLib.errors import InputError
from FocusPoseLib.reading.formats.kinds import Format, format_by_name, format_of
from FocusPoseLib.reading.formats.readers import read_header
from FocusPoseLib.reading.limits import is_dots_per_inch, is_plausible
from FocusPoseLib.reading.naming import view_in_name
from FocusPoseLib.reading.options import FileOptions
from FocusPoseLib.scene.layout import ROLE
from FocusPoseLib.scene.nodes import nodesOfClass
from FocusPoseLib.worker.inputs import Exam, Input
from FocusPoseLib.worker.process import Frames, Origin

FileOfInstance = Callable[[str], str | None]  # from a DICOM instance UID
MILLISECONDS = {"s": 1000.0, "ms": 1.0}


def _volumesOf(node: Any) -> list[Any]:
    if node.IsA("vtkMRMLSequenceNode"):
        return [node.GetNthDataNode(index) for index in range(node.GetNumberOfDataNodes())]
    return [node]


def _isImage(node: Any) -> bool:
    isScan = node.IsA("vtkMRMLScalarVolumeNode") and not node.IsA("vtkMRMLLabelMapVolumeNode")
    return bool(isScan and node.GetImageData())


def candidateNodes(scene: Any) -> list[Any]:
    """A sequence stands for its proxy volume, which holds only one of its frames."""
    browsers = nodesOfClass(scene, "vtkMRMLSequenceBrowserNode")
    return [
        node
        for className in ("vtkMRMLSequenceNode", "vtkMRMLScalarVolumeNode")
        for node in nodesOfClass(scene, className)
        if not (node.GetAttribute(ROLE) or node.GetHideFromEditors())
        and not any(browser.IsProxyNode(node.GetID()) for browser in browsers)
        and any(map(_isImage, _volumesOf(node)[:1]))
    ]


def scanNodes(scene: Any) -> list[Any]:
    """The volumes that could be a CT or MRI."""
    return [
        node
        for node in nodesOfClass(scene, "vtkMRMLScalarVolumeNode")
        if _isImage(node) and not node.GetAttribute(ROLE) and min(node.GetImageData().GetDimensions()) > 1
    ]


def _sourceFile(node: Any, first: Any, fileOfInstance: FileOfInstance) -> Path | None:
    if instances := (first.GetAttribute("DICOM.instanceUIDs") or "").split():
        name = fileOfInstance(instances[0])
    else:
        name = node.GetStorageNode() and node.GetStorageNode().GetFileName()
    return Path(name) if name else None


def _origin(node: Any, fileOfInstance: FileOfInstance) -> Origin:
    volumes = _volumesOf(node)
    if not volumes or not all(map(_isImage, volumes)):
        raise InputError(f"{node.GetName()} is not an image or a sequence of images")
    arrays = [slicer.util.arrayFromVolume(volume) for volume in volumes]
    if len(arrays) > 1 and {array.shape for array in arrays} != {(1, *arrays[0].shape[1:])}:
        raise InputError(f"{node.GetName()} is not a series of 2D images of one size")
    pixels, file = np.concatenate(arrays), _sourceFile(node, volumes[0], fileOfInstance)
    kind = file and format_by_name(file)
    with suppress(OSError, InputError):
        if file and (kind := format_of(file)) is Format.DICOM:
            header = read_header(file)
            if (header.frames, *header.shape) == pixels.shape[:3]:
                return file  # it says more of its scale and timing than Slicer keeps
    # Slicer leaves the spacing at 1 when it knows none, and takes a picture's from its dots per inch.
    spacing = volumes[0].GetSpacing()[:2]
    hasScale = kind not in (Format.PICTURE, Format.DICOM) and spacing != (1, 1) and is_plausible(spacing)
    hasScale = hasScale and not is_dots_per_inch(spacing)
    times = None
    if len(volumes) > 1 and node.GetIndexType() == node.NumericIndex and node.GetIndexUnit() in MILLISECONDS:
        times = np.array([float(node.GetNthIndexValue(index)) for index in range(len(volumes))])
        times *= MILLISECONDS[node.GetIndexUnit()]
    return Frames(pixels, spacing if hasScale else None, times)


def examOfNodes(nodes: Sequence[Any], fileOfInstance: FileOfInstance = lambda uid: None) -> Exam:
    if not nodes:
        raise InputError("Choose at least one volume or sequence")
    inputs: dict[str, Input] = {}
    for node in nodes:
        name = node.GetName().replace("/", " ").replace("\\", " ")
        while name in inputs:
            name += "+"
        inputs[name] = Input(name, _origin(node, fileOfInstance), FileOptions(view=view_in_name(name)))
    return Exam("exam", inputs)
