"""One exam's section of the page."""

from collections.abc import Mapping
from typing import Any

from FocusPoseLib.cohort.markup import Markup, element, start_tag
from FocusPoseLib.cohort.page_charts import bullseyes, curve_charts
from FocusPoseLib.cohort.page_figures import figures_table
from FocusPoseLib.cohort.page_table import anchor_of
from FocusPoseLib.cohort.summary import state_text
from FocusPoseLib.estimation.figures import ADVICE, figures_from
from FocusPoseLib.inference.records import REJECTED
from FocusPoseLib.storage.picture import BEAT, KEY_FRAMES, PICTURE, PLANES
from FocusPoseLib.storage.tiles import TILE

_USUAL_BPM = 60  # for playing a beat whose length is not known
_ADVICE = figures_from(ADVICE)


def _image(address: str, description: str, tiles: int | None = None) -> Markup:
    size = {"width": TILE[0], "height": tiles * TILE[1]} if tiles else {}
    return start_tag("img", alt=description, loading="lazy", **size, src=address)


def _clip(clip: str, entry: Mapping[str, Any], pictures: Mapping[str, str]) -> Markup:
    parts = []
    if entry["systole_frame"] is None:
        parts.append(_image(pictures[KEY_FRAMES.format(clip)], clip, 1))
    else:
        parts.append(_image(pictures[KEY_FRAMES.format(clip)], f"{clip} at end-diastole and end-systole", 2))
        parts.append(element("div", _image(pictures[BEAT.format(clip)], f"{clip} through the beat"), class_="beat"))
    remarks = [] if entry["error_bound_degrees"] is None else [f"placed within {entry['error_bound_degrees']:.0f}°"]
    remarks += [
        each.label.format(each.text(entry[name])) for name, each in _ADVICE.items() if entry.get(name) is not None
    ]
    return element("figure", *parts, element("figcaption", element("b", clip), " ", ", ".join(remarks)))


def _clips(report: Mapping[str, Any], pictures: Mapping[str, str]) -> Markup:
    if PICTURE in pictures:
        return element("p", _image(pictures[PICTURE], "The views with their lines"))
    if not pictures:
        return element("p", "Its pictures are missing or damaged; run the exam again to mend them.")
    seconds = 60 / (report["measurements"].get("heart_rate_bpm") or _USUAL_BPM)
    clips = (_clip(clip, entry, pictures) for clip, entry in report["views"].items())
    return element("div", *clips, class_="clips", style=f"--beat:{seconds:.2f}s;--clips:{len(report['views'])}")


def _section(row: dict[str, Any], *parts: Markup | None) -> Markup:
    back = element("a", "Table", href="#table", class_="back")
    return element(
        "section", element("h2", back, row["exam"], " ", element("small", state_text(row))), *parts, id=anchor_of(row)
    )


def failed_section(row: dict[str, Any]) -> Markup:
    return _section(row, element("p", row["error"], class_="warnings"))


def exam_section(row: dict[str, Any], report: Mapping[str, Any], pictures: Mapping[str, str]) -> Markup:
    remarks = [*[f"Rejected: {row['rejected']}"] * bool(row["rejected"]), *report["warnings"]]
    warnings = element("ul", *(element("li", remark) for remark in remarks), class_="warnings") if remarks else None
    charts = [] if row["review"] == REJECTED else [*curve_charts(report), *bullseyes(report)]
    if PLANES in pictures:
        caption = element("figcaption", "The planes in 3D")
        charts.append(element("figure", caption, _image(pictures[PLANES], "The planes in 3D", 1)))
    findings = element("div", figures_table(report), element("div", *charts, class_="charts"), class_="findings")
    return _section(row, warnings, element("div", _clips(report, pictures), findings, class_="exam"))
