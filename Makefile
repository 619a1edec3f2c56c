PYTHON ?= python3
SCRIPTS := $(if $(filter Windows_NT,$(OS)),Scripts,bin)
BIN := .venv/$(SCRIPTS)
PIP := $(BIN)/python -m pip --quiet --disable-pip-version-check
# The locks are complete. pip would compile on one core, the libraries' own tests included.
LOCKED := $(PIP) install --no-deps --no-compile --require-hashes -r
BYTE_COMPILE := $(BIN)/python -W ignore -m compileall -qq -j 0 -x /tests/ .venv/lib rlr || true
PYTEST := $(BIN)/python -m pytest -q -n auto --maxprocesses 4
BENCHMARKS := $(patsubst runners/bench_%.py,%,$(wildcard runners/bench_*.py))

QUICK_TESTS := tests/data/test_values.py tests/data/test_delimited.py tests/data/test_new_rows.py \
	tests/data/test_targets_and_dates.py tests/core/test_open_core.py tests/core/test_one_table.py \
	tests/execution/test_mending.py tests/results/test_folder.py tests/results/test_saved_model.py \
	tests/results/test_predictions.py tests/render/test_names_stay_text.py \
	tests/models/test_linear.py rlr/models

# Some systems export NAME; only one typed after `make` names a benchmark.
ifneq ($(origin NAME),command line)
NAME :=
endif

.PHONY: install reproduce reports arena tabarena test test-slow test-laws test-lowest lint bench lock

install: .venv/installed

reproduce: .venv/installed
	$(BIN)/rlr run configs/paper.yaml --out reports/paper

reports: reproduce
	$(BIN)/rlr run configs/fair.yaml --out reports/fair
	$(BIN)/rlr run configs/boundaries.yaml --out reports/boundaries
	$(BIN)/rlr run configs/robustness.yaml --out reports/robustness

arena: .venv/installed-dev
	$(BIN)/rlr run configs/arena.yaml --out reports/arena
	$(BIN)/python runners/ship_arena.py

# TABLES=DIR names an offline copy, in place of the downloads.
tabarena: .venv/installed-dev
	$(if $(TABLES),RLR_TABARENA="$(TABLES)" )$(BIN)/rlr run configs/tabarena_lite.yaml --out reports/tabarena

test: .venv/installed-dev
	$(PYTEST) --dist worksteal -m "not slow"

test-slow: .venv/installed-dev
	$(PYTEST) --dist worksteal -m slow

# The laws on every alias and pair of options. `make test-slow` runs a seeded sample of them.
test-laws: .venv/installed-dev
	$(PYTEST) --dist loadgroup tests/laws --all-laws

# A quick set at the lowest versions that pyproject.toml allows, which have wheels up to Python 3.12.
test-lowest: .venv-lowest/installed
	.venv-lowest/$(SCRIPTS)/python -m pytest -q -n 2 --dist worksteal $(QUICK_TESTS)

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: .venv/installed-bench
ifeq ($(NAME),)
	@for name in $(BENCHMARKS); do echo "== $$name"; $(BIN)/python runners/bench_$$name.py --quick || exit; done
else ifeq ($(filter $(NAME),$(BENCHMARKS)),)
	$(error No benchmark is named "$(NAME)". Choose from: $(BENCHMARKS))
else
	$(BIN)/python runners/bench_$(NAME).py
endif

# Needs uv. Run it after changing a dependency in pyproject.toml.
COMPILE := uv pip compile pyproject.toml --quiet --universal --generate-hashes --no-header --no-annotate --python-version 3.11
lock:
	$(COMPILE) --group build -o requirements.lock
	$(COMPILE) --group dev $(addprefix --extra ,catboost cluster ebm explain lightgbm onnx tpe) -c requirements.lock -o requirements-dev.lock
	$(COMPILE) --group lowest --resolution lowest-direct -o requirements-lowest.lock

.venv/installed: pyproject.toml requirements.lock
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "rlr needs Python 3.11 or newer: run make with PYTHON=/path/to/python3.11")'
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(LOCKED) requirements.lock
	$(PIP) install --no-deps --no-build-isolation -e .
	@$(BYTE_COMPILE)
	@touch $@

.venv/installed-dev: .venv/installed requirements-dev.lock
	$(LOCKED) requirements-dev.lock
	@$(BYTE_COMPILE)
	@touch $@

# The benchmarks read only these packages' data files, so their dependencies are left out.
.venv/installed-bench: .venv/installed-dev runners/requirements.txt
	$(PIP) install --no-deps -r runners/requirements.txt
	@touch $@

.venv-lowest/installed: pyproject.toml requirements-lowest.lock
	test -x .venv-lowest/$(SCRIPTS)/pip || $(PYTHON) -m venv .venv-lowest
	$(subst .venv,.venv-lowest,$(LOCKED)) requirements-lowest.lock
	$(subst .venv,.venv-lowest,$(PIP)) install --no-deps --no-build-isolation -e .
	@touch $@
