# Each target first installs whatever it needs. `make help` lists them.

CACHE := $(or $(TILERY_CACHE),$(or $(XDG_CACHE_HOME),$(HOME)/.cache)/tilery)
PYTHON := .venv/bin/python
CMAKE_FLAGS := -G Ninja -DCMAKE_CXX_COMPILER_LAUNCHER=ccache -DTILERY_TESTS=ON --log-level=WARNING
SOURCES = $(shell find src include benchmarks python tests examples -name '*.cc' -o -name '*.cpp' -o -name '*.[ch]' -o -name '*.hpp')
OPERATOR_TESTS := $(addprefix tests/python/test_op_,graphs.py images.py indexing.py views.py)
ARCH := aarch64 arm riscv64
SECONDS := 600
TRIPLES = $(patsubst arm-%-gnu,arm-%-gnueabihf,$(ARCH:=-linux-gnu))
LLVM_TOOL = $$(scripts/system-packages.sh --tool $(1))

export TILERY_CACHE := $(CACHE)
export TILERY_FAIL_ON_SKIP := $(ALL)
export PYTHONPATH := $(CURDIR)/build/python:$(CURDIR)/benchmarks
# With relative paths, a clone in another folder hits the same cache.
export CCACHE_BASEDIR := $(CURDIR)
export CCACHE_NOHASHDIR := 1

.PHONY: build setup configure runners sycl demo demo-vta test test-sanitized test-old-llvm test-torch test-models fuzz-graphs fuzz-parsers test-threads wheels test-wheels bench bench-dynamic bench-portable bench-profiler bench-matmul bench-gpu bench-standalone bench-tuner bench-partition bench-vta gpu-check lint format clean help
.NOTPARALLEL:

build: configure  ## build/bin/tilery, the libraries and the Python package
	cmake --build build --target tilery tilery-runner tilery_runtime_shared tilery_compiler_shared _runtime _compiler
	@scripts/link-into-venv.sh

setup:  ## system packages and .venv
	@scripts/system-packages.sh $(if $(ALL),--lint)
	@scripts/python-env.sh $(if $(ALL),--lint)

configure: setup
	@cmake -S . -B build $(CMAKE_FLAGS) -DTILERY_PYTHON=ON -DPython_EXECUTABLE="$(CURDIR)/$(PYTHON)"

runners:  ## build-cross/TRIPLE/bin/tilery-runner for other machines; ARCH=aarch64, arm, riscv64 or x86_64 for one
	@scripts/system-packages.sh --cross $(TRIPLES)
	@scripts/cross-sources.sh build-cross/sources
	@for triple in $(TRIPLES); do \
	  cmake -S . -B build-cross/$$triple $(CMAKE_FLAGS) -DTILERY_TESTS=OFF -DTILERY_COMPILER=OFF -DTILERY_PAPI=OFF \
	    -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_C_COMPILER=$$triple-gcc -DCMAKE_CXX_COMPILER=$$triple-g++ \
	    -DTILERY_LIBRARY_SOURCES="$(CURDIR)/build-cross/sources" && \
	  cmake --build build-cross/$$triple --target tilery-runner || exit; \
	done

sycl:  ## DPC++ and a SYCL device that runs on the CPU (3.3 GB; needs micromamba)
	@scripts/sycl-tools.sh

demo: build  ## compile and run MiniLM, or MODEL=my.onnx
	@$(PYTHON) examples/demo.py $${MODEL:+"$$MODEL"}

demo-vta: build  ## quantise ResNet-18 and run it on VTA's simulator; CONFIG=vta_config.json for another design
	@$(PYTHON) examples/vta_resnet.py $${CONFIG:+"$$CONFIG"}

test: $(if $(ALL),sycl) build test-sanitized $(if $(ALL),runners test-old-llvm lint)  ## ALL=1 adds SYCL, other architectures, LLVM 19 and linters
	@scripts/system-packages.sh --browser
	@scripts/system-packages.sh --cortex-m
	@scripts/system-packages.sh --xgboost
	@scripts/system-packages.sh --dnnl
	@scripts/system-packages.sh --gpu
	@scripts/system-packages.sh --rocm
	@scripts/system-packages.sh --qemu
	@PYTHON=$(PYTHON) scripts/cuda-tools.sh
	cmake --build build
	ctest --test-dir build --output-on-failure --timeout 600 -j "$$(nproc)"
	$(PYTHON) -m pytest -q -n auto
	$(if $(ALL),$(PYTHON) -m pytest -q -n auto --target c $(OPERATOR_TESTS))
	$(if $(ALL),$(PYTHON) -m pytest -q -n auto --target vulkan $(OPERATOR_TESTS))

test-sanitized: setup  ## the runtime's tests under ASan and UBSan
	@scripts/system-packages.sh --gpu
	@cmake -S . -B build-sanitized $(CMAKE_FLAGS) -DTILERY_COMPILER=OFF -DTILERY_SANITIZE=address,undefined \
	  -DCMAKE_BUILD_TYPE=None -DCMAKE_CXX_FLAGS="-g1 -D_GLIBCXX_ASSERTIONS"
	cmake --build build-sanitized --target runtime_test simulator_test support_test
	ctest --test-dir build-sanitized --output-on-failure --timeout 600

