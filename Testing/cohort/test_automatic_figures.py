import pytest
from storage.written_files import summary

from FocusPoseLib import load_result, save_result
from FocusPoseLib.cohort.summary import write_summary


def widened(result, by=6):
    frame = result.views["PLAX"].frame
    points = result.measurements.calipers(frame).copy()
    points[1:3, 1] += (-by, by)
    return result.with_calipers(frame, points)


def row_of(result, output):
    save_result(result, output / "exam")
    write_summary(output)
    return summary(output)["exam"]


def test_the_summary_keeps_the_automatic_figure_beside_the_corrected_and_the_rejected_one(sample, tmp_path):
    row = row_of(widened(sample).with_rejection("foreshortened", "edv_ml"), tmp_path)
    columns = list(row)
    assert columns[columns.index("lvidd_mm") + 1] == "lvidd_mm_automatic"
    assert float(row["lvidd_mm_automatic"]) == pytest.approx(sample.figures["lvidd_mm"], abs=0.01)
    assert float(row["lvidd_mm"]) > sample.figures["lvidd_mm"] + 3
    assert (row["edv_ml"], float(row["edv_ml_automatic"])) == ("", pytest.approx(sample.figures["edv_ml"], abs=0.01))
    assert row["automatic_models"] == row["models"]


def test_automatic_figures_outlast_further_corrections_and_go_with_the_last(sample, tmp_path):
    save_result(widened(sample), tmp_path)
    again = widened(load_result(tmp_path))
    assert again.automatic_figures == sample.figures != again.figures
    assert again.with_calipers(sample.views["PLAX"].frame, None).automatic is None
    assert sample.with_reviewed().automatic is None
    assert sample.with_edits_of(again)[0].automatic_figures == sample.figures
