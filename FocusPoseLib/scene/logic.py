"""The module's logic classes, for the Python console. They need no widget, and all work on the same open exam.

Slicer loads this at start-up, so the library is imported only when a class is first used.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import permutations
from pathlib import Path
from typing import TYPE_CHECKING, Any

import slicer

from FocusPoseLib.errors import InputError
from FocusPoseLib.exports.kinds import DEFAULT_KINDS
from FocusPoseLib.resources import SAMPLE_EXAM

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import ArrayLike

    from FocusPoseLib.estimation.next_steps import Step
    from FocusPoseLib.estimation.placement import LineState
    from FocusPoseLib.estimation.result import Result
    from FocusPoseLib.exports.exporting import Exported
    from FocusPoseLib.geometry.views import Pair

POLL_SECONDS = 0.05


class SceneLogic:
    def __init__(self) -> None:
        from FocusPoseLib.scene.session import sessionOf

        super().__init__()
        self.session = sessionOf(slicer.mrmlScene)

    @property
    def result(self) -> Result:
        return self.session.requireEditor().result

    def edit(self, change: Callable[[Result], Result]) -> None:
        """Any of `Result`'s `with_` methods, as one step of undo."""
        self.session.requireEditor().edit(change)

    def undo(self) -> None:
        self.session.requireEditor().undo()

    def redo(self) -> None:
        self.session.requireEditor().redo()


class ExamLogic(SceneLogic):
    """A call that would lose a correction raises InputError instead, unless `discard` is true."""

    def openExam(self, path: Path | str = SAMPLE_EXAM, discard: bool = False) -> None:
        from FocusPoseLib.worker.inputs import Exam

        self.session.openExam(Exam.at(path), lambda loss: discard)

    def openNodes(self, nodes: Sequence[Any], discard: bool = False) -> None:
        from FocusPoseLib.scene.scene_inputs import examOfNodes

        self.session.openExam(examOfNodes(nodes, self.fileOfInstance), lambda loss: discard)

    def fileOfInstance(self, uid: str) -> str | None:
        """Only the desktop application has a DICOM database."""
        return None

    def openResults(self, path: Path | str, discard: bool = False) -> None:
        """One result's folder, or an output folder of `focuspose run`."""
        from FocusPoseLib.cohort.review import ReviewQueue

        self.session.openReview(ReviewQueue(path), lambda loss: discard)

    def setOptions(self, clip: str, **options: Any) -> None:
        """`view`, `frame`, `flip` or `spacing_mm` of one clip; None leaves it to FocusPose. They count from Apply."""
        inputs = self.session.requireExam().inputs
        if clip not in inputs:
            raise InputError(f"This exam has no clip named {clip}")
        inputs[clip].set_options(replace(inputs[clip].options, **options))
        self.session.changed.emit()

    def setHeart(self, heart: Any) -> None:
        """The patient's own: a segmentation or label map node, a path, or None. It counts from Apply."""
        self.session.requireExam()
        self.session.heart.chosen = Path(heart) if isinstance(heart, str) else heart
        self.session.changed.emit()

    def prepareNetworks(self) -> None:
        """Only the desktop application can install what is missing."""

    def startApply(self, method: str = "joint", model: Path | str | None = None) -> None:
        self.session.requireExam()
        self.prepareNetworks()
        self.session.startAnalysis(method, model)

    def apply(self, method: str = "joint", model: Path | str | None = None, discard: bool = False) -> Result:
        """Runs the networks in the worker process, and waits for them."""
        self.startApply(method, model)
        while (result := self.session.worker.poll()) is None:
            time.sleep(POLL_SECONDS)
        self.session.accept(result, lambda loss: discard)
        return self.result

    def placeByHand(self, discard: bool = False) -> Result:
        """Shows the views without running the networks, ready for lines to be drawn."""
        self.session.placeByHand(lambda loss: discard)
        return self.result

    def measurements(self) -> dict[str, float | None]:
        return self.result.figures

    def nextSteps(self) -> list[Step]:
        """What the panel would ask for, most useful first."""
        return self.session.requireEditor().guide.steps

    def landmarks(self, view: str, phase: str = "ed") -> dict[str, np.ndarray]:
        return self.result.measurements.landmarks(view, phase)

    def setLandmarks(self, view: str, phase: str, landmarks: Mapping[str, ArrayLike | None] | None) -> None:
        """(column, row) in the file, by name. None takes one back, or all."""
        self.edit(lambda result: result.with_landmarks(view, phase, landmarks))

    def setBorderPoints(self, view: str, phase: str, points: ArrayLike | None, border: str = "lv") -> None:
        """The border passes through these, in place of any earlier ones. None takes them back."""
        self.edit(lambda result: result.with_border_points(view, phase, points, border))

    def accept(self, by: str = "") -> None:
        """From the next save, the exam counts as truth for training."""
        self.edit(lambda result: result.with_reviewed(by=by))

    def reject(self, reason: str, part: str | None = None, by: str = "") -> None:
        """The exam, or a view such as `SX`, or a figure such as `ef_percent`."""
        self.edit(lambda result: result.with_rejection(reason, part, by))

    def restore(self, part: str | None = None) -> None:
        self.edit(lambda result: result.without_rejection(part))

    def saveResult(self, folder: Path | str | None = None) -> None:
        self.session.saveResult(folder)

    def export(
        self, folder: Path | str, kinds: Iterable[str] = DEFAULT_KINDS, sources: Path | str | None = None
    ) -> Exported:
        """As `export_result`. The DICOM kinds take the study's identity from `sources`, or the open exam's folder."""
        from FocusPoseLib.exports.exporting import export_result

        exam = self.session.exam
        return export_result(self.result, folder, kinds, sources or (exam.path if exam else None))

    def exportMeshes(self, folder: Path | str) -> list[Path]:
        """The LV's inner and outer surface at end-diastole and end-systole."""
        from FocusPoseLib.storage.folder import MESHES, write_meshes

        paths = [Path(folder) / name for name in MESHES]
        if "edv_ml" not in self.result.measurements.intervals:
            raise InputError("A mesh needs LV contours in a calibrated view")
        if any(path.exists() for path in paths):
            raise InputError(f"{Path(folder).name} already holds LV meshes; choose another folder")
        write_meshes(self.result, Path(folder))
        return [path for path in paths if path.exists()]


