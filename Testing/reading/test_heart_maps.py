from dataclasses import replace

import nrrd
import numpy as np
import pytest
import SimpleITK as sitk
from heart_files import CHAMBERS, TOTAL_SEGMENTATOR, renumbered, write_map

from FocusPoseLib.anatomy.labels import MapLabel
from FocusPoseLib.errors import InputError
from FocusPoseLib.geometry.coordinates import LPS_TO_RAS
from FocusPoseLib.reading import heart_maps
from FocusPoseLib.reading.heart_labels import label_named
from FocusPoseLib.reading.heart_maps import read_heart_map
from FocusPoseLib.reading.own_heart import read_heart

NAMES = {
    1: "left ventricle of heart",
    2: "myocardium",
    3: "RV",
    4: "Left Atrium",
    5: "right_atrium",
    6: "Aorta",
    7: "PA",
}


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    return read_heart_map(write_map(CHAMBERS, tmp_path_factory.mktemp("map") / "heart.nii.gz"))


def write_segmentation(path, layers, segments):
    to_lps = LPS_TO_RAS @ CHAMBERS.ijk_to_ras
    header = {
        "space": "left-posterior-superior",
        "kinds": ["list", "domain", "domain", "domain"],
        "space directions": np.vstack([np.full(3, np.nan), to_lps[:3, :3].T]),
        "space origin": to_lps[:3, 3],
    }
    for number, tags in enumerate(segments):
        header |= {f"Segment{number}_{key}": value for key, value in tags.items()}
    nrrd.write(str(path), np.stack([layer.T for layer in layers]).astype(np.uint8), header, compression_level=1)
    return path


def assert_same(found, clean):
    assert np.array_equal(found.labels, clean.labels) and found.ijk_to_ras == pytest.approx(clean.ijk_to_ras, abs=1e-3)


@pytest.mark.parametrize(
    "numbers", [TOTAL_SEGMENTATOR, {1: 46, 2: 44, 3: 48, 4: 45, 5: 47, 6: 7, 7: 49}], ids=["chambers", "version 1"]
)
def test_total_segmentators_numbers_are_told_from_ours(numbers, clean, tmp_path):
    theirs = renumbered(CHAMBERS, numbers)
    assert_same(read_heart_map(write_map(replace(theirs, labels=theirs.labels * 1.0), tmp_path / "ts.nii")), clean)


def test_a_folder_of_masks_is_read_by_their_names(clean, tmp_path):
    names = "heart_ventricle_left heart_myocardium heart_ventricle_right heart_atrium_left heart_atrium_right aorta"
    for label, name in enumerate([*names.split(), "pulmonary_artery"], 1):
        write_map(renumbered(CHAMBERS, {label: 1}), tmp_path / f"{name}.nii.gz")
    (tmp_path / "liver.nii.gz").write_text("never opened")
    assert_same(read_heart_map(tmp_path), clean)
    (tmp_path / "heart_atrium_left.nii.gz").unlink()
    with pytest.raises(InputError, match=r"has no left atrium\. .*heartchambers_highres"):
        read_heart_map(tmp_path)


def test_a_segmentation_is_read_by_name_and_blood_wins_where_layers_overlap(clean, tmp_path):
    shuffled = renumbered(CHAMBERS, {label: 10 - label for label in NAMES if label != 2}).labels
    segments = [{"Name": name, "Layer": 0, "LabelValue": 10 - label} for label, name in NAMES.items() if label != 2]
    segments += [{"Name": "LV epicardium", "Layer": 1, "LabelValue": 9}, {"Name": "Rib", "Layer": 2, "LabelValue": 1}]
    layers = [shuffled, 9 * np.isin(CHAMBERS.labels, (1, 2)), np.ones_like(shuffled)]
    assert_same(read_heart_map(write_segmentation(tmp_path / "a.seg.nrrd", layers, segments)), clean)
    with pytest.raises(InputError, match=r"has no left ventricle\. Name a segment so; they are now RV, Left Atrium"):
        read_heart_map(write_segmentation(tmp_path / "b.seg.nrrd", layers, segments[1:]))


