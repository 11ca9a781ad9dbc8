"""The module's panel: its tabs, and around them what matters in all."""

import logging
from typing import Any

import qt

from FocusPoseLib.anatomy.beats import SYSTOLE_PHASE
from FocusPoseLib.errors import InputError
from FocusPoseLib.estimation.fitted_figures import CYCLE_PHASES
from FocusPoseLib.estimation.next_steps import Step, Task
from FocusPoseLib.estimation.result import Result
from FocusPoseLib.gui.borders_tab import BordersTab
from FocusPoseLib.gui.exam_tab import ExamTab
from FocusPoseLib.gui.heart_tab import HeartTab
from FocusPoseLib.gui.lines_tab import LinesTab
from FocusPoseLib.gui.measure_tab import MeasureTab
from FocusPoseLib.gui.next_step_bar import NextStepBar
from FocusPoseLib.gui.review_bar import ReviewBar
from FocusPoseLib.gui.save_tab import SaveTab
from FocusPoseLib.gui.widgets import Action, Controls, column, label, row, say, setItems
from FocusPoseLib.scene.logic import ExamLogic
from FocusPoseLib.scene.panes import MOST_PANES
from FocusPoseLib.scene.playback import Playback
from FocusPoseLib.storage.readouts import VERDICTS, review_text

PAUSE_MS = 250


