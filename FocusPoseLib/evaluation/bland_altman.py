"""Bland-Altman plots."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from FocusPoseLib.evaluation.agreement import Agreement

PANEL_INCHES = (5.2, 3.8)
MOST_COLUMNS = 3


def _bracketed(unit: str) -> str:
    return f" ({unit})" if unit else ""


def _draw(axes: Axes, title: str, agreement: Agreement, sides: tuple[str, str]) -> None:
    count, total = len(agreement.pairs), len(agreement.first)
    axes.axhline(0, color="0.8", linewidth=0.8)
    axes.scatter(agreement.pairs.mean(axis=1), agreement.differences, s=18, alpha=0.7, linewidths=0, zorder=3)
    low, high = agreement.limits
    lines = [("bias", agreement.bias.value, "-")] + [("limit", low, "--"), ("limit", high, "--")] * (high > low)
    for name, level, style in (line for line in lines if np.isfinite(line[1])):
        axes.axhline(level, color="0.25", linestyle=style, linewidth=1)
        text = f" {name} {level:+.{max(agreement.figure.digits, 1)}f}"
        axes.text(1, level, text, transform=axes.get_yaxis_transform(), va="center", fontsize=9)
    icc = "" if np.isnan(agreement.icc.value) else f", ICC {agreement.icc.value:.2f}"
    # The names are a user's, and matplotlib would read what lies between dollar signs as a formula.
    axes.set_title(f"{title}: {count} of {total} paired{icc}", fontsize=10, parse_math=False)
    axes.set_xlabel(f"Mean of the two{_bracketed(agreement.figure.unit)}")
    axes.set_ylabel(f"{sides[0]} less {sides[1]}{_bracketed(agreement.difference_unit)}", parse_math=False, wrap=True)
    axes.spines[["top", "right"]].set_visible(False)


def write_bland_altman(agreements: Mapping[str, Agreement], sides: tuple[str, str], path: Path) -> None:
    """A panel for each, titled by its key."""
    columns = min(len(agreements), MOST_COLUMNS)
    rows = -(-len(agreements) // columns)
    figure = Figure((PANEL_INCHES[0] * columns, PANEL_INCHES[1] * rows), layout="constrained")
    for place, (title, agreement) in enumerate(agreements.items(), 1):
        _draw(figure.add_subplot(rows, columns, place), title, agreement, sides)
    figure.savefig(path, dpi=120)
