from dataclasses import replace

import numpy as np
from slicer_app.mistracing import mistraced
from storage.colours import pixels_of

from FocusPoseLib.geometry.pose import turn
from FocusPoseLib.geometry.views import VIEW_COLOURS
from FocusPoseLib.storage.readouts import line_text
from FocusPoseLib.storage.strips import TICK_PX, marked_strips, turn_dial

PAIR = ("A4C", "A2C")


def test_the_strips_ticks_part_when_a_tracing_is_off(sample):
    def gaps(result):
        strip = marked_strips(result, PAIR)[0]
        rows = len(strip) // 2 - 5, len(strip) // 2 + 5
        ticks = [
            np.flatnonzero(pixels_of(strip[row], VIEW_COLOURS[view])) for row, view in zip(rows, PAIR, strict=True)
        ]
        return abs(ticks[0][-1] - ticks[1][-1])  # at the mitral valve

    record = sample.views["A2C"]
    lower = replace(record, contours={"ed": np.roll(record.contours["ed"], 30, axis=0)})
    at_the_same_poses = replace(sample, views=sample.views | {"A2C": lower}, saved=sample.reported_at_rest)
    assert gaps(sample) < 15 and gaps(at_the_same_poses) > 25


def test_a_strip_has_its_own_landmarks_and_those_of_the_other_view_that_lie_in_it(sample):
    apex = replace(
        sample.views["A2C"].landmarks["ed"]["apex"], point=sample.placement.crossing(PAIR[::-1]).mean(axis=0)
    )
    aside = replace(apex, point=np.add(apex.point, (40, 40)))
    record = replace(sample.views["A2C"], landmarks={"ed": {"apex": apex, "mitral_right": aside}})
    strip = marked_strips(replace(sample, views=sample.views | {"A2C": record}, saved=sample.reported_at_rest), PAIR)[0]
    beside_the_ticks = np.delete(strip, np.s_[len(strip) // 2 - TICK_PX : len(strip) // 2 + TICK_PX], axis=0)
    assert pixels_of(beside_the_ticks, VIEW_COLOURS["A4C"]).sum() > 20  # the mitral hinges
    rings = pixels_of(strip[: len(strip) // 2], VIEW_COLOURS["A2C"])  # the second view's ticks point down
    assert rings.any() and np.ptp(np.nonzero(rings)[1]) < 15  # not the one that is aside


def test_the_dial_shows_a_turn_about_the_long_axis(sample):
    def direction(result):
        dots = np.argwhere(pixels_of(turn_dial(result, ("A2C", "PSAX")), VIEW_COLOURS["A2C"]))
        return np.linalg.eigh(np.cov(dots.T))[1][:, -1]

    line = sample.placement.line(("PSAX", "A2C")).points
    turned = line.mean(axis=0) + (line - line.mean(axis=0)) @ turn((0, 0, 1), 30)[:2, :2]
    assert abs(direction(sample) @ direction(sample.with_line(("PSAX", "A2C"), turned))) < np.cos(np.radians(10))


def test_a_line_on_an_unsure_pose_gives_no_distance(sample):
    line = sample.placement.line(PAIR).points
    assert line_text(sample.with_line(PAIR, line), PAIR).endswith(" mm")
    assert line_text(mistraced(sample, "A2C").with_line(PAIR, line), PAIR) == "corrected, unsure"
