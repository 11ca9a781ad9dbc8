"""Run in a process of its own on an unpacked extension: `installed.py MODULES_FOLDER SCRATCH_FOLDER`.

As in a stock Slicer, the networks' packages cannot be imported here; only the worker process has them.
"""

import sys
from pathlib import Path

LACKING = ("torch", "monai", "cv2", "filelock", "safetensors", "tqdm", "av")


class StockSlicer:
    @staticmethod
    def find_spec(name, path, target=None):
        if name in LACKING:
            raise ModuleNotFoundError(name)


def main(modules, scratch):
    sys.meta_path.insert(0, StockSlicer)
    sys.path[:1] = [str(modules), str(Path(__file__).parents[1])]
    from slicer_app import strict_qt
    from slicer_app.desktop_stand_in import Desktop
    from slicer_app.user import User, paint

    desktop = Desktop(modules / "FocusPose.py")
    assert Path(sys.modules["FocusPoseLib"].__file__).is_relative_to(modules)
    assert not {"scipy", "SimpleITK", "pydicom"} & set(sys.modules), "Loading the module must not slow Slicer's start"
    assert desktop.host.layoutLogic.GetLayoutNode().IsLayoutDescription(desktop.module.desktop.layout.EXAM_LAYOUT)

    desktop.module.FocusPoseTest().runTest()
    logic, lines, poses = (
        getattr(desktop.module, f"{name}Logic")() for name in ("FocusPose", "LineExtraction", "PoseSolver")
    )
    pair = poses.pairsByDoubt()[0]
    assert lines.extractLine(lines.heatmap(pair)).shape == (2, 2)
    assert len(poses.solve()) == 5 and len(poses.errorBounds()) == 4 and poses.verdict() != "not placed"
    lines.switchOff(pair)
    assert lines.lines()[pair].switched_off
    lines.reset(pair)
    before, wall = logic.measurements()["edv_ml"], logic.result.views["A4C"].contours["ed"] == 2
    paint(desktop.host, *logic.session.editor.showContours("A4C", "ed"), "LV", wall)
    assert logic.measurements()["edv_ml"] > before
    logic.saveResult(scratch / "result")
    assert "FocusPose" not in desktop.widgets, "The logic classes need no widget"

    desktop.host.saveScene(scratch / "scene.mrb")
    desktop.host.loadScene(scratch / "scene.mrb")
    assert "FocusPose" in desktop.widgets and logic.result.edits.contours
    logic.openResults(scratch / "result")
    user = User(desktop)
    user.press("Sample")
    user.waitForClips()
    user.press("Place by hand")
    lines.setLine(("A4C", "A2C"), [(230, 60), (250, 250)])
    assert set(poses.solve()) == {"A4C", "A2C"} and not user.message and not strict_qt.slot_errors
    desktop.widgets["FocusPose"].cleanup()
    print("passed")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
