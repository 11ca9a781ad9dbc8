import gc
import weakref
from dataclasses import replace

import numpy as np
import pytest
from estimation.changed_records import rescaled, with_clip, with_scale_source

from FocusPoseLib.anatomy.motion import HEART_UNKNOWNS, SIZE, courses, mode_weights
from FocusPoseLib.anatomy.surface_model import surface_model
from FocusPoseLib.estimation.clip_evidence import clip_evidence
from FocusPoseLib.estimation.fit_terms import CLIP_UNKNOWNS, BorderTerms, LandmarkTerms, State
from FocusPoseLib.geometry.coordinates import OnGrid
from FocusPoseLib.geometry.extraction import fit_line
from FocusPoseLib.geometry.lines import distances_to
from FocusPoseLib.inference.records import Edits
from FocusPoseLib.pipeline import analyse
from FocusPoseLib.reading.options import FileOptions, Options
from FocusPoseLib.resources import SAMPLE_EXAM


@pytest.mark.parametrize("kind", [BorderTerms, LandmarkTerms])
def test_the_jacobian_gives_the_slope_of_the_cost(sample, kind):
    rng, fit = np.random.default_rng(0), sample.placement.fit
    terms = kind(surface_model(), [clip_evidence("A4C", sample.views["A4C"], Edits())])
    state = replace(State.at([fit.solution.poses["A4C"]]), heart=fit.unknowns, log_scales=np.array([0.02]))
    rows = terms.rows(state, 1)
    unknowns = [*rng.choice(HEART_UNKNOWNS, 12), *range(SIZE, HEART_UNKNOWNS + CLIP_UNKNOWNS - 1)]
    steps, sizes = np.eye(HEART_UNKNOWNS + CLIP_UNKNOWNS)[unknowns] * 1e-3, np.linalg.norm(rows.jacobian, axis=0)
    ahead, behind = (
        [np.sum(terms.rows(state.moved(step), 1).residuals ** 2) for step in each] for each in (steps, -steps)
    )
    errors = np.subtract(ahead, behind) / 4e-3 - (rows.residuals @ rows.jacobian)[unknowns]
    length = np.linalg.norm(rows.residuals)
    allowed = 0.01 * sizes[unknowns] * length + 2e-3
    if kind is LandmarkTerms:  # their covariance turns and slides along the curve, which the Jacobian leaves out
        allowed = 3 * allowed + length**2 * np.isin(np.subtract(unknowns, HEART_UNKNOWNS), (0, 1, 2))
    assert (np.abs(errors) <= allowed).all()


def test_the_beat_starts_and_ends_at_the_shape_itself():
    unknowns = np.random.default_rng(1).normal(size=HEART_UNKNOWNS)
    weights = mode_weights(unknowns, courses(np.array([0, 1, 0.4])))
    assert not weights[:2, 80:].any() and weights[2] == pytest.approx(unknowns[:104])


def test_one_bad_frame_changes_nothing(sample):
    record = sample.views["A4C"]
    frames = record.frame_contours.values.copy()
    frames[record.frame] = np.roll(frames[record.frame], 25, axis=1)
    spoiled = with_clip(sample, "A4C", replace(record, frame_contours=OnGrid(frames, record.frame_contours.grid)))
    assert spoiled.figures["edv_ml"] == pytest.approx(sample.figures["edv_ml"], rel=0.015)
    assert spoiled.figures["ef_percent"] == pytest.approx(sample.figures["ef_percent"], abs=1)


def test_an_estimated_scale_is_found_by_the_fit(sample):
    guessed = with_clip(sample, "A2C", rescaled(sample.views["A2C"], 1.12, scale_source="estimated"))
    assert guessed.placement.grid("A2C").spacing == pytest.approx(sample.views["A2C"].grid.spacing, rel=0.05)
    assert guessed.figures["edv_ml"] == pytest.approx(sample.figures["edv_ml"], rel=0.05)


def test_a_typed_scale_may_be_a_little_out_and_is_shown_as_typed(sample):
    typed = with_scale_source(sample, "user")
    out = with_clip(typed, "PLAX", rescaled(typed.views["PLAX"], 1.04))
    assert out.placement.grid("PLAX") == out.views["PLAX"].grid and not out.placement.misfits
    assert out.figures["ef_percent"] == pytest.approx(typed.figures["ef_percent"], abs=1)


