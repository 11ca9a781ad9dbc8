"""The module's layouts and their view nodes. Slicer loads this at start-up, so it imports nothing heavy."""

from collections.abc import Sequence
from typing import Any
from zlib import crc32

from FocusPoseLib.geometry.views import VIEWS, colour_of, view_of

ROLE = "FocusPose.Role"  # the attribute that marks the module's nodes
EXAM_LAYOUT, ONE_VIEW_LAYOUT = 7461, 7462
SCALE_VIEW, CLIP_VIEW = "Scale", "Clip"
FIRST_VIEW_GROUP = 7461
SLICE, THREE_D, PLOT = "vtkMRMLSliceNode", "vtkMRMLViewNode", "vtkMRMLPlotViewNode"


def _item(className: str, label: str) -> str:
    return f'<view class="{className}" singletontag="FocusPose{label}"/>'


def _split(direction: str, *items: str) -> str:
    return f'<layout type="{direction}">' + "".join(f"<item>{item}</item>" for item in items) + "</layout>"


def _sized(direction: str, first: str, second: str, share: int) -> str:
    return (
        f'<layout type="{direction}" split="true"><item splitSize="{10 * share}">{first}</item>'
        f'<item splitSize="{1000 - 10 * share}">{second}</item></layout>'
    )


def _examLayout(clips: Sequence[str]) -> str:
    """The plot fills the grid's last cell, or goes under the 3D view if the clips fill them all."""
    cells, plot, threeD = [_item(SLICE, clip) for clip in clips], _item(PLOT, "Plot"), _item(THREE_D, "3D")
    columns = 1 if len(cells) <= 2 else 2
    if len(cells) % columns:
        cells.append(plot)
    else:
        threeD = _sized("vertical", threeD, plot, 67)
    rows = [_split("horizontal", *cells[start : start + columns]) for start in range(0, len(cells), columns)]
    return _sized("horizontal", _split("vertical", *rows), threeD, 60)


def registerLayouts(scene: Any) -> Any:
    """Scenes of 0.1.0 name them, so they are there from the start. An application without a window gives None."""
    node = scene.GetFirstNodeByClass("vtkMRMLLayoutNode")
    if node is not None and node.AddLayoutDescription(EXAM_LAYOUT, _examLayout(VIEWS[:1])):
        node.AddLayoutDescription(ONE_VIEW_LAYOUT, _split("horizontal", _item(SLICE, SCALE_VIEW)))
        node.AddObserver("ModifiedEvent", _keepOursOutOfSavedScenes)
    return node


def _keepOursOutOfSavedScenes(node: Any, event: str) -> None:
    """A scene stores only its layout's number, and a Slicer that does not know the number shows no views at all."""
    node.SetSaveWithScene(node.GetViewArrangement() not in (EXAM_LAYOUT, ONE_VIEW_LAYOUT))


def showLayout(scene: Any, layout: int) -> int:
    """Returns the layout that was shown before."""
    node = registerLayouts(scene)
    if node is None:
        return layout
    before = node.GetViewArrangement()
    node.SetViewArrangement(layout)
    return before


def _describe(scene: Any, layout: int, description: str) -> None:
    if (node := registerLayouts(scene)) is not None:
        node.SetLayoutDescription(layout, description)


def describeExam(scene: Any, clips: Sequence[str]) -> None:
    _describe(scene, EXAM_LAYOUT, _examLayout(clips))


def showExam(scene: Any, clips: Sequence[str], wanted: Sequence[str] = ()) -> None:
    """A view that the user has maximised stays so only if it is one of those `wanted`."""
    describeExam(scene, clips)
    _restoreUnless(scene, wanted)
    showLayout(scene, EXAM_LAYOUT)


def showOneView(scene: Any, label: str) -> int:
    """Returns the layout that was shown before."""
    _describe(scene, ONE_VIEW_LAYOUT, _split("horizontal", _item(SLICE, label)))
    _restoreUnless(scene, [label])
    return showLayout(scene, ONE_VIEW_LAYOUT)


def leaveOneView(scene: Any, before: int) -> None:
    """Unless the user has gone to another layout since."""
    node = registerLayouts(scene)
    if node is not None and node.GetViewArrangement() == ONE_VIEW_LAYOUT:
        node.SetViewArrangement(before)


def _restoreUnless(scene: Any, labels: Sequence[str]) -> None:
    node = registerLayouts(scene)
    if node is None or not node.GetNumberOfMaximizedViewNodes():
        return
    if not any(node.IsMaximizedViewNode(sliceNode(scene, label)) for label in labels):
        node.RemoveAllMaximizedViewNodes()


def _singleton(scene: Any, className: str, label: str) -> Any:
    node = scene.GetSingletonNode(f"FocusPose{label}", className)
    if node is None:
        node = scene.CreateNodeByClass(className)
        node.UnRegister(None)
        node.SetLayoutName(f"FocusPose{label}")
        node.SetName(f"FocusPose{label}")
        node = scene.AddNode(node)
    return node


def sliceNode(scene: Any, view: str) -> Any:
    node = _singleton(scene, SLICE, view)
    node.SetLayoutLabel(view)
    node.SetLayoutColor(*(colour_of(view) if view_of(view) in VIEWS else (0.7, 0.7, 0.7)))
    # In a group of its own, a view is not moved by a click in another or by linking.
    node.SetViewGroup(FIRST_VIEW_GROUP + crc32(view.encode()) % 2**30)
    return node


def sliceLabels(scene: Any) -> list[str]:
    """Of the module's slice views. They outlive their exam, and a loaded scene brings its own."""
    names = [node.GetLayoutName() or "" for node in scene.GetNodes() if node.IsA(SLICE)]
    return [name.removeprefix("FocusPose") for name in names if name.startswith("FocusPose")]


def compositeNode(scene: Any, view: str) -> Any:
    node = _singleton(scene, "vtkMRMLSliceCompositeNode", view)
    node.SetDoPropagateVolumeSelection(False)  # or loading any volume would replace the view's image
    return node


def threeDNode(scene: Any) -> Any:
    node = _singleton(scene, THREE_D, "3D")
    node.SetLayoutLabel("3D")
    return node


def cameraNode(scene: Any) -> Any:
    return _singleton(scene, "vtkMRMLCameraNode", "3D")


def plotNode(scene: Any) -> Any:
    node = _singleton(scene, PLOT, "Plot")
    node.SetLayoutLabel("Plot")
    return node
