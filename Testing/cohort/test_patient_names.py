import json

import numpy as np
import pydicom
import pytest
from reading.made_files import region, with_text, write_dicom
from storage.written_files import leaks

from FocusPoseLib import analyse, load_result, run_cohort, save_result
from FocusPoseLib.reading.clip import open_clip
from FocusPoseLib.reading.patient_names import is_named_in
from FocusPoseLib.worker.inputs import Exam


@pytest.mark.parametrize("numbered", [False, True])
def test_a_planted_name_reaches_no_output(stills, tmp_path, numbered):
    exam = tmp_path / "ZEBULON" / ("ZEBULON scan" if numbered else "scan")
    exam.mkdir(parents=True)
    texts = {}
    for view in ("A4C", "PLAX"):
        clip = open_clip(stills / f"exam0/{view}.dcm")
        clean = np.stack(list(clip.frames()))
        written, texts[view] = with_text(clean, (4, 4), "ZEBULON^QUILL", size=16)
        tissue = region((0, 0, 479, 359), [step / 10 for step in clip.header.spacing_mm])
        name = f"ZEBULON {view}.dcm" if numbered else f"{view}.dcm"
        write_dicom(
            exam / name, written, PatientName="ZEBULON", PatientID="ZEBULON", SequenceOfUltrasoundRegions=[tissue]
        )
    (exam / ("ZEBULON.mp4" if numbered else "other.mp4")).write_bytes(b"broken")
    (outcome,) = run_cohort([exam], tmp_path / "out", number_exams=numbered)
    for view, text in texts.items():
        assert text.any()
        assert not load_result(outcome.folder).views[view].image[text].any()
    assert not leaks(tmp_path / "out", b"ZEBULON")
    assert json.loads((outcome.folder / "result.json").read_text())["passed_over"]


@pytest.mark.parametrize(("folder", "file"), [("Quill, Zebulon", "A4C.dcm"), ("echo", "zebulon_quill_A4C.dcm")])
def test_an_exam_named_after_its_patient_is_numbered_by_default(stills, models, tmp_path, folder, file):
    (tmp_path / folder).mkdir()
    tags = pydicom.dcmread(stills / "exam0/A4C.dcm")
    tags.PatientName = "QUILL^ZEBULON^X"
    tags.save_as(tmp_path / folder / file)
    (outcome,) = run_cohort([tmp_path / folder], tmp_path / "out")
    save_result(analyse(tmp_path / folder, models=models), tmp_path / "out/python")
    save_result(Exam.at(tmp_path / folder).without_networks(), tmp_path / "out/slicer")
    assert outcome.folder.name == "exam-0001" and not leaks(tmp_path / "out", b"ebulon")


@pytest.mark.parametrize(
    ("text", "name", "is_named"),
    [
        ("mueller_joerg 2024", "Müller^Jörg", True),
        ("JorgMuller.dcm", "Müller^Jörg", True),
        ("BERG-anna", "van der Berg^Anna Maria", True),
        ("smithjohn01", "John Smith", True),
        ("LiWu", "LI^WU", True),
        ("山田太郎", "Yamada^Tarou=山田^太郎", True),
        ("apical clip", "Al^Li", False),
        ("smith cohort", "Smith^John", False),
        ("anonymous", "Anonymous", False),
        ("echo", "", False),
    ],
)
def test_a_name_counts_when_both_its_family_and_given_parts_are_there(text, name, is_named):
    assert is_named_in(text, name) == is_named
