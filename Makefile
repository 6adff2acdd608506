PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test test-slow test-install test-extras lint setup

run: setup
	$(BIN)/sayso run

test: setup
	$(BIN)/pytest -q --numprocesses auto --maxprocesses 4 --dist loadfile

# Needs Slurm's programs and munge; the tests start a cluster of their own.
test-slow: setup
	$(BIN)/pytest -q -m 'slow or slurm'

test-install: setup
	scripts/check_install.sh

test-extras: .venv-extras/installed
	.venv-extras/bin/pytest -q -m extras

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

setup: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

# SAELens cannot have the newest transformers, so this environment has the oldest that sayso supports.
.venv-extras/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv-extras
	.venv-extras/bin/python -m pip install --quiet $(shell grep '^torch==' constraints.txt) transformers==5.17.0 \
		lm-eval --editable '.[dev,saelens]'
	touch $@
