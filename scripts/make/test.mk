# The Criterion suite. `make test ONLY='fold/*'` runs a part of it.

TEST_SOURCES := $(call find,tests/support tests/unit tests/e2e,*.c)
TEST_RUNNER := $(BUILD)/tests/suite
ASAN := -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer

ASAN_MAKE = $(MAKE) BUILD=$(BUILD)/asan CFLAGS='-O1 -g1' SANITIZE='$(ASAN)' \
	RUNTIMES='-static-libasan -static-libubsan'
# Many tests wait more than they compute.
TEST_JOBS ?= $(shell echo $$(($$(nproc) + 1)))
SLOW_TESTS = $(shell grep '^[a-z]' tests/slow-tests | paste -sd'|')

.PHONY: test test-programs test-asan test-asan-quick sanitized-programs

$(TEST_RUNNER): $(call objects,$(TEST_SOURCES)) $(ARCHIVE)
	@mkdir -p $(@D)
	@echo "  LINK  $@"
	@$(LINK) $^ -lcriterion -lyajl $(LIBS) -o $@

# The daemon, on a disk that fails to order.
DISK_CALLS := open write fdatasync fsync ftruncate unlink mkdir rename clock_gettime
FAULTY_DAEMON := $(BUILD)/tests/hputraced-faulty

$(FAULTY_DAEMON): $(call objects,daemon/main.c tests/faults/disk.c) $(ARCHIVE)
	@mkdir -p $(@D)
	@echo "  LINK  $@"
	@$(LINK) $(DISK_CALLS:%=-Wl,--wrap=%) $^ $(LIBS) -o $@

# A program that times itself while its allocations fail to order, msgpack-c's among them.
MEMORY_CALLS := malloc calloc realloc reallocarray aligned_alloc strdup vasprintf
STARVED_HOST := $(BUILD)/tests/starved-host

$(STARVED_HOST): $(call objects,tests/faults/memory.c) $(ARCHIVE)
	@mkdir -p $(@D)
	@echo "  LINK  $@"
	@$(LINK) $(MEMORY_CALLS:%=-Wl,--wrap=%) $^ -Wl,-Bstatic $(MSGPACK) -Wl,-Bdynamic $(LIBS) -o $@

$(TEST_RUNNER): | $(STARVED_HOST)

# Tests start thousands of processes, which start and end sooner with the sanitizers linked in.
$(PROGRAMS) $(TEST_RUNNER) $(FAULTY_DAEMON): private LDFLAGS += $(RUNTIMES)

test-programs: all $(TEST_RUNNER) $(FAULTY_DAEMON)

# Criterion exits 0 on a leak or on undefined behaviour unless the sanitizer aborts.
test: test-programs
	ASAN_OPTIONS=abort_on_error=1$(QUARANTINE) UBSAN_OPTIONS=halt_on_error=1:print_stacktrace=1 \
		$(TEST_RUNNER) -j$(TEST_JOBS) $(if $(ONLY),--filter '$(ONLY)')

test-asan: | $(AFTER_SETUP)
	+$(ASAN_MAKE) test

# With a short quarantine, freed pages are used again, and not faulted in anew.
test-asan-quick: | $(AFTER_SETUP)
	+$(ASAN_MAKE) test ONLY='!($(SLOW_TESTS))' QUARANTINE=:quarantine_size_mb=16

sanitized-programs: racing-daemon | $(AFTER_SETUP)
	+$(ASAN_MAKE) test-programs
