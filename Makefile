# Entry points only: CMake builds, and scripts/require.sh installs what the machine lacks.
PYTHON ?= python3
PREFIX ?= /usr/local
CMAKE_FLAGS ?=
BENCH_FLAGS ?=
DOCS_FLAGS ?=
FUZZ_FLAGS ?=
GUARDS ?=

RELEASE := build/release
SANITIZED := build/sanitized
FUZZED := build/fuzzed
PLUGIN := libplait_pjrt.so
REQUIRE := PYTHON=$(PYTHON) scripts/require.sh
C_FILES = $(shell find include src tests examples tools bench -name '*.[ch]')
JOBS = $(shell getconf _NPROCESSORS_ONLN)

.PHONY: build demo test test-programs test-cuda gpu-setup gpu-check integration sanitize
.PHONY: docs bench bench-matmul lint format install clean
.PHONY: dist test-package bench-call fuzz guards
.NOTPARALLEL:

build: $(RELEASE)/build.ninja .venv/has-dev
	@cmake --build $(RELEASE) --target plait_pjrt plait_cli
	@ln -sf ../../$(RELEASE)/$(PLUGIN) python/plait/$(PLUGIN)
	@ln -sf ../../$(RELEASE)/plait .venv/bin/plait

demo: build
	.venv/bin/python examples/train_transformer.py

test: build test-programs test-cuda .venv/has-browser
	@$(REQUIRE) browser
	ctest --test-dir $(RELEASE) --output-on-failure --parallel $(JOBS)
	.venv/bin/python -m pytest

# On a double of NVIDIA's libraries. Without the toolkit, pytest says that it skips them all.
test-cuda: test-programs
	@test ! -d $(RELEASE)/cuda_double || test -d build/nvdisasm || command -v nvdisasm >/dev/null || \
	    .venv/bin/python -m pip install --quiet --target build/nvdisasm nvidia-cuda-nvdisasm==13.2.86
	.venv/bin/python -m pytest tests/cuda

# JAX's own CUDA back end and the sanitizer stay out of .venv/, where every test would load them.
gpu-setup: test-programs
	.venv/bin/python -m pip install --quiet --upgrade --no-deps --target build/gpu \
	    jax-cuda13-plugin==0.10.2 jax-cuda13-pjrt==0.10.2 nvidia-cuda-sanitizer-api

gpu-check: build
	cmake -B $(RELEASE) -DPLAIT_TESTS=ON
	cmake --build $(RELEASE) --target test_sync_cases
	scripts/gpu_check.sh

integration: build .venv/has-integration
	.venv/bin/python -m pytest tests/integration

docs: test-programs .venv/has-integration
	.venv/bin/python -m pytest tests/docs $(DOCS_FLAGS)

test-programs: build
	@$(REQUIRE) test
	cmake -B $(RELEASE) -DPLAIT_TESTS=ON
	cmake --build $(RELEASE)

sanitize: test-programs
	cmake -B $(SANITIZED) -G Ninja -DCMAKE_BUILD_TYPE=Debug -DPLAIT_TESTS=ON \
	    -DPLAIT_SANITIZE=address,undefined $(CMAKE_FLAGS)
	cmake --build $(SANITIZED)
	LSAN_OPTIONS=suppressions=$(CURDIR)/tests/unit/leaks.supp:print_suppressions=0 \
	    ctest --test-dir $(SANITIZED) --output-on-failure --parallel $(JOBS)
	PLAIT_CACHE_DIR=$(CURDIR)/$(RELEASE)/cache $(RELEASE)/tests/unit/watched_races
	$(RELEASE)/tests/unit/watched_matmul_cache

fuzz: build
	@$(REQUIRE) test fuzz
	cmake -B $(FUZZED) -G Ninja -DCMAKE_C_COMPILER=clang -DCMAKE_BUILD_TYPE=Debug -DPLAIT_TESTS=ON \
	    -DPLAIT_SANITIZE=address,undefined
	cmake --build $(FUZZED) --target fuzz_parsers
	.venv/bin/python tests/fuzz/run.py $(FUZZED)/tests/fuzz/fuzz_parsers $(FUZZ_FLAGS)

guards: test-programs
	.venv/bin/python tests/guards/run.py $(GUARDS)

bench: build .venv/has-bench
	.venv/bin/python bench/run.py $(BENCH_FLAGS)

bench-matmul: $(RELEASE)/build.ninja
	@$(REQUIRE) bench
	@cmake --build $(RELEASE) --target matmul_sweep
	$(RELEASE)/matmul_sweep $(BENCH_FLAGS) bench/shapes.txt

bench-call: $(RELEASE)/build.ninja
	@cmake --build $(RELEASE) --target call_bench
	$(RELEASE)/call_bench

lint: test-programs .venv/has-lint
	@$(REQUIRE) lint
	@clang-format --dry-run --Werror $(C_FILES)
	.venv/bin/ruff format --check
	.venv/bin/ruff check
	.venv/bin/mypy
	scripts/tidy.sh $(RELEASE)

format: .venv/has-lint
	@$(REQUIRE) lint
	@clang-format -i $(C_FILES)
	.venv/bin/ruff check --select I --fix
	.venv/bin/ruff format

install: $(RELEASE)/build.ninja
	cmake --build $(RELEASE) --target installed
	cmake --install $(RELEASE) --prefix "$(PREFIX)"

dist: .venv/has-dist
	@$(REQUIRE) build
	PATH="$(CURDIR)/.venv/bin:$$PATH" scripts/dist.sh dist

# NEWER_PYTHON may name the interpreter for the newest JAX, and NEWEST_JAX another release to try.
test-package: build .venv/has-dist
	@$(REQUIRE) package
	.venv/bin/python -m pytest tests/package

clean:
	rm -rf build dist .venv python/plait/$(PLUGIN)

$(RELEASE)/build.ninja: scripts/require.sh
	@$(REQUIRE) build
	cmake -B $(RELEASE) -G Ninja $(CMAKE_FLAGS)

.venv/pyvenv.cfg:
	@$(REQUIRE) python
	$(PYTHON) -m venv .venv

# An editable install of the Python part with one set of extras; `build` links the native part in.
.venv/has-%: pyproject.toml .venv/pyvenv.cfg
	.venv/bin/python -m pip install --quiet --config-settings=wheel.cmake=false -e '.[$*]'
	@touch $@
