# The entry points for people and CI: see `make help`. CMake does the building.
include scripts/environment.mk

.DEFAULT_GOAL := build
.PHONY: help demo build test lint format coverage suite sanitize bench wheel lowbit record clean

help: ## List the targets. JOBS=N, BUILD=FOLDER and WERROR=ON apply to all.
	@$(call explain,Makefile)

demo: | $(BUILD_TOOLS) ## Build just the driver, the runtime and the interpreter, and add two vectors.
	$(PY) scripts/fetch_sdk.py --core >/dev/null
	@$(CONFIGURE) -B $(BUILD)/demo -DSOFTWARP_LIBRARIES=OFF -DSOFTWARP_JIT=OFF -DSOFTWARP_TESTS=OFF
	cmake --build $(BUILD)/demo -j $(JOBS) --target softwarp
	$(BUILD)/demo/sdk/cuda13/bin/nvcc examples/vector_add.cu -o $(BUILD)/demo/vector_add
	$(BUILD)/demo/bin/softwarp run --engine interpreter $(BUILD)/demo/vector_add

build: configure ## Build everything, with PyTorch in .venv. The command is build/bin/softwarp.
	cmake --build $(BUILD) -j $(JOBS)

test: build ## Run CI's tests. T=tests/PATH[::NAME] runs one of pytest's, and T=REGEX GoogleTest's.
ifeq ($(T),)
	@scripts/install_packages.sh requirements/test-apt.txt
	cmake --build $(BUILD) -j $(JOBS) --target tests
	ctest --test-dir $(BUILD) -j $(JOBS) --output-on-failure
	$(PYTEST) -n $(JOBS) $(ARGS)
else ifeq ($(filter tests/%,$(T)),)
	cmake --build $(BUILD) -j $(JOBS) --target unit_tests
	ctest --test-dir $(BUILD) -j $(JOBS) --output-on-failure --no-tests=error -R '$(T)'
else
	@scripts/install_packages.sh requirements/test-apt.txt
	cmake --build $(BUILD) -j $(JOBS) --target tests_$(word 2,$(subst /, ,$(T)))
	$(PYTEST) '$(T)' $(ARGS)
endif

# clang-tidy reads generated headers, so the build comes first.
lint: build ## Run clang-format, clang-tidy, ruff and mypy on FILES, or on everything.
	$(PY) scripts/lint.py --build $(BUILD) --jobs $(JOBS) $(FILES)

format: | $(TEST_TOOLS) ## Reformat FILES, or everything.
	$(PY) scripts/lint.py --format $(FILES)

coverage: configure ## Rewrite the page of implemented and refused API functions.
	cmake --build $(BUILD) --target coverage

suite: ## Run the long suite S=NAME, with ARGS. Without S, list the suites.
	@$(MAKE) --no-print-directory -f tests/suites.mk $(S)

sanitize: ## Run the engine's and the device's tests under ASan and UBSan.
	@$(MAKE) --no-print-directory -f tests/suites.mk sanitize

bench: ## Measure speed, with ARGS. B=docs also rewrites the figures; B=lowbit and B=fp4 need a GPU.
	@$(MAKE) --no-print-directory -f bench/bench.mk $(B)

wheel: | packages $(BUILD_TOOLS) ## Build the wheel into build/dist.
	rm -rf $(BUILD)/dist
	$(PY) -m pip wheel --quiet --no-deps -w $(BUILD)/dist .

lowbit: configure ## Build lowbit for real GPUs and install it under build/. LOWBIT holds CMake options.
	$(call install_lowbit,$(BUILD)/lowbit,$(BUILD),$(SDK)/cuda13/bin/nvcc,\
	  -DLOWBIT_CUTLASS_INCLUDE=$(SDK)/cutlass/include $(LOWBIT))

record: ## Record a real GPU's results into RECORDINGS, with ARGS. It builds nothing.
	$(RECORDING_KIT) $(PYTHON) -m record record "$(RECORDINGS)" $(ARGS)

clean: ## Delete the build folder.
	rm -rf $(BUILD)
