libhputrace(3) "hputrace"

# NAME

libhputrace - send HPU events and spans to hputraced

# SYNOPSIS

```
#include <hputrace.h>

cc program.c $(pkg-config --cflags --libs hputrace)
```

# DESCRIPTION

A handle writes one stream. What it sends stays in a bounded buffer until
*hputraced*(8) acknowledges it, so a restart of the daemon leaves no gap and no
repeat. A thread of the library's own, which takes no signals, sends heartbeats
and whatever has waited for 50 ms.

Any thread may make any call but *hputrace_free*(), which must be the last. In a
forked child, calls on the parent's handle do nothing; the child may make its
own, for another stream.

Calls that return an int give 0, or -1 with the reason in *hputrace_error*(). All
accept a NULL handle. The header has the full declarations.

## Opening

*hputrace_new*(_stream_)
	Returns a handle, or NULL if there is no memory. It does no I/O yet.

*hputrace_set_socket*(_trace_, _path_)
	Before opening. NULL means *$HPUTRACE_SOCKET*, then the user's socket, then
	the system's.

*hputrace_set*(_trace_, _option_, _value_)
	Before opening. The options are:

	*HPUTRACE_BUFFER_BYTES*: how much may await acknowledgement, 16 MiB by
	default. An event takes 16 bytes and a span 64.

	*HPUTRACE_NEVER_WAIT*: with 0, the default for events, a call waits while the
	daemon is behind. With 1, opening needs no daemon, and what does not fit the
	buffer is dropped and counted as lost.

	*HPUTRACE_RANK*: which process of a distributed job the spans are of, from 0.

	*HPUTRACE_PATIENCE_MS*: how long a call waits for a daemon that has gone,
	30000 by default. Under *HPUTRACE_NEVER_WAIT* the default is 2000, and only
	open, flush and close wait. They do not wait if no daemon has ever been there.

*hputrace_open*(_trace_)
	Becomes the stream's writer. Fails if the stream has one, or, unless
	*HPUTRACE_NEVER_WAIT* is on, if there is no daemon.

## Sending

*hputrace_params*(_trace_, _freq_mhz_, _threshold_, _batch_capacity_, _batch_timeout_)
	Sets the stream's parameters from here on. 0 leaves one as it is.

*hputrace_events*(_trace_, _events_, _count_)
	Sends events, with the fields that _development/protocol.md_ defines.

*hputrace_label*(_trace_, _label_)
	Names the next IOp.

*hputrace_loss*(_trace_, _count_)
	Says that events are missing here.

*hputrace_clock*(_trace_, _cycle_, _wall_ns_, _error_ns_)
	Says that _cycle_ ran at _wall_ns_ nanoseconds since the Unix epoch, give or
	take _error_ns_. That gives the events which follow a time of day, up to the
	next break or loss. Call it again every second or so, since clocks drift.

*hputrace_break*(_trace_)
	Says that what follows does not continue what came before, as after a board
	reset.

*hputrace_note*(_trace_, _code_, _count_, _message_)
	Adds a warning to every answer about the stream. Counts of one code add up.

## Timing a program

These calls cannot fail, leave errno alone, and copy any text that they are
given. They do nothing unless the handle is open, and are not for signal
handlers.

*hputrace_new_spans*(_stream_)
	As *hputrace_new*(), for a stream of spans. *HPUTRACE_NEVER_WAIT* is on
	unless it is set otherwise.

*hputrace_begin*(_trace_, _name_), *hputrace_end*(_trace_)
	A span. Spans nest within a thread: an end closes its latest begin.

*hputrace_name_thread*(_trace_, _name_)
	Names the calling thread's track. Otherwise it is "thread N", with the lowest
	number that no live thread has.

*hputrace_run_begin*(_trace_), *hputrace_run_end*(_trace_)
	A run. A handle has one at a time, and any thread may end it.

*hputrace_epoch_begin*(_trace_), *hputrace_epoch_end*(_trace_)
	An epoch, likewise. They are numbered from 1 in each run.

*hputrace_batch_begin*(_trace_), *hputrace_batch_end*(_trace_, _samples_)
	A batch. Each thread has one at a time. They are numbered from 1 in each run.
	_samples_ is 0 if it is not known.

*hputrace_now*(_trace_)
	The clock that these calls read, in nanoseconds since the Unix epoch: the time
	of day when the handle was made, plus the monotonic time since.

Each of the following takes such a time, or *HPUTRACE_NOW*, as its last argument:
*hputrace_begin_at*(), which also takes a type and a category that may be NULL,
*hputrace_end_at*(), *hputrace_run_begin_at*(), *hputrace_run_end_at*(),
*hputrace_epoch_begin_at*(), *hputrace_epoch_end_at*(),
*hputrace_batch_begin_at*() and *hputrace_batch_end_at*(). A span that ends
before it starts takes no time.

## Ending

*hputrace_flush*(_trace_)
	Waits until the daemon has acknowledged everything. Fails if some of it is
	not on disk.

*hputrace_close*(_trace_)
	Ends the stream, then flushes.

*hputrace_free*(_trace_)
	Frees the handle. A stream that was not closed reads as feed-lost, and what
	was not yet sent is gone.

*hputrace_error*(_trace_)
	Why the latest failed call failed.

*hputrace_version*()
	The library's release.

# SEE ALSO

*hputraced*(8), *hputrace-query*(1), and _library.md_ and _development/protocol.md_ in
_/usr/share/doc/hputrace/docs_
