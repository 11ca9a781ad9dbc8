from dataclasses import replace
from functools import partial

import numpy as np
import pytest

from FocusPoseLib.estimation.result import Result
from FocusPoseLib.geometry.pose import Pose, PoseBelief
from FocusPoseLib.pipeline import Source, analyse_sources
from FocusPoseLib.reading.options import FileOptions
from FocusPoseLib.simulation.cohort import Cohort
from FocusPoseLib.simulation.export import record
from FocusPoseLib.simulation.patient import Disease, Patient

BASAL, APICAL = "PSAX_2", "PSAX_3"


class Ballooning(Cohort):
    def patient(self, heart, rng):
        return Patient(self.hearts[heart], Disease().ballooning(rng), rng, self.modes)


@pytest.fixture(scope="module")
def takotsubo(cohort, models):
    clips = ("A4C", "PLAX", BASAL, APICAL)
    exam = Ballooning(cohort.hearts, cohort.modes).exam(np.random.default_rng(1), clips, 0.5, steered=True)
    sources = {
        clip: Source(partial(record(seen, 24, screen=(240, 320)).clip, clip), FileOptions(clip.partition("_")[0]))
        for clip, seen in exam.views.items()
    }
    return analyse_sources("takotsubo", sources, models=models)


def level_mm(pose):
    return pose.normal @ pose.translation / pose.normal[2]


def fitted_levels(result):
    return {each.file: level_mm(result.placement.fit.solution.poses[clip]) for clip, each in result.views.items()}


def test_a_ballooning_apex_moves_far_less_than_the_base(takotsubo):
    motion, levels = takotsubo.measurements.whole_heart.segments["motion_mm"], fitted_levels(takotsubo)
    assert np.nanmean(motion[12:]) < np.nanmean(motion[:6]) / 2
    assert levels[APICAL] < 0 < levels[BASAL]


def test_a_narrow_base_that_is_taken_for_the_apex_goes_back_to_the_base(takotsubo):
    ((clip, basal),) = ((clip, each) for clip, each in takotsubo.views.items() if each.file == BASAL)
    pose, covariance = basal.predicted.pose, basal.predicted.covariance + np.diag([0, 0, 0, 0, 0, 100])
    mistaken = PoseBelief(Pose(pose.rotation, pose.translation - (0, 0, level_mm(pose) + 32)), covariance)
    levels = fitted_levels(Result("mistaken", {**takotsubo.views, clip: replace(basal, predicted=mistaken)}))
    assert levels[APICAL] < 0 and levels[BASAL] == pytest.approx(fitted_levels(takotsubo)[BASAL], abs=6)
