hputrace-mockup(1) "hputrace"

# NAME

hputrace-mockup - model the HPU's scheduler and produce its traces

# SYNOPSIS

*hputrace-mockup* [_option_]...

# DESCRIPTION

*hputrace-mockup* is a discrete-event model of the HPU's instruction scheduler
and its units. It runs a generated workload or programs from files
of assembly or hex. With *--cluster* it models up to eight boards that pass data
to each other.

# OPTIONS

; options of hputrace-mockup

# SIGNALS

On SIGINT or SIGTERM the IOps under way finish at once, and the output is
closed. The same signal again ends the program on the spot.

# EXIT STATUS

0 once everything is written or acknowledged, and 2 on wrong usage. 1 on failure,
which includes a program that a board will not run, a SYNC collision, and a
cluster whose programs deadlock or can never finish.

# SEE ALSO

*hputrace-query*(1), *hputrace-feed*(1), *hputrace-tune*(1),
_/usr/share/doc/hputrace/docs/mockup.md_,
_/usr/share/doc/hputrace/docs/cluster.md_
