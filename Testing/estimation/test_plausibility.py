from dataclasses import replace

import numpy as np
import pytest
from estimation.changed_records import rescaled, with_clip

from FocusPoseLib import FileOptions
from FocusPoseLib.estimation.figures import FIGURES
from FocusPoseLib.estimation.plausibility import with_phases_checked
from FocusPoseLib.evaluation.trial import array_source
from FocusPoseLib.pipeline import analyse_sources


def stills_of(sample, models, factors):
    sources = {
        view: array_source(
            sample.views[view].image, view, FileOptions(view, sample.views[view].grid.scaled(factor).spacing)
        )
        for view, factor in factors.items()
    }
    return analyse_sources("stills", sources, models=models)


@pytest.fixture(scope="module")
def three_stills(sample, models):
    return stills_of(sample, models, {"A4C": 1, "A2C": 1, "PLAX": 1})


@pytest.mark.parametrize("factor", [0.2, 1.9, 3])
def test_a_scale_that_makes_an_impossible_heart_gives_no_millimetres(sample, models, factor):
    result = stills_of(sample, models, dict.fromkeys(("A4C", "A2C", "PLAX"), factor))
    assert not any(value for name, value in result.measurements.figures.items() if FIGURES[name].needs_scale)
    assert any("its scale would make" in warning for warning in result.warnings)


def test_one_mistyped_scale_leaves_the_other_views_measured(sample, three_stills, models):
    result = stills_of(sample, models, {"A4C": 1, "A2C": 4, "PLAX": 1})
    assert [view for view, record in result.views.items() if not record.is_calibrated] == ["A2C"]
    for name in ("edv_ml", "lvidd_mm"):
        assert result.measurements.figures[name] == pytest.approx(three_stills.measurements.figures[name], rel=0.2)


def test_a_still_says_that_its_phase_is_assumed_and_a_cine_does_not(three_stills, sample):
    assert "The phase of a still is assumed to be end-diastole: A4C, A2C, PLAX" in three_stills.warnings
    assert not any("assumed" in warning for warning in sample.warnings)


def test_a_still_in_systole_gives_no_figures_until_a_person_draws_on_it(three_stills):
    def seen_at(*contractions):
        records = zip(three_stills.views.items(), contractions, strict=True)
        views, notes = with_phases_checked({v: replace(each, contraction=np.array([c])) for (v, each), c in records})
        return replace(three_stills, views=views, notes=tuple(notes))

    systolic = seen_at(0.9, 0.9, 0.9)
    assert not any(systolic.measurements.figures.values()) and systolic.placement.is_placed("PLAX")
    assert "A4C (A4C) shows the heart in systole, not at end-diastole, so it is not measured" in systolic.warnings
    drawn = systolic.with_calipers(0, three_stills.measurements.calipers(0))
    assert drawn.measurements.figures["lvidd_mm"] == three_stills.measurements.figures["lvidd_mm"]
    assert not any(seen_at(0.1, 0.8, 0.45).measurements.figures.values())
    mixed = seen_at(0.1, 0.1, 0.9).measurements
    assert mixed.figures["lvidd_mm"] is None and mixed.measured_views == ["A4C", "A2C"]
    assert mixed.figures["simpson_edv_ml"] == three_stills.measurements.figures["simpson_edv_ml"]


def test_a_plax_of_a_smaller_heart_gives_no_calipers(sample):
    result = with_clip(sample, "PLAX", rescaled(sample.views["PLAX"], 0.72))
    assert result.placement.misfits == ["PLAX"] and not any(result.measurements.linear.values())
    assert result.measurements.figures["edv_ml"] == pytest.approx(sample.measurements.figures["edv_ml"], rel=0.1)
