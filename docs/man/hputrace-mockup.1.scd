hputrace-mockup(1) "hputrace"

# NAME

hputrace-mockup - model the HPU's scheduler and produce its traces

# SYNOPSIS

*hputrace-mockup* [_option_]...

# DESCRIPTION

*hputrace-mockup* is a discrete-event model of the HPU's instruction scheduler
and its processing elements. It runs a generated workload or programs from hex
files. When interrupted, it finishes the IOps under way and closes its output.

# OPTIONS

## What runs

*--workload* *add*|*cmp*|*mul*|*div*|*mix*
	The default is mix, which has each of the others at several widths.

*--width* _bits_
	Of the workload's integers: even, from 2 to 128. The default is 16, or
	several for mix.

*--program* _file_
	Run a hex file of instruction words instead. Several run in turn.

*--no-flush*
	Clear the programs' flush bits.

*--add-flush* _n_,_n_...
	Then set those of these instructions, counted from 0.

*--iops* _n_
	How many IOps. The default is to run until interrupted.

*--queued*
	Let IOps overlap.

*--gap* _cycles_
	Between IOps that are not queued. The default is 100000.

*--stall-after-iops* _n_
	Hang part-way through the next IOp, and keep the heartbeat.

*--seed* _n_
	Of the workload and the jitter. The default is 0.

## The machine

*--params* _name_
	The parameter set. The default is the V80's, tuniform_64b_pfail128_psi64. A
	wrong name is answered with the list. The defaults below are that set's.

*--flush* *strict*|*opportunistic*
	Whether a flush takes the PBS before it, which is the default, or all that
	wait.

*--freq-mhz* _mhz_
	The HPU's clock. No trace states it. The default is 400.

*--threshold* _cycles_
	The gap between PBS Retires that ends a batch. The default is 5000.

*--batch-capacity* _n_
	PBS in a full batch. The default is 12.

*--batch-timeout* _cycles_
	How long a partial batch waits. The default is 100000.

## Where the events go

*--stream* _name_
	To this stream of the daemon. The default is mockup.

*--socket* _path_
	The daemon's socket. The default is *$HPUTRACE_SOCKET*, then
	_$XDG_RUNTIME_DIR/hputrace.sock_ if it exists, then
	_/run/hputrace/hputrace.sock_.

*--output* _file_
	To a trace file instead, or to standard output for *-*.

*--ring* _file_
	To a ring instead, written as a board writes it.

*--output-format* _name_
	b16, which is the default, p21 or p28; for *--output* also w32, hex, h0, h1,
	h2 or m.

*--ring-size* _size_
	The default is 2MiB.

*--save-program* _file_
	Write the first IOp's program as a hex file, and run nothing.

*--rate* *max*|*realtime*|_n_
	Flat out, in real time, or _n_ events a second. The default is realtime, or
	max for a file that ends.

*--jitter* _cycles_
	Delay each timestamp by 0 to this many cycles. The default is 0.

*--first-cycle* _cycle_
	The first event's time. The default is 0.

*--ground-truth*
	Add BatchStart and the timer's events, which a board does not log.

*-h*, *--help*
	Print a summary of the options.

*--version*
	Print the version.

# EXIT STATUS

0 once everything is written or acknowledged, 1 on failure, 2 on wrong usage.

# EXAMPLES

```
hputrace-mockup --workload mix
hputrace-mockup --workload mul --width 64 --iops 10 --output mul.bin
```

# SEE ALSO

*hputrace-query*(1), *hputrace-feed*(1), _/usr/share/doc/hputrace/docs/mockup.md_
