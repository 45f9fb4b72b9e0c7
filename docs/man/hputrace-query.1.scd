hputrace-query(1) "hputrace"

# NAME

hputrace-query - ask about HPU traces and span profiles

# SYNOPSIS

*hputrace-query* _command_ [_option_]...

*hputrace-query* *--file* _path_ _command_ [_option_]...

# DESCRIPTION

*hputrace-query* asks *hputraced*(8) one question about a stream, and prints
tables, their totals, and warnings. With *--file* it needs no running daemon.

Options go before or after the command. *hputrace-query* _command_ *--help*
lists those that a command takes.

Count, min, max and sum are exact. Percentiles are nearest-rank, within 1%.

# COMMANDS

## HPU events

*latency*
	Statistics of latency by opcode, unit, table or PBS batch size.

*histogram*
	The buckets behind those percentiles.

*batches*
	List PBS batches with their size and cause: full, flush or timeout.

*iops*
	List IOps, or group them by label or fingerprint.

*instructions*
	List instructions with their latency and waits.

*events*
	List the scheduler's events.

*explain*
	Say where an IOp's time went, and what would save some. The default is the
	slowest IOp.

*inflight*
	List what has been issued and has not retired.

## Spans

Spans come from the profiles of PyTorch, clang, Ascend, QNN, mantis and any
writer of Chrome traces (see *hputrace-feed*(1)), or from a program that uses
*libhputrace*(3). A retired HPU instruction is a span too.

*summary*
	Statistics of spans, by any of name, type, category and track.

*top*
	The names with the most self time, and a model's latency.

*steps*
	Time and throughput by step or epoch.

*spans*
	List spans.

## Any stream

*streams*
	List the streams, with their counts and state: running, idle, stalled,
	feed-lost or closed.

*status*
	Show the daemon's version, storage and problems.

*watch*
	Follow the streams live. In a pipe, print a line for each sample.

*compare* [_stream_...|_file_...]
	Compare streams or files with the first of them.

*export* [_stream_...|_file_...]
	Write a timeline, a database, a capture or another format.

*report* [_stream_...|_file_...]
	Write a folder of exports, with a page to look at.

*sql* _statement_
	Run a read-only SQL statement on the tables of a sqlite export.

*prune* _stream_
	Drop a stream's raw events and keep its statistics.

*delete* _stream_
	Remove a stream.

# OPTIONS

## What to ask about

*--socket* _path_
	The daemon's socket. The default is *$HPUTRACE_SOCKET*, then
	_$XDG_RUNTIME_DIR/hputrace.sock_ if it exists, then
	_/run/hputrace/hputrace.sock_.

*--stream* _name_
	The default is the stream last written.

*--file* _path_
	Read a file, a directory, or standard input for *-*.

*--input-format* _name_, *--seam* _where_, *--sync-format* _name_
	How to read each file, as for *hputrace-feed*(1).

*--pattern* _text_
	Name each file of *compare* by what follows this text in its path.

## Grouping

*--by* _keys_
	What to group by. *latency*, *histogram*: opcode, unit, lut or batch-size.
	*batches*: flush. *iops*: label or fingerprint. *summary*: any of name, type,
	category and track, joined by commas. *steps*: epoch. *compare*: those of
	*latency* or of *summary*.

*--batch-size* [_n_]
	Group by PBS batch size; with _n_, keep that size alone.

*--stage* *retire*|*issue*|*refill*
	The event at which *instructions* lists each. The default is retire.

*--details*
	*top*: add a name's other fields. *explain*: list each segment of the critical
	path.

## Filters

These change totals and shares.

*--iop* _n_
	Only this IOp, counted from 0.

*--since* _when_, *--until* _when_
	A range, with both ends. Each is an RFC 3339 time, an age such as 10m, or
	*@* and a reading of the stream's own clock, in cycles or nanoseconds.

*--name* _name_, *--type* _type_, *--category* _name_, *--track* _name_
	Only spans with one of the given values. Each may be repeated, or be a list
	joined by commas.

*--exclude-category* _name_
	Leave this category out. It may be repeated, or be a list.

## Output

*--format* *table*|*json*|*csv*|*markdown*
	The default is table.

*--unit* *cycles*|*ns*|*us*|*ms*|*s*
	Of every time. The default is us. A time that cannot be converted, for lack
	of a clock, keeps its own unit.

*--section* _name_
	Show only this table of an answer that has several. *--sort*, *--reverse* and
	*--limit* then apply to it.

*--sort* _column_
	Order by it: numbers descending, text ascending.

*--reverse*
	Turn the order round.

*--limit* _n_
	Show at most _n_ rows.

*-k*, *--top* _n_
	The number of rows of *top*, or 0 for all.

*--min-avg* _time_
	Hide rows whose average is below this.

## Parameters

These override the stream's own for one question.

*--freq-mhz* _mhz_
	The HPU's clock. No trace states it. The default is 400.

*--threshold* _cycles_
	The gap between PBS Retires that ends a batch. The default is 5000.

*--batch-capacity* _n_
	PBS in a full batch. The default is 12.

*--batch-timeout* _cycles_
	How long a partial batch waits. The default is 100000.

## Of one command

*--fail-above* _percent_
	*compare*: exit 3 if something is slower by more than this, as in 2%.

*--interval* _time_
	*watch*: the time between samples. The default is 1s.

*--count* _n_
	*watch*: stop after _n_ samples.

*--every* _n_
	*watch*: print one in every _n_ epochs of a run, as it ends.

*--to* *chrome*|*sqlite*|*csv*|*folded*|*mantis*|*capture*
	*export*: the format. *report*: the exports beside _index.html_, joined by
	commas, or *none*; the default is all but capture.

*--table* *instructions*|*batches*|*iops*|*events*|*spans*
	*export*: the table to write as csv.

*-o*, *--output* _path_
	*export*: the file to write, or *-* for standard output. *report*: the
	directory, which is made if need be.

*-h*, *--help*
	Print a summary of the options.

*--version*
	Print the version.

# ENVIRONMENT

*NO_COLOR*
	Turns colour off.

*TMPDIR*
	Where *--file* keeps its daemon's data while it runs, and exports their
	temporary files.

# EXIT STATUS

0 if it answered, perhaps with warnings. 1 on failure, 2 on wrong usage, and 3
if *compare* found a regression.

# EXAMPLES

```
hputrace-query --file trace.json latency --batch-size
hputrace-query --stream fpga0 iops --since 10m --sort span --limit 5
hputrace-query compare before.bin after.bin --fail-above 2%
hputrace-query --file trace.json explain --section advice
hputrace-query --file pytorch.json.gz top -k 20
hputrace-query --file worker_ascend_pt/ steps
hputrace-query report -o out trace.json
```

# SEE ALSO

*hputraced*(8), *hputrace-feed*(1), and _commands.md_, _output.md_, _spans.md_,
_explain.md_ and _export.md_ in _/usr/share/doc/hputrace/docs_
