cmake_minimum_required(VERSION 3.20...3.28 FATAL_ERROR)

project(FocusPose)

# The project has no public address yet. These four are its only URLs: see docs/publishing.md.
# Packaging/build_extension.py reads this file's `set` commands, so keep their values literal.
set(FOCUSPOSE_REPOSITORY "")
set(EXTENSION_HOMEPAGE "")
set(EXTENSION_ICONURL "")
set(EXTENSION_SCREENSHOTURLS "")

set(EXTENSION_CONTRIBUTORS "The FocusPose contributors")
set(EXTENSION_DESCRIPTION "Places the 2D views of a focused cardiac ultrasound exam in 3D, and measures the left ventricle. For research use only. The bundled weights are for non-commercial use (CC BY-NC-SA 4.0).")
set(EXTENSION_DEPENDS "PyTorch")
set(EXTENSION_LICENSE_FILE "${CMAKE_CURRENT_SOURCE_DIR}/LICENSE")
set(EXTENSION_README_FILE "${CMAKE_CURRENT_SOURCE_DIR}/README.md")

# What is installed beside FocusPose.py. The module reads the packages that it needs from pyproject.toml.
set(FOCUSPOSE_SCRIPT_PATTERNS "FocusPoseLib/*.py")
set(FOCUSPOSE_RESOURCE_PATTERNS "Resources/*" "docs/model-card.md" "LICENSE" "pyproject.toml")

find_package(Slicer REQUIRED)
include(${Slicer_USE_FILE})

add_subdirectory(FocusPose)

# Slicer's macro installs only what lies below the folder that calls it, so the library is listed from here.
function(focuspose_find_files variable)
  set(files)
  foreach(pattern ${ARGN})
    set(mode GLOB)
    if(pattern MATCHES "[*]")
      set(mode GLOB_RECURSE)
    endif()
    file(${mode} found RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" CONFIGURE_DEPENDS "${pattern}")
    list(APPEND files ${found})
  endforeach()
  list(FILTER files EXCLUDE REGEX "(^|/)[.]")
  set(${variable} ${files} PARENT_SCOPE)
endfunction()

focuspose_find_files(scripts ${FOCUSPOSE_SCRIPT_PATTERNS})
focuspose_find_files(resources ${FOCUSPOSE_RESOURCE_PATTERNS})
slicerMacroBuildScriptedModule(NAME FocusPoseLib SCRIPTS ${scripts} RESOURCES ${resources})

include(${Slicer_EXTENSION_GENERATE_CONFIG})
include(${Slicer_EXTENSION_CPACK})
