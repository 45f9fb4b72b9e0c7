# Tests that take minutes: the whole suite under the sanitizers, the analyser on every file, and ten
# billion events.
# `make soak KILLS=100 ONLY='kills/*'` runs a part of them.

SOAK_RUNNER := $(BUILD)/tests/soak
RACING_DAEMON := $(BUILD)/tsan/tests/hputraced-racing

.PHONY: soak racing-daemon test-tsan test-tsan-quick

$(SOAK_RUNNER): $(call objects,$(call find,tests/support tests/soak,*.c)) $(ARCHIVE)
	@mkdir -p $(@D)
	@echo "  LINK  $@"
	@$(LINK) $^ -lcriterion -lyajl $(LIBS) -o $@

$(BUILD)/tests/hputraced-racing: $(call objects,daemon/main.c tests/faults/visible_close.c) $(ARCHIVE)
	@mkdir -p $(@D)
	@echo "  LINK  $@"
	@$(LINK) $^ $(LIBS) -o $@

# Criterion itself cannot run under ThreadSanitizer, so only the daemon does.
racing-daemon: | $(AFTER_SETUP)
	$(MAKE) BUILD=$(BUILD)/tsan CFLAGS='-O1 -g1' SANITIZE=-fsanitize=thread $(RACING_DAEMON)

RACING_SUITES := crowd|history|protocol|library|retention
test-tsan: RACING_SUITES := $(RACING_SUITES)|helpers|past|summaries|states

test-tsan test-tsan-quick: test-programs racing-daemon
	HPUTRACE_TEST_DAEMON=$(abspath $(RACING_DAEMON)) TSAN_OPTIONS=halt_on_error=1 \
		$(BUILD)/tests/suite -j$(TEST_JOBS) --filter '@($(RACING_SUITES))/*'

soak: all $(if $(ONLY),,test-asan test-tsan tidy) $(SOAK_RUNNER)
	$(SOAK_RUNNER) --verbose -j1 $(if $(ONLY),--filter '$(ONLY)')
