"""Slicer without its desktop: the real scene, logics, layout logic and displayable managers, drawn off screen."""

import tempfile

import numpy as np
import slicer
import vtk
from vtk.util import numpy_support

MODULE_LOGICS = {
    "Volumes": "vtkSlicerVolumesLogic",
    "Markups": "vtkSlicerMarkupsLogic",
    "Models": "vtkSlicerModelsLogic",
    "Sequences": "vtkSlicerSequencesLogic",
    "Segmentations": "vtkSlicerSegmentationsModuleLogic",
    "SubjectHierarchy": "vtkSlicerSubjectHierarchyModuleLogic",
    "Tables": "vtkSlicerTablesLogic",
    "Plots": "vtkSlicerPlotsLogic",
    "Texts": "vtkSlicerTextsLogic",
}
SLICE_MANAGERS = (
    "CrosshairDisplayableManager",
    "ModelSliceDisplayableManager",
    "SegmentationsDisplayableManager2D",
    "MarkupsDisplayableManager",
)
THREE_D_MANAGERS = (
    "CameraDisplayableManager",
    "ViewDisplayableManager",
    "ModelDisplayableManager",
    "MarkupsDisplayableManager",
)


class Host:
    def __init__(self):
        self.scene = slicer.mrmlScene = slicer.vtkMRMLScene()
        self._cache = tempfile.TemporaryDirectory()
        files, cache = slicer.vtkDataIOManager(), slicer.vtkCacheManager()
        cache.SetRemoteCacheDirectory(self._cache.name)
        files.SetCacheManager(cache)
        self.scene.SetCacheManager(cache)
        self.scene.SetDataIOManager(files)
        crosshair = slicer.vtkMRMLCrosshairNode()
        crosshair.SetCrosshairName("default")
        self.scene.AddNode(crosshair)
        slicer.vtkMRMLSliceNode.AddDefaultSliceOrientationPresets(self.scene, True)
        self.application = slicer.vtkSlicerApplicationLogic()
        self.application.SetMRMLScene(self.scene)
        self.application.SetSliceLogics(vtk.vtkCollection())
        self.application.SetViewLogics(vtk.vtkCollection())
        colours = self.application.GetColorLogic()
        colours.SetMRMLScene(self.scene)
        colours.AddDefaultColorNodes()
        self.application.SetModuleLogic("Colors", colours)
        self.logics = {name: self.attach(getattr(slicer, kind)()) for name, kind in MODULE_LOGICS.items()}
        for name, logic in self.logics.items():
            self.application.SetModuleLogic(name, logic)
        self.layoutLogic = self.attach(slicer.vtkMRMLLayoutLogic())
        self.viewLogics, self._views = {}, {}
        self.scene.AddObserver(self.scene.NodeAddedEvent, self._onNodeAdded)
        self._leaving = self.scene.AddObserver(self.scene.NodeAboutToBeRemovedEvent, self._onNodeLeaving)

    def close(self):
        """Or the scene calls back while it is being deleted."""
        self.scene.RemoveObserver(self._leaving)

    def attach(self, logic):
        logic.SetMRMLApplicationLogic(self.application)
        logic.SetMRMLScene(self.scene)
        return logic

    @vtk.calldata_type(vtk.VTK_OBJECT)
    def _onNodeAdded(self, scene, event, node):
        """Like the desktop's layout manager, gives each view node a logic."""
        if node.IsA("vtkMRMLSliceNode"):
            logic = self.attach(slicer.vtkMRMLSliceLogic())
            logic.SetSliceNode(node)
            self.application.GetSliceLogics().AddItem(logic)
        elif node.IsA("vtkMRMLViewNode"):
            logic = self.attach(slicer.vtkMRMLViewLogic())
            logic.SetName(node.GetLayoutName())
            self.application.GetViewLogics().AddItem(logic)
        else:
            return
        self.viewLogics[node.GetLayoutName()] = logic

    @vtk.calldata_type(vtk.VTK_OBJECT)
    def _onNodeLeaving(self, scene, event, node):
        """Like the desktop's Data module, takes a node's item out of the tree."""
        if not (scene.IsClosing() or node.IsA("vtkMRMLSubjectHierarchyNode")):
            hierarchy = scene.GetSubjectHierarchyNode()
            if item := hierarchy.GetItemByDataNode(node):
                hierarchy.RemoveItem(item, False, False)

    def view(self, label, size=None):
        """One of the module's views, by its label. Its window is made when it is first asked for."""
        if label not in self._views:
            kind = ThreeDView if label == "3D" else SliceView
            self._views[label] = kind(self, self.viewLogics[f"FocusPose{label}"], size or (400, 300))
        elif size:
            self._views[label].window.SetSize(*size)
        return self._views[label]

    def closeViews(self):
        """Every open window makes a widget for every markup, which slows all that follows."""
        while self._views:
            self._views.popitem()[1].close()

    def saveScene(self, path):
        assert self.scene.WriteToMRB(str(path))

    def loadScene(self, path, clear=True):
        assert self.scene.ReadFromMRB(str(path), clear)


