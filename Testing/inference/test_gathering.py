from functools import partial

import cv2
import numpy as np
import pytest

from FocusPoseLib.inference import gathering
from FocusPoseLib.pipeline import Source, analyse_sources
from FocusPoseLib.reading.clip import clip_from_array
from FocusPoseLib.reading.options import FileOptions
from FocusPoseLib.simulation.export import record


@pytest.fixture(scope="module")
def study(cohort):
    exam = cohort.exam(np.random.default_rng(4), ["A4C", "A4C_2", "PSAX_2", "PSAX_3", "PSAX"], looseness=0.3)
    return {clip: record(seen) for clip, seen in exam.views.items()}


def source(recording, name, size=1.0):
    image = cv2.resize(recording.frames[0], None, fx=size, fy=size, interpolation=cv2.INTER_AREA)
    return Source(partial(clip_from_array, image, name, recording.grid.scaled(1 / size).spacing), FileOptions())


def sources(study):
    return {clip: source(recording, clip.partition("_")[0]) for clip, recording in study.items()}


def test_retakes_and_levels_are_used_and_the_plain_name_is_at_mid_level(study, models):
    result = analyse_sources("study", sources(study), models=models)
    assert list(result.views) == ["A4C", "A4C_2", "PSAX", "PSAX_2", "PSAX_3"]
    assert result.views["PSAX"].file == "PSAX" and not result.passed_over


@pytest.mark.parametrize("size", [1, 0.7])
def test_a_copy_is_no_further_evidence(study, models, size):
    twins = {"first": source(study["A4C"], "a4c"), "second": source(study["A4C"], "a4c", size)}
    result = analyse_sources("twins", twins, models=models)
    assert list(result.passed_over.values()) == [f"it is a copy of {result.views['A4C'].file}"]


def test_past_the_limit_other_levels_go_before_retakes(study, models, monkeypatch):
    monkeypatch.setattr(gathering, "MOST_CLIPS", 4)
    result = analyse_sources("study", sources(study), models=models)
    assert list(result.views) == ["A4C", "PSAX", "PSAX_2", "PSAX_3"]
    assert list(result.passed_over.values()) == ["an exam uses at most 4 clips"]
