# Every target first sets up the tools that it needs. `make help` lists the targets.

VERILATOR_VERSION := 5.052
YOSYS_VERSION     := 0.69
PROMTOOL_VERSION  := 2.53
GO_VERSION        := 1.26.3
KUBE_VERSION      := 1.34.3
ETCD_VERSION      := 3.4.16

PYTHON ?= python3
JOBS   ?= $(shell nproc)
CACHE  := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/nvmeof-bridge
EDA    := $(CACHE)/eda-verilator-$(VERILATOR_VERSION)-yosys-$(YOSYS_VERSION)
VENV   := $(CURDIR)/build/venv
GO_BIN := $(CACHE)/go-$(GO_VERSION)/bin
KUBE   := $(CACHE)/kubernetes-$(KUBE_VERSION)-etcd-$(ETCD_VERSION)

# The EDA prefix holds a Python and compilers of its own, which must not hide the system's. So it
# comes last, and build/tools links to the two programs that must win over any older copy.
TOOL_PATH = $(VENV)/bin:$(CURDIR)/build/tools:$(1):$(EDA)/bin
export PATH := $(call TOOL_PATH,$(PATH))

# $(call flag,NAME,--option) is the option if the variable NAME is 1.
flag = $(if $(filter-out 0 1,$($(1))),$(error $(1) must be 0 or 1),$(if $(filter 1,$($(1))),$(2)))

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
.PHONY: help setup verilator lock gen reference build lint lint-python lint-rtl lint-go format \
  go csi test-go kubernetes lint-and-build check test soak synth coverage bitstream bench demo clean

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

lint: lint-python lint-rtl lint-card lint-go ## Lint and type-check everything

lint-python: $(SETUP)
	ruff check
	ruff format --check
	mypy
	lint-imports --cache-dir build/import-linter

lint-rtl: gen
	python tools/lint_rtl.py $(BLOCK)

format: go ## Format the Python and Go sources
	ruff check --fix-only
	ruff format
	$(GO_BIN)/gofmt -w sw/csi

# Without cgo the driver needs no library, in its container or in the guest. The tag leaves out
# gRPC's tracing pages. The checks also leave out optimization, which is half of a first build.
GO         = env -u GOROOT CGO_ENABLED=0 GOTOOLCHAIN=local $(GO_BIN)/go
GO_RELEASE = -trimpath -tags grpcnotrace -ldflags '-s -X main.version=$(RELEASE)'
GO_CHECK   = -trimpath -tags grpcnotrace -gcflags 'all=-N -l -dwarf=false'
RELEASE    = $(shell sed -n 's/^version = "\(.*\)"/\1/p' pyproject.toml)

go: $(SETUP)
	python tools/install_eda.py $(GO_BIN:/bin=) go-nocgo=$(GO_VERSION)

lint-go: go
	$(GO_BIN)/gofmt -d sw/csi
	$(GO) -C sw/csi vet $(GO_CHECK) ./...

test-go: lint-go
	$(GO) -C sw/csi test $(GO_CHECK) -vet=off ./...

csi: go ## Build the CSI driver, as build/bin/nvbridge-csi
	$(GO) -C sw/csi build $(GO_RELEASE) -o $(CURDIR)/build/bin/ ./cmd/nvbridge-csi

kubernetes: csi ## Install what tests/kubernetes runs: Kubernetes, its sidecars and csi-sanity
	python tools/install_eda.py $(KUBE) kubernetes-server=$(KUBE_VERSION) etcd=$(ETCD_VERSION)
	$(GO) -C sw/csi build $(GO_RELEASE) -o $(CURDIR)/build/kubernetes/ ./test/csi-call
	$(GO) -C tests/kubernetes/sanity build -o $(CURDIR)/build/kubernetes/ tool
	$(GO) -C tests/kubernetes/sidecars build -o $(CURDIR)/build/kubernetes/ tool
	ln -sf $(addprefix $(KUBE)/bin/,etcd kube-apiserver kube-controller-manager kube-scheduler) build/kubernetes/

lint-and-build: $(SETUP) build/tools/promtool
	$(MAKE) --no-print-directory $(card_jobs) build lint test-go

# A file whose tests are all for `make soak` gives pytest's status 5.
check: lint-and-build ## Lint, then run tests that the change affects; BASE= is the commit to compare with
	python tools/affected_tests.py $(or $(BASE),main) --jobs $(JOBS) > build/affected_tests
	test ! -s build/affected_tests || pytest --numprocesses $(JOBS) @build/affected_tests || test $$? = 5

test: lint-and-build ## Lint, then run the regression
	pytest --numprocesses $(JOBS)

soak: build kubernetes ## Run the tests that are too long for `make test`
	pytest --numprocesses $(JOBS) -m soak

# Each simulator is built a second time, with counters. Only a soak test has the core in peer mode.
coverage: export RTL_COVERAGE := $(CURDIR)/build/coverage
coverage: gen ## Measure the RTL's line coverage by block, and fail under 90%
	rm -rf build/coverage && mkdir build/coverage
	pytest --numprocesses $(JOBS) tests/rtl
	pytest -m soak tests/rtl/card/test_card_reads.py -k peer
	python tools/rtl_coverage.py build/coverage

synth: gen ## Estimate area and timing; BLOCK=module for one, BLOCKS_ONLY=1 skips the flat card, BOARD= only counts its RAMs
	python tools/synth.py $(BLOCK) $(call flag,BLOCKS_ONLY,--blocks-only) $(if $(BOARD),--board $(BOARD))

bitstream: gen ## Build a bitstream with Vivado; BOARD= names one in boards.toml, TLS=1 adds TLS
	python tools/bitstream.py $(BOARD) $(call flag,TLS,--tls)

bench: build ## Run the benchmark in simulated time; ROW= picks rows, QUICK=1 checks a few
	python tools/bench.py $(if $(ROW),--row '$(ROW)') $(call flag,QUICK,--quick)

demo: build ## Serve eight simulated SSDs to a Linux guest; ATTACH=peer for peer mode
	python tools/demo.py $(if $(ATTACH),--attach $(ATTACH))

clean: ## Remove everything built; downloads stay in the cache
	rm -rf build
