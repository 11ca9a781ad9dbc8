"""The exam's clips with their thumbnails, and the settings of the one that is selected."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import qt

from FocusPoseLib.errors import InputError
from FocusPoseLib.geometry.views import OTHER, VIEWS, view_of
from FocusPoseLib.gui.widgets import APPLY_AGAIN, Controls, column, fill, form, label, pixmap, row, say, table
from FocusPoseLib.inference.records import ViewRecord
from FocusPoseLib.inference.view_records import first_grid, scale_source
from FocusPoseLib.reading.options import FileOptions
from FocusPoseLib.scene.session import Session
from FocusPoseLib.worker.inputs import Input

THUMBNAIL = (64, 48)
AUTOMATIC = "Automatic"
VIEW_CHOICES = {None: AUTOMATIC} | {view: view for view in VIEWS} | {OTHER: "Leave out"}
SCALE_WORDS = {"file": "from the file", "user": "yours"}
DRAW_LENGTH = "Click two depth marks that are far apart, and type the distance between them."
CHECK_PROPOSAL = "Set the scale if the screen agrees; otherwise drag the ends or change the length."
FLIP_CHOICES = {None: AUTOMATIC, "none": "None", "lr": "Left-right", "ud": "Upside down", "both": "Both"}


def _thumbnail(image: np.ndarray, flip: str) -> Any:
    rows, columns = -1 if flip in ("ud", "both") else 1, -1 if flip in ("lr", "both") else 1
    return qt.QIcon(pixmap(image[::rows, ::columns], THUMBNAIL))


def _scaleText(spacing: tuple[float, float] | None) -> str:
    return "x".join(dict.fromkeys(f"{step:.4g}" for step in spacing)) if spacing else ""


def _scaleCell(source: str, spacing: tuple[float, float] | None) -> str:
    return f"{_scaleText(spacing)} mm\n{SCALE_WORDS[source]}" if source in SCALE_WORDS else "none"


class ClipList:
    def __init__(
        self, session: Session, controls: Controls, background: Controls, watch: Callable[[str], None]
    ) -> None:
        self._session, self._watch = session, watch
        self._seen: dict[Input, tuple[FileOptions, Any, str]] = {}  # the options it was read with, icon, and problem
        self._reader = background.timer(0, self._readNext)
        self.table = controls.on(table(("Clip", "View", "Pixel size"), True), "itemSelectionChanged()", self._select)
        self.table.setIconSize(qt.QSize(*THUMBNAIL))
        self.table.setMinimumHeight(5 * THUMBNAIL[1] + 50)
        self.table.horizontalHeader().setStretchLastSection(False)
        self.table.horizontalHeader().setSectionResizeMode(0, qt.QHeaderView.Stretch)
        self.remark = label()
        self.view = controls.choice(
            VIEW_CHOICES.values(), lambda: self._set(view=list(VIEW_CHOICES)[self.view.currentIndex])
        )
        self.flip = controls.choice(
            FLIP_CHOICES.values(), lambda: self._set(flip=list(FLIP_CHOICES)[self.flip.currentIndex])
        )
        self.frame = controls.on(qt.QSpinBox(), "valueChanged(int)", self._setFrame)
        self.frame.setSpecialValueText(AUTOMATIC)
        self.frame.setKeyboardTracking(False)
        self.scale = controls.on(qt.QLineEdit(), "editingFinished()", self._setScale)
        self.findScale = controls.button(
            "Find the scale", self._startRuler, "From the depth marks, or any known length"
        )
        self.watch = controls.button("Watch", self._startWatching, "At full size, to set ED, ES and the beat")
        self.settings = form(
            {
                "View": self.view,
                "End-diastolic frame": row(self.frame, self.watch),
                "Flip": self.flip,
                "Scale (mm a pixel)": row(self.scale, self.findScale),
            }
        )
        self.length = qt.QDoubleSpinBox()
        self.length.setRange(0, 500)
        self.length.setDecimals(1)
        self.length.setSuffix(" mm")
        self.rulerHint = label()
        self.ruler = column(
            self.rulerHint,
            row(
                self.length,
                controls.button("Set the scale", self._finishRuler),
                controls.button("Cancel", session.stopRuler),
            ),
        )
        self.widget = column(self.table, self.remark, self.settings, self.ruler)

    @property
    def _inputs(self) -> list[Input]:
        return list(self._session.exam.inputs.values()) if self._session.exam else []

    @property
    def _selected(self) -> Input | None:
        return self._inputs[self.table.currentRow()] if 0 <= self.table.currentRow() < len(self._inputs) else None

    @property
    def _records(self) -> dict[str, tuple[str, ViewRecord]]:
        views = self._session.editor.result.views if self._session.editor else {}
        return {record.file: (view, record) for view, record in views.items()}

    def _select(self) -> None:
        item, session = self.table.item(self.table.currentRow(), 0), self._session
        if session.watch is not None:
            session.stopWatching()
            self._startWatching()
        elif session.editor and session.ruler is None and item is not None and item.text() in self._records:
            session.editor.reveal(self._records[item.text()][0])

    def _startWatching(self) -> None:
        if source := self._selected:
            self._watch(source.name)

    def _reminder(self) -> str | None:
        return APPLY_AGAIN if self._session.editor else None

    def _set(self, **options: Any) -> str | None:
        if source := self._selected:
            source.set_options(replace(source.options, **options))
        return self._reminder()

    def _finishRuler(self) -> str | None:
        self._session.finishRuler(self.length.value)
        return self._reminder()

    def _setFrame(self) -> str | None:
        return self._set(frame=None if self.frame.value < 0 else self.frame.value)

    def _setScale(self) -> str | None:
        if not self.scale.modified:  # the text is rounded, so merely leaving the field must not set it
            return None
        self.scale.setModified(False)
        text = self.scale.text.strip()
        return self._set(spacing_mm=FileOptions.parse("spacing_mm", text).spacing_mm if text else None)

    def _startRuler(self) -> None:
        if source := self._selected:
            ruler = self._session.startRuler(source.name)
            self.length.setValue(ruler.proposedMm or 0)
            self.rulerHint.setText(f"{ruler.proposal}. {CHECK_PROPOSAL}" if ruler.proposal else DRAW_LENGTH)

    def retryUnreadable(self) -> None:
        self._seen = {source: seen for source, seen in self._seen.items() if not seen[2]}

    def _unread(self) -> list[Input]:
        return [each for each in self._inputs if each not in self._seen or self._seen[each][0] != each.options]

    def _readNext(self) -> None:
        """One clip at a time, so that a large folder does not hold the window up."""
        for source in self._unread()[:1]:
            try:
                image = next(source.clip.frames([source.options.frame or 0]))
                icon, problem = _thumbnail(image, first_grid(source.clip, source.options).flip), ""
            except InputError as error:
                icon, problem = None, str(error)
            self._seen[source] = source.options, icon, problem

    def _row(self, source: Input) -> tuple[tuple[str, str, str], Any]:
        used = self._records[source.name][0] if source.name in self._records else None
        isAsUsed = used is not None and source.options.view in (None, view_of(used))
        view = used if isAsUsed else source.options.view or source.view
        if source not in self._seen:
            return (source.name, "", ""), None
        _, icon, problem = self._seen[source]
        if problem:
            return (source.name, "Unreadable", ""), None
        scale = _scaleCell(scale_source(source.clip, source.options), first_grid(source.clip, source.options).spacing)
        if view is None and self._session.editor:
            return (source.name, "Not used", scale), icon
        return (source.name, VIEW_CHOICES.get(view, str(view)), scale), icon

    def refresh(self) -> None:
        self._seen = {source: seen for source, seen in self._seen.items() if source in self._inputs}
        rows = [self._row(source) for source in self._inputs] or [
            (
                (file, view, _scaleCell(record.scale_source, record.grid.spacing)),
                _thumbnail(record.image, record.grid.flip),
            )
            for file, (view, record) in self._records.items()
        ]
        fill(self.table, [texts for texts, _ in rows], min(max(self.table.currentRow(), 0), len(rows) - 1))
        for index, (_, icon) in enumerate(rows):
            self.table.item(index, 0).setIcon(qt.QIcon() if icon is None else icon)
        (self._reader.start if self._unread() else self._reader.stop)()
        self._showSettings()

    def _showSettings(self) -> None:
        source, editor = self._selected, self._session.editor
        isReadable = source in self._seen and not self._seen[source][2]
        self.ruler.setVisible(self._session.ruler is not None)
        self.settings.setVisible(self._session.ruler is None and self._session.watch is None)
        self.watch.setEnabled(source is not None and isReadable and source.clip.header.frames > 1)
        self.settings.setEnabled(source is not None)
        if source is None:
            say(self.remark, "Open this exam's folder to change its settings. Corrections are kept." * bool(editor))
            return
        problem = self._seen[source][2] if source in self._seen else ""
        say(self.remark, problem or (editor.result.passed_over.get(source.name, "") if editor else ""))
        self.view.setCurrentIndex(list(VIEW_CHOICES).index(source.options.view))
        self.flip.setCurrentIndex(list(FLIP_CHOICES).index(source.options.flip))
        wasBlocked = self.frame.blockSignals(True)
        self.frame.setRange(-1, source.clip.header.frames - 1 if isReadable else -1)
        self.frame.setValue(-1 if source.options.frame is None else source.options.frame)
        self.frame.blockSignals(wasBlocked)
        if not (self.scale.modified and self.scale.hasFocus()):
            self.scale.setText(_scaleText(source.options.spacing_mm))
        self.scale.setPlaceholderText((isReadable and _scaleText(source.clip.header.spacing_mm)) or "unknown")

    def cleanup(self) -> None:
        self._reader.stop()
