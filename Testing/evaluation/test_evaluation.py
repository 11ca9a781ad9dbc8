import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from FocusPoseLib.evaluation.calipers import caliper_tables, outside_table
from FocusPoseLib.evaluation.comparison import mean_pose_errors
from FocusPoseLib.evaluation.poses import correction_tables, pose_tables, summary, view_tables
from FocusPoseLib.evaluation.tables import worst_if_withheld
from FocusPoseLib.evaluation.trial import OUTSIDE, Trial
from FocusPoseLib.evaluation.volumes import volume_tables
from FocusPoseLib.geometry.pose import unit
from FocusPoseLib.simulation.cohort import Cohort
from FocusPoseLib.storage.report import report


def test_a_withheld_measurement_scores_as_the_worst():
    assert worst_if_withheld([1.0, None, 7.0, np.nan]).tolist() == [1, 7, 7, 7]


def test_the_summary_is_the_mean_over_views_of_each_views_median():
    errors = [{"A2C": (degrees, 1), "SX": (10, millimetres)} for degrees, millimetres in ((1, 3), (2, 5), (90, 40))]
    assert summary(errors)[:2] == pytest.approx([6, 3])


class SteadyHand(Cohort):
    """Every plane shows its view, so that there is a figure for every cell of the tables."""

    def exam(self, *arguments, **settings):
        return super().exam(*arguments, **settings, steered=True)


@pytest.fixture(scope="module")
def trial(cohort, models):
    trial = Trial(models, split="validation", count=1)
    trial.cohort = SteadyHand(**vars(cohort))
    return trial


def first_table(tables):
    """Its rows, each by column."""
    title, _, header, _, *rows = next(tables).splitlines()
    assert "simulated" in title
    cells = [[cell.strip() for cell in line.split("|")[1:-1]] for line in (header, *rows)]
    return [dict(zip(cells[0], row, strict=True)) for row in cells[1:]]


def degrees_off(case):
    """By view, straight from the matrices of result.json and truth.json."""

    def relative(views, view):
        first, second = (np.array(views[each]["ijk_to_ras"])[:3, :3] for each in ("A4C", view))
        return Rotation.from_matrix(unit(first.T) @ unit(second.T).T)

    found, true = report(case.result)["views"], case.truth["views"]
    return {
        view: np.degrees((relative(found, view).inv() * relative(true, view)).magnitude()) for view in list(found)[1:]
    }


def test_the_pose_tables_give_the_errors_of_the_result_that_users_get(trial):
    expected = degrees_off(trial.stills[0])
    mean = pytest.approx(np.mean(list(expected.values())), abs=0.051)
    rotations = {row["Method"]: row for row in first_table(pose_tables(trial)) if row["Error"].startswith("Rotation")}
    assert {view: float(rotations["`joint`"][view]) for view in expected} == pytest.approx(expected, abs=0.051)
    assert float(rotations["`joint`"]["Average"]) == mean and float(rotations["Baseline-mid"]["Average"]) > 0
    all_views = first_table(view_tables(trial))[-1]
    assert float(all_views["Median °"]) == mean and all_views["Mean pose °"] == rotations["Mean pose"]["Average"]
    corrections = {row["Pairs set"]: float(row["Median °"]) for row in first_table(correction_tables(trial))}
    assert corrections["None"] == mean and corrections["All"] < corrections["None"]


def test_the_volume_table_gives_the_errors_of_the_reported_figures(trial):
    (case,) = trial.cines
    figures, rows = case.result.measurements.figures, {row["Figure"]: row for row in first_table(volume_tables(trial))}
    for column, prefix in (("3D fit", ""), ("Simpson's", "simpson_")):
        edv, ef = (abs(figures[prefix + name] - case.truth[name]) for name in ("edv_ml", "ef_percent"))
        assert rows["EDV (%)"][column].startswith(f"{100 * edv / case.truth['edv_ml']:.1f} /")
        assert rows["EF (points)"][column].startswith(f"{ef:.1f} /")


def test_the_caliper_table_gives_the_errors_of_the_reported_lengths(trial):
    (case,) = trial.cines
    points = case.result.views["PLAX"].grid.to_mm(case.truth["views"]["PLAX"]["calipers"])
    true = np.linalg.norm(points[:, 1] - points[:, 2], axis=1)
    constant, *_, in_use = first_table(caliper_tables(trial))
    for row, found in ((constant, np.median(true)), (in_use, case.result.measurements.lvid_curve)):
        assert float(row["Length 50th %"]) == pytest.approx(np.median(100 * np.abs(found / true - 1)), abs=0.02)


def test_both_kinds_of_outside_exam_go_with_the_test_split_alone(stills, models, tmp_path):
    truth = json.loads((stills / "exam0" / "truth.json").read_text())
    for name in OUTSIDE:
        shutil.copytree(stills / "exam0", tmp_path / name / "exam0")
        (tmp_path / name / "truth.json").write_text(json.dumps({"exam0": truth}))
    assert not Trial(models, tmp_path, "validation").outside
    outside = Trial(models, tmp_path, "test").outside
    rows = [line.split(" | ") for line in outside_table(outside).splitlines() if "| LVIDd" in line]
    for row, (case,) in zip(rows, outside.values(), strict=True):
        bias = 100 * (case.result.figures["lvidd_mm"] / truth["lvidd_mm"] - 1)
        assert (float(row[2]), float(row[4])) == pytest.approx((abs(bias), bias), abs=0.051)
    assert len(rows) == 2 and "diseased" in rows[1][0]


def test_the_mean_pose_is_not_blamed_for_a_wrong_flip(sample, sample_truth):
    record = sample.views["A2C"]
    flipped = replace(sample, views={**sample.views, "A2C": replace(record, grid=replace(record.grid, flip="lr"))})
    assert mean_pose_errors(flipped, sample_truth) == mean_pose_errors(sample, sample_truth)
