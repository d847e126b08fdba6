PYTHON ?= python3
BIN := .venv/bin

.PHONY: install demo test test-slow test-cluster lint cluster bench

install: .venv/installed

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet -e '.[dev]'
	touch $@

demo: install
	$(BIN)/scen demo

test: install
	$(BIN)/pytest -n 2 --dist loadfile

test-slow: install
	$(BIN)/pytest -n 2 --dist loadfile -m slow

test-cluster: install
	$(BIN)/pytest -m cluster tests/cluster

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

cluster: install
	$(BIN)/python -m infra.native

bench: install
	$(BIN)/python -m benchmarks
