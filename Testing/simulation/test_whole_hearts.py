import subprocess
import sys

import numpy as np
import pytest
from heart_files import write_map

from FocusPoseLib.anatomy.beats import SYSTOLE_PHASE
from FocusPoseLib.anatomy.heart import Field, LabelMap
from FocusPoseLib.anatomy.labels import Contour
from FocusPoseLib.errors import InputError
from FocusPoseLib.geometry.pose import turn
from FocusPoseLib.simulation import acdc
from FocusPoseLib.simulation.cohort import Cohort, packed_file
from FocusPoseLib.simulation.patient import Disease, MeasuredPatient, Patient
from FocusPoseLib.simulation.tissue import contours
from FocusPoseLib.simulation.truth import true_volumes
from FocusPoseLib.simulation.ventricle_fit import fit_ventricles

TO_SCANNER = np.eye(4)
TO_SCANNER[:3] = np.column_stack([1.5 * turn((1, 2, 3), 70), (30, -200, 5)])


def ventricles_of(radius, wall, length, rv_reach):
    """Half ellipsoids with a flat base, lying obliquely in a scanner's frame."""
    z, y, x = np.mgrid[-105:9:1.5, -60:60:1.5, -90:60:1.5]
    below = z - (length - 90)

    def within(across, along, shift=0.0):
        return (below < 0) & (((x + shift) ** 2 + y**2) / across**2 + (below / along) ** 2 < 1)

    outer = within(radius + wall, length + 6)
    labels = np.select([within(radius, length), outer, within(36, length - 8, rv_reach - 36)], [1, 2, 3])
    return LabelMap(labels.astype(np.uint8), TO_SCANNER)


DIASTOLE, SYSTOLE = ventricles_of(26, 15, 90, 72), ventricles_of(15, 22, 78, 60)


def millilitres(label_map):
    return (label_map.labels == 1).sum() * 1.5**3 / 1000


@pytest.fixture(scope="module")
def donor(cohort):
    return cohort.hearts["shape model"]


@pytest.fixture(scope="module")
def data(tmp_path_factory, donor):
    folder = tmp_path_factory.mktemp("data")
    write_map(donor.source, folder / "hearts/test/donor.nii.gz")
    write_map(DIASTOLE, folder / "hearts/acdc/acdc_007_ED.nii.gz")
    write_map(SYSTOLE, folder / "hearts/acdc/acdc_007_ES.nii.gz")
    (folder / "hearts/acdc/index.csv").write_text("patient,split\n007,test\n008,train\n")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(folder / "cache"))
        yield folder


@pytest.fixture(scope="module")
def built(data):
    return Cohort.of_split(data, "test")


@pytest.fixture(scope="module")
def patient(built):
    return built.patient("acdc_007", np.random.default_rng(0))


def test_the_whole_heart_has_the_volumes_of_the_ventricles(patient):
    volumes = true_volumes(patient)
    assert volumes["edv_ml"] == pytest.approx(millilitres(DIASTOLE), rel=0.04)
    assert volumes["esv_ml"] == pytest.approx(millilitres(SYSTOLE), rel=0.08)


@pytest.mark.parametrize(("phase", "radius", "wall", "length"), [(0, 26, 15, 90), (SYSTOLE_PHASE, 15, 22, 78)])
def test_a_thick_wall_and_its_thickening_come_through(patient, phase, radius, wall, length):
    across = np.mgrid[-60:60, -60:60, :1].reshape(3, -1).T + patient.long_axis(phase)[1] * (0, 0, 1) - (0, 0, 30)
    labels = contours(patient.sample(across, phase).fields)
    inner, outer = np.sqrt(np.cumsum([(labels == label).sum() for label in (Contour.LV, Contour.LV_WALL)]) / np.pi)
    assert inner == pytest.approx(radius * np.sqrt(1 - (30 / length) ** 2), abs=1.5)
    assert outer == pytest.approx((radius + wall) * np.sqrt(1 - (30 / (length + 6)) ** 2), abs=1.5)


