# make bench [BENCH='ingest json --scale 0.1']

.PHONY: bench

bench: all
	@$(BUILD)/bin/hputrace-bench --dir $(BUILD) $(BENCH)
