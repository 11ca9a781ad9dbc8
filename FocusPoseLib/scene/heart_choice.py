"""Which heart the next Apply places the views on, and keeping them on its image afterwards."""

from pathlib import Path
from typing import Any

import vtk

from FocusPoseLib.anatomy.own_heart import OwnHeart
from FocusPoseLib.errors import InputError
from FocusPoseLib.scene.own_heart import heartOfNode
from FocusPoseLib.worker.process import HeartOrigin

AS_IT_IS = object()  # whatever the open result has


class HeartChoice:
    def __init__(self) -> None:
        self.chosen: Any = AS_IT_IS  # or None, a path, or a segmentation or label map in the scene
        self._taken: tuple[Any, Any, Any] | None = None  # the choice, its transform, and from the world into that

    def take(self, present: OwnHeart | None) -> HeartOrigin:
        """For an analysis that starts now."""
        chosen, transform, fromWorld = self.chosen, None, vtk.vtkMatrix4x4()
        self._taken = None
        if chosen is AS_IT_IS:
            return present
        origin = chosen
        if not isinstance(chosen, Path | None):
            if chosen.GetScene() is None:
                self.chosen = AS_IT_IS
                raise InputError(f"{chosen.GetName()} is no longer in the scene; choose the patient's heart again")
            origin, parent = heartOfNode(chosen), chosen.GetParentTransformNode()
            if parent is not None and parent.IsTransformToWorldLinear():
                transform = parent
                parent.GetMatrixTransformFromWorld(fromWorld)
        self._taken = chosen, transform, fromWorld
        return origin

    def takeWithoutWorker(self, present: OwnHeart | None) -> OwnHeart | None:
        """Reading a label map needs OpenCV, which stays out of Slicer's process."""
        if self.chosen not in (AS_IT_IS, None):
            raise InputError("Only Apply can read the patient's own heart; apply, or choose no heart")
        self._taken = None
        return present if self.chosen is AS_IT_IS else None

    def attach(self, exam: Any) -> bool:
        """The result is where the heart was shown, so the exam's transform takes on only the later moves of its image.

        Says whether that was done, which is only when a heart was newly chosen.
        """
        taken, self._taken = self._taken, None
        if taken is None:
            return False
        chosen, transform, fromWorld = taken
        if self.chosen is chosen:
            self.chosen = AS_IT_IS
        if chosen is None:
            return False
        if transform is not None and (transform.GetScene() is None or _isUnder(transform, exam)):
            transform, fromWorld = None, vtk.vtkMatrix4x4()
        exam.SetAndObserveTransformNodeID(transform and transform.GetID())
        exam.SetMatrixTransformToParent(fromWorld)
        return True


def _isUnder(transform: Any, other: Any) -> bool:
    return transform is other or bool(transform.IsTransformNodeMyParent(other))
