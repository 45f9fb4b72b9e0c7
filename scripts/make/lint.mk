# Linters on all code; type checks on the source alone. `make lint FILES='a.c b.h'` narrows the C.

C_FILES := $(call find,base hpu proto daemon clients bench tests docs,*.[ch])
FILES ?= $(C_FILES)
PYTHON_FILES := $(call find,clients bench tests docs scripts,*.py)
TYPED_PYTHON := $(filter-out tests/%,$(PYTHON_FILES))
SHELL_FILES = $(shell grep -rlIE '^(.!.*[/ ](ba)?sh$$|. shellcheck shell=)' . \
	--exclude-dir=.git --exclude-dir=build)

.PHONY: lint lint-format lint-includes lint-types lint-scripts typecheck format

lint: lint-format lint-includes lint-types lint-scripts \
	$(patsubst %,tidy/%,$(filter %.c,$(FILES)))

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

# Each assertion forks the analyser's paths, so a test would use up its whole default budget.
tidy/tests/%: BUDGET := -Xclang -analyzer-config -Xclang max-nodes=20000

tidy/%: | $(AFTER_SETUP)
	@echo "  TIDY  $*"
	@out=$$(clang-tidy --quiet $* -- $(LANGUAGE) $(BUDGET) 2>&1) || { echo "$$out"; exit 1; }

# A real compile: many warnings come from the optimiser.
typecheck: | $(AFTER_SETUP)
	$(MAKE) BUILD=$(BUILD)/strict CFLAGS='-O2 -Werror' all
	$(if $(TYPED_PYTHON),mypy --strict --cache-dir $(BUILD)/mypy $(TYPED_PYTHON))

format:
	@clang-format -i $(FILES)
