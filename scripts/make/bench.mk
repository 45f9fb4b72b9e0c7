# make bench [BENCH='ingest json --scale 0.1']
#
# Some lines compare with the last release, which is built from the history as today's code is.
# HPUTRACE_RELEASE names another directory of programs. With neither, those lines are skipped.

.PHONY: bench bench-release

bench: all bench-release
	@HPUTRACE_RELEASE=$${HPUTRACE_RELEASE:-$$(realpath -qe $(BENCH_RELEASE)/build/bin)} \
		PYTHONPATH=$(CURDIR)/clients/python $(BUILD)/bin/hputrace-bench --dir $(BUILD) $(BENCH)

BENCH_RELEASE = $(RELEASED)/optimised-$(lastword $(RELEASES))

bench-release:
	@[ -n "$$HPUTRACE_RELEASE" ] || ! git cat-file -e $(LAST_RELEASE) 2>/dev/null || { \
		mkdir -p $(BENCH_RELEASE) && git archive $(LAST_RELEASE) | tar -x -C $(BENCH_RELEASE) && \
		$(MAKE) -C $(BENCH_RELEASE) BUILD=build CFLAGS='$(CFLAGS) -w' $(RELEASED_PROGRAMS) >/dev/null; }
