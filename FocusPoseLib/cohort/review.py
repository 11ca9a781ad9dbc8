"""Result folders on disk: saving back without overwriting other work, and stepping through a cohort."""

from pathlib import Path

from FocusPoseLib.cohort.page import write_page
from FocusPoseLib.cohort.summary import SUMMARY, by_doubt, state_text, summary_row, summary_rows, write_summary
from FocusPoseLib.errors import InputError
from FocusPoseLib.estimation.result import Result
from FocusPoseLib.storage.archive import unpack
from FocusPoseLib.storage.folder import ARCHIVE, LOCK, load_result, save_result, saving


class ResultFolder:
    def __init__(self, path: Path | str) -> None:
        self.path = Path(path).absolute()
        self._seen: tuple[int, int] | None = None

    def _stamp(self) -> tuple[int, int] | None:
        archive = self.path / ARCHIVE
        return (archive.stat().st_mtime_ns, archive.stat().st_size) if archive.is_file() else None

    def load(self) -> Result:
        self._seen = self._stamp()
        return load_result(self.path)

    def _is_free_for(self, result: Result) -> bool:
        if self._stamp() is None:
            return not self.path.exists() or all(path.name == LOCK for path in self.path.iterdir())
        archive = self.path / ARCHIVE
        return self._stamp() == self._seen or (
            bool(result.fingerprint)
            and unpack(archive, "fingerprint") == result.fingerprint
            and not (unpack(archive, "edits") or unpack(archive, "adjusted"))
        )

    def _require_free_for(self, result: Result) -> None:
        if not self._is_free_for(result):
            problem = "has changed since it was opened" if self._seen else "already holds other work"
            raise InputError(f"{self.path.name} {problem}, so nothing was saved; save to another folder")

    def save(self, result: Result) -> None:
        self._require_free_for(result)  # before a lock file is left in someone else's folder
        with saving(self.path):
            self._require_free_for(result)
            try:
                save_result(result, self.path)
            finally:
                self._seen = self._stamp()  # so that a save which failed halfway can be tried again
        if (self.path.parent / SUMMARY).is_file():
            write_page(write_summary(self.path.parent), self.path.parent)


class ReviewQueue:
    """The exams of an output folder, most doubtful first. The order is kept while corrections change the doubts."""

    def __init__(self, path: Path | str) -> None:
        path = Path(path).absolute()
        path = path.parent if path.is_file() else path
        self.folders, self.states, self.position = [path], [""], 0
        if not (path / ARCHIVE).is_file():
            rows = [row for row in by_doubt(summary_rows(path)) if row["status"] == "ok"] if path.is_dir() else []
            if not rows:
                raise InputError(f"{path.name} holds no FocusPose result")
            self.folders = [path / row["exam"] for row in rows]
            self.states = [state_text(row) for row in rows]
            self.position = next((index for index, row in enumerate(rows) if not row["review"]), 0)

    def update(self, folder: Path) -> None:
        """After a save."""
        if folder in self.folders and (row := summary_row(folder)):
            self.states[self.folders.index(folder)] = state_text(row)
