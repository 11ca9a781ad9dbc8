"""The beating heart: the bull's-eye, the colours of the LV in 3D, and which curves are plotted."""

import numpy as np
import qt

from FocusPoseLib.estimation.figures import SEGMENT_FIGURES
from FocusPoseLib.estimation.whole_heart import WholeHeart
from FocusPoseLib.gui.widgets import Controls, form, label, page, pixmap, row, say, setItems
from FocusPoseLib.scene.charts import PLOTS
from FocusPoseLib.scene.session import Session
from FocusPoseLib.storage.bullseye import bullseye

SIZE = 360
METHOD = "Strain and wall motion are those of the fitted surface. They are not speckle tracking."
UNSEEN = "No plane comes near the grey segments, so they have no value."
NO_SEGMENTS = (
    "This result has no segment figures. They need a fitted heart, and a beat or a true scale. "
    "One from an earlier release gets them when it is fitted again."
)


class HeartTab:
    def __init__(self, session: Session, controls: Controls) -> None:
        self._session = session
        self._drawn: tuple[WholeHeart | None, str | None] = (None, None)
        self._figures: list[str] = []
        self.figure = controls.choice((), lambda: self._set(segments=self._figures[self.figure.currentIndex]))
        self.plot = controls.choice(PLOTS, lambda: self._set(plot=self.plot.currentText))
        self.colours = controls.checkBox("Colours", lambda: self._set(coloured=self.colours.checked))
        self.planes = controls.checkBox("Planes", lambda: self._set(planes=self.planes.checked))
        self.others = controls.checkBox("Other chambers", lambda: self._set(others=self.others.checked))
        self.picture, self.remark = label(), label()
        self.picture.setAlignment(qt.Qt.AlignCenter)
        self.widget = page(
            form(
                {"Segments": self.figure, "In 3D": row(self.colours, self.others, self.planes, None), "Plot": self.plot}
            ),
            self.picture,
            self.remark,
            label(METHOD),
            None,
        )

    def _set(self, **overlays: object) -> None:
        self._session.requireEditor().setOverlays(**overlays)

    def refresh(self) -> None:
        """From the heart that is on show, which follows an edit after a pause."""
        editor = self._session.editor
        if editor is None:
            self._drawn = None, None
            self.picture.clear()
            return
        chambers, overlays = editor.display.chambers, editor.overlays
        heart, figure = chambers.heart, chambers.segmentFigure(overlays.segments)
        self._figures = chambers.segmentFigures
        setItems(self.figure, [SEGMENT_FIGURES[name].label for name in self._figures])
        self.figure.setCurrentIndex(self._figures.index(figure) if figure else -1)
        self.plot.setCurrentIndex(PLOTS.index(overlays.plot))
        self.colours.setChecked(overlays.coloured)
        self.others.setChecked(overlays.others)
        self.planes.setChecked(overlays.planes)
        say(self.remark, UNSEEN * (not heart.seen.all()) if heart and figure else NO_SEGMENTS)
        if (heart, figure) != self._drawn:
            self._drawn = heart, figure
            self.picture.clear()
            if heart and figure:
                self.picture.setPixmap(pixmap(np.array(bullseye(heart, figure, SIZE)), (SIZE, SIZE)))
