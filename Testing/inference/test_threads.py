import warnings

import numpy as np
import pytest
import torch

from FocusPoseLib.errors import InputError
from FocusPoseLib.inference.threads import side_by_side
from FocusPoseLib.pipeline import analyse
from FocusPoseLib.reading.quiet import quietly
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


def test_warnings_stay_unsaid_until_the_last_reader_is_done():
    with warnings.catch_warnings(action="always", record=True) as said:
        first, second = quietly(), quietly()
        first.__enter__(), second.__enter__(), first.__exit__(None, None, None)
        warnings.warn("Doe^Jane is no valid name", stacklevel=1)
        second.__exit__(None, None, None)
        warnings.warn("the program's own", stacklevel=1)
    assert [str(each.message) for each in said] == ["the program's own"]


def test_the_quick_network_traces_as_the_stored_one_does(sample, models):
    record = sample.views["A4C"]
    picture = models.shown(record.image, record.grid, models.joint.canvas(record.image > 0, record.grid))
    with torch.inference_mode():
        stored = models.joint.trace(models.joint.encode(torch.from_numpy(picture[None])), torch.tensor([0]))
    quick = models.trace(models.encode([picture]), "A4C")
    is_same = (stored.contours.argmax(dim=1) == quick.contours.argmax(dim=1))[0, ::2, ::2].numpy()
    assert np.mean(is_same[picture > 0]) > 0.998
