from dataclasses import replace

import numpy as np
import pytest
import slicer

from FocusPoseLib.estimation.result import Result
from FocusPoseLib.geometry.views import view_of
from FocusPoseLib.scene import layout
from FocusPoseLib.scene.nodes import nodesOfClass
from FocusPoseLib.scene.self_test import shownIjkToRas
from slicer_app.arranging import panes

CLIPS = ("A4C", "A4C_2", "A2C", "PLAX", "PLAX_2", "PSAX", "PSAX_2", "PSAX_3", "SX")


def with_clips(sample, clips):
    views = {clip: replace(sample.views[view_of(clip)], file=f"{clip}.dcm") for clip in clips}
    return Result("many", views, {pair: line for pair, line in sample.lines.items() if set(pair) <= set(clips)})


@pytest.fixture(scope="module")
def many(sample):
    return with_clips(sample, CLIPS)


def on_screen(user):
    return [label for label in panes(user.host) if label not in ("3D", "Plot")]


@pytest.mark.parametrize(
    "clips", [("PLAX",), ("A4C", "A4C_2"), ("A4C", "PSAX", "PSAX_2"), ("A4C", "A2C", "PLAX", "SX")]
)
def test_each_clip_has_a_pane_and_no_pane_is_empty(user, sample, clips):
    user.session.accept(with_clips(sample, clips))
    assert set(panes(user.host)) == {*clips, "3D", "Plot"}
    assert all(user.host.view(clip).picture().any() for clip in clips)
    assert not user.panel.otherClips.visible


def test_a_clip_beyond_the_sixth_is_brought_into_view_corrected_played_and_saved(user, many, tmp_path):
    user.session.accept(many)
    assert len(on_screen(user)) == 6 and len(nodesOfClass(user.scene, "vtkMRMLMarkupsLineNode")) < 45
    user.choose(user.panel.otherClips, user.panel.otherClips.itemText(1))
    user.openTab("Exam")
    clips = user.panel.examTab.clips.table
    assert [row[1] for row in user.rows(clips)] == list(CLIPS)
    clips.selectRow(CLIPS.index("PSAX_3"))
    assert "PSAX_3" in on_screen(user) and {*map(view_of, on_screen(user))} >= {"A4C", "PLAX"}
    assert user.display.contours["PSAX_3", "ed"].display.GetVisibility()

    pair = ("PSAX_3", "PLAX_2")
    user.session.editor.drawLine(pair)
    ends = many.placement.line(pair).crossing
    points = 0.8 * ends + 0.2 * ends[::-1] + 6
    user.click(pair[0], *points)
    np.testing.assert_allclose(user.result.edits.lines[pair], points, atol=2)
    user.waitUntil(lambda: "corrected" in str(user.rows(user.panel.linesTab.pairs)))
    user.press("ES")
    record = many.views["PSAX_3"]
    shown = slicer.util.arrayFromVolume(user.display.planes["PSAX_3"].volume)[0]
    np.testing.assert_array_equal(shown, record.loop.image_of(record.systole))

    user.host.saveScene(tmp_path / "many.mrb")
    user.host.loadScene(tmp_path / "many.mrb")
    assert pair in user.result.edits.lines and len(on_screen(user)) == 6
    for clip in CLIPS:
        np.testing.assert_allclose(shownIjkToRas(user.logic, clip), user.result.placement.ijk_to_ras(clip), atol=1e-4)
        assert layout.sliceNode(user.scene, clip).GetSliceVisible() == (clip in on_screen(user))


def test_a_maximised_view_gives_way_only_to_work_in_another(opened):
    node = opened.host.layoutLogic.GetLayoutNode()
    node.AddMaximizedViewNode(layout.sliceNode(opened.scene, "A4C"))
    opened.session.editor.showContours("A4C", "ed")
    assert node.GetNumberOfMaximizedViewNodes() == 1
    opened.session.editor.showContours("PLAX", "ed")
    assert node.GetNumberOfMaximizedViewNodes() == 0
