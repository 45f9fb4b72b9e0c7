# The library, the manuals, and installing.
#
#     make install | uninstall [PREFIX=/usr/local] [DESTDIR=]
#     make deb             build/deb/hputrace_VERSION_ARCH.deb
#     make test-package    as root: installs that package, uses it and purges it

PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
LIBDIR ?= $(PREFIX)/lib
INCLUDEDIR ?= $(PREFIX)/include
DATADIR ?= $(PREFIX)/share
SYSCONFDIR ?= $(if $(filter /usr /usr/,$(PREFIX)),,$(PREFIX))/etc
UNITDIR ?= $(PREFIX)/lib/systemd/system
SYSUSERSDIR ?= $(PREFIX)/lib/sysusers.d
# Where python3 looks under PREFIX, if it does.
PYTHONDIR ?= $(firstword $(filter $(PREFIX)/lib/%,$(shell python3 -c \
	'import site; print(*site.getsitepackages(), site.getusersitepackages())' 2>/dev/null)) \
	$(PREFIX)/lib/python3/dist-packages)
OBJCOPY ?= objcopy

SONAME := libhputrace.so.1
SHARED_LIBRARY := $(BUILD)/lib/libhputrace.so.$(VERSION)
LIBRARY_OBJECTS := $(call objects,$(filter clients/lib/%,$(SOURCES)))
MANUALS := $(patsubst docs/%.scd,$(BUILD)/%,$(wildcard docs/man/*.scd))

.PHONY: install uninstall deb test-package

all: $(SHARED_LIBRARY) $(BUILD)/lib/libhputrace.a $(MANUALS)

# nodelete: threads run a destructor of ours as they end, even after a dlclose.
$(SHARED_LIBRARY): $(LIBRARY_OBJECTS) $(ARCHIVE) clients/lib/exports.map
	@mkdir -p $(@D)
	@echo "  LINK  $@"
	@$(LINK) -shared -Wl,-soname,$(SONAME),--version-script,clients/lib/exports.map,--gc-sections \
		-Wl,-z,nodelete $(LIBRARY_OBJECTS) $(ARCHIVE) $(LIBS) -o $@
	@ln -sf $(@F) $(@D)/$(SONAME)
	@ln -sf $(SONAME) $(@D)/libhputrace.so

# One object, in which our inner names cannot clash with a program's.
$(BUILD)/lib/libhputrace.a: $(LIBRARY_OBJECTS) $(ARCHIVE)
	@mkdir -p $(@D)
	@echo "  AR    $@"
	@$(CC) -r -nostdlib $^ -o $(BUILD)/obj/hputrace.o
	@$(OBJCOPY) --localize-hidden $(BUILD)/obj/hputrace.o
	@$(AR) rcs $@ $(BUILD)/obj/hputrace.o

$(BUILD)/man/%: docs/man/%.scd docs/man/expand $(PROGRAMS) | $(AFTER_SETUP)
	@mkdir -p $(@D)
	@echo "  MAN   $<"
	@docs/man/expand $(BUILD)/bin <$< >$@.scd
	@scdoc <$@.scd >$@

install: all
install uninstall:
	@DESTDIR='$(DESTDIR)' PREFIX='$(PREFIX)' BINDIR='$(BINDIR)' LIBDIR='$(LIBDIR)' \
		INCLUDEDIR='$(INCLUDEDIR)' DATADIR='$(DATADIR)' SYSCONFDIR='$(SYSCONFDIR)' \
		UNITDIR='$(UNITDIR)' SYSUSERSDIR='$(SYSUSERSDIR)' PYTHONDIR='$(PYTHONDIR)' \
		BUILD='$(BUILD)' VERSION=$(VERSION) SONAME=$(SONAME) PROGRAMS='$(notdir $(PROGRAMS))' \
		PRIVATE_LIBS='$(strip $(MSGPACK))' \
		scripts/install $@

deb: | $(AFTER_SETUP)
	@scripts/deb $(BUILD)/deb $(VERSION)

test-package: | $(AFTER_SETUP)
	@tests/package/run
