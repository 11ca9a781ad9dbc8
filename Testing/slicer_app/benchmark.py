"""Times the Slicer logic and views: `PYTHONPATH=.:Testing python -m slicer_app.benchmark`."""

import time

import numpy as np
import slicer
from scipy import ndimage

from FocusPoseLib.anatomy.labels import Contour
from FocusPoseLib.scene.logic import ExamLogic
from slicer_app.host import Host
from slicer_app.user import paint

MOVES = 40
REPEATS = 5


def _median_ms(work, count, before=lambda index: None):
    times = []
    for index in range(count):
        before(index)
        start = time.process_time()
        work(index)
        times.append(1000 * (time.process_time() - start))
    return float(np.median(times))


class Drag:
    """Of a markup's second point, by the real mouse in its view."""

    def __init__(self, view, markup):
        self._view = view
        world = [*markup.GetNthControlPointPositionWorld(1), 1]
        self._start = np.linalg.solve(slicer.util.arrayFromVTKMatrix(view.node.GetXYToRAS()), world)[:2]
        view.press(self._start)

    def move(self, index):
        self._view.moveTo(self._start + 3 + index % 10)


def _time_drag(what, views, view, markup):
    def move_and_render(index):
        drag.move(index)
        for each in views:
            each.window.Render()

    def grab(index):
        nonlocal drag
        drag = Drag(view, markup)
        drag.move(index)

    for each in views:
        each.picture()
    drag = Drag(view, markup)
    times = {
        f"Dragged {what}, with all views ready to redraw": _median_ms(drag.move, MOVES),
        f"Dragged {what}, with all views also rendered": _median_ms(move_and_render, MOVES),
    }
    view.release()
    return times | {f"Released {what} to new figures": _median_ms(lambda _: view.release(), REPEATS, grab)}


def time_slicer(result):
    """Median milliseconds of processor time, by task. Makes a scene of its own, so run it outside Slicer."""
    host = Host()
    logic = ExamLogic()
    session = logic.session
    session.postponed.wake = lambda: None  # as under the panel, the rest of the beat waits for a pause
    times = {}
    times["Load a result into the scene"] = _median_ms(
        lambda _: session.accept(result.with_reviewed(False)), REPEATS, lambda _: session.close()
    )
    editor, views = session.editor, [host.view(label) for label in (*result.views, "3D")]
    editor.setOverlays(calipers=False)
    times |= _time_drag("line", views, host.view("A4C"), editor.display.lines["A4C"].handles["A4C", "PSAX"].node)
    editor.setOverlays(lines=False, marks=True)
    times |= _time_drag("border point", views, host.view("A4C"), editor.display.marks["A4C"].border.node)
    assert logic.result.edits.lines and logic.result.edits.border_points, "The mouse missed a handle"

    nodes, cavity = editor.showContours("A2C", "ed"), result.views["A2C"].contours["ed"] == Contour.LV
    times["Painted stroke to new figures"] = _median_ms(
        lambda _: logic.measurements(),
        REPEATS,
        lambda index: paint(host, *nodes, "LV", ndimage.binary_dilation(cavity, iterations=index + 1)),
    )
    times["The whole beat, after a pause"] = _median_ms(lambda _: session.postponed.run(), 1)
    session.close()
    return times


if __name__ == "__main__":
    from FocusPoseLib import SAMPLE_EXAM, analyse

    for task, milliseconds in time_slicer(analyse(SAMPLE_EXAM)).items():
        print(f"{task:<52}{milliseconds:7.1f} ms" + f"{1000 / milliseconds:5.0f} a second" * ("Dragged" in task))