def test_an_old_segmentation_has_a_layer_for_each_segment(clean, tmp_path):
    layers, segments = [CHAMBERS.labels == label for label in NAMES], [{"Name": name} for name in NAMES.values()]
    assert_same(read_heart_map(write_segmentation(tmp_path / "a.seg.nrrd", layers, segments)), clean)


def test_segments_that_slicer_only_numbered_are_read_by_number(clean, tmp_path):
    segments = [{"Name": f"Segment_{label}", "Layer": 0, "LabelValue": label} for label in NAMES]
    assert_same(read_heart_map(write_segmentation(tmp_path / "a.seg.nrrd", [CHAMBERS.labels], segments)), clean)


@pytest.mark.parametrize(
    ("name", "label"),
    [
        *((name, MapLabel.LV) for name in ("LV", "lv cavity", "LeftVentricle", "Left ventricular blood pool")),
        *((name, MapLabel.LV_WALL) for name in ("LV wall", "LV myo", "Myocardium of left ventricle")),
        *(
            (name, None)
            for name in ("RV myocardium", "left atrial appendage", "descending aorta", "heart", "LV ES", "")
        ),
    ],
)
def test_a_name_means_one_part_or_none(name, label):
    assert label_named(name) == label


def test_thick_slices_in_another_order_give_the_same_chambers(clean, tmp_path):
    image = sitk.ReadImage(write_map(CHAMBERS, tmp_path / "fine.nrrd"))
    sitk.WriteImage(sitk.PermuteAxes(image[:, ::-1, ::5], (2, 0, 1)), tmp_path / "thick.mha")
    thick = read_heart_map(tmp_path / "thick.mha")
    for label in (MapLabel.LV, MapLabel.LA):
        found, true = (each.points(each.labels == label) for each in (thick, clean))
        assert len(found) == pytest.approx(len(true), rel=0.04)
        assert found.mean(axis=0) == pytest.approx(true.mean(axis=0), abs=0.7)


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        (renumbered(CHAMBERS, {1: 1, 2: 2, 3: 3}), "has no left atrium or right atrium. Ours are 1 LV"),
        (renumbered(CHAMBERS, {1: 1, 3: 2, 4: 3, 5: 4, 2: 5}), "neither our label numbers"),
        (replace(CHAMBERS, labels=CHAMBERS.labels.astype(np.int16) * 90 - 1000), "neither our label numbers"),
        (replace(CHAMBERS, labels=CHAMBERS.labels * 0), "has no left ventricle or"),
        (replace(CHAMBERS, labels=CHAMBERS.labels[80:81]), "not one 3D label map"),
        (replace(CHAMBERS, ijk_to_ras=np.diag([0.1, 0.1, 0.1, 1]) @ CHAMBERS.ijk_to_ras), "check its voxel size"),
        (replace(CHAMBERS, labels=CHAMBERS.labels[::-1]), "mirrored"),
        (renumbered(replace(CHAMBERS, labels=CHAMBERS.labels[::-1]), {n: n for n in range(1, 6)}), "mirrored"),
        (renumbered(CHAMBERS, {1: 1, 2: 2, 3: 3, 4: 5, 5: 4}), "does not reach the"),
    ],
)
def test_what_is_no_heart_is_refused_with_the_cause(wrong, message, tmp_path):
    with pytest.raises(InputError, match=message):
        read_heart(write_map(wrong, tmp_path / "heart.nrrd"))


def test_a_file_that_is_missing_cut_short_or_too_large_is_refused(tmp_path, monkeypatch):
    path = tmp_path / "heart.nii.gz"
    with pytest.raises(InputError, match="does not exist"):
        read_heart_map(path)
    path.write_bytes(write_map(CHAMBERS, path).read_bytes()[:20_000])
    with pytest.raises(InputError, match=r"cannot be read|cut short"):
        read_heart_map(path)
    monkeypatch.setattr(heart_maps, "MAX_BYTES", 10**6)
    with pytest.raises(InputError, match="crop it to the heart"):
        read_heart_map(path)