class Panel:
    def __init__(self, logic: ExamLogic) -> None:
        self._session = session = logic.session
        controls = Controls(self.attempt)
        background = Controls(lambda action: self.attempt(action, isUsers=False))
        self._pause = background.timer(PAUSE_MS, self._onPause, once=True)
        self._ranked: Result | None = None  # the one whose pairs the Lines tab lists
        self.status, self.warnings, self.message = label(), label(), label()
        self.review = ReviewBar(logic, controls)
        self.nextStep = NextStepBar(session, controls, self._showTabFor)
        self.play = controls.button("Play", lambda: self._playback.play(not self._playback.isPlaying))
        self.phase = qt.QSlider(qt.Qt.Horizontal)
        self.phase.setRange(0, len(CYCLE_PHASES) - 1)
        self.phase.connect("valueChanged(int)", self._goToStep)
        self.undo, self.redo = controls.button("Undo", logic.undo), controls.button("Redo", logic.redo)
        self.showViews = controls.button("Show the views", self._showViews, "Back to FocusPose's layout")
        self.otherClips = controls.choice((), self._revealOtherClip)
        self.otherClips.setToolTip("Six clips are on the screen at a time")
        self.playback = row(
            self.play,
            self.phase,
            controls.button("ED", lambda: self._playback.goTo(0), "End-diastole"),
            controls.button("ES", lambda: self._playback.goTo(SYSTOLE_PHASE), "End-systole"),
        )
        self.tabs = qt.QTabWidget()
        self.examTab = ExamTab(logic, controls, background, lambda: self.tabs.setCurrentIndex(1))
        self.linesTab, self.measureTab = LinesTab(session, controls), MeasureTab(session, controls)
        self.bordersTab, self.saveTab = BordersTab(session, controls), SaveTab(logic, controls)
        self.heartTab = HeartTab(session, controls)
        tabs: dict[str, Any] = {"Exam": self.examTab, "Borders": self.bordersTab, "Lines": self.linesTab}
        tabs |= {"Measure": self.measureTab, "Heart": self.heartTab, "Save": self.saveTab}
        self._tabs = list(tabs.values())
        for title, tab in tabs.items():
            self.tabs.addTab(tab.widget, title)
        self.tabs.connect("currentChanged(int)", self._showTabsHandles)
        self.tabs.connect("currentChanged(int)", self._leaveOneView)
        self.widget = column(
            self.review.widget,
            self.status,
            self.warnings,
            self.message,
            self.nextStep.widget,
            self.tabs,
            self.playback,
            row(self.undo, self.redo, self.showViews, self.otherClips),
            label("For research use only"),
        )
        self.widget.layout().setStretchFactor(self.tabs, 1)
        self._shortcuts = [  # they work only while the panel is shown
            controls.on(qt.QShortcut(qt.QKeySequence(keys), self.widget), "activated()", button.click)
            for keys, button in (("Ctrl+Z", self.undo), ("Ctrl+Y", self.redo), ("Ctrl+Shift+Z", self.redo))
        ]
        session.postponed.wake = self._wake
        session.changed.connect(self.refresh)
        session.phaseChanged.connect(self._refreshPhase)
        self._tell("")
        self.refresh()

    @property
    def _playback(self) -> Playback:
        return self._session.requireEditor().display.playback

    def _showTabsHandles(self) -> None:
        """Border points, lines and calipers lie over each other, so the tab for one hides the others."""
        editor, tab = self._session.editor, self._tabs[self.tabs.currentIndex]
        owners = {"marks": self.bordersTab, "lines": self.linesTab, "calipers": self.measureTab}
        wanted = {name: tab is owner for name, owner in owners.items()}
        if not any(wanted.values()):
            wanted |= dict.fromkeys(("lines", "calipers"), tab is not self.heartTab)
        if editor is not None and any(getattr(editor.overlays, name) != each for name, each in wanted.items()):
            editor.setOverlays(**wanted)

    def _showTabFor(self, step: Step) -> str | None:
        tabs = {Task.LANDMARKS: self.bordersTab, Task.BORDER: self.bordersTab, Task.LINE: self.linesTab}
        tab = (tabs | {Task.CALIPERS: self.measureTab}).get(step.task, self.examTab)
        self.tabs.setCurrentIndex(self._tabs.index(tab))
        if tab is not self.examTab:
            return None
        file, exam = self._session.requireEditor().result.views[step.clip].file, self._session.exam
        if exam is None or file not in exam.inputs:
            return "Open the exam's folder first; the corrections stay"
        clips = self.examTab.clips
        clips.table.selectRow(list(exam.inputs).index(file))
        if button := {Task.FRAME: clips.watch, Task.SCALE: clips.findScale}.get(step.task):
            button.click()
        return None

    def _showViews(self) -> None:
        self._session.leaveOneView()
        self._session.requireEditor().showViews()

    def _leaveOneView(self, tab: int) -> None:
        """Its controls are in the first tab."""
        if tab:
            self._session.leaveOneView()
            self.examTab.refresh()

    def _revealOtherClip(self) -> None:
        if self.otherClips.currentIndex > 0:
            self._session.requireEditor().reveal(self.otherClips.currentText)

    def _refreshOtherClips(self) -> None:
        editor = self._session.editor
        others = [clip for clip in editor.result.views if clip not in editor.display.panes.shown] if editor else []
        setItems(self.otherClips, [f"{len(others)} more...", *others])
        self.otherClips.setCurrentIndex(0)
        self.otherClips.setVisible(bool(others))

    def _onPause(self) -> None:
        """Slow work waits while the mouse is down, or the next drag would stutter."""
        if qt.QApplication.mouseButtons() == qt.Qt.LeftButton:
            self._pause.start()
        else:
            self._session.postponed.run()

    def _wake(self) -> None:
        self._pause.start()

    def _goToStep(self, step: int) -> None:
        self._playback.goTo(CYCLE_PHASES[step])

    def _tell(self, text: str, isProblem: bool = False) -> None:
        say(self.message, text)
        self.message.setStyleSheet("padding: 4px; border: 2px solid " + ("#d9534f" if isProblem else "#5cb85c"))

    def attempt(self, action: Action, isUsers: bool = True) -> None:
        """An action may return a line of news. What the user does next clears it; a timer does not."""
        if isUsers:
            self._tell("")
        try:
            if isinstance(news := action(), str):
                self._tell(news)
        except InputError as error:
            self._tell(str(error), isProblem=True)
        except OSError as error:
            self._tell(f"A file could not be read or written: {error.strerror or error}", isProblem=True)
        except Exception as error:
            logging.exception("FocusPose failed")
            self._tell(f"Unexpected {type(error).__name__}; Slicer's error log has the details", isProblem=True)
        self.refresh()

    def refresh(self) -> None:
        session, editor = self._session, self._session.editor
        if editor is None:
            status = (
                f"Check the clips of “{session.exam.name}”, then apply"
                if session.exam
                else "Open an exam or the sample"
            )
        else:
            status = f"Placement of “{editor.result.name}”: {VERDICTS[editor.result.placement.verdict]}"
            status += f". {review_text(editor.result)}"
            status += ". Changes not saved" * session.hasUnsavedEdits
        self.status.setText(status)
        remarks = [editor.result.models_changed, *editor.result.warnings] if editor else []
        say(self.warnings, "\n".join(filter(None, [session.notice, *remarks])))
        self.undo.setEnabled(editor is not None and editor.canUndo)
        self.showViews.setEnabled(editor is not None)
        self.redo.setEnabled(editor is not None and editor.canRedo)
        for index, tab in enumerate(self._tabs):
            self.tabs.setTabEnabled(index, index == 0 or editor is not None)
            if tab is self.linesTab and self._pairsMustWait():
                session.postponed.add(self._refreshPairs)
            else:
                tab.refresh()
        self._showTabsHandles()
        self.review.refresh()
        self.nextStep.refresh()
        self._refreshOtherClips()
        self._refreshPhase()

    def _pairsMustWait(self) -> bool:
        """Ranking the pairs of many clips takes longer than the fit, so it does not come before the figures."""
        result, listed = self._session.editor.result if self._session.editor else None, self._ranked
        isEdited = result and listed and result is not listed and result.views is listed.views
        if result and isEdited and len(result.views) > MOST_PANES:
            return True
        self._ranked = result
        return False

    def _refreshPairs(self) -> None:
        self._ranked = self._session.editor.result if self._session.editor else None
        self.linesTab.refresh()

    def _refreshPhase(self) -> None:
        playback = self._session.editor.display.playback if self._session.editor else None
        self.playback.setEnabled(playback is not None and playback.hasMotion)
        self.play.setText("Pause" if playback and playback.isPlaying else "Play")
        wasBlocked = self.phase.blockSignals(True)
        self.phase.setValue(CYCLE_PHASES.index(playback.phase) if playback else 0)
        self.phase.blockSignals(wasBlocked)
        self.measureTab.refreshPhase()
        self.bordersTab.refreshPhase()

    def cleanup(self) -> None:
        self._pause.stop()
        self.examTab.cleanup()
        self._session.changed.disconnect(self.refresh)
        self._session.phaseChanged.disconnect(self._refreshPhase)
        self._session.postponed.wake = None
        self._session.worker.stop()
