from dataclasses import replace

import numpy as np

from slicer_app.anatomy import Anatomy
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
