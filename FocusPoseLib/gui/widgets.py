"""Stock widgets, set up the way this panel uses them."""

import io
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import qt
from PIL import Image

Action = Callable[[], object]
APPLY_AGAIN = "Apply again to use the new setting"


class Controls:
    """Makes widgets whose actions go through `attempt`, which shows their errors."""

    def __init__(self, attempt: Callable[[Action], None]) -> None:
        self.attempt = attempt

    def on(self, widget: Any, signal: str, action: Action) -> Any:
        widget.connect(signal, lambda *_: self.attempt(action))
        return widget

    def button(self, text: str, action: Action, tip: str = "") -> Any:
        button = qt.QPushButton(text)
        button.setToolTip(tip)
        return self.on(button, "clicked()", action)

    def checkBox(self, text: str, action: Action) -> Any:
        return self.on(qt.QCheckBox(text), "clicked()", action)

    def choice(self, texts: Iterable[str], action: Action | None = None) -> Any:
        box = qt.QComboBox()
        box.addItems(list(texts))
        return self.on(box, "activated(int)", action) if action else box

    def timer(self, milliseconds: int, action: Action, once: bool = False) -> Any:
        timer = qt.QTimer()
        timer.setInterval(milliseconds)
        timer.setSingleShot(once)
        return self.on(timer, "timeout()", action)


def label(text: str = "", wrap: bool = True) -> Any:
    """Never reads its text as markup: file names end up in labels."""
    widget = qt.QLabel(text)
    widget.setTextFormat(qt.Qt.PlainText)
    widget.setWordWrap(wrap)
    return widget


def say(widget: Any, text: str) -> None:
    widget.setText(text)
    widget.setVisible(bool(text))


def _box(layout: Any, children: Sequence[Any]) -> Any:
    widget = qt.QWidget()
    widget.setLayout(layout)
    layout.setContentsMargins(0, 0, 0, 0)
    for child in children:
        if child is None:
            layout.addStretch(1)
        else:
            layout.addWidget(child)
    return widget


def row(*children: Any) -> Any:
    """None takes up the spare room."""
    return _box(qt.QHBoxLayout(), children)


def column(*children: Any) -> Any:
    return _box(qt.QVBoxLayout(), children)


def page(*children: Any) -> Any:
    widget = column(*children)
    widget.layout().setContentsMargins(6, 8, 6, 6)
    return widget


def form(rows: dict[str, Any]) -> Any:
    widget = _box(qt.QFormLayout(), ())
    for text, field in rows.items():
        widget.layout().addRow(text, field)
    return widget


def setItems(box: Any, texts: list[str]) -> None:
    """Leaves a choice alone, and open, if its items are already these."""
    if texts != [box.itemText(index) for index in range(box.count)]:
        box.clear()
        box.addItems(texts)


def table(headings: Sequence[str], selectable: bool = False) -> Any:
    widget = qt.QTableWidget()
    widget.setColumnCount(len(headings))
    widget.setHorizontalHeaderLabels(list(headings))
    widget.setEditTriggers(qt.QAbstractItemView.NoEditTriggers)
    widget.setSelectionBehavior(qt.QAbstractItemView.SelectRows)
    widget.setSelectionMode(qt.QAbstractItemView.SingleSelection if selectable else qt.QAbstractItemView.NoSelection)
    widget.setShowGrid(False)
    widget.verticalHeader().setVisible(False)
    widget.verticalHeader().setSectionResizeMode(qt.QHeaderView.ResizeToContents)
    widget.horizontalHeader().setSectionResizeMode(qt.QHeaderView.ResizeToContents)
    widget.horizontalHeader().setStretchLastSection(True)
    widget.horizontalHeader().setHighlightSections(False)
    widget.horizontalHeader().setDefaultAlignment(qt.Qt.AlignLeft)
    return widget


def fill(widget: Any, rows: Sequence[Sequence[str]], selected: int = -1) -> None:
    """Sends no signal."""
    wasBlocked = widget.blockSignals(True)
    widget.setRowCount(len(rows))
    for index, texts in enumerate(rows):
        for place, text in enumerate(texts):
            if widget.item(index, place) is None:
                widget.setItem(index, place, qt.QTableWidgetItem())
            widget.item(index, place).setText(text)
    if widget.currentRow() != selected:  # this scrolls
        widget.setCurrentCell(selected, 0)
    widget.blockSignals(wasBlocked)


def pixmap(pixels: np.ndarray, within: tuple[int, int]) -> Any:
    image, buffer, picture = Image.fromarray(pixels), io.BytesIO(), qt.QPixmap()
    scale = min(within[0] / image.width, within[1] / image.height)
    image.resize((max(round(image.width * scale), 1), max(round(image.height * scale), 1))).save(buffer, "PNG")
    picture.loadFromData(qt.QByteArray(buffer.getvalue()))
    return picture
