"""CSV that a spreadsheet opens without running any of it."""

import csv
import io
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from FocusPoseLib.plain import plain


def as_cell(value: Any) -> Any:
    """A spreadsheet would run text that starts like a formula."""
    return f"'{value}" if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")) else value


def csv_bytes(columns: Sequence[str], rows: Iterable[Mapping[str, Any]]) -> bytes:
    """In UTF-8. None and NaN are empty cells, and keys that are not columns are left out."""
    text = io.StringIO()
    writer = csv.DictWriter(text, columns, extrasaction="ignore")
    writer.writeheader()
    writer.writerows({name: as_cell(plain(value, 4)) for name, value in row.items()} for row in rows)
    return text.getvalue().encode("utf-8", "replace")
