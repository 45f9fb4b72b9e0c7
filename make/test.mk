# The Criterion suite. `make test ONLY='fold/*'` runs a part of it.

TEST_SOURCES := $(call find,tests/support tests/unit tests/e2e,*.c)
TEST_RUNNER := $(BUILD)/tests/suite
ASAN := -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer

.PHONY: test test-asan

$(TEST_RUNNER): $(call objects,$(TEST_SOURCES)) $(ARCHIVE)
	@mkdir -p $(@D)
	@echo "  LINK  $@"
	@$(LINK) $^ -lcriterion -lyajl $(LIBS) -o $@

# Criterion exits 0 on a leak or on undefined behaviour unless the sanitizer aborts.
test: all $(TEST_RUNNER)
	ASAN_OPTIONS=abort_on_error=1 UBSAN_OPTIONS=halt_on_error=1:print_stacktrace=1 \
		$(TEST_RUNNER) $(if $(ONLY),--filter '$(ONLY)')

test-asan: | $(AFTER_SETUP)
	$(MAKE) BUILD=$(BUILD)/asan CFLAGS='-O1 -g' SANITIZE='$(ASAN)' test
