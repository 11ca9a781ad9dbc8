"""What a person does with the module: clicks in the panel, drags in the views, and paints in the Segment Editor."""

import time

import numpy as np
import slicer
import vtk
from PySide6 import QtCore, QtGui, QtTest, QtWidgets
from vtk.util import numpy_support


class User:
    def __init__(self, desktop):
        self.desktop, self.host, self.scene = desktop, desktop.host, desktop.host.scene
        widget = desktop.getModuleWidget("FocusPose")
        self.logic, self.panel, self.session = widget.logic, widget.panel, widget.logic.session
        desktop.window.resize(440, 860)
        desktop.window.show()

    @property
    def result(self):
        return self.logic.result

    @property
    def display(self):
        return self.session.editor.display

    @property
    def message(self):
        return self.panel.message.text

    def waitUntil(self, condition, seconds=120):
        deadline = time.monotonic() + seconds
        while not condition():
            assert time.monotonic() < deadline, "It never happened"
            assert not self.message.startswith("Unexpected"), self.message
            QtTest.QTest.qWait(20)

    def waitForClips(self):
        clips = self.panel.examTab.clips.table
        self.waitUntil(lambda: all(clips.item(row, 1).text() for row in range(clips.rowCount)))

    def waitForApply(self):
        self.waitUntil(lambda: not self.session.worker.is_busy, seconds=600)

    def openTab(self, title):
        tabs = self.panel.tabs
        index = next(index for index in range(tabs.count) if title in tabs.tabText(index))
        assert tabs.isTabEnabled(index)
        tabs.setCurrentIndex(index)

    def press(self, text, *answers, nth=0):
        """A button that is visible and enabled, and what to say to the dialogs that follow."""
        buttons = self.panel.widget.real.findChildren(QtWidgets.QAbstractButton)
        button = [button for button in buttons if button.text() == text and button.isVisible()][nth]
        assert button.isEnabled(), f"{text} is disabled"
        self.desktop.answers += answers
        button.click()
        assert not self.desktop.answers, "A dialog was expected"

    def choose(self, box, text):
        assert box.enabled and box.findText(text) >= 0
        box.setCurrentIndex(box.findText(text))
        box.real.activated.emit(box.currentIndex)

    def type(self, field, text):
        field.selectAll()
        QtTest.QTest.keyClicks(field.real, text)
        QtTest.QTest.keyClick(field.real, QtCore.Qt.Key_Return)

    def selectClip(self, file):
        table = self.panel.examTab.clips.table
        table.selectRow([row[0] for row in self.rows(table)].index(file))

    def clickFrame(self, frame):
        """On the timeline."""
        slider = self.panel.examTab.watching.timeline.slider
        place = QtCore.QPoint(round(2 + frame / slider.maximum * (slider.width - 4)), 40)
        QtGui.QCursor.setPos(slider.real.mapToGlobal(place))
        QtTest.QTest.mouseClick(slider.real, QtCore.Qt.LeftButton, pos=place)

    def rows(self, table):
        return [[table.item(row, at).text() for at in range(table.columnCount)] for row in range(table.rowCount)]

    def screen(self, view, pixel):
        return self.host.view(view).screen(self.display.planes[view].volume, pixel)

    def click(self, view, *pixels):
        for pixel in pixels:
            self.host.view(view).click(self.screen(view, pixel))

    def drag(self, view, start, end):
        self.host.view(view).drag(self.screen(view, start), self.screen(view, end))

    def handles(self, view, kind="border"):
        """The pixels of a view's border points or landmarks, as they are on the screen."""
        points = getattr(self.display.marks[view], kind)
        assert points.display.GetVisibility()
        return self.display.planes[view].toPixels(slicer.util.arrayFromMarkupsControlPoints(points.node))

    def delete(self, view, pixel):
        self.host.view(view).moveTo(self.screen(view, pixel))
        mouse = self.host.view(view).mouse
        mouse.SetKeyEventInformation(0, 0, chr(127), 1, "Delete")
        mouse.KeyPressEvent()

    @property
    def nextStep(self):
        return self.panel.nextStep.text.text

    def dragLine(self, pair, points):
        """Each handle to the nearer of the two points."""
        starts = self.result.placement.line(pair).points
        ends = points if (starts[1] - starts[0]) @ (points[1] - points[0]) > 0 else points[::-1]
        for start, end in zip(starts, ends, strict=True):
            self.drag(pair[0], start, end)


def paint(host, segmentation, volume, segment, mask):
    """One stroke of the brush, through the Segment Editor's own logic, which is returned."""
    editor = host.attach(slicer.vtkSlicerSegmentEditorLogic())
    editor.SetSegmentEditorNode(host.scene.AddNewNodeByClass("vtkMRMLSegmentEditorNode"))
    editor.SetSegmentationNode(segmentation)
    editor.SetSourceVolumeNode(volume)
    editor.SetCurrentSegmentID(segment)
    editor.SaveStateForUndo()
    brush, ijkToImage = slicer.vtkOrientedImageData(), vtk.vtkMatrix4x4()
    volume.GetIJKToRASMatrix(ijkToImage)
    brush.SetDimensions(mask.shape[1], mask.shape[0], 1)
    brush.SetImageToWorldMatrix(ijkToImage)
    brush.GetPointData().SetScalars(numpy_support.numpy_to_vtk(mask.astype(np.uint8).ravel(), deep=True))
    editor.ModifySegmentByLabelmap(segmentation, segment, brush, editor.ModificationModeAdd, False, False)
    return editor


def table_row(user, name):
    """The same in the panel and in the table node."""
    row = next(row for row in user.rows(user.panel.measureTab.table) if row[0] == name)
    table = user.display.charts.table
    assert row in [[table.GetCellText(at, column) for column in range(5)] for at in range(table.GetNumberOfRows())]
    return row


def plotted(user, name):
    series = user.scene.GetFirstNode(name, "vtkMRMLPlotSeriesNode")
    columns = series.GetXColumnName(), series.GetYColumnName()
    return [slicer.util.arrayFromTableColumn(series.GetTableNode(), column) for column in columns]
