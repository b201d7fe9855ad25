# What the makefiles share: settings, and the rules that install packages and configure CMake.
BUILD ?= build
PYTHON ?= python3
JOBS ?= $(shell nproc)
WERROR ?= OFF
CACHE ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/softwarp-build
RECORDINGS ?= tests/recordings

SDK := $(abspath $(BUILD))/sdk
PY := .venv/bin/python
PYTEST := SOFTWARP_BUILD=$(abspath $(BUILD)) $(PY) -m pytest
RECORDING_KIT = PYTHONPATH=tools$${PYTHONPATH:+:$$PYTHONPATH}
CONFIGURE := cmake -S . -G Ninja --log-level=WARNING -DPython_EXECUTABLE=$(CURDIR)/$(PY) \
  -DSOFTWARP_WERROR=$(WERROR)

# $(call explain,MAKEFILE) prints each target with the text after its ##.
explain = sed -n 's/^\([a-z0-9.-]*\):.* \#\# /\1\t/p' $(1) | expand -t 16

# These files mark that .venv holds a list of requirements/ in its present form.
digest = $(shell sha256sum $(1) | sha256sum | cut -c1-12)
installed = .venv/.installed-$(1)-$(call digest,requirements/$(1).txt)
BUILD_TOOLS := $(call installed,build)
TEST_TOOLS := $(call installed,test)
BENCH_TOOLS := $(call installed,bench)

.PHONY: core-packages packages configure
core-packages:
	@scripts/install_packages.sh requirements/demo-apt.txt

packages:
	@scripts/install_packages.sh requirements/apt.txt requirements/develop-apt.txt

$(BUILD_TOOLS): | core-packages
$(TEST_TOOLS): | packages $(BUILD_TOOLS)
$(BENCH_TOOLS): | $(TEST_TOOLS)
.venv/.installed-%:
	test -x $(PY) || $(PYTHON) -m venv .venv
	$(PY) -m pip install --quiet -r requirements/$(firstword $(subst -, ,$*)).txt
	touch $@

configure: | $(TEST_TOOLS)
	@$(PY) scripts/fetch_sdk.py >/dev/null
	@$(PY) scripts/fetch_libraries.py >/dev/null
	@$(CONFIGURE) -B $(BUILD)

# $(call install_lowbit,FOLDER,PREFIX,NVCC,OPTIONS) builds lowbit's own project and installs it.
define install_lowbit
cmake -S lowbit -B $(1) -G Ninja --log-level=WARNING -DCMAKE_CUDA_COMPILER=$(3) \
  -DCMAKE_INSTALL_LIBDIR=lib -DLOWBIT_WERROR=$(WERROR) $(4)
cmake --build $(1) -j $(JOBS)
cmake --install $(1) --prefix $(abspath $(2))
endef
