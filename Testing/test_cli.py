import inspect
import json
import subprocess
import sys
from importlib import import_module

import pytest

from FocusPoseLib.cli import main
from FocusPoseLib.evaluation.catalogue import EVALUATIONS


def test_help_imports_no_torch():
    shown = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "FocusPoseLib", "--help"], capture_output=True, text=True, check=True
    )
    assert "inspect" in shown.stdout
    assert "torch" not in shown.stderr


def test_the_demo_writes_a_result_and_compares_it_with_the_truth(tmp_path, capsys):
    assert main(["demo", "-o", str(tmp_path)]) == 0
    assert "(truth " in capsys.readouterr().out
    assert {"result.json", "overview.png", "LV_inner_ed.ply"} < {path.name for path in (tmp_path / "exam").iterdir()}


def test_inspect_prints_json(stills, capsys):
    assert main(["inspect", "--json", str(stills / "exam0/PSAX.dcm")]) == 0
    (facts,) = json.loads(capsys.readouterr().out)
    assert (facts["frames"], facts["view"], facts["frame_ms"], len(facts["spacing_mm"])) == (1, "PSAX", None, 2)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["run", "{exam}/missing"], "missing"),
        (["run", "{exam}", "--spacing", "A4C.dcm=wide"], "--spacing for A4C.dcm"),
        (["run", "{exam}", "--view", "A4C=typo.dcm"], "typo.dcm"),
        (["run", "{exam}", "--frame", "A4C.dcm=7"], "no frame 7"),
        (["run", "{exam}", "--model", "{exam}"], "not a model folder"),
        (["train", "joint"], "--data"),
        (["train", "--exams", "{exam}"], "at least 5 patients"),
    ],
)
def test_bad_input_gets_one_line_that_names_its_cause(stills, tmp_path, capsys, arguments, cause):
    assert main([*(word.format(exam=stills / "exam0") for word in arguments), "-o", str(tmp_path)]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line


def test_every_evaluation_that_the_help_lists_exists():
    for module, function in EVALUATIONS.values():
        assert inspect.isgeneratorfunction(getattr(import_module(f"FocusPoseLib.evaluation.{module}"), function))
