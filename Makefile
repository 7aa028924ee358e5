# Every target first sets up the tools that it needs. `make help` lists the targets.

VERILATOR_VERSION := 5.052
YOSYS_VERSION     := 0.69
PROMTOOL_VERSION  := 2.53

PYTHON ?= python3
JOBS   ?= $(shell nproc)
CACHE  := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/nvmeof-bridge
EDA    := $(CACHE)/eda-verilator-$(VERILATOR_VERSION)-yosys-$(YOSYS_VERSION)
VENV   := $(CURDIR)/build/venv

# The EDA prefix holds a Python and compilers of its own, which must not hide the system's. So it
# comes last, and build/tools links to the two programs that must win over any older copy.
TOOL_PATH = $(VENV)/bin:$(CURDIR)/build/tools:$(1):$(EDA)/bin
export PATH := $(call TOOL_PATH,$(PATH))

# Lets checkouts and installed packages share compiler results.
export CCACHE_NOHASHDIR := 1

# Some containers set this. The tests start Python hundreds of times.
unexport PYTHONDONTWRITEBYTECODE

# An installed package builds its virtual card with a copy of this file. It has no set-up step and
# a Python of its own, so it overrides these two.
SETUP       := build/env.sh
TOOL_PYTHON := python

# One of the builds in boards.toml.
export BRIDGE_BUILD ?= full
BUILDS    := $(shell sed -n 's/^\[builds\.\([^.]*\)\]$$/\1/p' boards.toml)
GENERATED := build/gen/$(BRIDGE_BUILD)/build_pkg.sv

.DEFAULT_GOAL := build
.DELETE_ON_ERROR:
.PHONY: help setup verilator lock gen reference build lint lint-python lint-rtl format \
  lint-and-build check test soak synth coverage bitstream bench demo clean

help: ## List the targets
	@sed -n 's/^\([a-z-]*\):.*## /\1\t/p' Makefile | expand -t 12

setup: $(SETUP) ## Install the system packages, Python packages, Verilator and Yosys

$(SETUP): requirements.lock pyproject.toml tools/system_packages.sh
	tools/system_packages.sh
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and \
	  "Python 3.11 or later is needed; name one with make PYTHON=...")'
	test -x $(VENV)/bin/pip || $(PYTHON) -m venv $(VENV)
	$(VENV)/bin/pip install --quiet --no-deps --requirement requirements.lock
	$(VENV)/bin/pip install --quiet --no-deps --no-build-isolation --editable .
	$(VENV)/bin/python tools/install_eda.py $(EDA) \
	  verilator=$(VERILATOR_VERSION) yosys=$(YOSYS_VERSION)
	mkdir -p build/tools build/bin
	ln -sf $(EDA)/bin/verilator $(EDA)/bin/yosys build/tools/
	ln -sf ../venv/bin/bridgectl ../venv/bin/bridged build/bin/
	echo 'export PATH="$(call TOOL_PATH,$$PATH)"' > $@

# The only part of the set-up that an installed package needs.
verilator:
	$(TOOL_PYTHON) tools/install_eda.py $(EDA) verilator=$(VERILATOR_VERSION)
	mkdir -p build/tools
	ln -sf $(EDA)/bin/verilator build/tools/

# It checks the alert rules.
build/tools/promtool: | $(SETUP)
	python tools/install_promtool.py $(PROMTOOL_VERSION) $@

lock: $(SETUP) ## Rewrite requirements.lock from pyproject.toml
	uv pip compile --quiet --extra dev --universal --python-version 3.11 --no-header --no-annotate \
	  pyproject.toml --output-file requirements.lock

gen: $(SETUP) $(BUILDS:%=build/gen/%/build_pkg.sv)

build/gen/%/build_pkg.sv: boards.toml $(wildcard rtl/*/*.rdl tools/gen_r*_rtl.py) tools/gen_rtl.py | $(SETUP)
	$(TOOL_PYTHON) tools/gen_rtl.py $* $(@D)

reference: gen ## Rewrite the driver's register modules, and the reference pages of registers and API
	python tools/gen_register_views.py
	python tools/gen_api_reference.py

CARD_PREREQUISITES = $(SETUP) $(GENERATED)
-include sim/card/card.mk

build: gen ## Build the virtual card, bridgectl and bridged
	$(MAKE) --no-print-directory $(card_jobs) $(CARD)

lint: lint-python lint-rtl lint-card ## Lint and type-check everything

lint-python: $(SETUP)
	ruff check
	ruff format --check
	mypy
	lint-imports --cache-dir build/import-linter

lint-rtl: gen
	python tools/lint_rtl.py $(BLOCK)

format: $(SETUP) ## Format the Python sources
	ruff check --fix-only
	ruff format

lint-and-build: $(SETUP) build/tools/promtool
	$(MAKE) --no-print-directory $(card_jobs) build lint

# A file whose tests are all for `make soak` gives pytest's status 5.
check: lint-and-build ## Lint, then run tests that the change affects; BASE= is the commit to compare with
	python tools/affected_tests.py $(or $(BASE),main) --jobs $(JOBS) > build/affected_tests
	test ! -s build/affected_tests || pytest --numprocesses $(JOBS) @build/affected_tests || test $$? = 5

test: lint-and-build ## Lint, then run the regression
	pytest --numprocesses $(JOBS)

soak: build ## Run the tests that are too long for `make test`
	pytest --numprocesses $(JOBS) -m soak

# Each simulator is built a second time, with counters.
coverage: gen ## Measure the RTL's line coverage by block, and fail under 90%
	rm -rf build/coverage && mkdir build/coverage
	RTL_COVERAGE=$(CURDIR)/build/coverage \
	  pytest --numprocesses $(JOBS) tests/rtl
	python tools/rtl_coverage.py build/coverage

synth: gen ## Estimate area and timing; BLOCK=module for one, BLOCKS_ONLY=1 skips the flat card, BOARD= only counts its RAMs
	python tools/synth.py $(BLOCK) $(if $(BLOCKS_ONLY),--blocks-only) $(if $(BOARD),--board $(BOARD))

bitstream: gen ## Build a bitstream with Vivado; BOARD= names one in boards.toml
	python tools/bitstream.py $(BOARD)

bench: build ## Run the benchmark in simulated time; ROW= picks rows, QUICK=1 checks a few
	python tools/bench.py $(if $(ROW),--row '$(ROW)') $(if $(QUICK),--quick)

demo: build ## Serve eight simulated SSDs to a Linux guest; ATTACH=peer for peer mode
	python tools/demo.py $(if $(ATTACH),--attach $(ATTACH))

clean: ## Remove everything built; downloads stay in the cache
	rm -rf build
