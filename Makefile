# Each target sets up what it needs in .venv, with the versions in requirements.lock.
PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint requirements.lock

.PHONY: demo test lint extras lock

demo: .venv/base
	$(BIN)/voxshift demo

test: .venv/dev
	$(BIN)/python -m pytest

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The optional libraries. Without them, their tests are skipped.
extras: .venv/dev
	$(INSTALL) torch==2.13.0 transformers
	$(INSTALL) --no-deps silero-vad

lock: .venv/base
	$(BIN)/python -m pip install --quiet uv
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate --extra dev \
		pyproject.toml --output-file requirements.lock

.venv/base: pyproject.toml requirements.lock
	$(PYTHON) -m venv .venv
	$(INSTALL) --editable .
	touch $@

.venv/dev: .venv/base
	$(INSTALL) --editable '.[dev]'
	touch $@
