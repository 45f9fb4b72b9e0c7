hputrace-bench(1) "hputrace"

# NAME

hputrace-bench - measure hputrace beside its baselines

# SYNOPSIS

*hputrace-bench* [_option_]... [_benchmark_]...

# DESCRIPTION

*hputrace-bench* measures the programs that are installed beside it, on daemons
of its own. Each line gives a figure, a baseline from the same run, their ratio,
and whether a target is met. With no name it runs every benchmark, or *ingest*
alone if one of that benchmark's options is given. *--help* lists them.

At full scale, for which the targets are set, it takes minutes and a few GiB of
scratch space. It warns if that space is a tmpfs, where a sync costs nothing.
A program and its baseline are run in turn, so that a change in the machine's
load affects both.

# OPTIONS

; options of hputrace-bench

# ENVIRONMENT

*DUCKDB*
	The path of DuckDB, an optional peer. The default is *duckdb* on *PATH*.
	Without it, the comparison says that it was skipped.

*PYTHON*
	The Python for *python*, which is skipped unless that has the packages hputrace
	and pandas. The default is *python3* on *PATH*.

*HPUTRACE_RELEASE*
	The absolute path of an earlier release's programs, for *cluster* to compare
	with.

*HPUTRACE_SAMPLES*
	The directory of sample programs on which *optimize* measures its savings.

# EXIT STATUS

0 if everything ran and gave the right results, whether or not it met its
target. 1 if not, and 2 on wrong usage.

# SEE ALSO

*hputrace-feed*(1), _/usr/share/doc/hputrace/docs/development/performance.md_
