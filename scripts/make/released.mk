# The first release, built from the history, for the tests in tests/e2e/released.c. Every BUILD
# shares one copy. Without that commit, as in a tarball or a shallow clone, those tests skip.

RELEASE := 90f80740f81cfd030325302e5c4e736fb947069b
RELEASED := build/released
RELEASED_GOALS := $(addprefix build/bin/hputrace,d -feed -mockup -query -exporter) \
	build/lib/libhputrace.so.1.0.0

.PHONY: released

ifneq ($(shell git cat-file -t $(RELEASE) 2>/dev/null),)
released: $(BUILD)/tests/released-train
endif

test: $(if $(ONLY),$(if $(findstring released,$(ONLY)),released),released)

# Unoptimised, which builds in a fraction of the time.
$(RELEASED)/built: | $(AFTER_SETUP)
	@echo "  BUILD $(RELEASED)"
	@rm -rf $(RELEASED) && mkdir -p $(RELEASED)
	@git archive $(RELEASE) | tar -x -C $(RELEASED)
	@$(MAKE) -C $(RELEASED) BUILD=build CFLAGS='-O0 -w' SANITIZE= $(RELEASED_GOALS) >/dev/null
	@touch $@

# Built wholly against the release. The tests run it with today's library, sanitizers and all.
$(BUILD)/tests/released-train: $(RELEASED)/built
	@mkdir -p $(@D)
	@echo "  LINK  $@"
	@$(LINK) -I$(RELEASED)/clients/lib $(RELEASED)/examples/train.c -L$(RELEASED)/build/lib \
		-lhputrace -lm -o $@
