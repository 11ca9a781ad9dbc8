"""The patient's height, weight and sex, for the indexed figures and the reference ranges."""

from dataclasses import replace
from functools import partial
from typing import Any

import qt

from FocusPoseLib.anatomy.body import SEXES
from FocusPoseLib.gui.widgets import Controls, row
from FocusPoseLib.reading.options import FileOptions
from FocusPoseLib.scene.editor import Editor
from FocusPoseLib.scene.session import Session

FIELDS = {"height_cm": ("Height", "cm"), "weight_kg": ("Weight", "kg")}
SEX_CHOICES = (None, *SEXES)


class BodyBox:
    def __init__(self, session: Session, controls: Controls) -> None:
        self._session = session
        self._shownFor: Editor | None = None  # so that what is half typed never goes to the next exam
        self.fields = {name: qt.QLineEdit() for name in FIELDS}
        for name, field in self.fields.items():
            field.setPlaceholderText("{} ({})".format(*FIELDS[name]))
            controls.on(field, "editingFinished()", partial(self._setNumber, name))
        self.sex = controls.choice(("Sex", *SEXES), lambda: self._set(sex=SEX_CHOICES[self.sex.currentIndex]))
        self.widget = row(*self.fields.values(), self.sex)

    def _set(self, **changes: Any) -> None:
        editor = self._session.requireEditor()
        if (body := replace(editor.result.edits.body, **changes)) != editor.result.edits.body:
            editor.edit(lambda result: result.with_body(body.height_cm, body.weight_kg, body.sex))

    def _setNumber(self, name: str) -> None:
        field = self.fields[name]
        if not field.modified:
            return
        field.setModified(False)
        text = field.text.strip()
        self._set(**{name: getattr(FileOptions.parse(name, text), name) if text else None})

    def refresh(self) -> None:
        editor, isSameExam = self._session.editor, self._session.editor is self._shownFor
        self._shownFor = editor
        for name, field in self.fields.items():
            if not (isSameExam and field.modified and field.hasFocus()):
                value = editor and getattr(editor.result.body, name)
                field.setText(f"{value:g} {FIELDS[name][1]}" if value else "")
        self.sex.setCurrentIndex(SEX_CHOICES.index(editor.result.body.sex) if editor else 0)