def test_the_base_descends_and_nothing_folds(patient):
    assert (patient.long_axis(0) - patient.long_axis(SYSTOLE_PHASE))[1, 2] == pytest.approx(14, abs=3)
    for phase in (0, 0.15, SYSTOLE_PHASE):
        sample = patient.sample(np.moveaxis(np.mgrid[-90:60:4, -80:60:4, -60:110:4], 0, -1), phase)
        stretch = np.linalg.det(np.stack(np.gradient(sample.material, 4, axis=(0, 1, 2)), axis=-1))
        assert stretch[sample.fields[Field.HULL] < 0].min() > 0.2
        assert set(np.unique(contours(sample.fields))) == set(Contour)


def test_only_training_varies_real_ventricles(built):
    def lengths(cohort):
        return {cohort.patient("acdc_007", np.random.default_rng(seed)).landmarks.lv_length for seed in range(3)}

    assert len(lengths(built)) == 1
    assert len(lengths(Cohort(built.hearts, None, built.ventricles, training=True))) == 3


def test_a_hyperdynamic_cavity_nearly_closes(donor):
    rng = np.random.default_rng(0)
    volumes = [true_volumes(Patient(donor, Disease().hyperdynamic(rng), rng)) for _ in range(3)]
    assert max(figures["esv_ml"] / figures["mass_g"] for figures in volumes) < 0.3
    assert min(figures["esv_ml"] for figures in volumes) < 20
    assert min(figures["ef_percent"] for figures in volumes) > 70


@pytest.mark.parametrize("seed", range(4))
def test_located_points_are_made_of_the_tissue_asked_for(seed, built, donor, cohort):
    rng, ventricles = np.random.default_rng(seed), built.ventricles["acdc_007"]
    disease, phase = Disease.random(rng), rng.random()
    material = np.stack([donor.apex, donor.mitral.centre, donor.aortic.centre, donor.tricuspid.centre])
    for patient in (
        Patient(donor, disease, rng, cohort.modes),
        MeasuredPatient(donor, ventricles, rng, disease.on_top_of(ventricles, rng), cohort.modes),
    ):
        assert patient.sample(patient.locate(material, phase), phase).material == pytest.approx(material, abs=0.1)


def test_built_hearts_are_reused_until_their_files_change(built, data):
    heart = built.hearts["acdc_007"]
    (cached,) = acdc.cache_folder().iterdir()
    written = cached.stat().st_mtime_ns
    acdc.acdc_ventricles(data, "acdc_007", heart)
    assert [path.stat().st_mtime_ns for path in acdc.cache_folder().iterdir()] == [written]
    write_map(DIASTOLE, data / "hearts/acdc/acdc_007_ES.nii.gz")
    assert acdc.acdc_ventricles(data, "acdc_007", heart).ejection_fraction == 0


def test_packed_hearts_render_without_simpleitk_and_can_leave_out_acdc(built, patient, tmp_path):
    built.pack(packed_file(tmp_path, "test"))
    script = """
import sys, pathlib, numpy
sys.modules["SimpleITK"] = None
from FocusPoseLib.simulation.cohort import Cohort
exam = Cohort.of_split(pathlib.Path(sys.argv[1]), "test").exam(numpy.random.default_rng(0), ["A4C"], heart="acdc_007")
exam.views["A4C"].beams(0.2)
print(exam.patient.landmarks.lv_length)
"""
    printed = subprocess.run([sys.executable, "-c", script, tmp_path], check=True, capture_output=True).stdout
    assert float(printed) == pytest.approx(patient.landmarks.lv_length)
    assert list(Cohort.of_split(tmp_path, "test", non_commercial=False).hearts) == ["donor"]


def test_a_patient_in_two_splits_is_refused(tmp_path):
    (tmp_path / "hearts/acdc").mkdir(parents=True)
    (tmp_path / "hearts/acdc/index.csv").write_text("patient,split\n007,test\n7,train\n")
    with pytest.raises(InputError, match="007 needs one split"):
        acdc.acdc_patients(tmp_path, "train")


def test_ventricles_without_an_rv_are_refused(donor):
    with pytest.raises(InputError, match="labels 1, 2 and 3"):
        fit_ventricles(donor, LabelMap(DIASTOLE.labels % 3, TO_SCANNER), SYSTOLE)