def test_a_doubtful_clip_fades_and_does_not_jump(sample):
    plax = sample.views["PLAX"]
    results = [with_clip(sample, "PLAX", rescaled(plax, factor)) for factor in np.linspace(1, 1.4, 9)]
    trust = np.array([each.placement.fit.trust["PLAX"] for each in results])
    volumes = np.array([each.figures["edv_ml"] for each in results])
    assert trust[0] > 0.9 and trust[-1] < 0.1 and ((trust > 0.15) & (trust < 0.85)).any()
    assert np.abs(np.diff(np.log(volumes))).max() < 0.05


def test_an_unrecognised_picture_counts_only_among_views_that_it_fits(sample):
    doubted = with_clip(sample, "A4C", replace(sample.views["A4C"], confidence=0.005))
    assert "A4C" in doubted.measurements.measured_views and doubted.figures["simpson_edv_ml"] != pytest.approx(
        sample.figures["simpson_edv_ml"]
    )
    alone = replace(doubted, views={"A4C": doubted.views["A4C"]})
    assert alone.placement.fault("A4C") == "does not look like that view" and alone.figures["edv_ml"] is None


def test_errors_are_relative_to_a_view_that_fits(sample):
    result = with_clip(sample, "A4C", rescaled(sample.views["A4C"], 0.6))
    assert result.placement.misfits == ["A4C"] and result.placement.reference == "A2C"
    assert set(result.placement.bounds) == set(result.views) - {"A2C"}


def test_the_order_of_edits_does_not_matter_and_a_drag_ends_where_it_was_shown(sample):
    first, second = sample.placement.pairs_by_doubt[:2]
    lines = {pair: sample.placement.line(pair).points + np.array([6, 4]) for pair in (first, second)}
    one = sample.with_line(first, lines[first]).with_line(second, lines[second])
    other = sample.with_line(second, lines[second]).with_line(first, lines[first])
    assert one.figures["edv_ml"] == pytest.approx(other.figures["edv_ml"], rel=1e-6)
    dragged = sample.with_line(first, lines[first]).previewing_line(second, lines[second]).placement
    assert dragged.line(second).residual_mm < 0.5
    assert max(pose.degrees_to(one.placement.solution.poses[clip]) for clip, pose in dragged.solution.poses.items()) < 2


def test_a_heatmap_has_its_ridge_on_the_crossing(sample):
    pair = ("A4C", "A2C")
    heatmap, line = sample.placement.heatmap(pair), sample.placement.line(pair)
    ridge = heatmap.grid.to_mm(fit_line(heatmap.values))
    assert distances_to(sample.views["A4C"].grid.to_mm(line.crossing), ridge).max() < 1.5
    assert heatmap.values.max() == pytest.approx(255 * line.confidence, abs=8)


def test_the_fit_keeps_no_exam_in_memory(sample):
    views = {clip: replace(sample.views[clip]) for clip in ("A4C", "A2C")}
    apex = sample.measurements.landmarks("A2C", "ed")["apex"]
    assert replace(sample, views=views).with_border_points("A2C", "ed", [apex]).figures["edv_ml"]
    records = [*map(weakref.ref, views.values())]
    del views
    gc.collect()
    assert not any(record() for record in records)


def test_a_small_heart_is_placed_like_the_same_heart_at_full_size(sample, models):
    spacings = {record.file: np.multiply(record.grid.spacing, 0.8).tolist() for record in sample.views.values()}
    options = Options({file: FileOptions(spacing_mm=tuple(spacing)) for file, spacing in spacings.items()})
    small = analyse(SAMPLE_EXAM, options, models=models)
    assert small.figures["edv_ml"] == pytest.approx(0.8**3 * sample.figures["edv_ml"], rel=0.05)
    assert small.figures["ef_percent"] == pytest.approx(sample.figures["ef_percent"], abs=2)
    lv = small.measurements.whole_heart.meshes["lv"]
    enclosed = np.linalg.det(lv.vertices[0][lv.faces].astype(float)).sum() / 6000
    assert enclosed == pytest.approx(small.figures["edv_ml"], rel=0.01)
    turns = [
        pose.degrees_to(sample.placement.solution.poses[view]) for view, pose in small.placement.solution.poses.items()
    ]
    assert np.median(turns) < 3
