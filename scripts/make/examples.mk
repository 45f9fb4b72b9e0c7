# The example programs, which the tests run too.

EXAMPLES := $(patsubst docs/%.c,$(BUILD)/%,$(wildcard docs/examples/*.c))

.PHONY: examples

examples test-programs: $(EXAMPLES)

$(EXAMPLES): $(BUILD)/%: $(BUILD)/obj/docs/%.o $(ARCHIVE)
	@mkdir -p $(@D)
	@echo "  LINK  $@"
	@$(LINK) $^ $(LIBS) -o $@
