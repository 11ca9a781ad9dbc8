import gc
import sys

import pytest

from FocusPoseLib.importing import import_quickly


def test_garbage_is_collected_again_after_an_import_even_one_that_fails(tmp_path, monkeypatch):
    (tmp_path / "watching.py").write_text("import gc; was_collecting = gc.isenabled()")
    monkeypatch.syspath_prepend(tmp_path)
    assert not import_quickly("watching").was_collecting
    del sys.modules["watching"]
    with pytest.raises(ImportError):
        import_quickly("not_installed")
    assert gc.isenabled() and gc.get_freeze_count() == 0
