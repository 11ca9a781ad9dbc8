import json

import numpy as np
import pytest

from FocusPoseLib import FileOptions, InputError, Options, load_result, run_cohort, save_result
from FocusPoseLib.anatomy.body import Body
from FocusPoseLib.estimation.figures import FIGURES, INDEXED, figures_from


def test_figures_are_indexed_to_body_surface_and_change_nothing_else(sample, tmp_path):
    assert not any(sample.figures[name] for name in figures_from(INDEXED)) and not sample.reference_ranges
    save_result(sample.with_body(180, 80, "M"), tmp_path / "exam")
    result = load_result(tmp_path / "exam")
    assert result.figures["bsa_m2"] == pytest.approx(2.0) and not result.edits.corrected
    assert result.intervals["edv_index_ml_m2"] == pytest.approx(np.divide(sample.intervals["edv_ml"], 2))
    assert result.measurements.figures == sample.measurements.figures
    assert result.with_body(180, 45).saved is result.saved


def test_an_index_falls_with_its_rejected_figure(sample):
    figures = sample.with_body(180, 80).with_rejection("foreshortened", "edv_ml").figures
    assert figures["edv_index_ml_m2"] is None and figures["esv_index_ml_m2"] is not None


def test_ranges_go_by_sex_and_are_for_adults(sample):
    women, men = (sample.with_body(sex=sex).reference_ranges for sex in ("female", "male"))
    assert (women["ef_percent"], men["ef_percent"]) == ((54, 74), (52, 72))
    assert women.keys() == men.keys() <= FIGURES.keys()
    assert not sample.with_body(110, 19, "male").reference_ranges


def test_what_a_person_types_outweighs_the_table():
    assert Body(170, 70, "male").overridden_by(Body(weight_kg=72)) == Body(170, 72, "male")


@pytest.mark.parametrize(
    "body", [(1.8, 80, "m"), (180, 80_000, "m"), (float("nan"), 80, "m"), ("180", 80), (180, 80, 1)]
)
def test_other_units_and_codes_are_refused(sample, body):
    with pytest.raises(InputError, match=r"height must|weight must|not a sex"):
        sample.with_body(*body)


def test_a_later_table_reaches_a_finished_exam_without_undoing_a_correction(stills, tmp_path):
    def run(**body):
        (outcome,) = run_cohort(
            [stills / "exam0"], tmp_path, options=Options({"exam0": FileOptions(**body)}) if body else None
        )
        assert outcome.error is None
        return load_result(outcome.folder)

    save_result(run().with_body(weight_kg=80).with_reviewed(), tmp_path / "exam0")
    assert run(height_cm=180, weight_kg=60).body == Body(180, 80)
    assert (
        run().edits.reviewed
        and json.loads((tmp_path / "exam0/result.json").read_bytes())["measurements"]["bsa_m2"] == 2
    )
