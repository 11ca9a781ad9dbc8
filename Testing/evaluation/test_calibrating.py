import shutil
from dataclasses import replace

import numpy as np
import pytest

from FocusPoseLib.calibration import CALIBRATION_FILE, Calibration
from FocusPoseLib.errors import InputError
from FocusPoseLib.estimation.figures import NINETY_PERCENT, Estimate
from FocusPoseLib.evaluation.calibrating import calibrate
from FocusPoseLib.evaluation.landmark_truth import ellipses_away
from FocusPoseLib.evaluation.limits import Samples, holding_factor, refusal_threshold, shared_spread
from FocusPoseLib.evaluation.trial import Trial, array_source
from FocusPoseLib.inference.records import Landmark
from FocusPoseLib.networks.models import Models
from FocusPoseLib.pipeline import analyse_sources
from FocusPoseLib.resources import MODELS
from FocusPoseLib.storage.archive import pack, unpack


def test_a_threshold_passes_99_simulated_views_in_100_and_every_real_one():
    simulated = np.linspace(1, 2, 1001).tolist()
    assert (Samples(simulated).floor(), Samples(simulated).ceiling()) == pytest.approx((1.01, 1.99))
    assert Samples(simulated, [1.4]).ceiling() == pytest.approx(1.99)
    assert Samples(simulated, [0.5, 1.5, 4]).ceiling() > 4 and Samples(simulated, [0.5, 1.5, 4]).floor() < 0.5
    with pytest.raises(InputError, match="Too few"):
        Samples().ceiling()


def test_a_factor_from_few_samples_still_holds_nine_times_in_ten():
    factors = [holding_factor(each) for each in np.random.default_rng(0).random((500, 20))]
    assert 0.895 < np.mean(factors) < 0.92


def test_ellipses_that_are_half_the_size_get_a_factor_of_two():
    covariance = np.array([[4.0, 3], [3, 9]])
    truths = np.random.default_rng(0).multivariate_normal((5, 7), 4 * covariance, 2000)
    found = Landmark(np.array([5.0, 7]), covariance)
    assert holding_factor([ellipses_away(found, true) for true in truths]) == pytest.approx(2, rel=0.04)


@pytest.mark.parametrize(("true_sd", "expected"), [(13, 0.06), (4, 0)])
def test_the_shared_spread_is_what_the_fits_own_sd_leaves_unexplained(true_sd, expected):
    estimate = Estimate(200, 200 - 5 * NINETY_PERCENT, 200 + 5 * NINETY_PERCENT)
    truths = np.random.default_rng(0).normal(200, true_sd, 3000)
    assert shared_spread([(estimate, truth) for truth in truths]) == pytest.approx(expected, abs=0.003)


def test_a_few_real_files_move_the_refusal_threshold_against_many_simulated_ones():
    usable, others = [0.01] * 500, [0.99] * 500
    assert 0.4 < refusal_threshold(Samples(usable), Samples(others)) < 0.6
    assert 0.7 < refusal_threshold(Samples(usable, [0.1, 0.7]), Samples(others, [0.98])) < 0.98
    assert 0.01 < refusal_threshold(Samples(usable, [0.01]), Samples(others, [0.2, 0.9])) < 0.2


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(MODELS, tmp_path / "model", ignore=shutil.ignore_patterns("*.npz", CALIBRATION_FILE))


def test_a_result_keeps_the_calibration_of_its_model_folder(sample, folder):
    def analysed():
        sources = {view: array_source(sample.views[view].image, view) for view in ("A4C", "A2C")}
        return analyse_sources("two", sources, models=Models(folder))

    usual = analysed()
    assert usual.views["A4C"].calibration == Calibration()
    replace(Calibration(), degrees_factor=2 * Calibration().degrees_factor).save(folder)
    stored = pack(analysed())
    shutil.rmtree(folder)
    widened = unpack(stored).refitted()
    assert widened.placement.bounds["A2C"] == pytest.approx(np.multiply(usual.placement.bounds["A2C"], (2, 1)))
    assert widened.analysed_by.changes_since(usual.analysed_by) == ["calibration has changed"]


def test_the_folders_threshold_decides_whether_an_unnamed_file_is_refused(sample, folder):
    sources = {"clip": array_source(sample.views["A4C"].image, "clip")}
    assert list(analyse_sources("one", sources, models=Models(folder)).views) == ["A4C"]
    Calibration(most_other_chance=0).save(folder)
    with pytest.raises(InputError, match="No view could be used"):
        analyse_sources("one", sources, models=Models(folder))


@pytest.mark.parametrize("text", ["", "[]", '{"widest": 1}', '{"most_chi_square": "2,5"}', '{"most_chi_square": NaN}'])
def test_a_damaged_calibration_is_named(tmp_path, text):
    (tmp_path / CALIBRATION_FILE).write_text(text)
    with pytest.raises(InputError, match=CALIBRATION_FILE):
        Calibration.load(tmp_path)


def test_calibrating_gives_a_file_that_loads_and_leaves_the_models_alone(models, cohort, tmp_path):
    trial, before = Trial(models, split="validation", count=2), models.calibration
    trial.cohort = cohort
    fitted, _ = calibrate(trial)
    fitted.save(tmp_path)
    assert Calibration.load(tmp_path) == fitted != before == models.calibration
    assert fitted.line_widening == before.line_widening and "ef_percent" in fitted.shared_spreads
