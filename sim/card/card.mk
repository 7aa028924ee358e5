# The virtual card. The models compile apart from the Verilated RTL, and only rtl.cc sees both.

CARD_DIR     := sim/card
CARD_BUILD   := build/sim
CARD_SUFFIX  := $(filter-out -full,-$(BRIDGE_BUILD))
CARD         := $(CARD_BUILD)/virtual_card$(CARD_SUFFIX)
CARD_TESTS   := $(wildcard tests/card/*.cc)
# Only the builds whose names start with tls need OpenSSL, for their hosts.
CARD_OPENSSL := $(if $(filter tls%,$(BRIDGE_BUILD)),-lssl -lcrypto)
CARD_UNUSED  := %/$(if $(CARD_OPENSSL),without,with)_openssl.cc
CARD_MODELS  := $(filter-out $(CARD_UNUSED),$(wildcard $(CARD_DIR)/*/*.cc $(CARD_DIR)/*/*/*.cc))
CARD_PROGRAM := $(filter-out %/rtl.cc %/training.cc,$(wildcard $(CARD_DIR)/*.cc))
CARD_RTL     := $(CARD_DIR)/card_top.sv $(shell find rtl -name '*.sv' -o -name '*.vlt')
CARD_CACHE   := $(if $(shell command -v ccache),ccache)
CARD_CXX     := $(CARD_CACHE) g++
CARD_FLAGS   := -std=c++20 -O2 -g1 -march=native -Wall -Wextra -Werror -fopenmp -I$(CARD_DIR) -MMD -MP

# Without -fno-life-post, Verilator 5.052 miscompiles some loops in always_ff. Small output files
# let ccache reuse most of them after an edit. Unexpanded wide copies become vector moves. Two
# passes make this design slower: DFG turns field writes into chains of wide concatenations, and
# splitting a block repeats its enable in every piece. Warnings are left to lint-rtl.
CARD_VERILATE := verilator --cc --top-module card_top -O3 -fno-life-post -fno-dfg -fno-split \
  --assert --x-assign fast --x-initial unique --timescale 1ps/1ps -Wno-fatal --quiet \
  --output-split 10000 --output-split-cfuncs 2000 --output-groups 0 --expand-limit 4 \
  -CFLAGS -march=native

card_objects = $(patsubst %.cc,$(CARD_BUILD)/objects/%.o,$(1))

# A parallel sub-make shares the caller's job slots, if there are any.
card_jobs = $(if $(findstring -j,$(MAKEFLAGS)),,-j$(JOBS))

$(CARD_BUILD)/objects/%.o: %.cc $(CARD_DIR)/card.mk | $(SETUP)
	@mkdir -p $(@D)
	$(CARD_CXX) $(CARD_FLAGS) -c $< -o $@

$(CARD_BUILD)/verilated_trace/%: CARD_VARIANT   := --trace-fst --trace-structs
$(CARD_BUILD)/verilated_trace/%: CARD_DEFINES   := -DCARD_TRACE
$(CARD_BUILD)/verilated_trace/% $(CARD_BUILD)/virtual_card_trace: CARD_LIBRARIES := -lz -llz4

card_includes = -isystem $(@D) \
  $(addprefix -isystem $(shell verilator --getenv VERILATOR_ROOT)/,include include/vltstd)

card_compile = CCACHE_SLOPPINESS=pch_defines,time_macros $(MAKE) --silent $(card_jobs) -C $(@D) \
  -f Vcard_top.mk CXX=g++ AR=ar OBJCACHE=$(CARD_CACHE) OPT_FAST='-O2 $(1)' OPT_GLOBAL=-O2

# Each cycle runs through a megabyte of code, so its layout sets the speed. The RTL is compiled
# twice: to count its branches, and then with what seldom runs out of the way. An object from ccache
# would write its counts into the checkout that first compiled it, hence the prefix.
$(CARD_BUILD)/%/libVcard_top.a: $(CARD_RTL) $(CARD_PREREQUISITES) $(CARD_DIR)/card.mk \
  $(CARD_DIR)/training.cc
	@mkdir -p $(@D)
	$(TOOL_PYTHON) tools/rtl_sources.py card_top $(CARD_DIR)/card_top.sv > $(@D)/sources.f
	$(CARD_VERILATE) $(CARD_VARIANT) --Mdir $(@D) -f $(@D)/sources.f
	$(RM) $(@D)/*.fast.gch $(@D)/*.gcda
	+$(call card_compile,-fprofile-arcs)
	g++ -std=c++20 $(card_includes) $(CARD_DIR)/training.cc $@ $(@D)/libverilated.a \
	  $(CARD_LIBRARIES) -lgcov -pthread -latomic -o $(@D)/training
	GCOV_PREFIX=$(@D) GCOV_PREFIX_STRIP=999 $(@D)/training
	$(RM) $(@D)/*.fast.gch
	+$(call card_compile,-fprofile-use -Wno-missing-profile)
	@touch --reference $(@D)/sources.f $@ # An edit made during the build starts another.

$(CARD_BUILD)/%/rtl.o: $(CARD_DIR)/rtl.cc $(CARD_BUILD)/%/libVcard_top.a
	$(CARD_CXX) $(CARD_FLAGS) $(CARD_DEFINES) $(card_includes) -c $< -o $@

card_verilated = $(addprefix $(CARD_BUILD)/$(1)/,rtl.o libVcard_top.a)

$(CARD): $(call card_verilated,verilated$(CARD_SUFFIX))
$(CARD_BUILD)/virtual_card_trace: $(call card_verilated,verilated_trace)

# Linked under another name first, so that a running card keeps its file.
$(CARD) $(CARD_BUILD)/virtual_card_trace: \
  $(call card_objects,$(CARD_PROGRAM) $(CARD_MODELS))
	g++ $(filter %.o,$^) $(filter %.a,$^) $(dir $(filter %.a,$^))libverilated.a \
	  $(CARD_LIBRARIES) $(CARD_OPENSSL) -fopenmp -latomic -o $@.new
	mv $@.new $@

$(CARD_BUILD)/model_tests: $(call card_objects,$(CARD_TESTS) $(CARD_MODELS))
	g++ $^ $(CARD_OPENSSL) -o $@

.PHONY: lint-card
lint-card: $(SETUP)
	clang-format --dry-run --Werror $(shell find $(CARD_DIR) -name '*.cc' -o -name '*.h') \
	  $(CARD_TESTS) $(wildcard tests/card/*.h)

-include $(wildcard $(CARD_BUILD)/verilated*/rtl.d) \
  $(patsubst %.o,%.d,$(call card_objects,$(CARD_PROGRAM) $(CARD_MODELS) $(CARD_TESTS)))
