# Each command installs what it needs first. See docs/development.md.
#
#   make demo            train a small GPT
#   make test            GoogleTest and pytest, with no PyTorch
#   make test-cuda       compile the CUDA back end strictly, and test it on a simulated GPU
#   make test-plugin     build the OpenCL plug-in against an installation, and test it on PoCL
#   make gpu-check       test it on a real GPU, time it, and write a report
#   make parity          comparisons with PyTorch and the other peers
#   make check-pretrained  compare GPT-2 and ResNet-18 with PyTorch, after downloading them
#   make check-hosts     train across two network namespaces, with a killed rank and a cut link
#   make sanitize        the C++ tests under ASan with UBSan, and under TSan
#   make fuzz            fuzz each parser for ten minutes
#   make lint            clang-format, clang-tidy, ruff and mypy
#   make bench           benchmarks beside PyTorch
#   make docs            build the manual and the API reference, in build/site
#   make wheel           build the wheel and have auditwheel tag it, in dist/
#   make check-clean-root  run it in a minimal Debian with only Python added
#   make check-pythons   build and test it on each Python that is supported
#   make check-arm       cross-compile for 64-bit Arm, and run the C++ tests under qemu
#   make check-package   build the wheel, then install and use it outside the checkout
#   make cuda-wheel      build the wheel of the CUDA back end, in dist/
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

# With INSTALL=no, PYTHON itself is used, and the machine must have everything already.
installs := $(if $(filter no,$(INSTALL)),,yes)
python := $(if $(installs),$(abspath $(VENV))/bin/python,$(shell command -v $(PYTHON)))
system = $(if $(installs),$(addprefix system-,$1))
packages = $(if $(installs),$(VENV)/$1.installed)
toolkit = $$(scripts/find-cuda-toolkit $(python) $(CACHE)/cuda)
ccache := $$(command -v ccache)
configure = cmake -S . -B $(BUILD) -G Ninja --log-level=WARNING -DWHERRY_BUILD_PYTHON=ON \
  -DPython_EXECUTABLE=$(python) -DCMAKE_CXX_COMPILER_LAUNCHER=$(ccache)
clang := $$(command -v clang++-22 || command -v clang++)
build_sanitized = cmake -S . -B $(BUILD)/$1 -G Ninja --log-level=WARNING -DWHERRY_SANITIZE=$1 \
  -DCMAKE_BUILD_TYPE=None -DWHERRY_BUILD_TESTS=ON -DWHERRY_BUILD_CUDA=OFF -DWHERRY_INSTALL=OFF \
  -DCMAKE_CXX_COMPILER=$(clang) -DCMAKE_CXX_COMPILER_LAUNCHER=$(ccache) && \
  CCACHE_SLOPPINESS=pch_defines,time_macros cmake --build $(BUILD)/$1
files = $(wildcard $(shell git ls-files --cached --others --exclude-standard $1))

.PHONY: demo test test-cuda gpu-check parity check-pretrained lint bench check-package cuda-wheel
.PHONY: test-plugin check-hosts module everything emulator peers
.PHONY: docs wheel check-clean-root check-pythons check-arm wheel-tools
.PHONY: sanitize fuzz
.NOTPARALLEL:

demo: module
	$(python) -m wherry demo $(ARGS)

test: everything $(call packages,test)
	ctest --test-dir $(BUILD) --output-on-failure --no-tests=error --exclude-regex emulator
	$(python) -m pytest tests/python $(ARGS)

test-cuda: emulator $(call packages,test)
	cmake -S cuda -B $(BUILD)/strict -G Ninja --log-level=WARNING -DCUDAToolkit_ROOT=$(toolkit) \
	  -DWHERRY_CUDA_STRICT=ON -DCMAKE_CUDA_ARCHITECTURES="80-real;90-real" \
	  -DCMAKE_CXX_COMPILER_LAUNCHER=$(ccache) -DCMAKE_CUDA_COMPILER_LAUNCHER=$(ccache)
	cmake --build $(BUILD)/strict
	ctest --test-dir $(BUILD) --output-on-failure --no-tests=error --tests-regex emulator
	CUDA_HOME=$(toolkit) WHERRY_CUDA_LIBRARY=$(WHERRY_BUILD_DIR)/libwherry_cuda_emulator.so \
	  $(python) -m pytest tests/cuda $(ARGS)

