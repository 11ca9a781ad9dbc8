"""Which packages Slicer lacks, and where they can go without replacing any that Slicer or its extensions use."""

import importlib
import sysconfig
import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from FocusPoseLib.exports.kinds import EXPORT_PACKAGES
from FocusPoseLib.resources import RESOURCES

DECODERS = {"av", "pyjpegls"}  # offered when a file needs one, and never a condition of Apply
PLOTS = {"matplotlib"}  # only the command draws them
KEPT = ("numpy", "pillow", "pydicom", "scipy", "simpleitk", "torch")  # pip must not replace these in Slicer
OPENCV = "opencv-python-headless"
OTHER_OPENCVS = ("opencv-python", "opencv-contrib-python", "opencv-contrib-python-headless")  # all unpack into cv2/
TORCH_FOR_NUMPY_2 = "2.4.1"  # the oldest that a MONAI which allows numpy 2 accepts
WHEELS_ONLY = "--only-binary=:all:"  # Slicer has no Python.h to build a source archive with
# Beside Slicer's site-packages, so only the worker sees it, and it goes when Slicer does.
PRIVATE_FOLDER = Path(sysconfig.get_path("purelib")).parent / "FocusPose-packages"


def installedVersions() -> dict[str, str]:
    importlib.invalidate_caches()
    found = reversed(list(metadata.distributions()))  # the first on the path is the one that is imported
    return {canonicalize_name(each.name): each.version for each in found if each.name}


@dataclass(frozen=True)
class Packages:
    """Of one Python. `markers` describe its system, where that is not the one that is running."""

    installed: Mapping[str, str]
    markers: dict[str, str] | None = None

    def _requirements(self, extras: bool = False) -> list[Requirement]:
        project = tomllib.loads((RESOURCES.parent / "pyproject.toml").read_text(encoding="utf-8"))["project"]
        optional = [line for lines in project["optional-dependencies"].values() for line in lines]
        listed = map(Requirement, dict.fromkeys(project["dependencies"] + optional * extras))
        return [
            Requirement(f"{canonicalize_name(each.name)}{each.specifier}")
            for each in listed
            if each.marker is None or each.marker.evaluate(self.markers)
        ]

    def _lacking(self, requirements: Iterable[Requirement]) -> list[str]:
        versions = dict(self.installed)
        for name in versions.keys() & OTHER_OPENCVS:
            versions.setdefault(OPENCV, versions[name])
        return [
            str(each)
            for each in requirements
            if each.name not in versions or not each.specifier.contains(versions[each.name], prereleases=True)
        ]

    @property
    def forNetworks(self) -> list[str]:
        return [str(each) for each in self._requirements() if each.name not in DECODERS | EXPORT_PACKAGES | PLOTS]

    @property
    def lackingForNetworks(self) -> list[str]:
        return self._lacking(map(Requirement, self.forNetworks))

    def lackingOf(self, names: Iterable[str]) -> list[str]:
        wanted = set(names)
        return self._lacking(each for each in self._requirements(extras=True) if each.name in wanted)

    @property
    def workerNeedsItsOwn(self) -> bool:
        """The networks cannot run on what Slicer has, and that must stay as it is."""
        if any(Requirement(line).name in self.installed.keys() & KEPT for line in self.lackingForNetworks):
            return True
        return "torch" in self.installed and Version(self.installed["torch"]) < Version(self.oldestTorch)

    @property
    def oldestTorch(self) -> str:
        return TORCH_FOR_NUMPY_2 if Version(self.installed["numpy"]).major >= 2 else "2"

    @property
    def pins(self) -> list[str]:
        """With these, pip chooses an older MONAI rather than a newer torch."""
        return [f"{name}=={self.installed[name]}" for name in KEPT if name in self.installed]
