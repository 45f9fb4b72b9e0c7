# make [setup] all | test | demo | bench | soak | fuzz | lint | install | deb | clean
#
# Sources are found by directory. Each program is a directory with a main.c; everything else goes
# into one archive, so that tests, fuzzers and benchmarks drive the code that ships.

BUILD ?= build
CFLAGS ?= -O2 -g
VERSION := $(shell sed -n 's/.*HPU_VERSION "\(.*\)"/\1/p' base/version.h)

WARNINGS := -Wall -Wextra -Wshadow -Wconversion -Wformat=2 -Wstrict-prototypes \
	-Wmissing-prototypes -Wwrite-strings -Wundef -Wvla
LANGUAGE := -std=c17 -D_GNU_SOURCE -I. -Iclients/lib
COMPILE = $(CC) $(LANGUAGE) $(WARNINGS) -pthread -fPIC -fvisibility=hidden $(CPPFLAGS) $(CFLAGS) \
	$(SANITIZE)
LINK = $(CC) -pthread $(CFLAGS) $(SANITIZE) -Wl,--as-needed $(LDFLAGS)

# Expanded when a recipe runs, which is after `setup` has installed the package.
MSGPACK = $(shell pkg-config --libs msgpack-c 2>/dev/null || pkg-config --libs msgpack)
LIBS = $(MSGPACK) -luv -lzstd -lxxhash -lz -lcsv -lsqlite3 -lmicrohttpd -lsystemd -linih \
	-lncursesw -ltinfo -lm

find = $(sort $(shell find $(1) -name '$(2)' 2>/dev/null))
objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(1))

SOURCES := $(call find,base hpu proto daemon clients bench,*.c)
MAINS := $(filter %/main.c,$(SOURCES))
ARCHIVE := $(BUILD)/obj/all.a

# daemon/main.c is hputraced; any other DIR/main.c is hputrace-DIR.
program = $(BUILD)/bin/$(subst hputrace-daemon,hputraced,hputrace-$(notdir $(1:/main.c=)))
PROGRAMS := $(foreach main,$(MAINS),$(call program,$(main)))

# With `setup` among the goals, nothing compiles before it ends, even under -j.
AFTER_SETUP := $(filter setup,$(MAKECMDGOALS))

.PHONY: all setup demo clean
.DELETE_ON_ERROR:
.SECONDARY:

all: $(PROGRAMS)

setup:
	scripts/setup build $(if $(filter-out setup all demo install,$(MAKECMDGOALS)),test) \
		$(filter lint fuzz deb,$(patsubst soak,lint,$(MAKECMDGOALS:test-package=deb)))

demo: all
	@scripts/demo $(BUILD)/bin

clean:
	rm -rf $(BUILD)

$(BUILD)/obj/%.o: %.c | $(AFTER_SETUP)
	@mkdir -p $(@D)
	@echo "  CC    $<"
	@$(COMPILE) -MMD -MP -c $< -o $@

$(ARCHIVE): $(call objects,$(filter-out $(MAINS),$(SOURCES)))
	@rm -f $@
	@$(AR) qcsT $@ $^

define link_program
$(call program,$(1)): $(call objects,$(1)) $(ARCHIVE)
	@mkdir -p $$(@D)
	@echo "  LINK  $$@"
	@$$(LINK) $$^ $$(LIBS) -o $$@
endef
$(foreach main,$(MAINS),$(eval $(call link_program,$(main))))

include $(sort $(wildcard scripts/make/*.mk))
-include $(call find,$(BUILD)/obj,*.d)