class LineLogic(SceneLogic):
    """A pair is the view that a line is drawn in, then the view that crosses it. Points are in the file's pixels."""

    def lines(self) -> dict[Pair, LineState]:
        return {pair: self.result.placement.line(pair) for pair in permutations(self.result.views, 2)}

    def heatmap(self, pair: Pair) -> np.ndarray:
        if (heatmap := self.result.placement.heatmap(pair)) is None:
            raise InputError(f"The networks gave no heatmap for {pair[1]} in {pair[0]}")
        return heatmap.values

    @staticmethod
    def extractLine(heatmap: np.ndarray, search: bool = False) -> np.ndarray | None:
        """Two points in the heatmap's own pixels: fitted to its ridge, or by the paper's coarse-to-fine search."""
        from FocusPoseLib.geometry.extraction import fit_line, search_line

        return search_line(heatmap) if search else fit_line(heatmap)

    def setLine(self, pair: Pair, points: ArrayLike) -> None:
        self.edit(lambda result: result.with_line(pair, points))

    def switchOff(self, pair: Pair) -> None:
        self.edit(lambda result: result.with_line_off(pair))

    def reset(self, pair: Pair) -> None:
        self.edit(lambda result: result.with_line_reset(pair))


class PoseLogic(SceneLogic):
    def solve(self, lines: Mapping[Pair, ArrayLike] | None = None) -> dict[str, np.ndarray]:
        """Each placed view's IJK-to-RAS matrix. With `lines`, what they would give; the scene is not changed."""
        result = self.result
        for pair, points in (lines or {}).items():
            result = result.with_line(pair, points)
        return {view: result.placement.ijk_to_ras(view) for view in result.views if result.placement.is_placed(view)}

    def verdict(self) -> str:
        return self.result.placement.verdict

    def errorBounds(self) -> dict[str, tuple[float | None, float | None]]:
        """90% bounds in degrees and, where both views have a scale, millimetres, relative to the first view."""
        from FocusPoseLib.storage.readouts import reported_bounds

        return reported_bounds(self.result)

    def pairsByDoubt(self) -> list[Pair]:
        return self.result.placement.pairs_by_doubt
