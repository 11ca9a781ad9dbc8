import numpy as np
import pytest

from FocusPoseLib.estimation.figures import FIGURES
from FocusPoseLib.evaluation.agreement import Agreement, agreement_table, intraclass_correlation

# Shrout and Fleiss, Psychological Bulletin 1979, table 2: six targets and four judges.
JUDGED = np.array([[9, 2, 5, 8], [6, 1, 3, 2], [8, 4, 6, 8], [7, 1, 2, 6], [10, 5, 6, 9], [6, 2, 4, 7]], float)
# Bland and Altman, Lancet 1986, table 1: the first peak flow of 17 people by each of two meters.
WRIGHT = [494, 395, 516, 434, 476, 557, 413, 442, 650, 433, 417, 656, 267, 478, 178, 423, 427]
MINI = [512, 430, 520, 428, 500, 600, 364, 380, 658, 445, 432, 626, 260, 477, 259, 350, 451]
EF = FIGURES["ef_percent"]


def test_the_icc_is_that_of_the_published_example():
    """The paper gives 0.29; the further digits and the interval are pingouin's."""
    assert intraclass_correlation(JUDGED) == pytest.approx((0.2898, 0.0188, 0.7611), abs=1e-4)


def test_bias_and_limits_are_those_of_the_published_example():
    agreement = Agreement(EF, WRIGHT, MINI)
    assert (*agreement.bias, agreement.spread) == pytest.approx((-2.1, -22.0, 17.8, 38.8), abs=0.06)
    assert agreement.limits == pytest.approx((-2.1 - 1.96 * 38.8, -2.1 + 1.96 * 38.8), abs=0.1)


def test_the_iccs_interval_holds_the_truth_as_often_as_it_says():
    random = np.random.default_rng(0)
    trials = (
        random.normal(0, 3, (20, 1)) + random.normal(0, 0.3, 2) + random.normal(0, 2, (20, 2)) for _ in range(300)
    )
    held = [low < 9 / (9 + 0.09 + 4) < high for _, low, high in map(intraclass_correlation, trials)]
    assert 0.91 < np.mean(held) < 0.99


def test_a_steady_offset_lowers_the_icc_and_equal_readings_make_it_one():
    values = np.linspace(40, 60, 9)
    assert Agreement(EF, values, values).icc == (1, 1, 1)
    assert Agreement(EF, values + 10, values).icc.value < 0.5


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("count", range(5))
def test_too_few_or_constant_readings_give_blanks_and_what_is_missing_is_counted(count):
    agreement = Agreement(EF, [50.0] * count + [None, np.nan, "rejected"], [52.0] * count + [55.0, "absent", 60.0])
    row = agreement_table("", {"EF": agreement}, ("ours", "theirs")).splitlines()[-1]
    assert f"| {count} of {count + 3} |" in row and "nan" not in row
    assert row.endswith("|  | 2 withheld, 1 rejected | 1 absent |")
