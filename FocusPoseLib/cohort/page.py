"""report.html: a table of the exams, and then each with its pictures, figures and curves. It needs no network."""

import base64
import hashlib
import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from FocusPoseLib.anatomy.labels import CONTOUR_STYLES
from FocusPoseLib.cohort.markup import Markup, css_colour, element, joined, start_tag
from FocusPoseLib.cohort.own_files import is_foreign
from FocusPoseLib.cohort.page_charts import shared_shapes, swatch
from FocusPoseLib.cohort.page_exam import exam_section, failed_section
from FocusPoseLib.cohort.page_pictures import PagePictures
from FocusPoseLib.cohort.page_table import exams_table
from FocusPoseLib.cohort.summary import DAMAGED_REPORT, by_doubt, mixed_warning
from FocusPoseLib.files import replacing
from FocusPoseLib.geometry.views import VIEW_COLOURS
from FocusPoseLib.resources import RESOURCES
from FocusPoseLib.storage.report import REPORT
from FocusPoseLib.storage.tiles import BEAT_FRAMES, TILE, rgb

PAGE = "report.html"
_TITLE = "<title>FocusPose report</title>"
_DAMAGE = (OSError, ValueError, LookupError, TypeError, AttributeError, ArithmeticError)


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


def _reports(rows: list[dict[str, Any]], output: Path, pictures: PagePictures) -> dict[str, Any]:
    """Each result.json that can be read, by exam, without its bulk."""
    reports = {}
    for exam in (row["exam"] for row in rows if row["status"] == "ok"):
        with suppress(*_DAMAGE):
            report = json.loads((output / exam / REPORT).read_bytes()) | {"lines": None, "calipers": None}
            pictures.add(output / exam, report)
            reports[exam] = report
    return reports


def _with_section(
    row: dict[str, Any], report: Any, pictures: PagePictures, output: Path
) -> tuple[dict[str, Any], Markup]:
    """An exam whose result.json holds what no release wrote is listed as failed."""
    if row["status"] == "ok":
        with suppress(*_DAMAGE):
            return row, exam_section(row, report, pictures.addresses(output / row["exam"]))
        row = {"exam": row["exam"], "status": "failed", "error": DAMAGED_REPORT}
    return row, failed_section(row)


def is_users_page(output: Path) -> bool:
    return is_foreign(output / PAGE, lambda start: _TITLE in start)


def write_page(rows: list[dict[str, Any]], output: Path) -> None:
    if is_users_page(output):
        return
    rows, pictures = by_doubt(rows), PagePictures()
    reports = _reports(rows, output, pictures)
    shown = [_with_section(row, reports.get(row["exam"]), pictures, output) for row in rows]
    rows = [row for row, _ in shown]
    script = (RESOURCES / "Page" / "report.js").read_text(encoding="utf-8")
    with replacing(output / PAGE) as scratch, scratch.open("w", encoding="utf-8", errors="replace") as page:
        page.writelines([_head(script), _introduction(rows, pictures), exams_table(rows), _key()])
        page.writelines([shared_shapes(), f"<script>{script}</script>\n<main>"])
        page.writelines(f"{section}\n" for _, section in shown)
        page.write("</main>\n")
