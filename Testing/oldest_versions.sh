#!/bin/sh
# Reads real files, analyses and exports on Slicer's Python, with every dependency at its floor in pyproject.toml.
# That torch has a processor-only build for Python 3.12 on conda-forge alone, so this needs micromamba.
set -eu
cd "$(dirname "$0")/.."
if ! command -v micromamba >/dev/null; then
    echo "The oldest versions were NOT tested: micromamba is not installed" >&2
    exit 0
fi
prefix=${OLDEST:-$PWD/.oldest}
floors=$(sed -n '/^dependencies = /,/^]/s/^ *"\([^>]*\)>=\([^"]*\)",$/\1==\2/p' pyproject.toml)
floor() { echo "$floors" | sed -n "s/^$1==//p"; }
if [ "$(cat "$prefix/floors.txt" 2>/dev/null)" != "$floors" ]; then
    micromamba create --yes --prefix "$prefix" --channel conda-forge \
        python=3.12 pip "pytorch=$(floor torch)=cpu_*" "numpy=$(floor numpy)" >/dev/null
    # pip is not asked for torch, or it would swap this build for one with CUDA.
    "$prefix/bin/python" -m pip install --quiet --only-binary :all: $(echo "$floors" | grep -v '^torch==') pytest
    "$prefix/bin/python" -m pip install --quiet --no-deps deid-data pydicom-data
    echo "$floors" >"$prefix/floors.txt"
fi
# The tests that write JPEG 2000 need an encoder that is no dependency; the scanners' files cover reading it.
"$prefix/bin/python" -m pytest -p no:cacheprovider -k "not JPEG2000" Testing/reading/test_readers.py \
    Testing/test_pipeline.py Testing/reading/test_vendor_files.py Testing/reading/test_lossless_jpeg.py \
    Testing/exports/test_dicom.py Testing/evaluation/test_comparing.py "$@"
# The other exports' tests read them back with Slicer, which is not installed here.
exported=$(mktemp -d)
trap 'rm -rf "$exported"' EXIT
"$prefix/bin/python" -m FocusPoseLib export Testing/storage/format_3 -o "$exported"