test-plugin: module $(call system,test plugin) $(call packages,test)
	cmake --install $(BUILD) --prefix $(WHERRY_BUILD_DIR)/installed >/dev/null
	cmake -S examples/opencl -B $(BUILD)/opencl -G Ninja --log-level=WARNING \
	  -DCMAKE_PREFIX_PATH=$(WHERRY_BUILD_DIR)/installed -DCMAKE_CXX_COMPILER_LAUNCHER=$(ccache)
	cmake --build $(BUILD)/opencl
	WHERRY_PLUGINS=$(WHERRY_BUILD_DIR)/opencl/libwherry_opencl.so \
	  $(python) -m pytest tests/plugin $(ARGS)

gpu-check: $(call system,build test) $(call packages,build) $(call packages,test)
	@nvidia-smi --list-gpus || { echo "There is no NVIDIA GPU with a driver here." >&2; exit 1; }
	$(configure) -DCUDAToolkit_ROOT=$(toolkit) -DWHERRY_BUILD_CUDA=ON \
	  -DCMAKE_CUDA_ARCHITECTURES=native
	cmake --build $(BUILD) --target wherry_python wherry_cuda
	$(if $(installs),PYTORCH=cuda scripts/install-peers $(python) $(PEERS)-cuda)
	CUDA_HOME=$(toolkit) $(python) scripts/gpu_check.py --out $(BUILD)/gpu-check \
	  $(if $(installs),--peers-python $(PEERS)-cuda/bin/python) $(ARGS)

parity: module peers $(call system,test)
	$(PEERS)/bin/python -m pytest tests/parity $(ARGS)

check-pretrained: module
	@PRETRAINED=yes scripts/install-peers $(python) $(PEERS)-pretrained
	$(PEERS)-pretrained/bin/python -m pytest --capture=no tests/pretrained $(ARGS)

check-hosts: module $(call system,test hosts)
	$(python) scripts/check_hosts.py

sanitize: sanitize-address sanitize-thread

sanitize-%: $(call system,build test sanitize)
	$(call build_sanitized,$*)
	tests/sanitize/run ctest --test-dir $(BUILD)/$* --output-on-failure --no-tests=error $(ARGS)

fuzz: module $(call system,test sanitize) $(call packages,fuzz)
	$(call build_sanitized,address) --target fuzzers
	$(python) tests/fuzz/run.py --build $(BUILD) --jobs $(JOBS) $(ARGS)

lint: $(call system,lint) emulator $(call packages,lint)
	@echo clang-format; clang-format --dry-run --Werror $(call files,'*.h' '*.cc' '*.cu')
	$(python) -m ruff format --check
	$(python) -m ruff check
	$(python) -m mypy
	$(python) scripts/tidy.py --build $(BUILD) --cache $(CACHE)/tidy --jobs $(JOBS)

bench: module peers $(call system,test)
	$(PEERS)/bin/python benchmarks/run.py $(ARGS)

docs: module $(call system,docs) $(call packages,docs)
	$(python) -m mkdocs build --strict --site-dir $(WHERRY_BUILD_DIR)/site $(ARGS)

wheel: wheel-tools
	scripts/build-wheel $(python) $(python) dist

check-package: wheel-tools
	CACHE=$(CACHE) scripts/check-package $(python)

check-clean-root: wheel-tools $(call system,clean-root)
	CACHE=$(CACHE) scripts/check-clean-root $(python)

check-pythons: wheel-tools
	CACHE=$(CACHE) scripts/check-pythons $(python) $(ARGS)

check-arm: $(call system,build test arm)
	scripts/check-arm $(BUILD)/arm $(CACHE)/arm64 $(ARGS)

cuda-wheel: $(call system,build) $(python)
	CUDAToolkit_ROOT=$(toolkit) $(python) -m pip wheel --no-deps --wheel-dir dist ./cuda

module: $(call system,build) $(call packages,build)
	$(configure)
	cmake --build $(BUILD) --target wherry_python

everything: $(call system,build test) $(call packages,build)
	$(configure) -DWHERRY_BUILD_TESTS=ON
	cmake --build $(BUILD)

emulator: everything
	$(configure) -DCUDAToolkit_ROOT=$(toolkit) -DWHERRY_BUILD_EMULATOR=ON
	cmake --build $(BUILD)

wheel-tools: $(call system,build) $(call packages,build) $(call packages,package)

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
