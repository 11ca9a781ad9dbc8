PYTHON ?= python3
VENV ?= .venv
DATA ?= ../shared/data
BIN := $(VENV)/bin
# Processes that each take every core spin on each other's.
ONE_THREAD := OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 MKL_NUM_THREADS=1 OPENCV_FOR_THREADS_NUM=1

.PHONY: demo test lint accuracy oldest extension

demo: $(VENV)/.runs
	$(BIN)/focuspose demo

# A file's tests share its analysed exams, so they stay in one process.
test: $(VENV)/.tests
	$(ONE_THREAD) $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile

lint: $(VENV)/.tests
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

accuracy: $(VENV)/.runs
	$(ONE_THREAD) $(BIN)/python Testing/real_accuracy.py "$(DATA)"

oldest:
	$(ONE_THREAD) Testing/oldest_versions.sh

extension:
	$(PYTHON) Packaging/build_extension.py

# torch goes first and pinned, to the version that the figures in docs/ were measured with.
$(VENV)/.runs: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet torch==2.13.0
	$(BIN)/pip install --quiet --editable .
	touch $@

$(VENV)/.tests: $(VENV)/.runs Testing/install_system_packages.sh
	Testing/install_system_packages.sh
	$(BIN)/pip install --quiet --editable '.[test]'
	touch $@
