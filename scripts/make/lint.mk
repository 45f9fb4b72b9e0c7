# Linters on all code; type checks on the source alone. `make lint FILES='a.c b.h'` narrows the C.

C_FILES := $(call find,base hpu proto daemon clients bench tests docs,*.[ch])
FILES ?= $(C_FILES)
ANALYSED ?= $(FILES)
PYTHON_FILES := $(call find,clients bench tests docs scripts,*.py)
TYPED_PYTHON := $(filter-out tests/%,$(PYTHON_FILES))
SHELL_FILES = $(shell grep -rlIE '^(.!.*[/ ](ba)?sh$$|. shellcheck shell=)' . \
	--exclude-dir=.git --exclude-dir=build)

STRICT_BUILD ?= $(BUILD)/strict

.PHONY: lint lint-changed tidy lint-format lint-includes lint-types lint-scripts typecheck format

lint: lint-format lint-includes lint-types lint-scripts tidy

# Clang's analyser takes five times as long as all the other checks together, so here it reads only
# the source that has changed. If that is more than 40 files, it follows fewer paths in each.
lint-changed: | $(AFTER_SETUP)
	@changed=$$(scripts/changed-files $(LAST_RELEASE) $(filter %.c,$(SOURCES))) && set -- $$changed && \
		$(MAKE) --no-print-directory lint ANALYSED="$$*" \
			$$([ $$# -le 40 ] || echo ANALYSER_NODES=5000)

lint-format: | $(AFTER_SETUP)
	@clang-format --dry-run --Werror $(FILES)

lint-includes:
	@scripts/check-includes $(FILES)

# A twin may be in any file, whatever FILES is.
lint-types:
	@scripts/check-types $(C_FILES)

lint-scripts: | $(AFTER_SETUP)
	shellcheck -x $(SHELL_FILES)
	$(if $(PYTHON_FILES),flake8 $(PYTHON_FILES))

tidy: $(patsubst %,tidy/%,$(filter %.c,$(FILES)))

# Each assertion forks the analyser's paths, so a test would use up the whole default.
ANALYSER_NODES := 225000
tidy/tests/%: ANALYSER_NODES := 20000

tidy/%: | $(AFTER_SETUP)
	@echo "  TIDY  $*"
	@out=$$(clang-tidy --quiet $(if $(filter $*,$(ANALYSED)),,'--checks=-clang-analyzer-*') $* -- \
		$(LANGUAGE) -Xclang -analyzer-config -Xclang max-nodes=$(ANALYSER_NODES) 2>&1) || \
		{ echo "$$out"; exit 1; }

# A real compile: many warnings come from the optimiser.
typecheck: | $(AFTER_SETUP)
	$(MAKE) BUILD=$(STRICT_BUILD) CFLAGS='-O2 -Werror' all
	$(if $(TYPED_PYTHON),mypy --strict --cache-dir $(BUILD)/mypy $(TYPED_PYTHON))

format:
	@clang-format -i $(FILES)
