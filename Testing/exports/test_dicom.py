"""Read back with pydicom alone, by the standard's attributes."""

import shutil
from dataclasses import replace

import numpy as np
import pydicom
import pytest
from PIL import Image
from pydicom import uid
from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code

from FocusPoseLib import SAMPLE_EXAM, FileOptions, InputError, Options, analyse, export_result
from FocusPoseLib.anatomy.labels import Contour
from FocusPoseLib.anatomy.segments import SEGMENT_NAMES
from FocusPoseLib.estimation.figures import FIGURES
from FocusPoseLib.exports.dicom_codes import CODED_FIGURES, segment_site
from FocusPoseLib.reading.digests import content_digest

DICOM = ("dicom-sr", "dicom-seg")
NAME = "Müller^Åsa"


def copy_of_sample(folder, **tags):
    """Under other file names, which must not matter."""
    folder.mkdir(parents=True)
    for number, path in enumerate(sorted(SAMPLE_EXAM.glob("*.dcm"))):
        file = pydicom.dcmread(path)
        with pydicom.config.disable_value_validation():
            for keyword, value in tags.items():
                setattr(file, keyword, value)
            file.save_as(folder / f"IM{number}")
    return folder


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    tags = {"SpecificCharacterSet": "ISO_IR 100", "PatientName": NAME, "AccessionNumber": "A17"}
    malformed = {"PatientSex": "UNKNOWN", "StudyTime": "12:30"}
    return copy_of_sample(tmp_path_factory.mktemp("study") / "study", **tags, **malformed)


@pytest.fixture(scope="module")
def exported(sample, study, tmp_path_factory):
    folder = tmp_path_factory.mktemp("exported")
    result = sample.with_body(180, 80).with_rejection("thin wall", "mass_g")
    assert not export_result(result, folder, DICOM, study).skipped
    return folder / "dicom"


def code(sequence):
    return Code(sequence[0].CodeValue, sequence[0].CodingSchemeDesignator, sequence[0].CodeMeaning)


def children(item, concept=None, kind=None):
    return [
        child
        for child in item.get("ContentSequence", [])
        if (concept is None or code(child.ConceptNameCodeSequence) == concept) and kind in (None, child.ValueType)
    ]


def groups(report):
    [measurements] = children(report, codes.DCM.ImagingMeasurements)
    return {children(group, codes.DCM.TrackingIdentifier)[0].TextValue: group for group in children(measurements)}


def figures(report):
    numbers = (item for group in groups(report).values() for item in children(group, kind="NUM"))
    return {name.TextValue: item for item in numbers for name in children(item, codes.DCM.TrackingIdentifier)}


def number(item):
    return float(item.MeasuredValueSequence[0].NumericValue)


def test_the_report_holds_each_standing_figure_with_its_code_unit_and_interval(sample, exported):
    report = pydicom.dcmread(exported / "report.dcm")
    found = figures(report)
    expected = {
        name: value
        for name, value in sample.with_body(180, 80).figures.items()
        if value is not None and name in CODED_FIGURES
    }
    del expected["mass_g"], expected["mass_index_g_m2"]
    assert code(found["edv_index_ml_m2"].MeasuredValueSequence[0].MeasurementUnitsCodeSequence).value == "ml/m2"
    assert {name: number(item) for name, item in found.items()} == pytest.approx(expected, abs=0.006)
    for name, concept, unit in (
        ("edv_ml", "18026-5", "ml"),
        ("ef_percent", "18043-0", "%"),
        ("lvidd_mm", "80007-8", "mm"),
    ):
        assert code(found[name].ConceptNameCodeSequence)[:2] == (concept, "LN")
        assert code(found[name].MeasuredValueSequence[0].MeasurementUnitsCodeSequence)[:2] == (unit, "UCUM")
    below, above = map(number, children(found["edv_ml"], kind="NUM"))
    edv = sample.intervals["edv_ml"]
    assert (edv.value - below, edv.value + above) == pytest.approx((edv.low, edv.high), abs=0.01)
    [method] = children(groups(report)["Simpson's"], codes.SCT.MeasurementMethod)
    assert code(method.ConceptCodeSequence) == codes.DCM.MethodOfDisksBiplane
    assert (report.VerificationFlag, report.ContentTemplateSequence[0].TemplateIdentifier) == ("UNVERIFIED", "1500")


def test_the_report_gives_each_seen_segment_its_own_site(sample, exported):
    heart, items = sample.measurements.whole_heart, groups(pydicom.dcmread(exported / "report.dcm"))["Segments"]
    found = {
        code(children(item, codes.SCT.FindingSite)[0].ConceptCodeSequence).meaning: number(item)
        for item in children(items, codes.DCM.ExcursionDistance)
    }
    assert len(found) == heart.seen.sum() > 8
    for index in np.flatnonzero(heart.seen[:16]):
        site = f"left ventricle {SEGMENT_NAMES[index]} segment"
        assert found[site] == pytest.approx(heart.segments["motion_mm"][index], abs=0.006)
    assert len({segment_site(name) for name in SEGMENT_NAMES}) == 17


def test_every_figure_has_a_code_but_those_that_the_docs_name():
    assert FIGURES.keys() - CODED_FIGURES.keys() == {"relative_wall_thickness", "rv_lv_ratio", "bsa_m2"}


