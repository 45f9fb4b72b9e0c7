# Tests that take minutes: the daemon under ThreadSanitizer, and ten billion events.
# `make soak KILLS=100 ONLY='kills/*'` runs a part of them.

SOAK_RUNNER := $(BUILD)/tests/soak
RACING_DAEMON := $(BUILD)/tsan/tests/hputraced-racing

.PHONY: soak test-tsan

$(SOAK_RUNNER): $(call objects,$(call find,tests/support tests/soak,*.c)) $(ARCHIVE)
	@mkdir -p $(@D)
	@echo "  LINK  $@"
	@$(LINK) $^ -lcriterion -lyajl $(LIBS) -o $@

$(BUILD)/tests/hputraced-racing: $(call objects,daemon/main.c tests/faults/visible_close.c) $(ARCHIVE)
	@mkdir -p $(@D)
	@echo "  LINK  $@"
	@$(LINK) $^ $(LIBS) -o $@

# Criterion itself cannot run under ThreadSanitizer, so only the daemon does.
test-tsan: all $(BUILD)/tests/suite
	$(MAKE) BUILD=$(BUILD)/tsan CFLAGS='-O1 -g' SANITIZE=-fsanitize=thread $(RACING_DAEMON)
	HPUTRACE_TEST_DAEMON=$(abspath $(RACING_DAEMON)) TSAN_OPTIONS=halt_on_error=1 \
		$(BUILD)/tests/suite --filter '@(crowd|history|past|summaries|retention|protocol|library|states)/*'

soak: all $(if $(ONLY),,test-tsan) $(SOAK_RUNNER)
	$(SOAK_RUNNER) --verbose -j1 $(if $(ONLY),--filter '$(ONLY)')