test-threads: setup  ## the thread pool and concurrent callers under TSan
	@cmake -S . -B build-threads $(CMAKE_FLAGS) -DTILERY_COMPILER=OFF -DTILERY_SANITIZE=thread \
	  -DCMAKE_BUILD_TYPE=None -DCMAKE_CXX_FLAGS=-g1
	cmake --build build-threads --target threads_test
	TSAN_OPTIONS="halt_on_error=1 die_after_fork=0 allocator_may_return_null=1" \
	  build-threads/src/runtime/threads_test --gtest_repeat=10 --gtest_brief=1

test-old-llvm:  ## the tests of code generation and of targets, with LLVM 19
	@scripts/system-packages.sh --old-llvm
	@cmake -S . -B build-old-llvm $(CMAKE_FLAGS) -DLLVM_CONFIG="$$(command -v llvm-config-19)"
	cmake --build build-old-llvm --target llvm_test target_test
	ctest --test-dir build-old-llvm --output-on-failure --timeout 600 -R '^(llvm|target)$$'

test-torch: build  ## compiling from PyTorch, which it installs into the cache
	@scripts/torch-env.sh "$(CACHE)/torch"
	"$(CACHE)/torch/bin/python" -m pytest -q tests/torch

test-models: sycl build test-torch  ## real models against ONNX Runtime, here and on an emulated AArch64
	@scripts/system-packages.sh --dnnl
	@scripts/system-packages.sh --gpu
	@scripts/system-packages.sh --rocm
	@scripts/system-packages.sh --qemu
	@PYTHON=$(PYTHON) scripts/cuda-tools.sh
	@$(MAKE) --no-print-directory runners ARCH=aarch64
	$(PYTHON) -m pytest -v -m models

wheels: setup  ## dist/: a wheel with its LLVM, and a wheel and a C tarball of the runtime alone
	@scripts/python-env.sh --wheels
	scripts/wheels.sh

test-wheels: build wheels  ## install each of them, and from a git URL, outside the checkout
	@scripts/torch-env.sh "$(CACHE)/torch"
	@scripts/system-packages.sh --sandbox
	@scripts/python-env.sh --lint
	$(PYTHON) -m pytest -q tests/wheels

fuzz-graphs: build  ## random graphs against ONNX Runtime and onnx.reference; ARGS=--help
	PYTHONPATH="$$PYTHONPATH:tests/python" $(PYTHON) -m fuzz $(ARGS)

fuzz-parsers: setup  ## libFuzzer on each parser, under ASan and UBSan; SECONDS=600 for each, PARSERS="onnx npz" for some
	@scripts/system-packages.sh --fuzz
	@cmake -S . -B build-fuzz -G Ninja --log-level=WARNING -DTILERY_FUZZ=ON -DTILERY_SANITIZE=address,undefined \
	  -DCMAKE_CXX_COMPILER=$(call LLVM_TOOL,clang++) -DCMAKE_BUILD_TYPE=None -DCMAKE_CXX_FLAGS="-g1 -D_GLIBCXX_ASSERTIONS"
	cmake --build build-fuzz --target $(or $(PARSERS:=_fuzzer),fuzzers)
	$(PYTHON) tests/fuzz/run.py --seconds $(SECONDS) $(PARSERS)

bench: build  ## speed and memory beside ONNX Runtime's and OpenVINO's; ARGS=--help for options
	@scripts/python-env.sh --bench
	$(PYTHON) benchmarks/compare.py $(ARGS)

bench-dynamic: build  ## the cost of symbolic sizes, huge weights (needs 6 GB of disk) and large graphs
	$(PYTHON) benchmarks/dynamic.py $(ARGS)

bench-portable: build  ## the cost of several variants in one artifact
	$(PYTHON) benchmarks/portable.py $(ARGS)

bench-profiler: build  ## the profiler's times, counts and peak against independent ones
	$(PYTHON) benchmarks/profiler.py $(ARGS)

bench-matmul: build  ## the tutorial's steps and the automatic schedule, beside NumPy
	$(PYTHON) benchmarks/matmul.py $(ARGS)

bench-gpu: build  ## the scheduled matrix product beside one thread for each output, on OpenCL
	@scripts/system-packages.sh --gpu
	$(PYTHON) benchmarks/gpu_matmul.py $(ARGS)

bench-standalone: build  ## code that needs no runtime: memory, instructions on Cortex-M, and speed; and int8 models
	@scripts/system-packages.sh --cortex-m
	$(PYTHON) benchmarks/standalone.py $(ARGS)

bench-tuner: build  ## the gain from tuning, and guided beside random search (50 minutes)
	@scripts/system-packages.sh --xgboost
	$(PYTHON) benchmarks/tuner.py $(ARGS)

bench-partition: build  ## a measured partition, beside Tilery's kernels alone and oneDNN wherever it can be used
	@scripts/system-packages.sh --dnnl
	$(PYTHON) benchmarks/partition.py $(ARGS)

bench-vta: build  ## convolutions in VTA's cycle model, with and without virtual threads, and a sweep over designs
	$(PYTHON) benchmarks/vta_cycles.py $(ARGS)

gpu-check: build  ## build/gpu_check.tar.gz, which checks and times CUDA on a machine with an H100; ARGS=--help
	@PYTHON=$(PYTHON) scripts/cuda-tools.sh
	$(PYTHON) -m gpu_check.bundle $(ARGS)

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
	rm -rf build build-sanitized build-threads build-fuzz build-old-llvm build-cross build-wheel build-runtime-wheel build-runtime dist

help:
	@sed -n 's/^\([a-z-]*\):.*## /\1:/p' Makefile | awk -F: '{ printf "%-16s%s\n", $$1, $$2 }'
