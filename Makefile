# Each target does its own set-up in .venv. docs/development.md explains them.

PYTHON ?= python3
PYTEST_ARGS ?=

BIN := .venv/bin
C_FILES := $(wildcard csrc/*.h csrc/*/*.[ch])
TEST_C_FILES := $(wildcard tests/native/*.[ch])
BUILD_INPUTS := pyproject.toml setup.py $(wildcard drive/*.pyx drive/*.pxd) $(C_FILES)

# The files of csrc/kernel are included by csrc/sim/kernel_*.c, not compiled alone.
C_UNITS := $(wildcard csrc/map/*.c csrc/sim/*.c tests/native/*.c)
COMPILERS ?= gcc clang
WARNINGS := -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla -Wno-psabi -Werror

.PHONY: demo test lint

demo: export OPENBLAS_NUM_THREADS = 1
demo: .venv/.core
	$(BIN)/drive rollout --policy pretrained
	$(BIN)/drive render --policy pretrained --out demo.html

test: .venv/.dev
	$(BIN)/python -m pytest $(PYTEST_ARGS)

# The C is optimised because some warnings come only from the optimiser.
lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	@echo clang-format
	@$(BIN)/clang-format --dry-run --Werror $(C_FILES) $(TEST_C_FILES)
	@for cc in $(COMPILERS); do echo $$cc $(WARNINGS); for unit in $(C_UNITS); do \
		$$cc -std=c17 -O2 -Icsrc $(WARNINGS) -c $$unit -o /dev/null || exit; done; done

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("drive needs Python 3.11 or newer: try make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/.core: $(BUILD_INPUTS) | $(BIN)/pip
	$(BIN)/python -m pip install --quiet --editable .
	@touch $@

# PufferLib's installer comes first: it pins torch, which Stable-Baselines3 would not.
.venv/.dev: $(BUILD_INPUTS) scripts/install_pufferlib.py | $(BIN)/pip
	$(BIN)/python scripts/install_pufferlib.py
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	@touch $@ .venv/.core
