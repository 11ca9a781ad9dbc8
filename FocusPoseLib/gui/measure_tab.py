"""The measurements, and the calipers."""

from html import escape

import qt

from FocusPoseLib.estimation.result import Result
from FocusPoseLib.gui.body_box import BodyBox
from FocusPoseLib.gui.widgets import Controls, fill, form, label, page, row, table
from FocusPoseLib.scene.charts import PLOTS
from FocusPoseLib.scene.session import Session
from FocusPoseLib.storage.readouts import MEASUREMENT_COLUMNS, measurement_remarks, measurement_rows

TABLE_NOTE = "Point at a dash for the reason. The ranges are for adults (ASE 2015), and need the sex."


class MeasureTab:
    def __init__(self, session: Session, controls: Controls) -> None:
        self._session = session
        self.table = table(MEASUREMENT_COLUMNS)
        self.table.setMinimumHeight(300)
        self.table.horizontalHeader().setStretchLastSection(False)
        self.table.horizontalHeader().setSectionResizeMode(0, qt.QHeaderView.Stretch)
        self.body = BodyBox(session, controls)
        self.plot = controls.choice(PLOTS, self._setOverlays)
        self.showFitted = controls.checkBox("Fitted heart (cyan)", self._setOverlays)
        self.showContours = controls.checkBox("Traced contours", self._setOverlays)
        self.drawCalipers = controls.button(
            "Draw", lambda: session.requireEditor().drawCalipers(), "Click the four borders of the walls in PLAX"
        )
        self.resetCalipers = controls.button("Reset", self._resetCalipers, "Back to automatic, in this frame")
        self.refit = controls.button(
            "Fit again with the installed models", lambda: session.requireEditor().edit(Result.refitted)
        )
        self.widget = page(
            self.table,
            label(TABLE_NOTE),
            self.refit,
            form(
                {
                    "Patient": self.body.widget,
                    "Plot": self.plot,
                    "Show": row(self.showFitted, self.showContours, None),
                    "Calipers": row(self.drawCalipers, self.resetCalipers),
                }
            ),
        )

    def _setOverlays(self) -> None:
        self._session.requireEditor().setOverlays(
            plot=PLOTS[self.plot.currentIndex], fitted=self.showFitted.checked, contours=self.showContours.checked
        )

    def _resetCalipers(self) -> None:
        editor = self._session.requireEditor()
        editor.edit(lambda result: result.with_calipers(editor.caliperFrame, None))

    def refresh(self) -> None:
        editor = self._session.editor
        fill(self.table, measurement_rows(editor.result) if editor else [])
        for index, remark in enumerate(measurement_remarks(editor.result) if editor else ()):
            for column in range(len(MEASUREMENT_COLUMNS)):
                self.table.item(index, column).setToolTip(remark and f"<p>{escape(remark)}</p>")
        self.body.refresh()
        self.refit.setVisible(bool(editor and editor.result.models_changed))
        if editor is None:
            return
        views = editor.result.views
        self.plot.setCurrentIndex(PLOTS.index(editor.overlays.plot))
        self.showFitted.setChecked(editor.overlays.fitted)
        self.showContours.setChecked(editor.overlays.contours)
        self.drawCalipers.setEnabled("PLAX" in views)
        self.refreshPhase()

    def refreshPhase(self) -> None:
        editor = self._session.editor
        self.resetCalipers.setEnabled(
            editor is not None and "PLAX" in editor.result.views and editor.caliperFrame in editor.result.edits.calipers
        )
