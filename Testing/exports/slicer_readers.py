"""Slicer's own readers, which share no code with the libraries that write the exports."""

import numpy as np
import slicer

_SCENES = []  # a node does not outlive its scene


def read(path, kind, storage_kind):
    _SCENES[:] = [*_SCENES[-7:], slicer.vtkMRMLScene()]
    node, storage = (_SCENES[-1].AddNewNodeByClass(each) for each in (kind, storage_kind))
    storage.SetFileName(str(path))
    assert storage.ReadData(node)
    return node


def read_sequence(path):
    """Each item's node, by its frame."""
    sequence = read(path, "vtkMRMLSequenceNode", "vtkMRMLVolumeSequenceStorageNode")
    assert sequence.GetIndexName() == "frame"
    items = range(sequence.GetNumberOfDataNodes())
    return {int(sequence.GetNthIndexValue(item)): sequence.GetNthDataNode(item) for item in items}


def read_model(path):
    return read(path, "vtkMRMLModelNode", "vtkMRMLModelStorageNode")


def read_segmentation(path):
    return read(path, "vtkMRMLSegmentationNode", "vtkMRMLSegmentationStorageNode")


def ijk_to_ras(volume):
    matrix = slicer.util.vtkMatrixFromArray(np.eye(4))
    volume.GetIJKToRASMatrix(matrix)
    return slicer.util.arrayFromVTKMatrix(matrix)
