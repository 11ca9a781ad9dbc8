"""Opening an exam, and applying."""

from typing import Any

import qt

from FocusPoseLib.cohort.review import ReviewQueue
from FocusPoseLib.gui import desktop
from FocusPoseLib.gui.clip_list import ClipList
from FocusPoseLib.gui.installing import networksAreInstalled, offerDecoders
from FocusPoseLib.gui.own_heart_box import OwnHeartBox
from FocusPoseLib.gui.screen_guard import ScreenGuard
from FocusPoseLib.gui.watch_box import WatchBox
from FocusPoseLib.gui.widgets import Action, Controls, column, form, label, page, row
from FocusPoseLib.networks.manifest import read_manifest
from FocusPoseLib.resources import SAMPLE_EXAM
from FocusPoseLib.scene.logic import ExamLogic
from FocusPoseLib.scene.scene_inputs import candidateNodes, examOfNodes
from FocusPoseLib.worker.inputs import Exam

POLL_MS = 100
METHODS = {"joint": "Joint", "triplets": "Triplets (the paper's)"}


def mayDiscard(loss: str) -> bool:
    return desktop.confirm(f"{loss}. Go on without them?")


class ExamTab:
    def __init__(self, logic: ExamLogic, controls: Controls, background: Controls, onResult: Action) -> None:
        self._logic, self._session, self._onResult = logic, logic.session, onResult
        self._poller = background.timer(POLL_MS, self._poll)
        self._candidates: list[Any] = []
        self.clips = ClipList(logic.session, controls, background, self._watch)
        self.watching = WatchBox(logic.session, controls, self._findCavityCurve)
        self._screenGuard = ScreenGuard(logic.session, background)
        self.ownHeart = OwnHeartBox(logic.session, controls, background)
        self.nodes = qt.QListWidget()
        self.nodes.setSelectionMode(qt.QAbstractItemView.MultiSelection)
        self.picker = column(
            label("Select the volumes and sequences of one exam."),
            self.nodes,
            row(controls.button("Use these", self._openNodes), controls.button("Back", self._closePicker)),
        )
        self.picker.setVisible(False)
        self.method = controls.choice(METHODS.values())
        self.model = qt.QLineEdit()
        self.model.setPlaceholderText("The bundled models")
        self.applyButton = controls.button("Apply", self._apply, "Find the views, lines, contours and calipers")
        self.byHandButton = controls.button("Place by hand", self._placeByHand, "Draw every line; needs no PyTorch")
        self.progress = qt.QProgressBar()
        self.busy = row(self.progress, controls.button("Cancel", logic.session.worker.cancel))
        self.widget = page(
            row(
                controls.button("Folder...", self._openFolder, "Open an exam's folder"),
                controls.button("From scene...", self._openPicker, "Use volumes or sequences that are loaded"),
                controls.button("Sample", self.openSample, "Open the bundled, simulated exam"),
                controls.button("Results...", self._openResults, "Open what `focuspose run` wrote"),
            ),
            self.picker,
            self.clips.widget,
            self.watching.widget,
            form(
                {
                    "Method": self.method,
                    "Model folder": row(self.model, controls.button("Choose...", self._chooseModel)),
                    "Patient's own heart": self.ownHeart.heart,
                }
            ),
            self.ownHeart.blending,
            row(self.applyButton, self.byHandButton),
            self.busy,
        )

    def openSample(self) -> None:
        self._session.openExam(Exam.at(SAMPLE_EXAM), mayDiscard)

    def _openFolder(self) -> str | None:
        if folder := desktop.chooseFolder("Open an exam"):
            self._session.openExam(Exam.at(folder), mayDiscard)
            return self._offerDecoders()
        return None

    def _offerDecoders(self) -> str | None:
        exam = self._session.requireExam()
        if not offerDecoders(exam.missing_decoders()):
            return None
        self._session.worker.stop()  # pydicom looks for its decoders once in a process
        self.clips.retryUnreadable()
        return "Restart Slicer to use the new decoder" if exam.missing_decoders() else None

    def _openResults(self) -> None:
        if folder := desktop.chooseFolder("Open a result, or a folder of results"):
            self._session.openReview(ReviewQueue(folder), mayDiscard)
            self._onResult()

    def _openPicker(self) -> None:
        self._candidates = candidateNodes(self._session.scene)
        self.nodes.clear()
        self.nodes.addItems([node.GetName() for node in self._candidates])
        self.picker.setVisible(True)
        self.clips.widget.setVisible(False)

    def _closePicker(self) -> None:
        self._candidates = []
        self.picker.setVisible(False)
        self.clips.widget.setVisible(True)

    def _openNodes(self) -> None:
        chosen = [node for index, node in enumerate(self._candidates) if self.nodes.item(index).isSelected()]
        present = [node for node in chosen if node.GetScene() is not None]
        self._session.openExam(examOfNodes(present, self._logic.fileOfInstance), mayDiscard)
        self._closePicker()

    def _chooseModel(self) -> None:
        if folder := desktop.chooseFolder("Choose a model folder"):
            read_manifest(folder)
            self.model.setText(str(folder))

    def _watch(self, name: str) -> None:
        self._session.startWatching(name)
        if networksAreInstalled():
            self._findCavityCurve()

    def _findCavityCurve(self) -> None:
        self._logic.prepareNetworks()
        self._session.startCavityCurve(self.model.text.strip() or None)

    def _apply(self) -> str | None:
        news = self._offerDecoders()
        self._logic.startApply(list(METHODS)[self.method.currentIndex], self.model.text.strip() or None)
        return news

    def _placeByHand(self) -> None:
        self._session.placeByHand(mayDiscard)
        self._onResult()

    def _poll(self) -> None:
        if result := self._session.worker.poll():
            self._poller.stop()  # a question may follow, and timers run on behind it
            self._session.accept(result, mayDiscard)
            self._onResult()

    def refresh(self) -> None:
        worker = self._session.worker
        self.clips.refresh()
        self.watching.refresh()
        self._screenGuard.refresh()
        self.ownHeart.refresh()
        self.applyButton.setEnabled(self._session.exam is not None and not worker.is_analysing)
        self.byHandButton.setEnabled(self.applyButton.enabled)
        self.busy.setVisible(worker.is_busy)
        self.progress.setValue(round(100 * worker.progress[0]))
        self.progress.setFormat(worker.progress[1])
        if worker.is_busy != self._poller.isActive():
            (self._poller.start if worker.is_busy else self._poller.stop)()

    def cleanup(self) -> None:
        self._poller.stop()
        self.clips.cleanup()
        self.watching.cleanup()
        self._screenGuard.cleanup()
        self.ownHeart.cleanup()
