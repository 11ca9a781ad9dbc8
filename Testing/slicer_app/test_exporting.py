import numpy as np
import pydicom
import pytest
import slicer

from FocusPoseLib.errors import InputError
from FocusPoseLib.exports.kinds import EXPORTS
from FocusPoseLib.resources import SAMPLE_EXAM
from FocusPoseLib.storage.folder import MESHES


def tick_only(user, *kinds):
    user.openTab("Save")
    for name, box in user.panel.saveTab.exports.kinds.items():
        if box.checked != (name in kinds):
            user.press(EXPORTS[name].label)


def test_the_default_exports_carry_no_identity_load_in_place_and_overwrite_nothing(opened, tmp_path):
    opened.openTab("Save")
    opened.press("Export...", tmp_path)
    assert opened.message.startswith("Exported") and not list(tmp_path.rglob("*.dcm"))
    opened.session.postponed.run()
    loaded = opened.host.logics["Models"].AddModel(str(tmp_path / "meshes" / "rv_00.vtu"))
    shown = slicer.util.arrayFromModelPoints(opened.display.chambers.each["rv"].model)
    np.testing.assert_allclose(slicer.util.arrayFromModelPoints(loaded), shown, atol=1e-3)
    tick_only(opened, "tables")
    opened.press("Export...", tmp_path)
    assert "already" in opened.message


def test_dicom_is_written_on_request_and_the_request_ends_with_the_exam(opened, sample, tmp_path):
    tick_only(opened, "dicom-sr")
    opened.desktop.versions["highdicom"] = None
    opened.press("Export...", False)
    assert "Nothing was installed" in opened.message and not opened.desktop.pipCalls
    opened.press("Export...", True, SAMPLE_EXAM, tmp_path)
    assert any(line.startswith("highdicom") for line in opened.desktop.pipCalls[0])
    [written] = tmp_path.rglob("*.dcm")
    assert pydicom.dcmread(written).StudyInstanceUID == pydicom.dcmread(SAMPLE_EXAM / "A4C.dcm").StudyInstanceUID
    opened.session.close()
    opened.session.accept(sample)
    assert not opened.panel.saveTab.exports.kinds["dicom-sr"].checked


def test_exported_meshes_load_where_the_model_is_and_are_never_overwritten(opened, tmp_path):
    opened.logic.exportMeshes(tmp_path)
    assert {path.name for path in tmp_path.iterdir()} == set(MESHES)
    loaded = opened.host.logics["Models"].AddModel(str(tmp_path / "LV_inner_ed.ply"))
    shown = slicer.util.arrayFromModelPoints(opened.display.chambers.each["lv"].model)
    np.testing.assert_allclose(slicer.util.arrayFromModelPoints(loaded), shown, atol=1e-3)
    with pytest.raises(InputError, match="already holds"):
        opened.logic.exportMeshes(tmp_path)
