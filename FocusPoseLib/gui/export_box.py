"""Choosing and writing exports."""

from pathlib import Path

from FocusPoseLib.errors import InputError
from FocusPoseLib.exports.kinds import DEFAULT_KINDS, EXPORTS
from FocusPoseLib.gui import desktop
from FocusPoseLib.gui.installing import ensureExports
from FocusPoseLib.gui.widgets import Controls, column, label
from FocusPoseLib.scene.editor import Editor
from FocusPoseLib.scene.logic import ExamLogic

IDENTITY = "These carry the patient's name and the study's identity:"


class ExportBox:
    def __init__(self, logic: ExamLogic, controls: Controls) -> None:
        self._logic, self._session = logic, logic.session
        self._shownFor: Editor | None = None
        self.kinds = {name: controls.checkBox(kind.label, lambda: None) for name, kind in EXPORTS.items()}
        for name, box in self.kinds.items():
            box.setChecked(name in DEFAULT_KINDS)
        self.widget = column(
            label("Exports are for other programs."),
            *(box for name, box in self.kinds.items() if not EXPORTS[name].carries_identity),
            label(IDENTITY),
            *(box for name, box in self.kinds.items() if EXPORTS[name].carries_identity),
            controls.button("Export...", self._export),
        )

    def _sources(self) -> Path | None:
        exam = self._session.exam
        return (exam and exam.path) or desktop.chooseFolder("Choose the folder of the exam's DICOM files")

    def _export(self) -> str | None:
        kinds = [EXPORTS[name] for name, box in self.kinds.items() if box.checked]
        if not kinds:
            raise InputError("Tick what to export first")
        ensureExports([package for kind in kinds for package in kind.packages])
        sources = None
        if any(kind.carries_identity for kind in kinds) and (sources := self._sources()) is None:
            return None
        if (folder := desktop.chooseFolder("Export to")) is None:
            return None
        exported = self._logic.export(folder, [kind.name for kind in kinds], sources)
        skipped = [f"Left out “{EXPORTS[name].label}”: {reason}" for name, reason in exported.skipped.items()]
        if not exported.files:
            raise InputError("\n".join(["Nothing was exported", *skipped]))
        return "\n".join([f"Exported {len(exported.files)} files to {folder.name}", *skipped])

    def refresh(self) -> None:
        """A request for files with the patient's identity holds for one exam."""
        if self._session.editor is not self._shownFor:
            self._shownFor = self._session.editor
            for name, box in self.kinds.items():
                box.setChecked(box.checked and not EXPORTS[name].carries_identity)
