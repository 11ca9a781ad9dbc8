import csv
import zipfile

from FocusPoseLib.cohort.summary import SUMMARY
from FocusPoseLib.storage.archive import INDEX


def rows(path):
    with path.open(encoding="utf-8", newline="") as table:
        return list(csv.DictReader(table))


def summary(output):
    """The rows by exam, in their order."""
    listed = rows(output / SUMMARY)
    by_exam = {row["exam"]: row for row in listed}
    assert len(by_exam) == len(listed), "An exam has two rows"
    return by_exam


def leaks(output, word):
    """The files that hold it, or are named after it."""
    found = []
    for path in (path for path in output.rglob("*") if path.is_file()):
        content = zipfile.ZipFile(path).read(INDEX) if path.suffix == ".zip" else path.read_bytes()
        if word in content + str(path.relative_to(output)).encode():
            found.append(path)
    return found
