#!/bin/sh
# The Slicer tests run CMake and render off screen, which on Debian and Ubuntu needs these. Elsewhere, install CMake
# and Chromium.
set -eu
packages="cmake libosmesa6 libegl1 libgl1 libgl1-mesa-dri libxkbcommon0 libfontconfig1 libdbus-1-3 fonts-dejavu-core"
# The report's tests open it in a browser.
command -v chromium >/dev/null || command -v chromium-browser >/dev/null || command -v google-chrome >/dev/null ||
    packages="$packages chromium"
command -v apt-get >/dev/null || exit 0
dpkg -s $packages >/dev/null 2>&1 && exit 0
echo "Installing for the tests: $packages"
[ "$(id -u)" = 0 ] && as_root= || as_root=sudo
$as_root apt-get update -qq
$as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends $packages >/dev/null
