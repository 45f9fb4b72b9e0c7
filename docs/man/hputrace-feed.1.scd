hputrace-feed(1) "hputrace"

# NAME

hputrace-feed - stream traces, profiles and live boards to hputraced

# SYNOPSIS

*hputrace-feed* [_option_]... _file_|_dir_|*-*...

*hputrace-feed* [_option_]... *--follow* _dir_

*hputrace-feed* [_option_]... *--device* _path_

# DESCRIPTION

*hputrace-feed* reads dumps of a board's trace ring as JSON, binary or hex text,
the files of upstream's mockup, profiles, and hputrace's own captures. It tells
the format from the content. Any input may be compressed with zstd or gzip. A
directory's traces are fed oldest first.

# OPTIONS

*--stream* _name_
	The stream to write. The default is the name that a capture holds, or else
	that of the first input.

*--socket* _path_
	The daemon's socket. The default is *$HPUTRACE_SOCKET*, then
	_$XDG_RUNTIME_DIR/hputrace.sock_ if it exists, then
	_/run/hputrace/hputrace.sock_.

*--follow* _dir_
	Feed each trace in the directory once it is finished, until interrupted.

*--input-format* _name_
	Skip detection, which looks at the first 64 KiB. See *INPUT FORMATS*.

*--seam* *auto*|*none*|_n_
	Where the oldest event is in the dump of a ring that has wrapped. The default
	is auto, which finds it from the events' continuity.

*--sync-format* *auto*|*1.7*|*v2*
	How to read SYNC words in binary and hex dumps. The default is auto.

*--rate* *max*|*realtime*|_n_
	Flat out, which is the default, by the trace's clock, or _n_ records a second.

*--loop* _n_
	Send the inputs _n_ times.

*-q*, *--quiet*
	Print no warnings. Answers about the stream still carry them.

*-h*, *--help*
	Print a summary of the options.

*--version*
	Print the version.

## A live board

This has not run on a real board. It is tested against *hputrace-mockup --ring*.

*--device* _path_
	Poll the trace ring through this QDMA node or file, read-only, until
	interrupted. The unit *hputrace-feed@*_node_*.service* does so for
	/dev/_node_.

*--offset* _address_
	The ring's address. The default is 0x4460000000, or 0 in a regular file.

*--ring-size* _size_
	Where the board wraps. The default is 32MiB, or all of a regular file.

*--backlog*
	Also send what the ring holds at the start.

## The stream's parameters

*--freq-mhz* _mhz_
	The HPU's clock. No trace states it. The default is 400.

*--threshold* _cycles_
	The gap between PBS Retires that ends a batch. The default is 5000.

*--batch-capacity* _n_
	PBS in a full batch. The default is 12.

*--batch-timeout* _cycles_
	How long a partial batch waits. The default is 100000.

# INPUT FORMATS

## HPU events

*json*, *h0*, *h1*, *h2*, *m*
	The JSON of *hputil trace-dump* in any release, or of upstream's mockup.

*binary*, *p21*, *p28*, *b16*, *w32*
	The ring's records, in whichever layout fits or in the one named.

*hex*
	The text of *hputil memory dump*.

## Spans

*chrome*
	Chrome trace JSON: PyTorch, clang, tracing-chrome, Chromium, and Ascend's
	_trace_view.json_. A file that is cut gives all its whole events.

*ascend*
	Ascend's _kernel_details.csv_. A profile directory is one stream, from that
	file and _trace_view.json_.

*qnn-layers*, *qnn-events*
	QNN's layers JSON, and the event CSV of qnn-profile-viewer or ONNX Runtime.
	Operators are in cycles, with no clock.

*mantis*
	A profile saved by the mantis node profiler. Each run is a stream: the last
	has the plain name, and the others add a dot and their own.

A CSV file may have been saved again by a spreadsheet; its columns are found by
name.

## Either

*capture*
	What *hputrace-query export --to capture* writes, and the daemon's segments.

A stream holds one kind of record: HPU events, spans in time, or spans in
cycles.

# ENVIRONMENT

*TMPDIR*
	Where a large profile is sorted, and where a dump waits for its seam.

# EXIT STATUS

0 once the daemon has acknowledged everything, 1 if an input could not be read
or delivered, 2 on wrong usage.

# FILES

_/etc/hputrace/feed-NODE.env_
	May set *DEVICE*, *STREAM* and *OPTIONS* for that instance of the unit.

# EXAMPLES

```
hputrace-feed --stream fpga0 monday.json.zst tuesday.bin
hputrace-feed --stream fpga0 --device /dev/qdma21001-MM-2
hputrace-feed --stream step50 worker_ascend_pt/
hputrace-feed --rate realtime --loop 10 saved.hpuc
```

# SEE ALSO

*hputraced*(8), *hputrace-query*(1), and _feed.md_, _profiles.md_ and _board.md_ in
_/usr/share/doc/hputrace/docs_
