# libFuzzer targets, one for each tests/fuzz/NAME.c, with ASan and UBSan.
#
#     make fuzz [FUZZ_SECONDS=300] [FUZZ_TARGETS='json hex']
#
# Corpora and findings stay in build/fuzz/. tests/fuzz/seed makes the first inputs.

FUZZ_SECONDS ?= 300
FUZZ_TARGETS ?= $(basename $(notdir $(wildcard tests/fuzz/*.c)))
FUZZ_BUILD := $(BUILD)/fuzz
# Tracing comparisons would take most of the time, and the seeds already hold the magic values.
FUZZ_COVERAGE ?= -fsanitize=fuzzer-no-link -fno-sanitize-coverage=trace-cmp

.PHONY: fuzz fuzzers

$(BUILD)/fuzzers/%: $(BUILD)/obj/tests/fuzz/%.o $(ARCHIVE)
	@mkdir -p $(@D)
	@echo "  LINK  $@"
	@$(LINK) -fsanitize=fuzzer $^ $(LIBS) -o $@

fuzzers: | $(AFTER_SETUP)
	@$(MAKE) --no-print-directory BUILD=$(FUZZ_BUILD) CC=clang CFLAGS='-O1 -g' \
		SANITIZE='$(ASAN) $(FUZZ_COVERAGE)' $(FUZZ_TARGETS:%=$(FUZZ_BUILD)/fuzzers/%)

fuzz: $(FUZZ_TARGETS:%=fuzz/%)

fuzz/%: all fuzzers
	@tests/fuzz/seed $* $(BUILD)/bin $(FUZZ_BUILD)/corpus/$*
	@echo "  FUZZ  $* for $(FUZZ_SECONDS) s"
	@ASAN_OPTIONS=quarantine_size_mb=16 \
		$(FUZZ_BUILD)/fuzzers/$* -max_total_time=$(FUZZ_SECONDS) -max_len=8192 -timeout=30 \
		-artifact_prefix=$(FUZZ_BUILD)/$*- $(FUZZ_BUILD)/corpus/$* 2>$(FUZZ_BUILD)/$*.log || \
		{ tail -n 60 $(FUZZ_BUILD)/$*.log; exit 1; }
	@echo "        $*: $$(tail -n 1 $(FUZZ_BUILD)/$*.log)"
