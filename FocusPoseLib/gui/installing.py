"""Installing the networks' packages and decoders, always after asking."""

import importlib
import shutil
from collections.abc import Iterable
from pathlib import Path

from FocusPoseLib.errors import InputError, MissingDecoder
from FocusPoseLib.gui import desktop, packages
from FocusPoseLib.gui.packages import WHEELS_ONLY, Packages

RECEIPT = "requirements.txt"  # written into the private folder once it is complete
DECLINED = "Nothing was installed. Views can still be placed by hand"
FAILED = "The packages could not be installed; Slicer's error log says why"


def _present() -> Packages:
    return Packages(packages.installedVersions())


def _addToSlicer(requirements: list[str]) -> bool:
    return not requirements or desktop.pipInstall([WHEELS_ONLY, *requirements, *_present().pins])


def _ask(question: str) -> None:
    if not desktop.confirm(question):
        raise InputError(DECLINED)


def _ensurePrivate(requirements: list[str]) -> Path:
    folder = packages.PRIVATE_FOLDER
    receipt, wanted = folder / RECEIPT, "\n".join(requirements)
    if not receipt.is_file() or receipt.read_text() != wanted:
        _ask(
            "The networks need other versions of some packages than Slicer has. Download PyTorch, MONAI and what they "
            "need into a folder that only FocusPose uses? That takes 1 GB, or several on Linux"
        )
        shutil.rmtree(folder, ignore_errors=True)
        if not desktop.pipInstall([WHEELS_ONLY, "--upgrade", "--target", str(folder), *requirements]):
            raise InputError(FAILED)
        receipt.write_text(wanted)
    return folder


def networksAreInstalled() -> bool:
    """Whether `ensureNetworks` would ask nothing."""
    present, receipt = _present(), packages.PRIVATE_FOLDER / RECEIPT
    if receipt.is_file():
        return receipt.read_text() == "\n".join(present.forNetworks)
    return not (present.workerNeedsItsOwn or present.lackingForNetworks)


def ensureNetworks() -> Path | None:
    """Returns the folder of the worker's own packages, if it has one."""
    present = _present()
    if present.workerNeedsItsOwn or (packages.PRIVATE_FOLDER / RECEIPT).is_file():
        return _ensurePrivate(present.forNetworks)
    if lacking := present.lackingForNetworks:
        size = "" if "torch" in present.installed else " PyTorch takes up to several GB"
        _ask(f"The networks need {', '.join(lacking)}. Download them into Slicer's Python?{size}")
        if "torch" not in present.installed and desktop.hasTorchInstaller():
            desktop.installTorch(f">={present.oldestTorch}")
        if not _addToSlicer(_present().lackingForNetworks):  # perhaps no MONAI suits the torch that is there
            return _ensurePrivate(present.forNetworks)
    return None


def ensureExports(names: Iterable[str]) -> None:
    if lacking := _present().lackingOf(names):
        if not desktop.confirm(f"These exports need {', '.join(lacking)}. Download into Slicer's Python?"):
            raise InputError("Nothing was installed or exported")
        if not _addToSlicer(lacking):
            raise InputError(FAILED)
        importlib.invalidate_caches()


def offerDecoders(problems: Iterable[MissingDecoder]) -> bool:
    """Whether any was installed. One that is declined or fails leaves only its own files unread."""
    installed = False
    for problem in {problem.packages: problem for problem in problems}.values():
        lacking = _present().lackingOf(problem.packages)
        if lacking and desktop.confirm(f"{problem}. Download into Slicer's Python?"):
            installed |= _addToSlicer(lacking)
    return installed
