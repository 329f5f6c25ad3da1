# Each command installs what it needs first. See docs/install.md.
#
#   make demo            train a small GPT
#   make test            GoogleTest and pytest, with no PyTorch
#   make parity          comparisons with PyTorch and the other peers
#   make lint            clang-format, clang-tidy, ruff and mypy
#   make bench           benchmarks beside PyTorch
#   make check-package   build the wheel, then install and use it outside the checkout
#
# ARGS goes to the command's main program, as in `make test ARGS="-k printing"`.

PYTHON ?= python3
VENV ?= .venv
BUILD ?= build
JOBS ?= $(shell nproc)
CACHE ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/wherry
PEERS ?= $(CACHE)/peers

export PYTHONPATH := $(CURDIR)/python
export WHERRY_BUILD_DIR := $(abspath $(BUILD))
export CMAKE_BUILD_PARALLEL_LEVEL := $(JOBS)
export PIP_DISABLE_PIP_VERSION_CHECK := 1
# Lets all checkouts share the compiler's cache.
export CCACHE_BASEDIR := $(CURDIR)

python := $(abspath $(VENV))/bin/python
configure = cmake -S . -B $(BUILD) -G Ninja --log-level=WARNING -DWHERRY_BUILD_PYTHON=ON \
  -DPython_EXECUTABLE=$(python) -DCMAKE_CXX_COMPILER_LAUNCHER=$$(command -v ccache)
files = $(wildcard $(shell git ls-files --cached --others --exclude-standard $1))

.PHONY: demo test parity lint bench check-package module everything peers
.NOTPARALLEL:

demo: module
	$(python) -m wherry demo $(ARGS)

test: everything $(VENV)/test.installed
	ctest --test-dir $(BUILD) --output-on-failure --no-tests=error
	$(python) -m pytest tests/python $(ARGS)

parity: module peers
	$(PEERS)/bin/python -m pytest tests/parity $(ARGS)

lint: system-lint everything $(VENV)/lint.installed
	@echo clang-format; clang-format --dry-run --Werror $(call files,'*.h' '*.cc')
	$(python) -m ruff format --check
	$(python) -m ruff check
	$(python) -m mypy
	$(python) scripts/tidy.py --build $(BUILD) --cache $(CACHE)/tidy --jobs $(JOBS)

bench: module peers
	$(PEERS)/bin/python benchmarks/run.py $(ARGS)

check-package: system-build
	PYTHON=$(PYTHON) scripts/check-package

module: system-build $(VENV)/build.installed
	$(configure)
	cmake --build $(BUILD) --target wherry_python

everything: system-build system-test $(VENV)/build.installed
	$(configure) -DWHERRY_BUILD_TESTS=ON
	cmake --build $(BUILD)

peers: $(python)
	@scripts/install-peers $(python) $(PEERS)

system-%:
	@PYTHON=$(PYTHON) scripts/install-system-packages $*

# The .pth file lets the environment import this checkout with no PYTHONPATH.
$(python):
	$(PYTHON) -m venv $(VENV)
	echo $(PYTHONPATH) > "$$($(python) -c 'import site; print(site.getsitepackages()[0])')/wherry.pth"

# One of the dependency groups in pyproject.toml.
$(VENV)/%.installed: pyproject.toml | $(python)
	$(python) -m pip install --quiet 'pip>=25.1'
	$(python) -m pip install --quiet --group $*
	@touch $@
