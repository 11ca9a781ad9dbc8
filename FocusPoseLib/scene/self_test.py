"""The checks behind "Reload and Test": the sample is placed near its truth, and the fit follows each correction."""

import json
import unittest
from collections.abc import Callable
from itertools import permutations

import numpy as np
import slicer

from FocusPoseLib.estimation.known_poses import true_poses
from FocusPoseLib.estimation.result import Result
from FocusPoseLib.evaluation.comparison import errors_against, mean_pose_errors
from FocusPoseLib.geometry.lines import chord, crossing
from FocusPoseLib.geometry.views import Pair
from FocusPoseLib.resources import SAMPLE_EXAM, SAMPLE_TRUTH
from FocusPoseLib.scene.handles import localPoints
from FocusPoseLib.scene.logic import ExamLogic


def sampleError(result: Result) -> np.ndarray:
    """Degrees and millimetres, as the mean over the views."""
    return np.mean(list(errors_against(result, json.loads(SAMPLE_TRUTH.read_text())).values()), axis=0)


def trueLines(result: Result) -> dict[Pair, np.ndarray]:
    """The sample's, in the files' pixels, a little short of the sector's edges."""
    poses, lines = true_poses(result, json.loads(SAMPLE_TRUTH.read_text())), {}
    for view, other in permutations(result.views, 2):
        record = result.views[view]
        if (ends := chord(crossing(poses[view], poses[other]), record.outline)) is not None:
            lines[view, other] = record.grid.to_pixels(0.85 * ends + 0.15 * ends[::-1])
    return lines


def mostUsefulLine(result: Result) -> Pair:
    """The automatic line which, put on the truth, takes most off the rotation error."""
    lines = {pair: line for pair, line in trueLines(result).items() if result.placement.line(pair).points is not None}
    return min(lines, key=lambda pair: sampleError(result.with_line(pair, lines[pair]))[0])


def shownIjkToRas(logic: ExamLogic, view: str) -> np.ndarray:
    volume = logic.session.requireEditor().display.planes[view].volume
    ijkToImage = slicer.util.vtkMatrixFromArray(np.eye(4))
    volume.GetIJKToRASMatrix(ijkToImage)
    imageToRas = slicer.util.arrayFromTransformMatrix(volume.GetParentTransformNode(), toWorld=True)
    return imageToRas @ slicer.util.arrayFromVTKMatrix(ijkToImage)


def checkSample(test: unittest.TestCase, logic: ExamLogic, say: Callable[[str], None]) -> None:
    def checkScene() -> None:
        for view in logic.result.views:
            np.testing.assert_allclose(shownIjkToRas(logic, view), logic.result.placement.ijk_to_ras(view), atol=1e-6)

    say("Placing the sample")
    logic.session.leave()  # refuses to close over corrections that are not saved
    logic.openExam()
    automatic = logic.apply()
    test.assertEqual(set(automatic.views), {file.stem for file in SAMPLE_EXAM.glob("*.dcm")})
    checkScene()
    guess = np.mean(list(mean_pose_errors(automatic, json.loads(SAMPLE_TRUTH.read_text())).values()), axis=0)
    test.assertTrue((sampleError(automatic) < guess).all(), "The poses must be nearer the truth than the mean pose is")

    say("Moving a line onto the truth")
    pair, editor = mostUsefulLine(automatic), logic.session.requireEditor()
    points = editor.display.planes[pair[0]].toLocal(trueLines(automatic)[pair])
    markup = editor.display.lines[pair[0]].handles[pair].node
    with slicer.util.NodeModify(markup):
        slicer.util.updateMarkupsControlPointsFromArray(markup, points)
    test.assertTrue(logic.result.placement.line(pair).set_by_user)
    test.assertLess(sampleError(logic.result)[0], sampleError(automatic)[0])
    checkScene()

    say("Widening a border")
    editor.goTo("A4C", "ed")
    shown = editor.overlays.marks
    editor.setOverlays(marks=True, border="lv")
    before, marks = logic.result, editor.display.marks["A4C"]
    points = localPoints(marks.border.node)
    with slicer.util.NodeModify(marks.border.node):
        slicer.util.updateMarkupsControlPointsFromArray(marks.border.node, points + 0.1 * (points - points.mean(0)))
    test.assertEqual(len(logic.result.edits.border_points["A4C", "ed", "lv"]), len(points))
    test.assertGreater(logic.result.intervals["edv_ml"].value, before.intervals["edv_ml"].value)
    checkScene()

    say("Moving the apex towards the probe")
    before, grid = logic.result, logic.result.views["A2C"].grid
    logic.setLandmarks("A2C", "ed", {"apex": grid.to_pixels(grid.to_mm(logic.landmarks("A2C")["apex"]) - (0, 6))})
    test.assertGreater(logic.result.intervals["long_axis_mm"].value, before.intervals["long_axis_mm"].value)
    checkScene()
    editor.setOverlays(marks=shown)

    say("Undoing all three")
    for _ in range(3):
        logic.undo()
    test.assertFalse(logic.result.edits)
    np.testing.assert_allclose(sampleError(logic.result), sampleError(automatic))
    checkScene()
    say("Passed")
