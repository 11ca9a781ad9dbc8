"""The page's table of exams, from the rows of summary.csv."""

import hashlib
from collections.abc import Mapping, Sequence
from typing import Any

from FocusPoseLib.cohort.markup import Markup, element, joined
from FocusPoseLib.cohort.page_figures import span_text
from FocusPoseLib.estimation.figures import FIGURES, Figure

_IN_TABLE = (
    "ef_percent",
    "edv_ml",
    "esv_ml",
    "gls_percent",
    "la_volume_ml",
    "rv_lv_ratio",
    "rv_fac_percent",
    "lvidd_mm",
)
Row = Mapping[str, Any]


def anchor_of(row: Row) -> str:
    """From the exam's name, so that a link or a reload finds it again after the order has changed."""
    return "exam-" + hashlib.sha256(ascii(row["exam"]).encode()).hexdigest()[:12]


def _figure_cell(figure: Figure, row: Row) -> Markup:
    if (value := row.get(figure.name)) is None:
        return element("td")
    ends = [row.get(f"{figure.name}_{end}") for end in ("low", "high")]
    interval = None if None in ends else element("small", span_text(figure, ends))
    return element("td", figure.number(value), " ", interval, data_value=value)


def _table_row(row: Row, figures: Sequence[Figure]) -> Markup:
    cells = [element("th", element("a", row["exam"], href=f"#{anchor_of(row)}"))]
    if row["status"] != "ok":
        cells += [
            element("td", "failed", class_="poor"),
            element("td", row["error"], data_value="", colspan=len(figures) + 2),
        ]
    else:
        review = ", ".join([row["review"] or "not reviewed", *["corrected"] * row["corrected"]])
        doubt = element("small", f"{row['doubt']:.1f}")
        cells += [
            element("td", review),
            element("td", row["verdict"], " ", doubt, data_value=row["doubt"], class_=row["verdict"]),
        ]
        cells += [element("td", row["views"], class_="views"), *(_figure_cell(figure, row) for figure in figures)]
    return element("tr", *cells, data_exam=anchor_of(row))


def exams_table(rows: Sequence[Row]) -> Markup:
    figures = [FIGURES[name] for name in _IN_TABLE if any(row.get(name) is not None for row in rows)]
    titles = [element("th", element("button", title)) for title in ("Exam", "State", "Placement", "Views")]
    titles += [
        element("th", element("button", each.label, f" ({each.unit})" if each.unit else None)) for each in figures
    ]
    table = element(
        "table", element("thead", element("tr", *titles)), element("tbody", *(_table_row(row, figures) for row in rows))
    )
    return joined(
        element("div", table, id="table"),
        element("p", "Below a figure is its 90% interval, and below a verdict its doubt.", class_="note"),
    )
