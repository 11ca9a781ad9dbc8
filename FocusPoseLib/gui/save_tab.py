"""Saving and exporting."""

from FocusPoseLib.gui import desktop
from FocusPoseLib.gui.export_box import ExportBox
from FocusPoseLib.gui.widgets import Controls, label, page
from FocusPoseLib.scene.logic import ExamLogic


class SaveTab:
    def __init__(self, logic: ExamLogic, controls: Controls) -> None:
        self._logic, self._session = logic, logic.session
        self.saveButton = controls.button("Save result", self._saveResult)
        self.exports = ExportBox(logic, controls)
        self.widget = page(
            label("A result is a folder of figures, posed images and contours. It opens here again for correction."),
            self.saveButton,
            controls.button("Save result in...", self._saveResultIn),
            label("A scene is one file with this result and all else that is loaded in Slicer."),
            controls.button("Save scene...", self._saveScene),
            self.exports.widget,
            None,
        )

    def _saveResult(self) -> str:
        self._logic.saveResult()
        return "Saved the result"

    def _saveResultIn(self) -> str | None:
        if parent := desktop.chooseFolder("Save the result's folder in"):
            # A result from elsewhere may have any name, which must not lead out of the chosen folder.
            folder = parent / (self._logic.result.name.replace("\\", "/").rpartition("/")[2].strip(".") or "exam")
            self._logic.saveResult(folder)
            return f"Saved the result as {folder.name}"
        return None

    def _saveScene(self) -> str | None:
        self._session.requireEditor()
        self._session.postponed.run()
        if path := desktop.saveScene():
            self._session.markSaved()
            return f"Saved {path.name}"
        return None

    def refresh(self) -> None:
        self.saveButton.setEnabled(self._session.folder is not None)
        self.exports.refresh()
