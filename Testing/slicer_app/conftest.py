import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from FocusPoseLib.cohort.summary import write_summary
from FocusPoseLib.storage.folder import save_result
from slicer_app import strict_qt
from slicer_app.desktop_stand_in import Desktop
from slicer_app.user import User

ROOT = Path(__file__).parents[2]
# Slicer logs this for every oblique slice in a scene that it reads.
HARMLESS = "invalid orientation preset name: Reformat"


@pytest.fixture(scope="session")
def desktop():
    desktop = Desktop(ROOT / "FocusPose" / "FocusPose.py")
    yield desktop
    desktop.getModuleWidget("FocusPose").cleanup()


@pytest.fixture
def user(desktop, capfd, caplog):
    """In an empty scene. VTK and Qt print errors in callbacks and go on, so any that were printed fail the test."""
    user = User(desktop)
    yield user
    desktop.answers.clear()
    desktop.questions.clear()
    desktop.versions.clear()
    desktop.pipCalls.clear()
    user.scene.Clear(0)
    desktop.host.closeViews()
    failures, strict_qt.slot_errors[:] = list(strict_qt.slot_errors), []
    printed = [line for line in capfd.readouterr().err.splitlines() if HARMLESS not in line]
    assert not [line for line in printed if "ERR|" in line or "Traceback" in line], "\n".join(printed)
    assert not failures and not [record for record in caplog.get_records("call") if record.exc_info]


@pytest.fixture
def opened(user, sample):
    """With the sample's result on show."""
    user.session.accept(sample)
    return user


@pytest.fixture(scope="session")
def finished(sample, tmp_path_factory):
    output = tmp_path_factory.mktemp("output")
    for name, second in (("a", "A2C"), ("b", "PLAX"), ("c", "PSAX")):
        views = {view: sample.views[view] for view in ("A4C", "A2C", second)}
        save_result(replace(sample, name=name, views=views), output / name)
    write_summary(output)
    return output


@pytest.fixture
def output(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "output")
