# Each target first installs whatever it needs. `make help` lists them.

CACHE := $(or $(TILERY_CACHE),$(or $(XDG_CACHE_HOME),$(HOME)/.cache)/tilery)
PYTHON := .venv/bin/python
CMAKE_FLAGS := -G Ninja -DCMAKE_CXX_COMPILER_LAUNCHER=ccache -DTILERY_TESTS=ON --log-level=WARNING
SOURCES = $(shell find src include benchmarks python tests examples -name '*.cc' -o -name '*.[ch]' -o -name '*.hpp')
LLVM_TOOL = $$(scripts/system-packages.sh --tool $(1))

export TILERY_CACHE := $(CACHE)
export TILERY_FAIL_ON_SKIP := $(ALL)
export PYTHONPATH := $(CURDIR)/build/python:$(CURDIR)/benchmarks
# With relative paths, a clone in another folder hits the same cache.
export CCACHE_BASEDIR := $(CURDIR)
export CCACHE_NOHASHDIR := 1

.PHONY: build setup configure demo test test-sanitized test-models bench bench-dynamic bench-profiler lint format clean help
.NOTPARALLEL:

build: configure  ## build/bin/tilery, the runtime library and the Python package
	cmake --build build --target tilery tilery-runner tilery_runtime_shared _runtime _compiler
	@scripts/link-into-venv.sh

setup:  ## system packages and .venv
	@scripts/system-packages.sh $(if $(ALL),--lint)
	@scripts/python-env.sh $(if $(ALL),--lint)

configure: setup
	@cmake -S . -B build $(CMAKE_FLAGS) -DTILERY_PYTHON=ON -DPython_EXECUTABLE="$(CURDIR)/$(PYTHON)"

demo: build  ## compile and run MiniLM, or MODEL=my.onnx
	@$(PYTHON) examples/demo.py $${MODEL:+"$$MODEL"}

test: build test-sanitized $(if $(ALL),lint)  ## the C++ and Python tests; ALL=1 adds the linters
	@scripts/system-packages.sh --browser
	cmake --build build
	ctest --test-dir build --output-on-failure --timeout 600 -j "$$(nproc)"
	$(PYTHON) -m pytest -q -n auto

test-sanitized: setup  ## the runtime's tests under ASan and UBSan
	@cmake -S . -B build-sanitized $(CMAKE_FLAGS) -DTILERY_COMPILER=OFF -DTILERY_SANITIZE=address,undefined \
	  -DCMAKE_BUILD_TYPE=None -DCMAKE_CXX_FLAGS="-g1 -D_GLIBCXX_ASSERTIONS"
	cmake --build build-sanitized --target runtime_test support_test
	ctest --test-dir build-sanitized --output-on-failure --timeout 600

test-models: build  ## real models against ONNX Runtime
	$(PYTHON) -m pytest -v -m models

bench: build  ## speed and memory beside ONNX Runtime's and OpenVINO's; ARGS=--help for options
	@scripts/python-env.sh --bench
	$(PYTHON) benchmarks/compare.py $(ARGS)

bench-dynamic: build  ## the cost of symbolic sizes, huge weights (needs 6 GB of disk) and large graphs
	$(PYTHON) benchmarks/dynamic.py $(ARGS)

bench-profiler: build  ## the profiler's times, counts and peak against independent ones
	$(PYTHON) benchmarks/profiler.py $(ARGS)

lint format: ALL := 1

lint: configure  ## clang-format, ruff, mypy and clang-tidy
	@$(call LLVM_TOOL,clang-format) --dry-run --Werror $(SOURCES)
	$(PYTHON) -m ruff format --check .
	$(PYTHON) -m ruff check .
	PYTHONPATH= $(PYTHON) -m mypy --cache-dir "$(CACHE)/mypy"
	$(PYTHON) scripts/clang_tidy.py --tool $(call LLVM_TOOL,clang-tidy) --cache "$(CACHE)/clang-tidy"

format: setup  ## rewrite the sources in the project's style
	@$(call LLVM_TOOL,clang-format) -i $(SOURCES)
	$(PYTHON) -m ruff check --fix-only .
	$(PYTHON) -m ruff format .

clean:  ## remove the build folders
	rm -rf build build-sanitized

help:
	@sed -n 's/^\([a-z-]*\):.*## /\1:/p' Makefile | awk -F: '{ printf "%-16s%s\n", $$1, $$2 }'
