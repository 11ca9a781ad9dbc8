"""The state of the module in one scene: the clips, the open result, and the analysis under way."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import slicer

from FocusPoseLib.anatomy.own_heart import OwnHeart
from FocusPoseLib.cohort.review import ResultFolder, ReviewQueue
from FocusPoseLib.cohort.summary import summary_warning
from FocusPoseLib.errors import InputError
from FocusPoseLib.estimation.result import Result
from FocusPoseLib.inference.records import Edits, ViewRecord
from FocusPoseLib.networks.manifest import read_manifest
from FocusPoseLib.resources import MODELS
from FocusPoseLib.scene.editor import Editor
from FocusPoseLib.scene.events import Observers, Postponed, Signal
from FocusPoseLib.scene.heart_choice import HeartChoice
from FocusPoseLib.scene.layout import ROLE
from FocusPoseLib.scene.nodes import ExamNodes
from FocusPoseLib.scene.ruler import Ruler
from FocusPoseLib.scene.store import EVIDENCE, storedResult
from FocusPoseLib.scene.watching import Watch
from FocusPoseLib.worker.handle import WorkerHandle
from FocusPoseLib.worker.inputs import Exam

Consent = Callable[[str], bool]  # asked, with what would be lost, before any correction is discarded


def refuse(loss: str) -> bool:
    return False


class Session:
    def __init__(self, scene: Any) -> None:
        self.scene, self.worker = scene, WorkerHandle()
        self.changed, self.phaseChanged, self.postponed = Signal(), Signal(), Postponed()
        self.exam: Exam | None = None  # absent when a result is opened without its files
        self.editor: Editor | None = None
        self.folder: ResultFolder | None = None
        self.review: ReviewQueue | None = None
        self.ruler: Ruler | None = None
        self.watch: Watch | None = None
        self.heart = HeartChoice()
        self.notice = ""  # a problem with loading a scene, which has no caller to be raised to
        self._savedEdits, self._savedRefits = Edits(), 0
        self._savedViews: Mapping[str, ViewRecord] = {}
        self._beforeImport: list[Any] | None = None
        self._observers = Observers()
        self._observers.add(scene, scene.StartCloseEvent, self.close)
        self._observers.add(scene, scene.StartImportEvent, self._onImportStarted)
        self._observers.add(scene, scene.EndBatchProcessEvent, self._onBatchEnded)
        self._adopt(self._markedNodes())

    def requireEditor(self) -> Editor:
        if self.editor is None:
            raise InputError("There is no result yet; open an exam and apply")
        self.editor.takePainted()
        return self.editor

    def requireExam(self) -> Exam:
        if self.exam is None:
            raise InputError("Open the exam's folder, or choose its clips in the scene, first")
        return self.exam

    # Opening and closing

    @property
    def hasUnsavedEdits(self) -> bool:
        if self.editor and len(self.editor.result.earlier) != self._savedRefits:
            return True
        # A scale, a flip or a key frame that a person has applied is in the evidence, and not among the edits.
        if self.editor and self.folder and self.editor.result.views is not self._savedViews:
            return True
        edits = self.editor and self.editor.result.edits
        return edits is not None and edits is not self._savedEdits and bool(edits or self._savedEdits)

    def markSaved(self) -> None:
        result = self.requireEditor().result
        self._savedEdits, self._savedRefits = result.edits, len(result.earlier)
        self._savedViews = result.views
        self.changed.emit()

    def leave(self, consent: Consent = refuse) -> None:
        loss = "The open exam has corrections that are not saved"
        if self.editor is not None:
            self.editor.takePainted()
        if self.hasUnsavedEdits and not consent(loss):
            raise InputError(f"{loss}, so it stays open")
        self.close()

    def close(self) -> None:
        self.worker.cancel()
        self.leaveOneView()
        if self.editor is not None:
            self.editor.close()
        self.exam = self.editor = self.folder = self.review = None
        self._savedEdits, self.notice, self.heart = Edits(), "", HeartChoice()
        self._savedViews = {}
        self.changed.emit()

    def _open(self, result: Result, savedNodes: Sequence[Any] = ()) -> None:
        self.editor = Editor(self.scene, result, self.postponed, self.changed, self.phaseChanged, savedNodes)
        self.markSaved()

    def openExam(self, exam: Exam, consent: Consent = refuse) -> None:
        """The files of the result that is open join it. Any others close it."""
        if self.editor is not None and exam.is_source_of(self.editor.result):
            self.worker.cancel()
            self.leaveOneView()
            exam.name = self.editor.result.name
            if self.exam is None:
                exam.take_choices_of(self.editor.result)
            for name in exam.inputs.keys() & (self.exam.inputs if self.exam else ()):
                exam.inputs[name].options = self.requireExam().inputs[name].options
        else:
            self.leave(consent)
        self.exam = exam
        self.changed.emit()

    def openReview(self, review: ReviewQueue, consent: Consent = refuse) -> None:
        folder = ResultFolder(review.folders[review.position])
        result = folder.load()
        self.leave(consent)
        self.folder, self.review = folder, review
        self._open(result)

    # Saved scenes

    def _markedNodes(self) -> list[Any]:
        return [node for node in self.scene.GetNodes() if node.GetAttribute(ROLE)]

    def _onImportStarted(self) -> None:
        self._beforeImport = self._markedNodes()

    def _onBatchEnded(self) -> None:
        before, self._beforeImport = self._beforeImport, None
        if before is not None:
            self._adopt([node for node in self._markedNodes() if node not in before])

    def _adopt(self, nodes: list[Any]) -> None:
        if not any(node.GetAttribute(ROLE) == EVIDENCE for node in nodes):
            return
        slicer.vtkMRMLSubjectHierarchyNode.ResolveSubjectHierarchy(self.scene)  # before any of its nodes goes
        try:
            result = storedResult(nodes)
            self.leave()
        except InputError as error:
            if self.editor is not None:  # the loaded scene has taken over the views, so they are taken back
                extra = ExamNodes(self.scene)
                extra.offer(nodes)
                extra.removeAll()
                self.editor.rebuild()
            self.notice = f"The exam in the loaded scene was not opened. {error}"
            self.changed.emit()
        else:
            self._open(result, nodes)

    # Analysis

    def startAnalysis(self, method: str = "joint", model: Path | str | None = None) -> None:
        exam, folder = self.requireExam(), Path(model or MODELS)
        read_manifest(folder)
        self.leaveOneView()
        clips = {name: (each.origin, each.options) for name, each in exam.inputs.items()}
        self.worker.start(exam.name, clips, method, folder, self.heart.take(self._presentHeart))

    @property
    def _presentHeart(self) -> OwnHeart | None:
        return self.editor.result.heart if self.editor else None

    def placeByHand(self, consent: Consent = refuse) -> None:
        result = replace(self.requireExam().without_networks(), heart=self.heart.takeWithoutWorker(self._presentHeart))
        self.worker.cancel()
        self.accept(result, consent)

    def accept(self, result: Result, consent: Consent = refuse) -> None:
        """Shows a new result for the open exam, with the corrections so far. Undo brings the earlier one back."""
        self.leaveOneView()
        if self.editor is None:
            self._open(result)
        else:
            carried, lost = result.with_edits_of(self.requireEditor().result)
            loss = f"With these settings, some corrections cannot be kept: {', '.join(lost)}"
            if lost and not consent(loss):
                raise InputError(f"{loss}. The earlier result stays")
            self.editor.edit(lambda earlier: carried)
        editor = self.requireEditor()
        if self.heart.attach(editor.display.parent):
            editor.display.frameHeart(editor.result)
        editor.showViews()

    def startRuler(self, name: str) -> Ruler:
        self.leaveOneView()
        self.ruler = Ruler(self.scene, self.requireExam().inputs[name])
        return self.ruler

    def finishRuler(self, lengthMm: float) -> None:
        if self.ruler is None:
            raise InputError("No known length is being drawn")
        source = self.ruler.source
        source.set_options(replace(source.options, spacing_mm=self.ruler.spacing(lengthMm)))
        self.stopRuler()

    def stopRuler(self) -> None:
        if self.ruler is not None:
            self.ruler.close()
        self.ruler = None

    def startWatching(self, name: str) -> Watch:
        source = self.requireExam().inputs[name]
        if source.clip.header.frames < 2:
            raise InputError(f"{name} is a still")
        self.leaveOneView()
        self.watch = Watch(self.scene, source, source.key_frames.get("ED", 0))
        return self.watch

    def startCavityCurve(self, model: Path | str | None = None) -> None:
        """Of the clip that is being watched. An analysis that is under way goes first."""
        if self.watch is not None and self.watch.source.areas is None and not self.worker.is_analysing:
            source, folder = self.watch.source, Path(model or MODELS)
            read_manifest(folder)
            onAreas = partial(source.keep_areas, source.options)
            self.worker.start_cavity_curve(source.name, (source.origin, source.options), folder, onAreas)

    def stopWatching(self) -> None:
        if self.watch is not None:
            self.watch.close()
        self.watch = None

    @property
    def showsScreenText(self) -> bool:
        return self.ruler is not None or (self.watch is not None and self.watch.isWholeScreen)

    def hideScreenText(self) -> None:
        self.stopRuler()
        if self.watch is not None and self.watch.isWholeScreen:
            self.watch.showWholeScreen(False)

    def leaveOneView(self) -> None:
        self.stopRuler()
        self.stopWatching()

    # Result folders

    def saveResult(self, path: Path | str | None = None) -> None:
        """To the folder that the result came from or was last saved to, unless another is given."""
        folder = self.folder
        if path is not None and (folder is None or folder.path != Path(path).absolute()):
            folder = ResultFolder(path)
        if folder is None:
            raise InputError("This result has no folder yet; give one")
        folder.save(self.requireEditor().result)
        if self.review is not None:
            self.review.update(folder.path)
        self.folder, self.notice = folder, summary_warning(folder.path.parent)
        self.markSaved()

    def step(self, by: int) -> None:
        """Saves the open exam and goes so many on. Any that cannot be read is passed over for its neighbour."""
        self.requireEditor()
        review = self.review
        if review is None:
            raise InputError("Open a folder of results first")
        if self.hasUnsavedEdits:
            self.saveResult()
        start, problems = review.position, []
        while by and 0 <= review.position + by < len(review.folders):
            review.position += by
            by = 1 if by > 0 else -1
            try:
                self.openReview(review)
                break
            except InputError as error:
                problems.append(str(error))
        else:
            review.position = start
        self.notice = "; ".join(filter(None, [*problems, summary_warning(review.folders[0].parent)]))
        self.changed.emit()


@cache
def sessionOf(scene: Any) -> Session:
    """The panel and every logic object share one, so that a script and a person see the same exam."""
    return Session(scene)
