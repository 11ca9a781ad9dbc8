"""Keeps decoders' warnings unsaid, since they quote tag values and folders that may identify the patient."""

import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from threading import Lock

# The filters belong to the whole process, so the first thread in sets them and the last one out puts them back.
_lock, _filters, _readers = Lock(), ExitStack(), 0


@contextmanager
def quietly() -> Iterator[None]:
    global _readers
    with _lock:
        if not _readers:
            _filters.enter_context(warnings.catch_warnings(action="ignore"))
        _readers += 1
    try:
        yield
    finally:
        with _lock:
            _readers -= 1
            if not _readers:
                _filters.close()
