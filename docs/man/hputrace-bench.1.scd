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

At full scale it takes minutes, and a few GiB of scratch space.

# OPTIONS

*--scale* _factor_
	Multiply the size of generated inputs. The targets are set for 1, the
	default.

*--repeats* _n_
	Runs behind each median. The default is 5.

*--dir* _dir_
	For scratch files, on the disk to measure. The default is _/var/tmp_.

*-h*, *--help*
	Print a summary of the options.

*--version*
	Print the version.

## Options of ingest

*--file* _path_
	Replay this trace or capture, and not the mockup's mix workload.

*--rate* *max*|*realtime*|_n_
	The pace of each producer. The default is max.

*--loop* _n_
	Send the input _n_ times in each run.

*--producers* _n_
	Feeds at once, each to a stream of its own. The default is 1.

# ENVIRONMENT

*DUCKDB*
	The path of DuckDB, an optional peer. The default is *duckdb* on *PATH*.

# EXIT STATUS

0 if everything ran and gave the right results, whether or not it met its
target. 1 if not, and 2 on wrong usage.

# SEE ALSO

*hputrace-feed*(1), _/usr/share/doc/hputrace/docs/performance.md_
