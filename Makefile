PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed

# Tests start wsh hundreds of times; without bytecode each start compiles it again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: install demo test lint format bench chaos services services-stop kubernetes-tools check-install pins

install: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("WSH needs Python 3.11 or later: make PYTHON=python3.11")'
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable '.[dev]'
	@# This one is compiled from source. Without it, the tests that need it skip.
	-$(BIN)/pip install --quiet --disable-pip-version-check --constraint constraints.txt python-qpid-proton
	@touch $@

demo: $(INSTALLED)
	$(BIN)/wsh demo

test: $(INSTALLED)
	$(BIN)/pytest --numprocesses 3 --dist loadgroup $(ARGS)

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict
	$(BIN)/lint-imports --no-logo

format: $(INSTALLED)
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

bench: $(INSTALLED)
	$(BIN)/python -m benchmarks $(ARGS)

chaos: $(INSTALLED)
	$(BIN)/python -m tests.chaos $(ARGS)

services:
	@$(PYTHON) -m scripts.services start

services-stop:
	@$(PYTHON) -m scripts.services stop

kubernetes-tools:
	@$(PYTHON) -m scripts.services.kubernetes

check-install: $(INSTALLED)
	scripts/check-install $(PYTHONS)

# Keeps the pins that still fit pyproject.toml; ARGS=--upgrade moves them all.
pins: $(INSTALLED)
	$(BIN)/pip install --quiet --disable-pip-version-check uv
	$(BIN)/uv pip compile --quiet pyproject.toml --all-extras --universal --python-version 3.11 \
		--no-header --no-annotate --output-file constraints.txt $(ARGS)