def capture(window):
    window.Render()
    grabber = vtk.vtkWindowToImageFilter()
    grabber.SetInput(window)
    grabber.ReadFrontBufferOff()
    grabber.Update()
    pixels = numpy_support.vtk_to_numpy(grabber.GetOutput().GetPointData().GetScalars())
    return pixels.reshape(*window.GetSize()[::-1], 3)[::-1].copy()


class View:
    def __init__(self, host, node, factory, managers, size):
        self.node = node
        self.renderer, self.window = vtk.vtkRenderer(), vtk.vtkRenderWindow()
        self.window.SetOffScreenRendering(True)
        self.window.SetMultiSamples(0)
        self.window.SetSize(*size)
        self.window.AddRenderer(self.renderer)
        self.mouse = vtk.vtkGenericRenderWindowInteractor()
        self.mouse.SetRenderWindow(self.window)
        self.mouse.SetInteractorStyle(vtk.vtkInteractorStyleUser())
        self.mouse.EnableRenderOff()
        self.mouse.Initialize()
        factory.SetMRMLApplicationLogic(host.application)
        for manager in managers:
            if not factory.IsDisplayableManagerRegistered(f"vtkMRML{manager}"):
                factory.RegisterDisplayableManager(f"vtkMRML{manager}")
        self.managers = slicer.vtkMRMLDisplayableManagerGroup()
        self.managers.Initialize(factory, self.renderer)
        self.managers.SetMRMLDisplayableNode(node)

    def close(self):
        self.managers.SetMRMLDisplayableNode(None)
        self.window.Finalize()

    def picture(self):
        return capture(self.window)


class ThreeDView(View):
    def __init__(self, host, logic, size):
        factory = slicer.vtkMRMLThreeDViewDisplayableManagerFactory.GetInstance()
        super().__init__(host, logic.GetViewNode(), factory, THREE_D_MANAGERS, size)

    def picture(self):
        self.renderer.ResetCameraClippingRange()
        return super().picture()


class SliceView(View):
    def __init__(self, host, logic, size):
        factory = slicer.vtkMRMLSliceViewDisplayableManagerFactory.GetInstance()
        super().__init__(host, logic.GetSliceNode(), factory, SLICE_MANAGERS, size)
        self.logic = logic
        self.renderer.GetActiveCamera().ParallelProjectionOn()
        self._style = slicer.vtkMRMLSliceViewInteractorStyle()
        self._style.SetSliceLogic(logic)
        self._style.SetDisplayableManagers(self.managers)
        self._style.SetInteractor(self.mouse)
        self._image, actor = vtk.vtkImageMapper(), vtk.vtkActor2D()
        self._image.SetColorWindow(255)
        self._image.SetColorLevel(127.5)
        actor.SetMapper(self._image)
        actor.GetProperty().SetDisplayLocationToBackground()
        self.renderer.AddViewProp(actor)
        self._actor = actor
        self.resize()

    def resize(self):
        """Closing a scene resets the node's size, which the desktop's widget then restores."""
        if self.node.GetDimensions()[:2] != self.window.GetSize():
            self.logic.ResizeSliceNode(*self.window.GetSize())

    def picture(self):
        self.resize()
        self._image.SetInputConnection(self.logic.GetImageDataConnection())
        self._actor.SetVisibility(self.logic.GetImageDataConnection() is not None)
        return super().picture()

    def screen(self, volume, pixel):
        """Where a pixel of a volume is in the window."""
        self.resize()
        ijkToParent, ras = vtk.vtkMatrix4x4(), [0.0] * 3
        volume.GetIJKToRASMatrix(ijkToParent)
        volume.TransformPointToWorld(ijkToParent.MultiplyPoint([*pixel, 0, 1])[:3], ras)
        return np.linalg.solve(slicer.util.arrayFromVTKMatrix(self.node.GetXYToRAS()), [*ras, 1])[:2]

    def moveTo(self, place):
        self.mouse.SetEventInformation(*(round(value) for value in place), 0, 0)
        self.mouse.MouseMoveEvent()

    def press(self, place):
        self.moveTo(place)
        self.mouse.LeftButtonPressEvent()

    def release(self):
        self.mouse.LeftButtonReleaseEvent()

    def click(self, place):
        self.press(place)
        self.release()

    def drag(self, start, end, steps=4):
        self.press(start)
        for place in np.linspace(start, end, steps + 1)[1:]:
            self.moveTo(place)
        self.release()
