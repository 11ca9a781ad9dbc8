"""Keeps a scanner's whole screen, with any name on it, out of the screenshot that Slicer saves with a scene.

Slicer's Save dialog takes that before the scene announces anything, so the only sign in time is the dialog itself.
"""

import qt

from FocusPoseLib.gui.widgets import Controls
from FocusPoseLib.scene.session import Session

LOOK_MS = 50


class ScreenGuard:
    def __init__(self, session: Session, background: Controls) -> None:
        self._session, self._background = session, background
        self._timer = qt.QTimer()  # not one of `background`, whose every tick refreshes the panel
        self._timer.connect("timeout()", self._look)

    def _look(self) -> None:
        if qt.QApplication.activeModalWidget() is not None:
            self._background.attempt(self._session.hideScreenText)

    def refresh(self) -> None:
        if not self._session.showsScreenText:
            self._timer.stop()
        elif not self._timer.isActive():
            self._timer.start(LOOK_MS)

    def cleanup(self) -> None:
        self._timer.stop()
        self._session.hideScreenText()
