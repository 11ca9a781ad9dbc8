"""Shared scoring rules, and figures as Markdown tables."""

from collections.abc import Iterable, Sequence

import numpy as np


def table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]], digits: int = 1) -> str:
    def line(cells: Sequence[object]) -> str:
        return (
            "| "
            + " | ".join(f"{cell:.{digits}f}" if isinstance(cell, float | np.floating) else str(cell) for cell in cells)
            + " |"
        )

    return "\n".join([title, "", line(header), "|" + "---|" * len(header), *map(line, rows)])


def share(flags: Iterable[object]) -> str:
    counted = [bool(flag) for flag in flags]
    return f"{100 * np.mean(counted):.1f}% ({sum(counted)}/{len(counted)})" if counted else "none"


def worst_if_withheld(errors: Iterable[float | None]) -> np.ndarray:
    """A withheld measurement scores as the worst error."""
    values = np.array(list(errors), float)
    return np.where(np.isnan(values), np.nanmax(values) if np.isfinite(values).any() else np.inf, values)


def dice(first: np.ndarray, second: np.ndarray) -> float:
    return 2 * float((first & second).sum()) / max(first.sum() + second.sum(), 1)
