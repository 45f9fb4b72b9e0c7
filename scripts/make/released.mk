# The releases, built from the history, for the tests in tests/e2e/released.c. Every BUILD shares
# one copy of each. Without its commit, as in a tarball or a shallow clone, a release's tests skip.

RELEASES := 1.0.0 1.1.0
COMMIT_OF_1.0.0 := 90f80740f81cfd030325302e5c4e736fb947069b
COMMIT_OF_1.1.0 := 93bc3550ab9118a4897885718fa9becfcc457dd7
LAST_RELEASE := $(COMMIT_OF_$(lastword $(RELEASES)))

RELEASED := build/released
RELEASED_PROGRAMS := $(addprefix build/bin/hputrace,d -feed -mockup -query -exporter)
$(RELEASED)/1.1.0/built: RELEASED_PROGRAMS += build/bin/hputrace-tune

.PHONY: released

released: $(foreach release,$(RELEASES),$(if \
	$(shell git cat-file -t $(COMMIT_OF_$(release)) 2>/dev/null),$(BUILD)/tests/train-$(release)))

test: $(if $(ONLY),$(if $(filter released/%,$(ONLY)),released),released)

# Unoptimised, which builds in a fraction of the time.
$(RELEASED)/%/built: | $(AFTER_SETUP)
	@echo "  BUILD $(@D)"
	@rm -rf $(@D) && mkdir -p $(@D)
	@git archive $(COMMIT_OF_$*) | tar -x -C $(@D)
	@[ -d $(@D)/examples ] || ln -s docs/examples $(@D)/examples
	@$(MAKE) -C $(@D) BUILD=build CFLAGS='-O0 -w' SANITIZE= $(RELEASED_PROGRAMS) \
		build/lib/libhputrace.so.$* >/dev/null
	@touch $@

# Built wholly against the release. The tests run it with today's library, sanitizers and all.
$(BUILD)/tests/train-%: $(RELEASED)/%/built
	@mkdir -p $(@D)
	@echo "  LINK  $@"
	@$(LINK) -I$(<D)/clients/lib $(<D)/examples/train.c -L$(<D)/build/lib -lhputrace -lm -o $@
