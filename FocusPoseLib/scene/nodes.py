"""The nodes that belong to the open exam, each known by its role."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import slicer
import vtk
from vtk.util import numpy_support

from FocusPoseLib.scene.layout import ROLE


def nodesOfClass(scene: Any, className: str) -> list[Any]:
    """`GetNodesByClass` leaks its collection, and with it every node in it."""
    return [node for node in scene.GetNodes() if node.IsA(className)]


def removeNode(node: Any) -> None:
    """Takes its display and storage nodes along."""
    scene = node.GetScene()
    if scene is None:
        return
    owned = [
        node.GetNthNodeReference(kind, index)
        for kind in ("display", "storage")
        for index in range(node.GetNumberOfNodeReferences(kind))
    ]
    for each in (node, *owned):
        if each is not None and scene.IsNodePresent(each):
            scene.RemoveNode(each)


def addNode(scene: Any, className: str, name: str, saved: bool = True) -> Any:
    node = scene.CreateNodeByClass(className)
    node.UnRegister(None)
    node.SetName(name)
    node.SetSaveWithScene(saved)
    if not saved:  # its item in the Data tree would be saved, and come back empty
        node.SetAttribute(
            slicer.vtkMRMLSubjectHierarchyConstants.GetSubjectHierarchyExcludeFromTreeAttributeName(), "1"
        )
    return scene.AddNode(node)


def displayOf(node: Any, onlyIn: Any = None) -> Any:
    node.CreateDefaultDisplayNodes()
    display = node.GetDisplayNode()
    display.SetSaveWithScene(node.GetSaveWithScene())
    if onlyIn is not None:
        display.SetViewNodeIDs([onlyIn.GetID()])
    return display


def polyData(points: np.ndarray, cells: np.ndarray) -> Any:
    """Lines or triangles, by the width of `cells`."""
    mesh, places, indices = vtk.vtkPolyData(), vtk.vtkPoints(), vtk.vtkCellArray()
    places.SetData(numpy_support.numpy_to_vtk(points, deep=True))
    indices.SetData(cells.shape[1], numpy_support.numpy_to_vtkIdTypeArray(cells.astype(np.int64).ravel(), deep=True))
    mesh.SetPoints(places)
    (mesh.SetLines if cells.shape[1] == 2 else mesh.SetPolys)(indices)
    return mesh


class ExamNodes:
    """Nodes from a saved scene or an earlier Apply are used again, so that what a user hung on them stays."""

    def __init__(self, scene: Any) -> None:
        self.scene = scene
        self._used: dict[str, Any] = {}
        self._spare: list[Any] = []
        self._folder = 0

    @property
    def isWhole(self) -> bool:
        return all(node.GetScene() is not None for node in self._used.values())

    def offer(self, nodes: Iterable[Any] = ()) -> None:
        """Starts a rebuild: these nodes and the present ones may be claimed, and `dropSpare` removes the rest."""
        self._spare += [node for node in (*self._used.values(), *nodes) if node.GetScene() is not None]
        self._used = {}
        self._folder = self._folder or next(filter(None, map(self._ownFolderOf, self._spare)), 0)

    def dropSpare(self) -> None:
        # Browsers go first, or they would replace the models that they play.
        self._spare.sort(key=lambda node: node.IsA("vtkMRMLSequenceBrowserNode"))
        while self._spare:
            removeNode(self._spare.pop())

    def get(self, role: str, className: str, name: str | None = None, under: Any = None, saved: bool = True) -> Any:
        if role not in self._used:
            node = next((spare for spare in self._spare if spare.GetAttribute(ROLE) == role), None)
            if node is None:
                node = addNode(self.scene, className, name or role, saved)
                node.SetAttribute(ROLE, role)
                if saved:
                    self._file(node)
            else:
                self._spare.remove(node)
            self._used[role] = node
        node = self._used[role]
        node.SetName(name or role)
        if under is not None:
            node.SetAndObserveTransformNodeID(under.GetID())
        return node

    def _ownFolderOf(self, node: Any) -> int:
        hierarchy = self.scene.GetSubjectHierarchyNode()
        item = hierarchy.GetItemByDataNode(node)
        parent = item and hierarchy.GetItemParent(item)
        return parent if parent and hierarchy.GetItemAttribute(parent, ROLE) else 0

    def _hasFolder(self) -> bool:
        hierarchy, items = self.scene.GetSubjectHierarchyNode(), vtk.vtkIdList()
        hierarchy.GetItemChildren(hierarchy.GetSceneItemID(), items, True)
        return items.IsId(self._folder) >= 0

    def _file(self, node: Any) -> None:
        hierarchy = self.scene.GetSubjectHierarchyNode()
        if not self._hasFolder():
            self._folder = hierarchy.CreateFolderItem(hierarchy.GetSceneItemID(), "FocusPose")
            hierarchy.SetItemAttribute(self._folder, ROLE, "folder")
            hierarchy.SetItemExpanded(self._folder, False)
        if item := hierarchy.GetItemByDataNode(node):
            hierarchy.SetItemParent(item, self._folder)
        else:
            hierarchy.CreateItem(self._folder, node)

    def removeAll(self) -> None:
        self.offer()
        self.dropSpare()
        hierarchy = self.scene.GetSubjectHierarchyNode()
        if self._hasFolder() and not hierarchy.GetNumberOfItemChildren(self._folder):
            hierarchy.RemoveItem(self._folder)
        self._folder = 0
