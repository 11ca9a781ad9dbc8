"""report.html: a table of the exams, and then each with its pictures, figures and curves. It needs no network."""

import base64
import hashlib
import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from FocusPoseLib.anatomy.labels import CONTOUR_STYLES
from FocusPoseLib.cohort.markup import Markup, css_colour, element, joined, start_tag
from FocusPoseLib.cohort.own_files import is_foreign
from FocusPoseLib.cohort.page_charts import shared_shapes, swatch
from FocusPoseLib.cohort.page_exam import exam_section, failed_section
from FocusPoseLib.cohort.page_figures import span_text
from FocusPoseLib.cohort.page_pictures import PagePictures
from FocusPoseLib.cohort.summary import DAMAGED_REPORT, by_doubt, mixed_warning
from FocusPoseLib.estimation.figures import FIGURES, Figure
from FocusPoseLib.files import replacing
from FocusPoseLib.geometry.views import VIEW_COLOURS
from FocusPoseLib.resources import RESOURCES
from FocusPoseLib.storage.report import REPORT
from FocusPoseLib.storage.tiles import BEAT_FRAMES, TILE, rgb

PAGE = "report.html"
_TITLE = "<title>FocusPose report</title>"
_IN_TABLE = ("ef_percent", "edv_ml", "esv_ml", "gls_percent", "la_volume_ml", "rv_edv_ml", "rv_fac_percent", "lvidd_mm")
_DAMAGE = (OSError, ValueError, LookupError, TypeError, AttributeError, ArithmeticError)
Row = Mapping[str, Any]


def _head(script: str) -> str:
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    policy = f"default-src 'none'; img-src data: file: 'self'; style-src 'unsafe-inline'; script-src 'sha256-{digest}'"
    style = (RESOURCES / "Page" / "report.css").read_text(encoding="utf-8")
    return (
        f'<!doctype html><html lang="en"><meta charset="utf-8">{_TITLE}\n'
        '<meta name="viewport" content="width=device-width">\n'
        f'<meta http-equiv="Content-Security-Policy" content="{policy}">\n'
        f"<style>:root {{ --frames: {BEAT_FRAMES}; --tile: {TILE[0]} / {TILE[1]} }}\n{style}</style>\n"
    )


def _introduction(rows: list[dict[str, Any]], pictures: PagePictures) -> Markup:
    failed = sum(row["status"] != "ok" for row in rows)
    about = f"Exams: {len(rows)}. Failed: {failed}. The most doubtful come first. For research use only."
    about += "" if pictures.are_inside else " The pictures are in the exams' folders, so keep this page beside those."
    mixed = mixed_warning(rows)
    return joined(
        element("h1", "FocusPose report"),
        element("p", about),
        element("p", f"{mixed}.", class_="warnings") if mixed else None,
        element(
            "p",
            element("label", "Show exams with ", start_tag("input", type="search", id="filter")),
            element("label", start_tag("input", type="checkbox", id="pause"), " Stop the beats"),
            class_="controls",
        ),
    )


def _key() -> Markup:
    contours = (swatch(css_colour(rgb(colour)), name) for name, colour in CONTOUR_STYLES.values())
    lines = (swatch(css_colour(rgb(colour)), view) for view, colour in VIEW_COLOURS.items())
    return joined(
        element("p", "Contours: ", *contours, "In the moving picture: the fitted LV cavity.", class_="note"),
        element(
            "p", "Dashed lines are where other planes cross, and solid ones were set by hand: ", *lines, class_="note"
        ),
    )


def _figure_cell(figure: Figure, row: Row) -> Markup:
    if (value := row.get(figure.name)) is None:
        return element("td")
    ends = [row.get(f"{figure.name}_{end}") for end in ("low", "high")]
    interval = None if None in ends else element("small", span_text(figure, ends))
    return element("td", figure.number(value), " ", interval, data_value=value)


def _table_row(row: Row, anchor: str, figures: Sequence[Figure]) -> Markup:
    cells = [element("th", element("a", row["exam"], href=f"#{anchor}"))]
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
        cells += [element("td", row["views"]), *(_figure_cell(figure, row) for figure in figures)]
    return element("tr", *cells, data_exam=anchor)


def _table(rows: Sequence[Markup], figures: Sequence[Figure]) -> Markup:
    titles = [element("th", element("button", title)) for title in ("Exam", "State", "Placement, doubt", "Views")]
    titles += [element("th", element("button", f"{each.label} ({each.unit})")) for each in figures]
    table = element("table", element("thead", element("tr", *titles)), element("tbody", *rows))
    return joined(
        element("div", table, id="table"), element("p", "Beside a figure is its 90% interval.", class_="note")
    )


def _damaged(row: Row) -> dict[str, Any]:
    return {"exam": row["exam"], "status": "failed", "error": DAMAGED_REPORT}


def _reports(rows: Sequence[Row], output: Path, pictures: PagePictures) -> dict[str, Any]:
    """Each result.json that can be read, by exam, without its bulk."""
    reports = {}
    for exam in (row["exam"] for row in rows if row["status"] == "ok"):
        with suppress(*_DAMAGE):
            report = json.loads((output / exam / REPORT).read_bytes()) | {"lines": None, "calipers": None}
            pictures.add(output / exam, report)
            reports[exam] = report
    return reports


def is_users_page(output: Path) -> bool:
    return is_foreign(output / PAGE, lambda start: _TITLE in start)


def write_page(rows: list[dict[str, Any]], output: Path) -> None:
    if is_users_page(output):
        return
    rows, pictures = by_doubt(rows), PagePictures()
    reports = _reports(rows, output, pictures)
    figures = [FIGURES[name] for name in _IN_TABLE if any(row.get(name) is not None for row in rows)]
    table_rows, sections = [], []
    for index, row in enumerate(rows):
        # From the name, so that a link or a reload finds the same exam after the order has changed.
        anchor, exam = "exam-" + hashlib.sha256(ascii(row["exam"]).encode()).hexdigest()[:12], row["exam"]
        if row["status"] == "ok":
            try:
                section = exam_section(row, anchor, reports[exam], pictures.addresses(output / exam))
                table_rows.append(_table_row(row, anchor, figures))
                sections.append(section)
                continue
            except _DAMAGE:
                row = rows[index] = _damaged(row)
        table_rows.append(_table_row(row, anchor, figures))
        sections.append(failed_section(row, anchor))
    script = (RESOURCES / "Page" / "report.js").read_text(encoding="utf-8")
    with replacing(output / PAGE) as scratch, scratch.open("w", encoding="utf-8", errors="replace") as page:
        page.writelines([_head(script), _introduction(rows, pictures), _table(table_rows, figures), _key()])
        page.writelines([shared_shapes(), f"<script>{script}</script>\n<main>"])
        page.writelines(f"{section}\n" for section in sections)
        page.write("</main>\n")
