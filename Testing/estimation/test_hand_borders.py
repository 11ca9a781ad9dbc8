"""On drawn hearts, so that nothing depends on the networks."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from FocusPoseLib.anatomy.beats import SYSTOLE_PHASE, Beat
from FocusPoseLib.anatomy.labels import Contour
from FocusPoseLib.anatomy.surface_model import Surface
from FocusPoseLib.estimation.border_curve import inside
from FocusPoseLib.estimation.borders import Borders, find_borders
from FocusPoseLib.estimation.carried_edits import carried_edits
from FocusPoseLib.estimation.hand_borders import corrected_borders, corrected_frames
from FocusPoseLib.estimation.hand_contours import BorderHandle, corrected_contours
from FocusPoseLib.evaluation.tables import dice
from FocusPoseLib.geometry.coordinates import OnGrid, PixelGrid
from FocusPoseLib.geometry.outlines import evenly_spaced, filled, main_piece, outline_of
from FocusPoseLib.inference.records import BORDERS, Edits, Loop, ViewRecord

GRID = PixelGrid((280, 300), (0.5, 0.6), (150.0, 0.0))
SPREAD_MM = 2.0
PHASES = {"ed": 0.0, "middle": SYSTOLE_PHASE / 2, "es": SYSTOLE_PHASE}


def heart(grid=GRID, radius=25.0, length=80.0, across=0.0, apex=20.0):
    x, y = np.moveaxis(grid.all_mm() - (across, apex + length), -1, 0)
    labels = np.zeros(grid.shape, np.uint8)
    labels[(np.hypot((x + radius + 8) / 25, y / 55) < 1) & (y < 0)] = Contour.RV
    labels[np.hypot(x / (radius + 2), (y - 15) / 28) < 1] = Contour.LA
    labels[(np.hypot(x / (radius + 9), y / (length + 9)) < 1) & (y < 0)] = Contour.LV_WALL
    labels[(np.hypot(x / radius, y / length) < 1) & (y < 0)] = Contour.LV
    return labels


def clip(grid=GRID):
    loop = Loop((0, 1), np.array([0, SYSTOLE_PHASE]), np.ones((2, *grid.shape), np.uint8))
    contours = {"ed": heart(grid), "es": heart(grid, 18, 68)}
    spreads = dict.fromkeys(contours, OnGrid(np.full((len(Surface), 8, 8), SPREAD_MM), grid.resized((8, 8))))
    return ViewRecord("A4C.dcm", grid, "file", loop, 2, systole=1, contours=contours, border_spreads_mm=spreads)


RECORD = clip()
TRACED = RECORD.contours["ed"]


@pytest.fixture(scope="module")
def automatic():
    frames = {**RECORD.contours, "middle": heart(GRID, 21.5, 74)}
    found = {
        at: find_borders(frames[name], GRID, RECORD.outline, RECORD.border_spreads_mm["ed"])
        for name, at in PHASES.items()
    }
    return Borders.joined([replace(each, phases=np.full(len(each), at)) for at, each in found.items()])


def points(*millimetres, phase="ed", border="lv", grid=GRID):
    return {("A4C", phase, border): grid.to_pixels(np.reshape(millimetres, (-1, 2)))}


def contours(edits, record=RECORD):
    return corrected_contours(record.contours.get("ed"), "A4C", record, edits, "ed")


def border(labels, surface=Surface.LV_INNER, grid=GRID):
    return grid.to_mm(outline_of(main_piece(inside(labels, surface))))


def miss_mm(labels, wanted, surface=Surface.LV_INNER, grid=GRID):
    return cdist(np.reshape(wanted, (-1, 2)), border(labels, surface, grid)).min(axis=1).max()


@pytest.mark.parametrize("flip", ["none", "lr", "ud"])
def test_one_point_moves_its_own_wall_and_leaves_the_other(flip):
    grid = replace(GRID, flip=flip, origin_px=(150.0, 279.0 * (flip == "ud")))
    record = clip(grid)
    before, after = record.contours["ed"], contours(Edits(border_points=points((29, 70), grid=grid)), record)
    x = grid.all_mm()[..., 0]
    assert miss_mm(after, (29, 70), grid=grid) < 0.6
    assert np.array_equal(before[x < -12], after[x < -12])
    wall = [np.count_nonzero((labels == Contour.LV_WALL) & (x > 0)) for labels in (before, after)]
    assert wall[1] == pytest.approx(wall[0], rel=0.1)


@pytest.mark.parametrize("seed", range(6))
def test_six_points_in_any_order_bring_a_poor_tracing_to_the_truth(seed):
    rng = np.random.default_rng(seed)
    true = heart(GRID, rng.uniform(18, 32), rng.uniform(68, 92), rng.choice([-9, 9]), rng.uniform(14, 26))
    six = rng.permutation(evenly_spaced(border(true), 6, rng.random()))
    after = contours(Edits(border_points=points(six)))
    assert miss_mm(after, six) < 0.8
    assert dice(TRACED == Contour.LV, true == Contour.LV) < 0.82 < 0.93 < dice(after == Contour.LV, true == Contour.LV)


@pytest.mark.parametrize(
    ("name", "point"), [("lv_outer", (38, 70)), ("lv_outer", (28, 70)), ("la", (0, 150)), ("rv", (-50, 80))]
)
def test_the_other_borders_take_points_and_leave_the_cavity(name, point):
    after = contours(Edits(border_points=points(point, border=name)))
    assert miss_mm(after, point, BORDERS[name]) < 0.6
    assert np.array_equal(after == Contour.LV, TRACED == Contour.LV)


def with_corrections(automatic, record, edits):
    return corrected_borders(automatic, corrected_frames("A4C", record, edits))


def test_the_apex_and_hinges_take_the_border_and_the_atrium_along():
    named = {"apex": (4, 12), "mitral_left": (-22, 108), "mitral_right": (28, 106)}
    after = contours(Edits(landmarks={("A4C", "ed"): {name: GRID.to_pixels(at) for name, at in named.items()}}))
    assert miss_mm(after, list(named.values())) < 0.8
    assert OnGrid(after, GRID).at(np.array([(3, 104), (3, 110)])).tolist() == [Contour.LV, Contour.LA]


def test_points_that_cannot_all_hold_get_a_border_between_them():
    after = contours(Edits(border_points=points((21, 70), (27, 70), (27, 70))))
    assert miss_mm(after, [(21, 70), (27, 70)]) < 4 and dice(after == Contour.LV, TRACED == Contour.LV) > 0.95


@pytest.mark.parametrize("seed", range(20))
def test_wild_or_repeated_points_never_throw_the_border_far(seed):
    rng, traced = np.random.default_rng(seed), border(TRACED)
    wild = rng.choice(traced, 8) + rng.normal(0, rng.choice([2, 6]), (8, 2))
    wild = np.vstack([wild, wild[:2] + rng.normal(0, 0.3, (2, 2))])
    outline = GRID.to_mm(BorderHandle(TRACED, "A4C", RECORD, Edits(), "ed").outline(GRID.to_pixels(wild)))
    assert np.median(cdist(wild, outline).min(axis=1)) < 0.5
    assert cdist(outline, traced).min(axis=1).max() < 1.5 * cdist(wild, traced).min(axis=1).max() + 3


def test_points_alone_draw_a_border_where_nothing_is_traced():
    untraced, nothing = replace(RECORD, contours={}, border_spreads_mm={}), Borders.joined([])
    edits = Edits(border_points=points(evenly_spaced(border(TRACED), 1000)))
    assert dice(contours(edits, untraced) == Contour.LV, TRACED == Contour.LV) > 0.99
    evidence = with_corrections(nothing, untraced, edits)
    assert evidence.by_hand.all() and 35 < evidence.shares.sum() < 55
    assert contours(Edits(border_points=points((0, 20), (25, 90))), untraced) is None
    painted = with_corrections(nothing, untraced, Edits(contours={("A4C", "ed"): TRACED}))
    assert painted.by_hand.all() and set(painted.surfaces) == {
        Surface.LV_INNER,
        Surface.LV_OUTER,
        Surface.LA,
        Surface.RV,
    }


def test_the_preview_is_the_contour_and_its_control_points_lie_on_it():
    edits = Edits(border_points=points((29, 70)))
    after, handle = contours(edits), BorderHandle(TRACED, "A4C", RECORD, edits, "ed")
    preview = BorderHandle(TRACED, "A4C", RECORD, Edits(), "ed").outline(GRID.to_pixels([(29, 70)]))
    assert np.array_equal(filled(preview, GRID.shape), after == Contour.LV)
    control, is_set = handle.control_points()
    assert is_set.tolist() == [True] + [False] * 9 and miss_mm(after, GRID.to_mm(control)) < 0.6


def lateral_shifts(automatic, edits):
    """At mid-ventricle, for each of PHASES."""
    moved = with_corrections(automatic, RECORD, edits)
    shifts = (moved[~moved.by_hand].points - automatic.points)[:, 0]
    wall = (automatic.surfaces == Surface.LV_INNER) & (automatic.points[:, 0] > 0)
    return [shifts[wall & (automatic.phases == at)].max() for at in PHASES.values()]


def test_a_lone_correction_follows_the_wall_through_the_beat_and_two_blend(automatic):
    at_ed, at_es = points((27.2, 70)), points((16.7, 62), phase="es")  # 4 mm out, and on the border
    assert lateral_shifts(automatic, Edits(border_points=at_ed)) == pytest.approx([4, 4, 4], abs=0.5)
    assert lateral_shifts(automatic, Edits(border_points=at_ed | at_es)) == pytest.approx([4, 2, 0], abs=0.8)


def test_a_correction_of_a_frame_between_the_key_frames_counts_at_its_phase(automatic):
    frames = OnGrid(np.stack([TRACED, heart(GRID, 21.5, 74), RECORD.contours["es"]]), GRID)
    record = replace(RECORD, frame_count=3, systole=2, beats=(Beat(0, 2),), frame_contours=frames)
    moved = with_corrections(automatic, record, Edits(border_points=points((24.6, 72), phase="frame 1")))
    assert moved[moved.by_hand].phases == pytest.approx([PHASES["middle"]])
    assert np.linalg.norm(moved[~moved.by_hand].points - automatic.points, axis=1).max() == pytest.approx(4, abs=0.5)


def test_a_point_vouches_only_for_its_own_place_and_phase(automatic):
    moved = with_corrections(automatic, RECORD, Edits(border_points=points((27.2, 70))))
    assert moved[moved.by_hand].points == pytest.approx(np.array([(27.2, 70)]))
    surer = moved[~moved.by_hand & (moved.spreads_mm < SPREAD_MM)]
    assert len(surer) and not surer.phases.any() and cdist(surer.points, [(27.2, 70)]).max() < 14


@pytest.mark.parametrize(
    ("place", "label"), [((23.5, 70), 1), ((0, 70), 0), ((0, 70), 3), ((65, 20), 1), ((65, 20), 6)]
)
@pytest.mark.parametrize("earlier", [{}, points((-29, 70))], ids=["alone", "after a point"])
def test_one_painted_pixel_is_next_to_no_evidence(automatic, place, label, earlier):
    edits = Edits(border_points=earlier)
    painted, (column, row) = contours(edits).copy(), GRID.to_pixels(place).round().astype(int)
    assert painted[row, column] != label
    painted[row, column] = label
    with_paint = replace(edits, contours={("A4C", "ed"): painted})
    before, after = (with_corrections(automatic, RECORD, each) for each in (edits, with_paint))
    assert np.array_equal(contours(with_paint), painted) and after.by_hand.sum() == len(earlier)
    assert after.points == pytest.approx(before.points, abs=0.1) and after.shares == pytest.approx(
        before.shares, abs=0.01
    )


def test_a_touch_of_paint_stays_a_touch_when_a_new_run_traces_otherwise(automatic):
    painted = TRACED.copy()
    painted[100, 150] = Contour.BACKGROUND
    again = replace(RECORD, contours={**RECORD.contours, "ed": heart(GRID, 27, 82)})
    edits, _ = carried_edits(Edits(contours={("A4C", "ed"): painted}), {"A4C": RECORD}, {"A4C": again})
    assert np.array_equal(contours(edits, again), painted)
    assert np.array_equal(with_corrections(automatic, again, edits).points, automatic.points)


def test_a_stroke_counts_along_its_length_and_a_retraced_contour_replaces_the_automatic(automatic):
    x, y = np.moveaxis(GRID.all_mm(), -1, 0)
    stroke = np.where(np.hypot(x - 18, y - 70) < 9, Contour.LV, TRACED).astype(np.uint8)
    moved = with_corrections(automatic, RECORD, Edits(contours={("A4C", "ed"): stroke}))
    assert moved.by_hand.sum() >= 2 and cdist(moved[moved.by_hand].points, [(25, 70)]).max() < 13

    retraced = (heart(GRID, 28, 84, apex=18) == Contour.LV).astype(np.uint8)
    moved = with_corrections(automatic, RECORD, Edits(contours={("A4C", "ed"): retraced}))
    at_ed = moved[moved.phases == 0]
    assert at_ed.by_hand.all() and (at_ed.shares == 1).all() and set(at_ed.surfaces) == {Surface.LV_INNER}
    assert miss_mm(retraced, at_ed.points) < 1.5


def test_a_tracing_of_something_else_gives_way_in_every_frame(automatic):
    moved = with_corrections(automatic, RECORD, Edits(contours={("A4C", "ed"): heart(GRID, across=40)}))
    assert moved[~moved.by_hand].shares.max() < 0.1 and moved[moved.by_hand].shares.sum() > 80
