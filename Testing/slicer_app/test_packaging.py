import json
import os
import shutil
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
MODULES = Path("lib/Slicer-5.12/qt-scripted-modules")
# Slicer's macro, as far as it decides which files are installed and where.
SLICER_CONFIG = """
foreach(name Slicer_USE_FILE Slicer_EXTENSION_GENERATE_CONFIG Slicer_EXTENSION_CPACK)
  set(${name} "${CMAKE_CURRENT_LIST_DIR}/empty.cmake")
endforeach()
set(BUILD_TESTING ON)
function(slicerMacroBuildScriptedModule)
  cmake_parse_arguments(MY "WITH_GENERIC_TESTS" "NAME" "SCRIPTS;RESOURCES" ${ARGN})
  if(MY_UNPARSED_ARGUMENTS OR NOT MY_NAME)
    message(FATAL_ERROR "Bad arguments")
  endif()
  foreach(file ${MY_SCRIPTS} ${MY_RESOURCES})
    if(IS_ABSOLUTE "${file}" OR file MATCHES "^[.][.]" OR NOT EXISTS "${CMAKE_CURRENT_SOURCE_DIR}/${file}")
      message(FATAL_ERROR "${file} would not be installed")
    endif()
    file(APPEND "${CMAKE_BINARY_DIR}/installed.txt" "${file}\\n")
  endforeach()
endfunction()
function(slicer_add_python_unittest keyword script)
  file(APPEND "${CMAKE_BINARY_DIR}/tests.txt" "${keyword} ${CMAKE_CURRENT_SOURCE_DIR}/${script}")
endfunction()
"""


def files_in(folder):
    return {path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def dist(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    # -S: the script needs no package.
    subprocess.run([sys.executable, "-S", ROOT / "Packaging" / "build_extension.py", "-o", folder], check=True)
    return folder


@pytest.fixture(scope="module")
def extension(dist, tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed é")
    shutil.unpack_archive(next(dist.glob("*windows.zip")), folder)
    [top] = folder.iterdir()
    return top


def test_the_unpacked_archive_passes_the_self_test_with_no_torch_in_slicers_process(extension, tmp_path):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    run = subprocess.run(
        [sys.executable, Path(__file__).with_name("installed.py"), extension / MODULES, tmp_path],
        cwd=tmp_path,
        env=environment,
        capture_output=True,
        text=True,
    )
    assert (run.returncode, run.stdout.strip()) == (0, "passed") and "Traceback" not in run.stderr, run.stderr


def test_cmake_installs_every_file_that_the_module_needs_and_the_archives_hold_the_same(dist, tmp_path):
    (tmp_path / "SlicerConfig.cmake").write_text(SLICER_CONFIG)
    (tmp_path / "empty.cmake").touch()
    build = tmp_path / "build"
    subprocess.run(["cmake", "-S", ROOT, "-B", build, f"-DSlicer_DIR={tmp_path}"], check=True)
    installed = set((build / "installed.txt").read_text().splitlines())
    needed = {f"{folder}/{name}" for folder in ("FocusPoseLib", "Resources") for name in files_in(ROOT / folder)}
    needed = {name for name in needed if "__pycache__" not in name and "/." not in name}
    assert installed >= needed | {"FocusPose.py", "pyproject.toml", "LICENSE"}
    assert (build / "tests.txt").read_text() == f"SCRIPT {ROOT.as_posix()}/FocusPose/FocusPose.py"

    archives = sorted(dist.glob("*Slicer-5.12*"))
    assert len(archives) == 3
    for archive in archives:
        with zipfile.ZipFile(archive) if archive.suffix == ".zip" else tarfile.open(archive) as opened:
            names = opened.namelist() if archive.suffix == ".zip" else [each.name for each in opened if each.isfile()]
        assert {name.partition(f"{MODULES.as_posix()}/")[2] for name in names if name[-1] != "/"} - {""} == installed
        assert ("macos" in archive.name) == any("/Slicer.app/Contents/Extensions-" in name for name in names)


def test_the_help_and_the_archive_carry_the_credits_and_terms(desktop, dist, extension):
    share = extension / "share" / "Slicer-5.12"
    inHelp = desktop.properties.helpText + desktop.properties.acknowledgementText
    for text in (inHelp, (share / "NOTICE.txt").read_text(encoding="utf-8")):
        for words in ("Freitas", "Sofka", "CAMUS", "Rodero", "CC BY-NC-SA 4.0", "research use only"):
            assert words in text
    fields = dict(line.split(" ", 1) for line in (share / "FocusPose.s4ext").read_text().splitlines())
    entry = json.loads((dist / "FocusPose.json").read_text())
    assert fields["category"] == entry["category"] == desktop.properties.categories[0]
    assert entry.keys() >= {"$schema", "scm_url"} and entry["build_dependencies"] == [fields["depends"]]
