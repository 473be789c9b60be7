PYTHON ?= python3
BIN = .venv/bin
REFERENCE = ../shared/reference
CASES = $(shell cat .ci/cases)

.PHONY: demo test cases lint bench docs

demo: .venv/.installed
	$(BIN)/nnlogit compare configs/giveway.yaml

test: .venv/.installed-dev
	$(BIN)/pytest -n auto

cases: .venv/.installed
	NNLOGIT=$(abspath $(BIN))/nnlogit $(BIN)/python $(REFERENCE)/check.py \
		$(patsubst %,$(REFERENCE)/cases/%.yaml,$(CASES))

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/.installed-dev
	$(BIN)/python -m benchmarks.speed $(JOBS)

docs: .venv/.installed-dev
	$(BIN)/python -m docs.generate

.venv/.installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/.installed-dev: .venv/.installed
	$(BIN)/pip install --quiet --editable ".[dev]"
	touch $@
