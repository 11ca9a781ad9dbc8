import numpy as np
import pytest

from FocusPoseLib.evaluation.calipers import caliper_tables
from FocusPoseLib.evaluation.poses import correction_tables, pose_tables, summary, view_tables
from FocusPoseLib.evaluation.tables import worst_if_withheld
from FocusPoseLib.evaluation.trial import Trial
from FocusPoseLib.evaluation.volumes import volume_tables


def test_a_withheld_measurement_scores_as_the_worst():
    assert worst_if_withheld([1.0, None, 7.0, np.nan]).tolist() == [1, 7, 7, 7]


def test_the_summary_is_the_mean_over_views_of_each_views_median():
    errors = [{"A2C": (degrees, 1), "SX": (10, millimetres)} for degrees, millimetres in ((1, 3), (2, 5), (90, 40))]
    assert summary(errors)[:2] == pytest.approx([6, 3])


@pytest.mark.parametrize(
    ("tables", "baseline"),
    [
        (pose_tables, "Baseline-mid"),
        (view_tables, "Mean pose"),
        (correction_tables, "Three at random"),
        (volume_tables, "Simpson"),
        (caliper_tables, "Constant length"),
    ],
)
def test_a_table_has_its_baseline_and_says_that_it_is_simulated(cohort, models, tables, baseline):
    trial = Trial(models, split="validation", count=1)
    trial.cohort = cohort
    first, *_ = tables(trial)
    assert baseline in first
    assert "simulated" in first
    assert "nan" not in first
