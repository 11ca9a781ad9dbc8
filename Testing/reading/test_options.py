import csv
import random
from contextlib import suppress

import pytest
from reading.made_files import write_picture

from FocusPoseLib.anatomy.body import Body
from FocusPoseLib.errors import InputError
from FocusPoseLib.geometry.views import OTHER
from FocusPoseLib.reading.discovery import find_exams
from FocusPoseLib.reading.file_options import body_of
from FocusPoseLib.reading.options import FileOptions, Options
from FocusPoseLib.reading.table import read_table


@pytest.fixture
def exams(tmp_path):
    for name in ("one/a.png", "one/x=é.png", "two/a.png"):
        write_picture(tmp_path / name)
    return find_exams([tmp_path])


@pytest.fixture
def table(tmp_path):
    def write(text):
        (tmp_path / "t.csv").write_text(text, encoding="utf-8")
        return tmp_path / "t.csv"

    return write


def test_arguments_name_a_file_by_any_trailing_part(exams, tmp_path):
    file = tmp_path / "one/x=é.png"
    options = Options.from_arguments(
        ["4ch=x=é.png"], ["one/x=é.png=0.3x0.15"], [f"{file}=LR"], ["x=e\u0301.png=0"], None
    )
    options.check(exams)
    assert options.for_file(file) == FileOptions("A4C", (0.3, 0.15), "lr", 0)
    assert options.for_file(tmp_path / "two/a.png") == FileOptions()
    assert Options({"ne/a.png": FileOptions(frame=1)}).for_file(tmp_path / "one/a.png") == FileOptions()


def test_arguments_win_over_the_table_field_by_field(tmp_path, table):
    rows = table("file,view,frames,mm_per_px_estimate\none/a.png,IVC,39,0.327\n")
    options = Options.from_arguments([], ["a.png=0.5"], [], [], rows)
    assert options.for_file(tmp_path / "one/a.png") == FileOptions(OTHER, (0.5, 0.5))


@pytest.mark.parametrize(
    "arguments",
    [
        *({"spacings": [f"a.png={value}"]} for value in ("nan", "inf", "0", "-0.3", "300", "0.3x", "", "1x1x1")),
        *({"frames": [f"a.png={value}"]} for value in ("-1", "1.5", "1.000", "9" * 30)),
        {"spacings": ["0.3"]},
        {"spacings": ["a.png=0.3", "a.png=0.4"]},
        {"views": ["a.png=A4C"]},
        {"flips": ["a.png=left"]},
    ],
    ids=str,
)
def test_bad_arguments_name_their_flag(arguments):
    with pytest.raises(InputError, match=r"^--"):
        Options.from_arguments(**arguments)


def test_check_refuses_typing_errors_and_one_scale_for_several_exams(exams, table):
    Options({"a.png": FileOptions(flip="lr"), "one/a.png": FileOptions(spacing_mm=(0.3, 0.3))}).check(exams)
    with pytest.raises(InputError, match="2 exams"):
        Options({"a.png": FileOptions(spacing_mm=(0.3, 0.3))}).check(exams)
    with pytest.raises(InputError, match="no exam has"):
        Options({"b.png": FileOptions(flip="lr")}).check(exams)
    with pytest.raises(InputError, match="no such image"):
        Options(table=table("file,flip\none/b.png,lr")).check(exams)


def test_rows_for_files_outside_the_run_are_fine(exams, table, tmp_path):
    options = Options(table=table("file,flip\none/a.png,lr\none/x=é.png,lr\ntwo/a.png,ud\nthree/a.png,ud"))
    options.check(exams[:1])
    options.check(find_exams([tmp_path / "one/a.png"]))
    assert options.for_file(tmp_path / "one/a.png") == FileOptions(flip="lr")


def test_a_table_reads_the_same_however_it_was_saved(tmp_path):
    choose = random.Random(0).choice
    expected = {"é, 1/a.png": FileOptions("SX", (0.25, 0.25), None, 3), "b.png": FileOptions(flip="none")}
    for _ in range(60):
        header = [
            choose([str.upper, str.title, " {} ".format])(name)
            for name in ("file", "view", "spacing_mm", "flip", "frame")
        ]
        first = ["é, 1/a.png", "subcostal", choose(["0.25", "0,25", "2.5E-01", "0.25 mm"]), "", choose(["3", "3.0"])]
        rows = [*choose([[], [["Exams"], []]]), header, first, *choose([[], [[""] * 5]]), ["b.png", "", "N/A", "none"]]
        with (tmp_path / "t.csv").open("w", encoding=choose(["utf-8", "utf-8-sig", "utf-16"]), newline="") as file:
            csv.writer(file, delimiter=choose(",;\t"), lineterminator=choose(["\n", "\r\n", "\r"])).writerows(rows)
        assert read_table(tmp_path / "t.csv") == expected


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("name,size\na,1", "needs to be CSV"),
        ("file,spacing_mm\n\na.png,fine", "line 3: 'fine' is not a spacing"),
        ("file,spacing_mm\na.png,1,5", "line 2: more cells"),
        ("file,spacing_mm\na.png,0.3\na.png,0.4", "line 3: .* two different"),
        ("file,view\n,A4C", "names no file"),
    ],
)
def test_a_bad_table_names_the_line(table, text, cause):
    with pytest.raises(InputError, match=cause):
        read_table(table(text))


def test_any_text_gives_options_or_an_input_error(table):
    pieces = [*',,;\n\n"=x.\x00 ~/', "a.png", "0.3", "A4C", "lr", "1e999", "file"]
    chance = random.Random(0)
    for _ in range(200):
        text = "".join(chance.choices(pieces, k=chance.randrange(10)))
        with suppress(InputError):
            Options(table=table(f"file,spacing_mm,frame\n{text}")).check([])
        with suppress(InputError):
            Options.from_arguments(spacings=[text]).check([])


def test_the_table_gives_a_body_by_an_exams_folder_or_any_of_its_files(exams, table):
    options = Options(table=table('File,Height (cm),Weight [kg],Sex\none,172,"70,5 kg",F\ntwo/a.png,,90,unknown\n'))
    options.check(exams)
    bodies = [body_of(map(options.for_file, exam.files)) for exam in exams]
    assert bodies == [Body(172, 70.5, "female"), Body(weight_kg=90)]


def test_a_body_is_never_lent_to_another_exam_or_given_twice(exams, table):
    with pytest.raises(InputError, match="fits 2 exams"):
        Options(table=table("file,sex\na.png,m\n")).check(exams)
    with pytest.raises(InputError, match="two different values for weight_kg"):
        body_of([FileOptions(weight_kg=70), FileOptions(weight_kg=80)])
