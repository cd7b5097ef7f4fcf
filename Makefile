PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check
COMPILE := $(BIN)/uv pip compile --quiet --universal --python-version 3.11 --generate-hashes --no-header --no-annotate

.PHONY: demo install check quick-tests test test-cgroup-v2 e2e lab drill lint bench format stubs lock clean

demo: install
	@$(BIN)/resourcereader demo
	@echo
	@$(BIN)/resourcereader agent-demo

install: $(VENV)/.runtime

# The linters run beside the tests, which spend much of their time waiting.
check: $(VENV)/.dev
	@$(MAKE) --no-print-directory --jobs=2 --output-sync lint quick-tests

quick-tests: $(VENV)/.dev
	PYTHONDONTWRITEBYTECODE= $(BIN)/python -m pytest -q --quick --numprocesses=4 --dist=worksteal $(ARGS)

test: lint
	$(BIN)/python -m lab.programs
ifdef ARGS
	$(BIN)/python -m pytest $(ARGS)
else
	$(BIN)/python -m pytest -m "not alone" --numprocesses=3 --dist=loadfile
	$(BIN)/python -m pytest -m alone
endif

test-cgroup-v2: $(VENV)/.dev
	$(BIN)/python -m lab.virtual_machine -m kernel tests/agent $(ARGS)

e2e: $(VENV)/.dev
	$(BIN)/python -m lab.programs
	$(BIN)/python -m lab.contained $(ARGS)

lab: $(VENV)/.dev
	$(BIN)/python -m lab.programs
	$(BIN)/python -m lab.contained --shell

drill: $(VENV)/.dev
	$(BIN)/python -m lab.programs
	$(BIN)/python -m drill $(ARGS)

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo
	$(BIN)/python scripts/generate_stubs.py --check
	$(BIN)/python scripts/generate_values_schema.py --check

bench: $(VENV)/.dev
	$(INSTALL) --require-hashes -r requirements/bench.txt
	$(BIN)/python -m lab.programs fio iperf3
	$(BIN)/python -m benchmarks $(ARGS)

format: $(VENV)/.dev
	$(BIN)/ruff check --fix-only --quiet .
	$(BIN)/ruff format --quiet .

stubs: $(VENV)/.dev
	$(BIN)/python scripts/generate_values_schema.py
	$(BIN)/python scripts/generate_stubs.py

lock: $(VENV)/.dev
	$(COMPILE) pyproject.toml -o requirements/runtime.txt
	$(COMPILE) --group build -c requirements/runtime.txt -o requirements/build.txt
	$(COMPILE) --group dev -c requirements/runtime.txt -c requirements/build.txt -o requirements/dev.txt
	$(COMPILE) --group bench -c requirements/runtime.txt -c requirements/dev.txt -o requirements/bench.txt

clean:
	rm -rf $(VENV) .lab

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.runtime: pyproject.toml requirements/runtime.txt requirements/build.txt | $(BIN)/pip
	$(INSTALL) --require-hashes -r requirements/runtime.txt -r requirements/build.txt
	$(INSTALL) --no-deps --no-build-isolation --editable .
	@touch $@

$(VENV)/.dev: $(VENV)/.runtime requirements/dev.txt
	$(INSTALL) --require-hashes -r requirements/dev.txt
	@touch $@
