# A short front for CMake. BUILD names the build folder; CMAKE_FLAGS adds options, such as
# -DCAIRN_BPF=OFF.
BUILD ?= build
PREFIX ?= /usr/local
JOBS ?= $(shell nproc)
PYTHON ?= /usr/bin/python3
FUZZ_SECONDS ?= 300
MAKEFLAGS += --no-print-directory

.PHONY: all demo test test-sanitized fuzz lint format bench install package clean configure \
	configure-sanitized

all: configure
	@cmake --build $(BUILD) -j $(JOBS)

configure:
	@cmake -S . -B $(BUILD) -G Ninja --log-level=WARNING -DCMAKE_INSTALL_PREFIX=$(PREFIX) $(CMAKE_FLAGS)

demo:
	@scripts/install-packages build
	@$(MAKE) all
	$(BUILD)/cairn record -o $(BUILD)/demo.cairn -- $(BUILD)/examples/word_count
	$(BUILD)/cairn report --tree $(BUILD)/demo.cairn
	$(BUILD)/cairn export -o $(BUILD)/demo.html $(BUILD)/demo.cairn
	@echo "For the flame graph, open file://$(abspath $(BUILD))/demo.html"

test:
	@scripts/install-packages build package test
	@$(MAKE) all
	cmake --build $(BUILD) -j $(JOBS) --target tests
	ctest --test-dir $(BUILD) -j $(JOBS) --output-on-failure
	CAIRN_BUILD=$(abspath $(BUILD)) $(PYTHON) -m pytest -n $(JOBS) --dist loadfile $(PYTEST_FLAGS)

configure-sanitized:
	@scripts/install-packages build test
	@$(MAKE) configure BUILD=$(BUILD)-sanitized \
		CMAKE_FLAGS="-DCMAKE_C_COMPILER=clang $(CMAKE_FLAGS) -DCAIRN_SANITIZE=ON"

test-sanitized: configure-sanitized
	cmake --build $(BUILD)-sanitized -j $(JOBS) --target tests
	ctest --test-dir $(BUILD)-sanitized -j $(JOBS) --output-on-failure

fuzz: configure-sanitized
	cmake --build $(BUILD)-sanitized -j $(JOBS) --target fuzzers
	scripts/fuzz $(BUILD)-sanitized $(FUZZ_SECONDS) $(FUZZ_TARGETS)

lint:
	@scripts/install-packages build test lint bench
	@$(MAKE) configure
	@cmake --build $(BUILD) --target protobuf_headers
	scripts/lint $(BUILD)

format:
	scripts/lint --fix-format

bench:
	@scripts/install-packages build test bench
	@$(MAKE) all
	$(PYTHON) bench/run.py --build $(BUILD) $(BENCH_FLAGS)

# After `sudo make install` this list is root's, and CMake could not write the next one.
FORGET_INSTALL = rm -f $(BUILD)/install_manifest.txt

# Until ldconfig has run, programs do not find libcairn under /usr/local.
install: all
	@$(FORGET_INSTALL)
	cmake --install $(BUILD)
	$(if $(DESTDIR),,$(if $(filter /usr /usr/local,$(PREFIX)),-/sbin/ldconfig))

package:
	@scripts/install-packages build package
	@$(MAKE) all
	@$(FORGET_INSTALL)
	cpack --config $(BUILD)/CPackConfig.cmake -B $(BUILD)

clean:
	rm -rf $(BUILD) $(BUILD)-sanitized
