"""The figures of a result.json as a table, with the reasons for those that it lacks."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from FocusPoseLib.cohort.markup import Markup, element, joined
from FocusPoseLib.estimation.figures import SHOWN_FIGURES, SIMPSON, Figure

Wording = Callable[[Figure, Any], str]
_STRAINS = ("gls_percent", "gcs_percent")


def span_text(figure: Figure, ends: Sequence[float | None]) -> str:
    low, high = (None if end is None else figure.number(end) for end in ends)
    if low and high:
        return f"{low} to {high}"
    return f"at least {low}" if low else f"up to {high}" if high else ""


def _label(figure: Figure, report: Mapping[str, Any]) -> str:
    views = report.get("simpson_views") or []
    return figure.label + (f", {views[0]} alone" if figure.source == SIMPSON and len(views) == 1 else "")


def _table(report: Mapping[str, Any], figures: Sequence[Figure]) -> Markup:
    automatic, is_changed = report.get("automatic"), report["corrected"] or report.get("rejected_views")
    offered: dict[str, tuple[Mapping[str, Any] | None, Wording]] = {
        "Value": (report["measurements"], Figure.text),
        "90% interval": (report["intervals"], span_text),
        "SD over beats": (report.get("beat_spreads"), lambda figure, spread: f"{spread:.{max(figure.digits, 1)}f}"),
        "Automatic": (automatic["measurements"] if automatic and is_changed else None, Figure.text),
        "ASE 2015 range": (report.get("reference_ranges"), span_text),
    }
    columns = {
        title: ["" if values.get(each.name) is None else wording(each, values[each.name]) for each in figures]
        for title, (values, wording) in offered.items()
        if values
    }
    columns = {title: cells for title, cells in columns.items() if any(cells)}
    head = element("tr", *(element("th", title) for title in ("Figure", *columns)))
    rows = [
        element("tr", element("th", _label(figure, report)), *(element("td", cell) for cell in cells))
        for figure, *cells in zip(figures, *columns.values(), strict=True)
    ]
    return element("table", element("thead", head), element("tbody", *rows))


def _withheld(report: Mapping[str, Any]) -> list[Markup]:
    labels: dict[str, list[str]] = {}
    for name, figure in SHOWN_FIGURES.items():
        if (reason := (report.get("withheld") or {}).get(name)) and report["measurements"].get(name) is None:
            labels.setdefault(reason, []).append(figure.label)
    return [
        element("p", element("b", f"Withheld: {reason}. "), "; ".join(names), class_="note")
        for reason, names in labels.items()
    ]


def figures_table(report: Mapping[str, Any]) -> Markup:
    figures = [figure for name, figure in SHOWN_FIGURES.items() if report["measurements"].get(name) is not None]
    parts = [_table(report, figures) if figures else element("p", "It has no figures.")]
    if any(figure.name in _STRAINS for figure in figures):
        parts.append(element("p", "Strain is that of the fitted surface, and is not speckle tracking.", class_="note"))
    return element("div", joined(*parts, *_withheld(report)), class_="figures")
