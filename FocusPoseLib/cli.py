"""The `focuspose` command's arguments. The commands themselves are imported only when one runs."""

import argparse
import atexit
import gc
import sys
from collections.abc import Sequence
from pathlib import Path

from FocusPoseLib.errors import InputError
from FocusPoseLib.evaluation.catalogue import EVALUATIONS
from FocusPoseLib.exports.kinds import DEFAULT_KINDS, EXPORTS
from FocusPoseLib.geometry.views import VIEWS
from FocusPoseLib.importing import import_quickly
from FocusPoseLib.version import VERSION

TRAINABLE = (
    "joint",
    "triplets",
    "calipers",
    "whole-hearts",
    "heart-shape",
    "heart-surfaces",
    "heart-landmarks",
    "pose-prior",
    "calibration",
)


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="focuspose", description="Places the 2D views of a cardiac ultrasound exam in 3D. For research use only."
    )
    parser.add_argument("--version", action="version", version=f"focuspose {VERSION}")
    commands = parser.add_subparsers(dest="command", required=True)

    model = argparse.ArgumentParser(add_help=False)
    model.add_argument("--model", type=Path, metavar="FOLDER", help="a model folder to use in place of the shipped one")
    files = argparse.ArgumentParser(add_help=False, parents=[model])
    files.add_argument("--table", type=Path, metavar="CSV", help="the options below, a row per file")
    files.add_argument(
        "--view", action="append", metavar="VIEW=FILE", help=f"{', '.join(VIEWS)}, or other to leave it out"
    )
    files.add_argument("--spacing", action="append", metavar="FILE=MM", help="millimetres per pixel")
    files.add_argument(
        "--flip", action="append", metavar="FILE=lr|ud|both|none", help="how the display differs from the standard one"
    )
    files.add_argument("--frame", action="append", metavar="FILE=N", help="the end-diastolic frame, counted from 0")
    files.add_argument("--systole", action="append", metavar="FILE=N", help="the end-systolic frame, counted from 0")
    files.add_argument("--beat", action="append", metavar="FILE=N", help="the only beat to measure, counted from 0")

    demo = commands.add_parser("demo", help="run the bundled exam and compare it with its truth")
    demo.add_argument("-o", "--output", type=Path, default=Path("demo-output"), metavar="DIR")

    run = commands.add_parser("run", parents=[files], help="place and measure exams")
    run.add_argument("exams", nargs="+", type=Path, metavar="EXAM", help="a folder or a single file")
    run.add_argument("-o", "--output", type=Path, required=True, metavar="DIR")
    run.add_argument("--method", choices=("joint", "triplets"), default="joint")
    run.add_argument(
        "--heart", type=Path, metavar="LABEL_MAP", help="the patient's own heart from CT or MRI, to place the views in"
    )
    run.add_argument("--number-exams", action="store_true", help="replace folder and file names by numbers")
    run.add_argument("--workers", type=_positive, metavar="N", help="processes to use (default: by cores and exams)")

    refit = commands.add_parser("refit", help="show what the installed models would change in saved results")
    refit.add_argument("results", nargs="+", type=Path, metavar="DIR", help="a result's folder, or an output folder")
    refit.add_argument("--save", action="store_true", help="save the new figures, and keep the old ones beside them")

    export = commands.add_parser("export", help="write saved results in the formats of other programs")
    export.add_argument("results", nargs="+", type=Path, metavar="DIR", help="a result's folder, or an output folder")
    export.add_argument("-o", "--output", type=Path, required=True, metavar="DIR", help="gets a folder for each exam")
    export.add_argument(
        "--kinds",
        nargs="+",
        choices=EXPORTS,
        default=DEFAULT_KINDS,
        metavar="KIND",
        help=f"any of {', '.join(EXPORTS)} (default: all but DICOM, which carries the patient's identity)",
    )
    export.add_argument("--sources", type=Path, metavar="DIR", help="the files that were analysed, for the DICOM kinds")

    compare = commands.add_parser("compare", help="bias, limits of agreement and ICC between two sets of figures")
    compare.add_argument("first", type=Path, metavar="DIR", help="an output folder")
    compare.add_argument(
        "second",
        type=Path,
        nargs="?",
        metavar="DIR_OR_CSV",
        help="another, or reference values (default: compare the automatic figures with the corrected ones)",
    )
    compare.add_argument("-o", "--output", type=Path, metavar="DIR", help="for the tables and Bland-Altman plots")

    inspect = commands.add_parser("inspect", parents=[files], help="show how files are read")
    inspect.add_argument("files", nargs="+", type=Path, metavar="FILE")
    inspect.add_argument("--json", action="store_true")

    simulate = commands.add_parser("simulate", help="write simulated exams as DICOM, with their truth")
    simulate.add_argument("-o", "--output", type=Path, required=True, metavar="DIR")
    simulate.add_argument("--count", type=_positive, default=1)
    simulate.add_argument("--frames", type=_positive, default=20, help="per clip, at 20 a beat; 1 gives stills")
    simulate.add_argument("--seed", type=int, default=0)
    simulate.add_argument("--heart", type=Path, action="append", metavar="LABEL_MAP", help="a heart to slice as it is")
    simulate.add_argument("--disease", action="store_true", help="reshape each --heart and give it a random disease")
    simulate.add_argument("--refused", action="store_true", help="add the views that FocusPose should refuse")

    sources = argparse.ArgumentParser(add_help=False, parents=[model])
    sources.add_argument("--data", type=Path, metavar="FOLDER", help="the folder with hearts/ and camus/")
    sources.add_argument("--exams", type=Path, metavar="FOLDER", help="reviewed results, or exams with tracked poses")
    sources.add_argument(
        "--fold",
        type=int,
        choices=range(1, 6),
        help="the fifth of the patients that is held out (default: the model's own, or the first that has any)",
    )
    sources.add_argument("--count", type=_positive, help="of exams, patients or files to evaluate or calibrate on")
    sources.add_argument("--public", type=Path, metavar="FOLDER", help="with the files of public_echo.csv")

    train = commands.add_parser("train", parents=[sources], help="rebuild a model, or fine-tune it on your exams")
    train.add_argument("what", nargs="?", choices=TRAINABLE, default="joint")
    train.add_argument(
        "-o", "--output", type=Path, required=True, metavar="DIR", help="a model folder; run again to resume"
    )
    train.add_argument(
        "--minutes", type=float, help="of wall time spent on learning, earlier runs included (default: 5 with --exams)"
    )
    train.add_argument("--seed", type=int, default=0)
    train.add_argument(
        "--no-camus", action="store_true", help="leave out all non-commercial data: CAMUS, ACDC, clips and other_views"
    )
    train.add_argument(
        "--workers", type=int, metavar="N", help="processes that simulate exams; 0 for none (default: by cores and GPU)"
    )
    train.add_argument("--cross-validate", action="store_true", help="fine-tune and score each of the five folds")

    evaluate = commands.add_parser("evaluate", parents=[sources], help="measure accuracy against baselines")
    evaluate.add_argument(
        "what", nargs="*", default=["poses"], help=f"any of {', '.join(EVALUATIONS)} (default: poses)"
    )
    evaluate.add_argument("--split", choices=("test", "validation"), default="test")
    evaluate.add_argument(
        "--sheets", type=Path, metavar="DIR", help="for the pictures of real, real-volumes and contours"
    )

    benchmark = commands.add_parser("benchmark", help="time the command and the library against their targets")
    benchmark.add_argument("--quick", action="store_true", help="small inputs only")
    benchmark.add_argument(
        "--earlier", type=Path, metavar="FOLDER", help="an earlier release's source, to compare with"
    )
    benchmark.add_argument("--data", type=Path, metavar="FOLDER", help="the folder with clips/, to time real exams too")
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    arguments = _parser().parse_args(argv)
    atexit.register(gc.freeze)  # or Python searches all of torch for garbage before it leaves
    commands = import_quickly("FocusPoseLib.commands")

    try:
        return getattr(commands, arguments.command)(arguments) or 0
    except InputError as error:
        message = str(error)
    except OSError as error:
        message = f"{error.filename}: {error.strerror}" if error.filename else str(error)
    except KeyboardInterrupt:
        print("focuspose: stopped; what was finished is kept", file=sys.stderr)
        return 130
    print(f"focuspose: {message}", file=sys.stderr)
    return 1
