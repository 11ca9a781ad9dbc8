"""A heart that is segmented in the scene, in the form that the worker reads."""

import tempfile
from pathlib import Path
from typing import Any

import slicer
import vtk

from FocusPoseLib.errors import InputError
from FocusPoseLib.scene.layout import ROLE
from FocusPoseLib.scene.nodes import addNode, nodesOfClass

SEGMENTATION, LABEL_MAP = "vtkMRMLSegmentationNode", "vtkMRMLLabelMapVolumeNode"


def heartNodes(scene: Any) -> list[Any]:
    return [
        node
        for className in (SEGMENTATION, LABEL_MAP)
        for node in nodesOfClass(scene, className)
        if not (node.GetAttribute(ROLE) or node.GetHideFromEditors())
    ]


def _move(node: Any, transform: Any) -> None:
    """A matrix changes only the geometry, whereas any other transform resamples."""
    if transform.IsTransformToWorldLinear():
        transform.GetMatrixTransformToWorld(matrix := vtk.vtkMatrix4x4())
        node.ApplyTransformMatrix(matrix)
    else:
        transform.GetTransformToWorld(warp := vtk.vtkGeneralTransform())
        node.ApplyTransform(warp)


def heartOfNode(node: Any) -> bytes:
    """A NRRD file of it where it is shown, with its transforms applied. The node itself is left as it is."""
    isSegmentation = node.IsA(SEGMENTATION)
    if not (node.GetSegmentation().GetNumberOfSegments() if isSegmentation else node.GetImageData()):
        raise InputError(f"{node.GetName()} is empty")
    scratch = slicer.vtkMRMLScene()
    copy = addNode(scratch, node.GetClassName(), "heart")
    copy.CopyContent(node)
    if isSegmentation:  # it may have been made from surface models
        copy.CreateBinaryLabelmapRepresentation()
        copy.SetSourceRepresentationToBinaryLabelmap()
    if parent := node.GetParentTransformNode():
        _move(copy, parent)
    storage = addNode(scratch, copy.GetDefaultStorageNodeClassName(), "storage")
    with tempfile.TemporaryDirectory(prefix="FocusPose-") as folder:
        path = Path(folder) / ("heart.seg.nrrd" if isSegmentation else "heart.nrrd")
        storage.SetFileName(str(path))
        if not storage.WriteData(copy):
            raise InputError(f"{node.GetName()} cannot be turned into a label map")
        return path.read_bytes()
