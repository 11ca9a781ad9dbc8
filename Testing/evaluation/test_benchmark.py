import pytest

from FocusPoseLib.cli import main
from FocusPoseLib.evaluation.benchmark import Cost, Row


@pytest.mark.parametrize(
    ("ours", "met"), [(Cost(1.0, 700), "Yes"), (Cost(1.1, 700), "**No**"), (Cost(0.5, 1600), "**No**")]
)
def test_a_target_is_met_only_in_both_time_and_memory(ours, met):
    assert Row("Work", ours, "Baseline", Cost(2.0), 0.5).cells[-1] == met


@pytest.mark.parametrize("option", ["--earlier", "--data"])
def test_a_wrong_folder_is_refused_before_anything_is_timed(option, tmp_path, capsys):
    assert main(["benchmark", option, str(tmp_path)]) == 1
    assert f"{option} needs" in capsys.readouterr().err
