"""Times the Slicer logic, rendering aside: `PYTHONPATH=.:Testing python -m slicer_app.benchmark`."""

import time

import numpy as np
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


def time_slicer(result):
    """Median milliseconds of processor time, by task. Makes a scene of its own, so run it outside Slicer."""
    host = Host()
    logic = ExamLogic()
    session = logic.session
    session.postponed.wake = lambda: None  # as under the panel, the volume curve waits for a pause
    times = {}
    times["Load a result into the scene"] = _median_ms(
        lambda _: session.accept(result.with_reviewed(False)), REPEATS, lambda _: session.close()
    )
    editor = session.editor
    pair = next(pair for pair in result.placement.pairs_by_doubt if result.placement.line(pair).points is not None)
    markup = editor.display.lines[pair[0]].handles[pair].node
    x, y, _ = markup.GetNthControlPointPosition(1)

    def grab(index):
        markup.InvokeEvent(markup.PointStartInteractionEvent)
        move(index)

    def move(index):
        markup.SetNthControlPointPosition(1, x + 0.25 * (index + 1), y + 0.25 * (index + 1), 0)

    def release(_):
        markup.InvokeEvent(markup.PointEndInteractionEvent)

    grab(MOVES)
    times["Moved handle to updated scene"] = _median_ms(move, MOVES)
    times["Released handle to new measurements"] = _median_ms(release, REPEATS, grab)

    nodes, cavity = editor.showContours("A4C", "ed"), result.views["A4C"].contours["ed"] == Contour.LV
    times["Contour edit to new volumes"] = _median_ms(
        lambda _: logic.measurements(),
        REPEATS,
        lambda index: paint(host, *nodes, "LV", ndimage.binary_dilation(cavity, iterations=index + 1)),
    )
    times["Volume curve, after a pause"] = _median_ms(lambda _: session.postponed.run(), 1)

    editor.setOverlays(contours=False)
    for label in (*result.views, "3D"):
        host.view(label)
    grab(MOVES)
    times["Moved handle, with six views' displayable managers"] = _median_ms(move, MOVES)
    session.close()
    return times


if __name__ == "__main__":
    from FocusPoseLib import SAMPLE_EXAM, analyse

    for task, milliseconds in time_slicer(analyse(SAMPLE_EXAM)).items():
        print(f"{task:<52}{milliseconds:7.1f} ms")
