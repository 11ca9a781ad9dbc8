from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from estimation.changed_records import true_record
from scipy.ndimage import binary_erosion

from FocusPoseLib.anatomy.labels import Contour
from FocusPoseLib.anatomy.landmarks import MITRAL
from FocusPoseLib.anatomy.meshes import enclosed_ml
from FocusPoseLib.anatomy.segments import are_neighbours
from FocusPoseLib.estimation.cycle import Cycle
from FocusPoseLib.estimation.figures import FIGURES, INDEXED
from FocusPoseLib.estimation.fitted_figures import NO_BEAT, NO_SCALE, TOO_VAGUE, FittedFigures
from FocusPoseLib.estimation.measurements import OFF_AXIS
from FocusPoseLib.estimation.result import Result
from FocusPoseLib.estimation.whole_heart import CHAMBERS
from FocusPoseLib.evaluation.wall_motion import AkineticCohort
from FocusPoseLib.geometry.pose import unit
from FocusPoseLib.pipeline import Source, analyse_sources
from FocusPoseLib.reading.options import FileOptions
from FocusPoseLib.simulation.export import BEAT_MS, record
from FocusPoseLib.simulation.truth import true_figures
from FocusPoseLib.storage.archive import pack, unpack


@pytest.fixture(scope="module")
def infarct(cohort):
    """True contours at true poses, and the truth."""
    exam = next(AkineticCohort(cohort.hearts, cohort.modes).exams(1, seed=3))
    return {view: true_record(seen, view) for view, seen in exam.views.items()}, true_figures(exam.patient)


def only(records, *views, **changes):
    return Result("part", {view: replace(records[view], **changes) for view in views}).measurements


def test_true_contours_give_the_true_chambers_strain_and_akinetic_region(infarct):
    records, truth = infarct
    measured = only(records, *records)
    for name in ("la_volume_ml", "rv_edv_ml", "ra_volume_ml"):
        assert measured.figures[name] == pytest.approx(truth[name], rel=0.15), name
    for name in ("gls_percent", "gcs_percent", "mapse_mm"):
        assert measured.figures[name] == pytest.approx(truth[name], abs=2), name
    assert are_neighbours(
        np.nanargmin(measured.whole_heart.segments["thickening_percent"]) + 1, truth["akinetic_segment"]
    )
    by_modes_alone = FittedFigures(measured.fit, True, {}).key_wall.segment_figures()
    errors = [
        np.nanmean(np.abs(each["motion_mm"] - truth["segments"]["motion_mm"]))
        for each in (measured.whole_heart.segments, by_modes_alone)
    ]
    assert errors[0] < min(errors[1], 1)


def test_a_short_axis_alone_shows_one_ring_and_no_atrium(infarct):
    measured = only(infarct[0], "PSAX")
    heart = measured.whole_heart
    assert {"gls_percent", "la_volume_ml", "ra_volume_ml", "tapse_mm", "simpson_ef_percent"} <= measured.withheld.keys()
    assert "la" not in heart.meshes and "la_ml" not in heart.curves
    assert 3 < heart.seen.sum() < 14 and not heart.seen[16]
    assert all(np.isnan(values[~heart.seen]).all() for values in heart.segments.values())


def test_without_an_a2c_simpsons_method_takes_one_plane(infarct):
    records, truth = infarct
    measured = only(records, "A4C", "PLAX")
    assert measured.simpson_views == ["A4C"] and any("single-plane" in warning for warning in measured.warnings)
    assert measured.figures["simpson_ef_percent"] == pytest.approx(truth["ef_percent"], abs=12)


def test_disks_are_withheld_where_the_other_views_show_a_far_larger_lv(sample):
    record = sample.views["A2C"]
    sliver = np.where(binary_erosion(record.contours["es"] == Contour.LV, iterations=25), Contour.LV, 0).astype(
        np.uint8
    )
    measured = Result(
        "sliver", {**sample.views, "A2C": replace(record, contours={**record.contours, "es": sliver})}
    ).measurements
    assert measured.withheld["simpson_ef_percent"] == OFF_AXIS and measured.figures["ef_percent"]


def test_without_a_scale_nothing_is_in_millimetres(infarct):
    measured = only(infarct[0], *infarct[0], scale_source="estimated")
    heart = measured.whole_heart
    assert not any(value for name, value in measured.figures.items() if FIGURES[name].needs_scale)
    assert measured.withheld["la_volume_ml"] == NO_SCALE and measured.figures["gls_percent"] < 0
    assert all(name.endswith("_percent") for name in (*heart.curves, *heart.segments)) and heart.segments


def test_stills_give_one_phase_and_no_atrial_volume(infarct):
    stills = {view: replace(each, contours={"ed": each.contours["ed"]}) for view, each in infarct[0].items()}
    measured = only(stills, *stills, systole=None, beats=())
    heart = measured.whole_heart
    assert measured.withheld["la_volume_ml"] == NO_BEAT and measured.figures["rv_edv_ml"]
    assert len(heart.phases) == 1 and not heart.curves and list(heart.segments) == ["thickness_mm"]


