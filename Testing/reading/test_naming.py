import random

import pytest

from FocusPoseLib.errors import InputError
from FocusPoseLib.geometry.views import OTHER
from FocusPoseLib.reading.naming import level_in_name, parse_view, view_in_name

SPELLINGS = {
    "A4C": ["A4C", "4CH", "AP4", "apical 4 chamber", "four-chamber"],
    "A2C": ["A2C", "2CH", "AP2CH"],
    "A3C": ["A3C", "3CH", "APLAX", "apical long axis"],
    "PLAX": ["PLAX", "PSLA", "parasternal_long_axis"],
    "PSAX": ["PSAX", "PSSA"],
    "SX": ["SX", "SC4C", "subcostal", "subxiphoid", "subcostal 4ch", "sub-xiphoid"],
}


def test_every_spelling_works_in_any_case_and_amid_any_name():
    choose = random.Random(0).choice
    for view, spellings in SPELLINGS.items():
        for spelling in spellings * 10:
            written = choose([str.lower, str.upper, str.title])(spelling)
            assert parse_view(f" {written} ") == view
            before, after = choose(["", "patient0001_", "03 ", "心-"]), choose(["", "-1", "2", "_ED", " (copy)"])
            assert view_in_name(before + written + after + choose(["", ".mp4", ".seq.nrrd", ".DCM"])) == view


@pytest.mark.parametrize("text", ["", "A5C", "ivc", "a4c a2c", "apical"])
def test_other_text_is_not_a_view(text):
    with pytest.raises(InputError, match="is not a view"):
        parse_view(text)


@pytest.mark.parametrize(
    "name",
    ["ivc.mp4", "a5c", "5ch.avi", "a4c_doppler.png", "PLAX M-mode.png", "psax av.mp4", "subcostal_IVC"],
)
def test_names_of_other_views(name):
    assert view_in_name(name) == OTHER


@pytest.mark.parametrize(
    "name", ["IM_0007", "clip 3.mp4", "a4c_vs_plax.png", "complax.png", "essx.mp4", "9f3a4c21.dcm", "24ch"]
)
def test_names_that_say_nothing_or_too_much(name):
    assert view_in_name(name) is None


def test_only_the_file_s_own_name_counts():
    assert [view_in_name(name) for name in ("plax/a4c-mcconnell.mp4", "echoPLAX.avi")] == ["A4C", "PLAX"]


@pytest.mark.parametrize(
    ("name", "level"), [("psax_mv.dcm", 0.6), ("PSAX pap 2.mp4", 0), ("psaxApex.avi", -0.6), ("psax-2.mp4", None)]
)
def test_a_name_may_give_the_level(name, level):
    assert level_in_name(name) == level
