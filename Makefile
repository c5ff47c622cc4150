# Each target does its own set-up. docs/development.md explains them.

PYTHON ?= python3
PYTEST_ARGS ?=

BIN := .venv/bin
C_FILES := $(wildcard csrc/*.h csrc/*/*.[ch] csrc/kernel/*/*.[ch])
BUILD_INPUTS := pyproject.toml setup.py $(wildcard drive/*.pyx drive/*.pxd drive/*.pxi) $(C_FILES)

# The files of csrc/kernel are included by csrc/sim/kernel_*.c, not compiled alone.
C_UNITS := $(wildcard csrc/map/*.c csrc/world/*.c csrc/sim/*.c tests/native/*.c)
COMPILERS ?= gcc clang
C_CHECKS := $(COMPILERS:%=lint-%)
WARNINGS := -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla -Wno-psabi -Werror

# A minute of goal after goal among reactive traffic, in towns that the driver was not trained in.
DEMO := --policy pretrained --env.town_style lively --env.map_seed 1 --env.traffic idm \
	--env.goal_behavior new_goal --env.episode_length 600

.PHONY: demo test test-quick test-notebook test-packaging test-install lint lint-python lint-format $(C_CHECKS)

demo: export OPENBLAS_NUM_THREADS = 1
demo: .venv/.core
	$(BIN)/drive eval $(DEMO) --env.num_maps 8
	$(BIN)/drive render $(DEMO) --out demo.html

test: .venv/.dev
	$(BIN)/python -m pytest $(PYTEST_ARGS)

test-quick: .venv/.dev
	$(BIN)/python -m pytest -q -n 2 -m 'not slow and not packaging' $(PYTEST_ARGS)

test-notebook: .venv/.dev
	$(BIN)/python -m pip install --quiet --no-warn-conflicts 'notebook>=7'
	$(BIN)/python -m pytest -m notebook tests/view $(PYTEST_ARGS)

# These build and install the package by themselves, so they need not wait for .venv.
test-packaging: MARKS = packaging and not install_training
test-install: MARKS = install_training
test-packaging test-install:
	$(PYTHON) -m venv build/packaging
	build/packaging/bin/python -m pip install --quiet pytest uv
	build/packaging/bin/python -m pytest --noconftest -m '$(MARKS)' tests/packaging $(PYTEST_ARGS)

lint: lint-python lint-format $(C_CHECKS)

lint-python: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

lint-format: .venv/.dev
	$(BIN)/clang-format --dry-run --Werror $(C_FILES) tests/native/*.[ch] tests/native/*/*.c

# The builds of tests/native add the warnings that come only from the optimiser.
$(C_CHECKS): lint-%:
	$* -std=c17 -fsyntax-only -Icsrc $(WARNINGS) $(C_UNITS)

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("drive needs Python 3.11 or newer: try make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/.core: $(BUILD_INPUTS) | $(BIN)/pip
	$(BIN)/python -m pip install --quiet --no-warn-conflicts --editable .
	@touch $@

# Without a torch, the extras would take the newest, and not the one that the tests are run with.
# PufferLib's own pins are left unmet, which pip would report as conflicts.
.venv/.dev: $(BUILD_INPUTS) drive/puffer/installer.py | $(BIN)/pip
	$(BIN)/python -m pip show --quiet torch 2>/dev/null || $(BIN)/python -m pip install --quiet torch==2.13.0
	$(BIN)/python -m pip install --quiet --no-warn-conflicts --editable '.[dev]'
	$(BIN)/drive install-training
	@touch $@ .venv/.core
