"""Moves the planes in the 3D view alone, while a line is dragged."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import slicer

from FocusPoseLib.estimation.result import Result
from FocusPoseLib.scene.nodes import nodesOfClass
from FocusPoseLib.scene.planes import Plane


def sliceModel(sliceNode: Any) -> Any:
    """The textured square that shows a slice in 3D. Slicer's slice logic makes it, and names the slice in it."""
    models = nodesOfClass(sliceNode.GetScene(), "vtkMRMLModelNode")
    return next((model for model in models if f"SliceID {sliceNode.GetID()} " in (model.GetDescription() or "")), None)


class DragPreview:
    """A slice that is moved resamples its image and lays out every markup anew, only to look the same."""

    def __init__(self, planes: Mapping[str, Plane], shown: Result, examToWorld: np.ndarray) -> None:
        self._examToWorld = examToWorld
        self._transforms = {
            clip: (model.GetParentTransformNode(), np.linalg.inv(examToWorld @ shown.placement.ijk_to_ras(clip)))
            for clip, plane in planes.items()
            if (model := sliceModel(plane.slice.node))
        }

    def show(self, result: Result) -> None:
        for clip, (transform, worldToIjk) in self._transforms.items():
            move = self._examToWorld @ result.placement.ijk_to_ras(clip) @ worldToIjk
            transform.SetMatrixTransformToParent(slicer.util.vtkMatrixFromArray(move))

    def end(self) -> None:
        for transform, _ in self._transforms.values():
            transform.SetMatrixTransformToParent(slicer.util.vtkMatrixFromArray(np.eye(4)))
