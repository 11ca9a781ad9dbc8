from functools import partial

import numpy as np
import pytest

from slicer_app import strict_qt


def test_the_adapter_refuses_what_pythonqt_refuses(desktop):
    qt = desktop.qt
    label, button = qt.QLabel("one"), qt.QPushButton()
    label.text = "two"
    assert label.real.text() == label.text == "two"
    for error, mistake in (
        (TypeError, lambda: label.text()),
        (TypeError, lambda: label.setIndent(np.int64(1))),
        (TypeError, lambda: qt.QLabel(text="keyword")),
        (AttributeError, lambda: setattr(label, "anything", 1)),
        (AttributeError, lambda: qt.Qt.TextFormat),
        (AttributeError, lambda: button.connect("clickd()", print)),
    ):
        with pytest.raises(error):
            mistake()
    button.connect("clicked(bool)", partial(abs, 7))
    button.click()
    assert isinstance(strict_qt.slot_errors.pop(), TypeError)