@pytest.mark.parametrize("phase", ["ed", "es"])
def test_a_segmentation_lies_on_its_frame_of_the_source(sample, exported, phase):
    record, file = sample.views["A2C"], pydicom.dcmread(exported / f"A2C_{phase}.dcm")
    source, labels = pydicom.dcmread(SAMPLE_EXAM / record.file), np.zeros(record.grid.shape, int)
    for mask, group in zip(file.pixel_array, file.PerFrameFunctionalGroupsSequence, strict=True):
        [reference] = group.DerivationImageSequence[0].SourceImageSequence
        referred = reference.ReferencedSOPClassUID, reference.ReferencedSOPInstanceUID, reference.ReferencedFrameNumber
        assert referred == (source.SOPClassUID, source.SOPInstanceUID, record.key_frame(phase) + 1)
        labels[mask > 0] = group.SegmentIdentificationSequence[0].ReferencedSegmentNumber
    assert np.array_equal(labels, sample.measurements.contours("A2C", phase))
    picture = source.pixel_array[reference.ReferencedFrameNumber - 1]
    assert picture[labels == Contour.LV].mean() < picture[labels == Contour.LV_WALL].mean()
    assert code(file.SegmentSequence[Contour.LA - 1].SegmentedPropertyTypeCodeSequence) == codes.SCT.LeftAtrium
    assert "PixelSpacing" not in {element.keyword for element in file.iterall()}


def test_contours_that_are_not_trusted_are_not_filed_with_the_study(sample, study, tmp_path):
    views = {"A4C": sample.views["A4C"], "A2C": replace(sample.views["A2C"], withheld="shows colour flow")}
    written = export_result(replace(sample, views=views), tmp_path, "dicom-seg", study).files
    assert [path.name for path in written] == ["A4C_ed.dcm", "A4C_es.dcm"]


def test_both_join_the_study_of_the_source_files(sample, study, exported):
    sources = [pydicom.dcmread(path) for path in study.iterdir()]
    files = {path.name: pydicom.dcmread(path) for path in exported.iterdir()}
    assert len(files) == len({file.SOPInstanceUID for file in files.values()}) == 2 * len(sample.views) + 1
    for file in files.values():
        assert (file.PatientName, file.AccessionNumber, file.PatientID) == (NAME, "A17", sources[0].PatientID)
        assert file.StudyInstanceUID == sources[0].StudyInstanceUID
        assert file.SeriesInstanceUID != sources[0].SeriesInstanceUID
    [evidence] = files["report.dcm"].CurrentRequestedProcedureEvidenceSequence
    referred = {each.ReferencedSOPInstanceUID for each in evidence.ReferencedSeriesSequence[0].ReferencedSOPSequence}
    assert referred == {source.SOPInstanceUID for source in sources}


def test_files_that_were_not_the_ones_analysed_lend_no_identity(sample, study, tmp_path):
    output = tmp_path / "out"
    with pytest.raises(InputError, match="give their folder"):
        export_result(sample, output, DICOM)
    swapped = shutil.copytree(study, tmp_path / "swapped")
    shutil.copy(swapped / "IM0", swapped / "IM1")
    by_run = replace(sample, inputs=tuple(map(content_digest, SAMPLE_EXAM.glob("*.dcm"))))
    for result, sources in ((sample, swapped), (by_run, study)):
        with pytest.raises(InputError, match="does not hold all the files"):
            export_result(result, output, ["tables", *DICOM], sources)
    copy_of_sample(tmp_path / "two/a")
    copy_of_sample(tmp_path / "two/b", StudyInstanceUID=uid.generate_uid(), PatientID="another")
    with pytest.raises(InputError, match="more than one study"):
        export_result(sample, output, DICOM, tmp_path / "two")
    assert not output.exists()


def test_an_uncalibrated_still_gets_a_segmentation_and_no_millimetres(models, tmp_path):
    file = pydicom.dcmread(SAMPLE_EXAM / "A4C.dcm")
    file.set_pixel_data(file.pixel_array[0], "MONOCHROME2", 8)
    file.SOPClassUID = uid.UltrasoundImageStorage
    del file.SequenceOfUltrasoundRegions
    file.save_as(tmp_path / "A4C.dcm")
    result = analyse(tmp_path / "A4C.dcm", models=models)
    written = export_result(result, tmp_path / "out", DICOM, tmp_path / "A4C.dcm").files
    elements = [element for path in written for element in pydicom.dcmread(path).iterall()]
    assert {each.value for each in elements if each.keyword == "ReferencedSOPClassUID"} == {file.SOPClassUID}
    assert not [each for each in elements if each.keyword == "ReferencedFrameNumber" or each.value in ("mm", "ml", "g")]
    masks = pydicom.dcmread(tmp_path / "out/dicom/A4C_ed.dcm").pixel_array
    assert np.array_equal(masks[0], result.measurements.contours("A4C", "ed") == Contour.LV)


def test_a_picture_has_no_study_to_join(models, tmp_path):
    Image.fromarray(pydicom.dcmread(SAMPLE_EXAM / "A4C.dcm").pixel_array[0]).save(tmp_path / "A4C.png")
    result = analyse(tmp_path, Options({"A4C.png": FileOptions(spacing_mm=(0.5, 0.5))}), models=models)
    exported = export_result(result, tmp_path / "out", DICOM, tmp_path)
    assert not exported.files and all("DICOM file" in exported.skipped[kind] for kind in DICOM)
