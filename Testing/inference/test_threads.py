import pytest
import torch

from FocusPoseLib.errors import InputError
from FocusPoseLib.inference.threads import side_by_side
from FocusPoseLib.pipeline import analyse
from FocusPoseLib.resources import SAMPLE_EXAM


@pytest.fixture
def three_threads():
    before = torch.get_num_threads()
    torch.set_num_threads(3)
    yield
    assert torch.get_num_threads() == 3
    torch.set_num_threads(before)


def test_an_exam_is_the_same_on_several_threads(three_threads, sample, models):
    threaded = analyse(SAMPLE_EXAM, models=models)
    assert list(threaded.views) == list(sample.views)
    found, expected = ({name: value for name, value in each.figures.items() if value} for each in (threaded, sample))
    assert found == pytest.approx(expected, rel=0.005)


def test_outcomes_keep_their_order_past_a_bad_file(three_threads):
    def work(number):
        if number == 7:
            raise InputError("damaged")
        return number

    assert list(map(str, side_by_side(work, range(30)))) == [*map(str, range(7)), "damaged", *map(str, range(8, 30))]
