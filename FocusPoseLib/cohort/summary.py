"""summary.csv: a row for each exam folder of an output folder."""

import hashlib
import json
import zipfile
from contextlib import suppress
from pathlib import Path
from typing import Any

from FocusPoseLib.cohort.folders import FAILURE, is_exam_folder
from FocusPoseLib.cohort.own_files import is_foreign, write_keeping_changes
from FocusPoseLib.estimation.figures import FIGURES, FIT, INDEXED, figures_from
from FocusPoseLib.inference.records import ACCEPTED, REJECTED
from FocusPoseLib.spreadsheets import csv_bytes
from FocusPoseLib.storage.folder import ARCHIVE, REPORT
from FocusPoseLib.storage.migrations.results import RELEASE

SUMMARY = "summary.csv"
STAND_INS = [f"summary-newer-{number}.csv" for number in range(1, 10)]  # for while summary.csv is locked
DAMAGED_REPORT = f"Its {REPORT} is damaged; run the exam again to mend it"
BOUNDS = [f"{name}_{end}" for name in figures_from(FIT, INDEXED) if name != "bsa_m2" for end in ("low", "high")]
AUTOMATIC = {name: f"{name}_automatic" for name, figure in FIGURES.items() if figure.source != INDEXED}
COLUMNS = [
    "exam",
    "status",
    "error",
    "verdict",
    "doubt",
    "reviewed",
    "corrected",
    "views",
    *(column for name in FIGURES for column in (name, AUTOMATIC.get(name)) if column),
    *BOUNDS,
    "simpson_views",
    "warnings",
    "review",
    "rejected",
    "version",
    "models",
    "automatic_models",
]


def _made_by(report: dict[str, Any]) -> dict[str, str]:
    made_by = report.get("made_by", {"version": RELEASE.version, "models": {}})
    models = hashlib.sha256(json.dumps(made_by["models"], sort_keys=True).encode()).hexdigest()
    return {"version": str(made_by["version"]), "models": f"m{models[:8]}" if made_by["models"] else ""}


def _automatic_cells(report: dict[str, Any]) -> dict[str, Any]:
    """An earlier release kept no automatic figures, so of its results only the uncorrected ones have any."""
    is_corrected = report["corrected"] or report.get("rejected_views")
    if not (automatic := report.get("automatic") or (None if is_corrected else report)):
        return {}
    cells = {column: automatic["measurements"].get(name) for name, column in AUTOMATIC.items()}
    return cells | {"automatic_models": _made_by(automatic)["models"]}


def _review_cells(report: dict[str, Any]) -> dict[str, Any]:
    """A result.json from the first release says only whether it was reviewed."""
    review = report.get("review") or {"state": ACCEPTED * report["reviewed"]}
    reasons = {"exam": review["reason"]} if review["state"] == REJECTED else {}
    reasons |= report.get("rejected_views", {}) | report.get("rejected_figures", {})
    return {
        "review": review["state"],
        "rejected": "; ".join(f"{part}: {why}" for part, why in reasons.items()),
        "rejected_figures": list(report.get("rejected_figures", ())),
    }


def state_text(row: dict[str, Any]) -> str:
    if row["status"] != "ok":
        return row["status"]
    return ", ".join(
        [row["review"] or "not reviewed", f"placement {row['verdict']}", *["corrected"] * row["corrected"]]
    )


def summary_row(folder: Path) -> dict[str, Any] | None:
    try:
        if not folder.is_dir() or not is_exam_folder(folder):
            return None
        if (folder / FAILURE).exists():
            return {
                "exam": folder.name,
                "status": "failed",
                "error": json.loads((folder / FAILURE).read_bytes())["error"],
            }
        report = json.loads((folder / REPORT).read_bytes())
        if not zipfile.is_zipfile(folder / ARCHIVE):
            return {"exam": folder.name, "status": "failed", "error": f"Its {ARCHIVE} is missing or damaged"}
        row = {name: report[name] for name in ("verdict", "doubt", "reviewed", "corrected")} | report["measurements"]
        for name, (low, high) in report["intervals"].items():
            row |= {f"{name}_low": low, f"{name}_high": high}
        return (
            row
            | _made_by(report)
            | _automatic_cells(report)
            | _review_cells(report)
            | {
                "doubt": float(report["doubt"]),
                "exam": folder.name,
                "status": "ok",
                "views": " ".join(view for view in report["views"] if view not in report.get("rejected_views", ())),
                "simpson_views": " ".join(report.get("simpson_views", ())),
                "warnings": "; ".join(report["warnings"]),
            }
        )
    except (FileNotFoundError, PermissionError):
        return None  # not a result, or not finished yet
    except (ValueError, KeyError, TypeError, AttributeError):
        return {"exam": folder.name, "status": "failed", "error": DAMAGED_REPORT}


def summary_rows(output: Path) -> list[dict[str, Any]]:
    return [row for folder in sorted(output.iterdir()) if (row := summary_row(folder))]


def by_doubt(rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Failures, then the most doubtful."""
    return sorted(rows, key=lambda row: -row.get("doubt", float("inf")))


def _write_where_free(output: Path, table: bytes) -> None:
    """Windows will not replace a file that a spreadsheet has open."""
    names = [SUMMARY, *STAND_INS]
    for name in names:
        try:
            write_keeping_changes(output / name, table)
            break
        except PermissionError:
            if name == names[-1] or not (output / name).exists():
                raise
    for outdated in names[names.index(name) + 1 :]:
        with suppress(PermissionError):
            (output / outdated).unlink(missing_ok=True)


def summary_warning(output: Path) -> str:
    """Says so if summary.csv is behind the results."""
    tables = [output / name for name in (SUMMARY, *STAND_INS) if (output / name).is_file()]
    newest = max(tables, key=lambda table: table.stat().st_mtime_ns).name if tables else SUMMARY
    return "" if newest == SUMMARY else f"{SUMMARY} is open in another program, so the current table is {newest}"


def mixed_warning(rows: list[dict[str, Any]]) -> str:
    count = len({(row["version"], row["models"]) for row in rows if row["status"] == "ok"})
    said = (
        f"These results come from {count} different releases or sets of models; see `version` and `models` in {SUMMARY}"
    )
    return said * (count > 1)


def is_users_table(output: Path) -> bool:
    return is_foreign(output / SUMMARY, lambda header: {*COLUMNS[:4]} <= {*header.split(",")} <= {*COLUMNS})


def write_summary(output: Path) -> list[dict[str, Any]]:
    """Looks again after writing, since another process may have finished an exam meanwhile."""
    written, rows = None, summary_rows(output)
    while rows != written and not is_users_table(output):
        _write_where_free(output, csv_bytes(COLUMNS, rows))
        written, rows = rows, summary_rows(output)
    return rows
