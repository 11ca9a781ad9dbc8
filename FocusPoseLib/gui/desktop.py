"""Every call that needs the desktop application, apart from Qt's own widgets and the module's base classes.

The tests cannot run these against the real thing, so keep them few, and check each against Slicer's source.
"""

import re
import tomllib
from html import escape
from pathlib import Path
from subprocess import CalledProcessError
from typing import Any

import qt
import slicer

from FocusPoseLib.errors import InputError
from FocusPoseLib.gui import about
from FocusPoseLib.resources import RESOURCES
from FocusPoseLib.scene import layout

TITLE = "FocusPose"
BUNDLED = {"numpy", "pillow", "pydicom", "scipy", "SimpleITK"}  # Slicer's own builds, which pip must not replace


def registerModule(module: Any) -> None:
    module.icon = qt.QIcon(str(about.ICON))
    slicer.app.connect("startupCompleted()", _onStartup)


def _onStartup() -> None:
    import SampleData

    layout.registerLayouts(slicer.mrmlScene)
    slicer.mrmlScene.AddObserver(slicer.mrmlScene.EndBatchProcessEvent, _onSceneLoaded)
    _onSceneLoaded()
    SampleData.SampleDataLogic.registerCustomSampleDataSource(
        category=about.CATEGORY,
        sampleName="FocusPoseExam",
        uris=[],
        fileNames=[],
        thumbnailFileName=str(about.ICON),
        customDownloader=_openSample,
    )


def _onSceneLoaded(*_: Any) -> None:
    """A saved exam is editable at once, since a handle that moved while nothing listened would be a lost correction."""
    if any(node.GetAttribute(layout.ROLE) for node in slicer.mrmlScene.GetNodesByClass("vtkMRMLTextNode")):
        slicer.util.getModuleWidget("FocusPose")


def _openSample(source: Any) -> None:
    if slicer.util.mainWindow():
        slicer.util.selectModule("FocusPose")
    panel = slicer.util.getModuleWidget("FocusPose").panel
    panel.attempt(panel.examTab.openSample)


def confirm(question: str) -> bool:
    return bool(slicer.util.confirmOkCancelDisplay(f"<p>{escape(question)}</p>", TITLE))


def chooseFolder(title: str) -> Path | None:
    name = qt.QFileDialog.getExistingDirectory(slicer.util.mainWindow(), title)
    return Path(name) if name else None


def saveScene() -> Path | None:
    name = qt.QFileDialog.getSaveFileName(slicer.util.mainWindow(), "Save the scene", "", "Slicer scene (*.mrb)")
    if not name:
        return None
    path = Path(name if name.lower().endswith(".mrb") else f"{name}.mrb")
    if path != Path(name) and path.exists() and not confirm(f"Replace {path.name}?"):
        return None
    if not slicer.util.saveScene(str(path), {}):
        raise InputError(f"{path.name} could not be saved; Slicer's error log says why")
    return path


def openSegmentEditor(segmentation: Any, volume: Any) -> None:
    editor = slicer.util.getModuleWidget("SegmentEditor")
    editor.selectParameterNode()
    editor.editor.setSegmentationNode(segmentation)
    editor.editor.setSourceVolumeNode(volume)
    slicer.util.selectModule("SegmentEditor")


def dicomFile(instanceUid: str) -> str | None:
    database = getattr(slicer, "dicomDatabase", None)
    return database.fileForInstance(instanceUid) if database and database.isOpen else None


def requirements() -> dict[str, str]:
    """By package, what the project needs and Slicer lacks."""
    project = tomllib.loads((RESOURCES.parent / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    named = {re.split(r"[^\w.-]", line)[0]: line for line in project["dependencies"]}
    return {name: line for name, line in named.items() if name not in BUNDLED}


def ensurePackages(names: list[str]) -> None:
    """Asks first."""
    import slicer.packaging

    try:
        slicer.packaging.pip_ensure([requirements()[name] for name in names], requester=TITLE)
    except RuntimeError as error:
        raise InputError("Nothing was installed. Views can still be placed by hand") from error
    except CalledProcessError as error:
        raise InputError("The packages could not be installed; Slicer's error log says why") from error


def ensureNetworks() -> None:
    import slicer.packaging

    torch = requirements()["torch"]
    # The PyTorch extension picks the build that suits the graphics card. Without it, pip installs the usual one.
    if not slicer.packaging.pip_check(torch) and hasattr(slicer.modules, "pytorchutils"):
        import PyTorchUtils

        installer = PyTorchUtils.PyTorchUtilsLogic()
        if installer.installTorch(askConfirmation=True, torchVersionRequirement=torch.removeprefix("torch")) is None:
            raise InputError("PyTorch was not installed. Views can still be placed by hand")
    ensurePackages(list(requirements()))
