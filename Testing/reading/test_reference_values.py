import numpy as np
import pytest

from FocusPoseLib.errors import InputError
from FocusPoseLib.reading.reference_values import read_reference_values

UNITS = {"ef_percent": "%", "edv_ml": "ml", "gls_percent": "%", "edv_index_ml_m2": "ml/m²"}


def read(tmp_path, text, encoding="utf-8"):
    (tmp_path / "mri.csv").write_bytes(text.encode(encoding))
    return read_reference_values(tmp_path / "mri.csv", UNITS)


def test_a_table_as_a_european_spreadsheet_saves_it(tmp_path):
    text = "MRI\r\n\r\nExam;EF (%);EDV (ml);GLS %;EDV index (ml/m²);Age\r\n"
    text += "João;55,5 %;120 mL;\u221218;61 ml/m2;70\r\n'=b;NA;;;;\r\n"
    reference = read(tmp_path, text, "utf-16")
    values = {"ef_percent": 55.5, "edv_ml": 120, "gls_percent": -18, "edv_index_ml_m2": 61}
    assert (reference.values, reference.figures, reference.ignored) == ({"João": values, "=b": {}}, [*UNITS], ["Age"])


@pytest.mark.parametrize("seed", range(8))
def test_any_delimiter_and_decimal_mark_give_the_same_values(seed, tmp_path):
    random = np.random.default_rng(seed)
    volumes, delimiter, mark = random.uniform(1, 400, 20).round(seed % 4), ",;\t|"[seed % 4], ".,"[seed // 4]
    rows = [("edv_ml", "exam"), *((f'"{volume}"'.replace(".", mark), f"e{at}") for at, volume in enumerate(volumes))]
    values = read(tmp_path, "\n".join(map(delimiter.join, rows))).values
    assert values == {f"e{at}": {"edv_ml": volume} for at, volume in enumerate(volumes)}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("patient,ef_percent\na,55", "a column 'exam'"),
        ("exam,EDV (l)\na,0.1", "one for a figure"),
        ("exam,ef_percent\na,55-60", "line 2: '55-60' is not a value of ef_percent"),
        ("exam,edv_ml\na,12 cl", "'12 cl' is not a value"),
        ("exam,edv_ml\na,1e400", "is not a value"),
        ("exam,ef_percent\na,55\na,56", "line 3: this exam is given two different values"),
        ("exam,ef_percent\na,55,5", "more cells than the header"),
        ("exam,ef_percent\n,55", "names no exam"),
        ("exam,ef_percent\na,0.55\nb,0.4", "holds fractions"),
    ],
)
def test_what_could_be_misread_is_refused_with_its_cause(text, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, text)
