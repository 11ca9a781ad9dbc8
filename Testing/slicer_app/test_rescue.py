from dataclasses import replace

import numpy as np

from FocusPoseLib.anatomy.labels import Contour
from slicer_app.anatomy import Anatomy, border_pixels
from slicer_app.arranging import panes
from slicer_app.mistracing import mistraced
from slicer_app.rescue import ASTRAY_MM, Rescuer


def test_a_mistraced_view_of_the_sample_is_rescued_in_a_few_clicks(user, sample):
    def before_it_was_mistraced(clip, record):
        labels, landmarks = sample.measurements.section(clip, "ed"), sample.measurements.landmarks(clip, "ed")
        return Anatomy(labels, landmarks, record.image > 0, record.grid.spacing[0], record.frame)

    user.session.accept(mistraced(sample, "SX"))
    rescuer = Rescuer(user, before_it_was_mistraced)
    assert rescuer.gaps()["SX"] > ASTRAY_MM
    assert rescuer.rescue()
    assert rescuer.clicks[:2] == ["Go (SX: click the apex and the mitral hinges)", "SX: click the apex"]
    assert not user.result.placement.misfits
    assert abs(user.result.figures["edv_ml"] / sample.figures["edv_ml"] - 1) < 0.1


def test_a_step_goes_to_its_view_and_frame_and_can_be_left_halfway_or_skipped(user, sample):
    user.session.accept(mistraced(sample, "SX"))
    user.press("ES")
    user.press("Go")
    assert list(panes(user.host)) == ["SX"] and user.display.playback.phase == 0
    assert user.nextStep == "SX: click the apex" and "tip" in user.panel.nextStep.hint.text
    user.press("Not visible")
    hinge = sample.measurements.landmarks("SX", "ed")["mitral_left"]
    user.click("SX", hinge)
    assert user.nextStep == "SX: click the lateral mitral hinge"
    user.host.view("SX").mouse.RightButtonPressEvent()
    user.host.view("SX").mouse.RightButtonReleaseEvent()
    assert "A4C" in panes(user.host) and not user.panel.nextStep.done.visible
    np.testing.assert_allclose([*user.result.edits.landmarks["SX", "ed"].values()], [hinge], atol=2)
    for _ in user.logic.nextSteps():
        user.press("Skip")
    assert user.nextStep == "Nothing is left to do" and not user.panel.nextStep.go.visible


def test_steps_that_are_done_on_the_clip_open_it(user, sample):
    withheld = replace(sample.views["A2C"], withheld="shows the heart in systole")
    user.session.accept(replace(sample, views=sample.views | {"A2C": withheld}))
    user.press("Go")
    assert user.message.startswith("Open the exam's folder")
    user.press("Sample")
    user.waitForClips()
    user.desktop.versions["torch"] = None  # so that no cavity curve is started
    user.press("Go")
    assert user.session.watch.source.name == "A2C.dcm" and list(panes(user.host)) == ["Clip"]


def test_views_that_the_networks_never_saw_are_placed_and_measured_by_clicks(user, sample):
    user.press("Sample")
    user.waitForClips()
    for view in ("PLAX", "PSAX", "SX"):
        user.logic.setOptions(f"{view}.dcm", view="other")
    user.press("Place by hand")
    for view in ("A4C", "A2C"):
        assert user.nextStep == f"{view}: click the apex and the mitral hinges"
        user.press("Go")
        user.click(view, *map(sample.measurements.landmarks(view, "ed").get, ("apex", "mitral_left", "mitral_right")))
    assert user.nextStep == "A4C: click the LV's inner border where the outline is off"
    user.press("Go")
    for view in ("A4C", "A2C"):
        border = border_pixels(sample.views[view].contours["ed"] == Contour.LV, sample.views[view].image > 0)
        for row in np.percentile(border[:, 1], (30, 70)).round():
            user.click(view, *border[border[:, 1] == row][[0, -1]])
    assert user.result.placement.is_placed("A2C") and len(user.handles("A2C")) > 5
    assert abs(user.result.figures["edv_ml"] / sample.figures["edv_ml"] - 1) < 0.25

    user.session.accept(sample)  # as when Apply finishes while clicks are awaited
    assert not user.panel.nextStep.done.visible and len(user.result.edits.redrawn) == 2
