"""The measurements, and the calipers."""

from FocusPoseLib.estimation.result import Result
from FocusPoseLib.gui.widgets import Controls, fill, form, page, row, table
from FocusPoseLib.scene.charts import LVID, VOLUME
from FocusPoseLib.scene.session import Session
from FocusPoseLib.storage.readouts import MEASUREMENT_COLUMNS, measurement_rows

PLOTS = (VOLUME, LVID)


class MeasureTab:
    def __init__(self, session: Session, controls: Controls) -> None:
        self._session = session
        self.table = table(MEASUREMENT_COLUMNS)
        self.table.setMinimumHeight(300)
        self.plot = controls.choice(PLOTS, self._setOverlays)
        self.showVentricle = controls.checkBox("Fitted LV (cyan)", self._setOverlays)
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
            self.refit,
            form(
                {
                    "Plot": self.plot,
                    "Show": row(self.showVentricle, self.showContours, None),
                    "Calipers": row(self.drawCalipers, self.resetCalipers),
                }
            ),
        )

    def _setOverlays(self) -> None:
        self._session.requireEditor().setOverlays(
            plot=PLOTS[self.plot.currentIndex], ventricle=self.showVentricle.checked, contours=self.showContours.checked
        )

    def _resetCalipers(self) -> None:
        editor = self._session.requireEditor()
        editor.edit(lambda result: result.with_calipers(editor.caliperFrame, None))

    def refresh(self) -> None:
        editor = self._session.editor
        fill(self.table, measurement_rows(editor.result) if editor else [])
        self.refit.setVisible(bool(editor and editor.result.models_changed))
        if editor is None:
            return
        views = editor.result.views
        self.plot.setCurrentIndex(PLOTS.index(editor.overlays.plot))
        self.showVentricle.setChecked(editor.overlays.ventricle)
        self.showContours.setChecked(editor.overlays.contours)
        self.drawCalipers.setEnabled("PLAX" in views)
        self.refreshPhase()

    def refreshPhase(self) -> None:
        editor = self._session.editor
        self.resetCalipers.setEnabled(
            editor is not None and "PLAX" in editor.result.views and editor.caliperFrame in editor.result.edits.calipers
        )
