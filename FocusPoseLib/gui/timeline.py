"""A clip's timeline: a picture of its ECG, cavity curve and beats, with a slider's handle on it as the cursor."""

from collections.abc import Callable, Collection, Mapping
from typing import Any

import numpy as np
import qt
from PIL import Image, ImageDraw, ImageFont

from FocusPoseLib.gui.widgets import label, pixmap
from FocusPoseLib.inference.timing import Timing
from FocusPoseLib.reading.ecg import Ecg

WIDTH, HEIGHT, SHARPNESS = 400, 170, 2
CURSOR_PX = 4
ECG_ROWS, CAVITY_ROWS = (30, 72), (92, 150)
PAPER, BEAT, INK, ECG, CAVITY, CORRECTED = "#16181d", "#2b313d", "#c8ccd4", "#5fd38a", "#ff7b6b", "#ffe680"
KEY_COLOURS = {"ED": "#6fb1ff", "ES": "#ffb04d"}
CURSOR_STYLE = (
    "QSlider {background: transparent} QSlider::groove:horizontal {background: transparent}"
    f"QSlider::handle:horizontal {{background: rgba(255, 255, 255, 190); width: {CURSOR_PX}px}}"
)


def timelinePicture(
    count: int,
    ecg: Ecg | None,
    cavity: np.ndarray | None,
    timing: Timing | None,
    keys: Mapping[str, int],
    corrected: Collection[int],
) -> np.ndarray:
    picture = Image.new("RGB", (WIDTH * SHARPNESS, HEIGHT * SHARPNESS), PAPER)
    draw, font = ImageDraw.Draw(picture), ImageFont.load_default(11 * SHARPNESS)

    def x(frames: Any) -> Any:
        return SHARPNESS * (CURSOR_PX / 2 + frames * (WIDTH - CURSOR_PX) / max(count - 1, 1))

    def write(left: float, row: int, text: str, colour: str) -> None:
        left = min(left + 3 * SHARPNESS, picture.width - draw.textlength(text, font))
        draw.text((left, row * SHARPNESS), text, colour, font)

    def curve(frames: np.ndarray, values: np.ndarray, rows: tuple[int, int], colour: str) -> None:
        frames, values = frames[np.isfinite(values)], values[np.isfinite(values)]
        if len(values) > 1:
            y = rows[1] - (values - values.min()) / (np.ptp(values) or 1) * (rows[1] - rows[0])
            draw.line(np.column_stack([x(frames), SHARPNESS * y]).ravel().tolist(), colour, SHARPNESS + 1)

    for beat in timing.beats if timing else ():
        draw.rectangle(
            (x(min(beat.diastole, beat.systole)), 0, x(max(beat.diastole, beat.systole)), picture.height), BEAT
        )
    for number, beat in enumerate(timing.all_beats if timing else ()):
        write(x(min(beat.diastole, beat.systole)), HEIGHT - 15, str(number), INK)
    for name, frame in keys.items():
        draw.line((x(frame), 0, x(frame), picture.height), KEY_COLOURS[name], SHARPNESS)
        write(x(frame), 1, name, KEY_COLOURS[name])
    for frame in corrected:
        draw.regular_polygon((x(frame), (HEIGHT - 4) * SHARPNESS, 6 * SHARPNESS), 3, fill=CORRECTED)
    write(0, ECG_ROWS[0] - 15, f"ECG, from {ecg.source}" if ecg else "No ECG was found", ECG)
    if ecg:
        curve(ecg.frames, ecg.values, ECG_ROWS, ECG)
    write(0, CAVITY_ROWS[0] - 15, "Cavity curve" if cavity is not None else "No cavity curve yet", CAVITY)
    if cavity is not None:
        curve(np.arange(len(cavity)), cavity, CAVITY_ROWS, CAVITY)
    return np.array(picture)


class Timeline:
    def __init__(self, onFrame: Callable[[int], None]) -> None:
        self.picture, self.slider, self.widget = label(), qt.QSlider(qt.Qt.Horizontal), qt.QWidget()
        self.picture.setScaledContents(True)
        self.picture.setSizePolicy(qt.QSizePolicy.Ignored, qt.QSizePolicy.Ignored)
        self.slider.setSizePolicy(qt.QSizePolicy.Expanding, qt.QSizePolicy.Expanding)
        self.slider.setStyleSheet(CURSOR_STYLE)
        self.slider.connect("actionTriggered(int)", self._jumpToClick)
        self.slider.connect("valueChanged(int)", onFrame)
        grid = qt.QGridLayout()
        grid.setContentsMargins(0, 0, 0, 0)
        for layer in (self.picture, self.slider):
            grid.addWidget(layer, 0, 0)
        self.widget.setLayout(grid)
        self.widget.setFixedHeight(HEIGHT)

    def _jumpToClick(self) -> None:
        """Most styles move a slider by a page towards a click."""
        if qt.QApplication.mouseButtons() == qt.Qt.LeftButton and not self.slider.sliderDown:
            share = (self.slider.mapFromGlobal(qt.QCursor.pos()).x() - CURSOR_PX / 2) / (self.slider.width - CURSOR_PX)
            self.slider.setSliderPosition(round(share * self.slider.maximum))

    def show(self, pixels: np.ndarray) -> None:
        self.picture.setPixmap(pixmap(pixels, (pixels.shape[1], pixels.shape[0])))
