# Every target does its own set-up in .venv. It needs Python 3.11 or later and a C++17 compiler.
PYTHON ?= python3
# With WERROR=ON, a compiler warning in the kernel fails the build.
WERROR ?= OFF
# Extra arguments for pytest, as in `make test ARGS="-k regex"`.
ARGS ?=

BIN := $(CURDIR)/.venv/bin
INSTALL := "$(BIN)/python" -m pip install --quiet --no-compile --no-warn-conflicts --constraint constraints.txt
KERNEL := $(shell find grammarx/kernel -name '*.cpp' -o -name '*.h')
PACKAGE := .venv/.package-werror-$(WERROR)
NEEDS_PYTHON := import sys; sys.version_info >= (3, 11) or sys.exit("set PYTHON to 3.11 or later")
export PATH := $(BIN):$(PATH)
# Packages are installed uncompiled, so without bytecode each process would parse torch again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint format test-lowest test-tiny-caches test-asan test-tsan test-engines fuzz benchmark-setup

demo: $(PACKAGE)
	"$(BIN)/python" examples/demo.py

test: .venv/.dev
	OMP_NUM_THREADS=1 "$(BIN)/pytest" --numprocesses 2 --dist loadfile $(ARGS)

lint: .venv/.dev
	"$(BIN)/ruff" check .
	"$(BIN)/ruff" format --check .
	"$(BIN)/mypy"
	"$(BIN)/python" tests/layers.py
	"$(BIN)/clang-format" --dry-run --Werror $(KERNEL)

format: .venv/.dev
	"$(BIN)/ruff" check --fix-only .
	"$(BIN)/ruff" format .
	"$(BIN)/clang-format" -i $(KERNEL)

test-lowest: .venv/.dev
	OMP_NUM_THREADS=1 "$(BIN)/python" tests/lowest.py $(ARGS)

test-tiny-caches: .venv/.dev
	"$(BIN)/pytest" --numprocesses 2 --dist loadfile --tiny-caches -m "not model" $(ARGS)

# $(call sanitized,NAME,SANITIZERS,TESTS) builds a copy of the package in build/NAME and tests it.
# Python is not instrumented, so the sanitizer's runtime is preloaded, with the C++ runtime whose
# exceptions it intercepts. -S and -P keep the ordinary build out of reach.
define sanitized
	rm -rf build/$(1)/site
	$(INSTALL) --no-deps --no-build-isolation --target build/$(1)/site . \
		-C build-dir=build/$(1)/cmake -C cmake.build-type=RelWithDebInfo -C install.strip=false \
		-C cmake.define.GRAMMARX_SANITIZE=$(2)
	PYTHONPATH="$(CURDIR)/build/$(1)/site:$(wildcard $(CURDIR)/.venv/lib/python*/site-packages)" \
	LD_PRELOAD="$$($(CXX) -print-file-name=lib$(1).so) $$($(CXX) -print-file-name=libstdc++.so)" \
	ASAN_OPTIONS=detect_leaks=0 UBSAN_OPTIONS=halt_on_error=1:print_stacktrace=1 \
	TSAN_OPTIONS="halt_on_error=1 suppressions='$(CURDIR)/tests/engine/tsan.supp'" OMP_NUM_THREADS=1 \
	"$(BIN)/python" -S -P -m pytest --capture=sys -m "not model" $(3) $(ARGS)
endef
comma := ,

test-asan: .venv/.dev
	$(call sanitized,asan,address$(comma)undefined,tests/engine)

test-tsan: .venv/.dev
	$(call sanitized,tsan,thread,tests/engine/test_threads.py)

test-engines:
	tests/integrations/live/run.sh

fuzz: .venv/.dev
	"$(BIN)/python" tests/fuzz.py $(ARGS)

benchmark-setup: .venv/.dev
	$(INSTALL) --group benchmarks

.venv/.tools: pyproject.toml constraints.txt
	test -x "$(BIN)/python" || { $(PYTHON) -c '$(NEEDS_PYTHON)' && $(PYTHON) -m venv .venv; }
	$(INSTALL) pip
	$(INSTALL) --group build
	touch $@

$(PACKAGE): .venv/.tools CMakeLists.txt $(KERNEL)
	@echo "Installing dependencies and building the kernel; the first run takes a few minutes."
	$(INSTALL) --no-build-isolation --editable . \
		-C build-dir=build/dev -C cmake.define.GRAMMARX_WERROR=$(WERROR)
	touch $@

.venv/.dev: .venv/.tools | $(PACKAGE)
	$(INSTALL) --group dev
	$(INSTALL) --no-deps --group vocabularies
	touch $@