def test_an_interval_that_says_nothing_withholds_the_figure_and_those_that_would_tell_it(sample):
    fit = sample.measurements.fit
    vague = FittedFigures(replace(fit, covariance=400 * fit.covariance), True, {})
    assert {vague.withheld[name] for name in ("ef_percent", "esv_ml", "stroke_volume_ml")} == {TOO_VAGUE}
    assert not vague.withheld.keys() & vague.intervals.keys()


def test_every_figure_is_either_given_or_has_a_reason(sample, infarct):
    for measured in (sample.measurements, only(infarct[0], "PSAX"), only(infarct[0], "A2C", scale_source="estimated")):
        missing = {
            name for name, value in measured.figures.items() if value is None and FIGURES[name].source != INDEXED
        }
        assert missing == measured.withheld.keys()


def test_meshes_curves_and_figures_agree(sample):
    heart, figures = sample.measurements.whole_heart, sample.figures
    assert heart.meshes.keys() == CHAMBERS.keys()
    for name in ("lv", "la", "rv", "ra"):
        mesh = heart.meshes[name]
        assert enclosed_ml(mesh.vertices, mesh.faces) == pytest.approx(heart.curves[f"{name}_ml"], rel=0.005)
        assert np.linalg.norm(np.diff(mesh.vertices, axis=0), axis=-1).mean() < 2
    assert heart.curves["la_ml"].max() == pytest.approx(figures["la_volume_ml"])
    assert heart.curves["longitudinal_strain_percent"][heart.systole] == pytest.approx(figures["gls_percent"], abs=0.01)
    assert 60 / heart.cycle_s == pytest.approx(figures["heart_rate_bpm"])
    assert heart.cycle_s == pytest.approx(20 * np.diff(sample.views["A4C"].times_ms).mean() / 1000, rel=0.06)


def test_tapse_follows_a_hinge_that_a_person_sets(sample):
    hinge = sample.measurements.landmarks("A4C", "ed")["tricuspid_left"]
    apex = sample.measurements.landmarks("A4C", "ed")["apex"]
    moved = hinge + 14 * (apex - hinge) / np.linalg.norm(apex - hinge) / sample.views["A4C"].grid.spacing[0]
    assert sample.with_landmarks("A4C", "es", {"tricuspid_left": moved}).figures["tapse_mm"] == pytest.approx(
        14, abs=0.5
    )


def test_mapse_follows_the_middle_of_the_hinges_that_a_person_sets(sample):
    seen = sample.measurements.landmarks("A4C", "ed")
    towards = unit(seen["apex"] - np.mean([seen[name] for name in MITRAL], axis=0)) / sample.views["A4C"].grid.spacing
    moved = {name: seen[name] + mm * towards for name, mm in zip(MITRAL, (8, 14), strict=True)}
    assert sample.with_landmarks("A4C", "es", moved).figures["mapse_mm"] == pytest.approx(11, abs=0.5)


def test_tapse_is_not_taken_from_an_image_without_a_scale(sample):
    views = {"A4C": replace(sample.views["A4C"], scale_source="estimated"), "A2C": sample.views["A2C"]}
    result = replace(sample, views=views)
    assert result.figures["edv_ml"] and result.figures["tapse_mm"] is None
    assert "to scale" in result.measurements.withheld["tapse_mm"]


def test_the_whole_heart_opens_as_it_was_saved(sample):
    own, opened = sample.measurements, unpack(pack(sample)).measurements
    for name, mesh in own.whole_heart.meshes.items():
        assert np.array_equal(opened.whole_heart.meshes[name].vertices, mesh.vertices)
    np.testing.assert_equal(dict(opened.whole_heart.segments), dict(own.whole_heart.segments))
    assert (opened.withheld, opened.beat_spreads, opened.simpson_views) == (
        own.withheld,
        own.beat_spreads,
        own.simpson_views,
    )


def test_a_clip_of_less_than_a_cycle_does_not_vouch_for_its_rate(cohort, models):
    view, true = next(cohort.exams(1, 5, ["A4C"])).views["A4C"], 60_000 / BEAT_MS

    def analysed(frames, first):
        source = Source(partial(record(view, frames, 20, first, (180, 240)).clip, "clip"), FileOptions("A4C"))
        return analyse_sources("short", {"clip": source}, models=models)

    short = [analysed(*cut) for cut in ((18, 14), (18, 17), (19, 9), (19, 17))]
    rates = [rate for each in short if (rate := each.intervals.get("heart_rate_bpm"))]
    assert any(rate.value > 1.04 * true for rate in rates) and all(rate.low < true < rate.high for rate in rates)
    together = Cycle.of(each.views["A4C"] for each in (*short, analysed(45, 3)))
    assert together.rate.value == pytest.approx(true, rel=0.03)
