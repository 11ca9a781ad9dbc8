"""What pip would install. The resolver reads the package index, and of each wheel only its metadata."""

import os
import shutil
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

import pytest

from FocusPoseLib.exports.kinds import EXPORT_PACKAGES
from FocusPoseLib.gui.packages import DECODERS, Packages

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
# From the SuperBuild of Slicer 5.12.3.
STOCK_SLICER = {
    "numpy": "2.4.6",
    "pillow": "12.2.0",
    "pydicom": "3.0.2",
    "pyjpegls": "1.5.1",
    "scipy": "1.17.1",
    "simpleitk": "2.5.5",
}
SYSTEMS = {
    "x86_64-apple-darwin": {"sys_platform": "darwin", "platform_machine": "x86_64"},
    "x86_64-pc-windows-msvc": {"sys_platform": "win32", "platform_machine": "AMD64"},
    "x86_64-manylinux_2_28": {"sys_platform": "linux", "platform_machine": "x86_64"},
}
MAC, WINDOWS, LINUX = SYSTEMS


def wheels_for(system, requirements):
    options = "--only-binary :all: --python-version 3.12 --no-python-downloads --no-annotate --no-header"
    run = subprocess.run(
        [sys.executable, "-m", "uv", "pip", "compile", "-", "--python-platform", system, *options.split()],
        input="\n".join(requirements),
        env=os.environ | {"MACOSX_DEPLOYMENT_TARGET": "14.0"},  # the oldest that Slicer runs on
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0, run.stderr
    return dict(line.split("==") for line in run.stdout.split())


@pytest.mark.parametrize("system", SYSTEMS)
def test_the_package_and_its_optional_decoders_resolve_to_wheels(system):
    assert "pylibjpeg-libjpeg" not in wheels_for(system, PROJECT["dependencies"])
    extras = PROJECT["optional-dependencies"]
    assert "pylibjpeg-libjpeg" in wheels_for(system, PROJECT["dependencies"] + extras["deep-jpeg"] + extras["htj2k"])


@pytest.mark.parametrize("system", [WINDOWS, LINUX])
@pytest.mark.parametrize("torch", [{}, {"torch": "2.4.1"}], ids=["stock", "with another extension's torch"])
def test_what_slicer_lacks_resolves_without_replacing_what_it_has(system, torch):
    slicer = Packages(STOCK_SLICER | torch, SYSTEMS[system])
    assert not slicer.workerNeedsItsOwn
    wheels = wheels_for(system, slicer.lackingForNetworks + slicer.pins)
    assert wheels.keys() >= {"torch", "monai"} and not wheels.keys() & DECODERS
    assert all(wheels[name] == version for name, version in slicer.installed.items() if name in wheels)


def test_on_a_mac_the_worker_gets_numpy_1_of_its_own():
    slicer = Packages(STOCK_SLICER, SYSTEMS[MAC])
    assert slicer.workerNeedsItsOwn
    wheels = wheels_for(MAC, slicer.forNetworks)
    assert (wheels["torch"], wheels["numpy"]) == ("2.2.2", "1.26.4")


@pytest.mark.parametrize("system", SYSTEMS)
def test_each_decoder_resolves_beside_slicers_packages(system):
    slicer = Packages(STOCK_SLICER, SYSTEMS[system])
    decoders = {"av", "pylibjpeg", "pylibjpeg-libjpeg", "pylibjpeg-openjpeg"}
    assert wheels_for(system, slicer.lackingOf(decoders) + slicer.pins).keys() >= decoders


@pytest.mark.parametrize("system", SYSTEMS)
def test_the_exports_packages_resolve_beside_slicers_and_apply_needs_none(system):
    slicer = Packages(STOCK_SLICER, SYSTEMS[system])
    assert wheels_for(system, slicer.lackingOf(EXPORT_PACKAGES) + slicer.pins).keys() >= EXPORT_PACKAGES
    assert not any(name in str(slicer.forNetworks) for name in (*EXPORT_PACKAGES, "matplotlib"))


def test_another_extensions_opencv_is_not_overwritten():
    assert "opencv" in str(Packages(STOCK_SLICER).lackingForNetworks)
    assert "opencv" not in str(Packages(STOCK_SLICER | {"opencv-python": "4.10.0.84"}).lackingForNetworks)


def test_the_wheel_holds_every_module_and_resource_and_nothing_else(tmp_path):
    source = tmp_path / "source"
    for name in ("FocusPoseLib", "Resources", "Testing"):
        shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__", ".*"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    for new in ("FocusPoseLib/new/__init__.py", "Resources/Labels/new/a.json", "Resources/Models/new.npz"):
        (source / new).parent.mkdir(parents=True, exist_ok=True)
        (source / new).touch()
    subprocess.run([sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", "-w", tmp_path, source], check=True)
    wanted = {
        f"{inside}/{path.relative_to(source / name).as_posix()}"
        for name, inside in (("FocusPoseLib", "FocusPoseLib"), ("Resources", "FocusPoseLib/Resources"))
        for path in (source / name).rglob("*")
        if path.is_file()
    }
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        assert {name for name in wheel.namelist() if ".dist-info/" not in name} == wanted
        wheel.extractall(installed := tmp_path / "installed")
    program = "from FocusPoseLib.resources import SAMPLE_TRUTH; print(SAMPLE_TRUTH)"
    found = Path(subprocess.check_output([sys.executable, "-c", program], cwd=installed, text=True).strip())
    assert found.is_file() and found.is_relative_to(installed.resolve())
