hputrace-feed(1) "hputrace"

# NAME

hputrace-feed - stream traces, profiles and live boards to hputraced

# SYNOPSIS

*hputrace-feed* [_option_]... _file_|_dir_|*-*...

*hputrace-feed* [_option_]... *--follow* _dir_

*hputrace-feed* [_option_]... *--device* _path_

# DESCRIPTION

*hputrace-feed* reads traces, profiles and captures, or polls a board, and sends
the records to *hputraced*(8). _feed.md_ and _profiles.md_ list the formats.
*--device* has not run on a real board; see _board.md_.

Stop a feed of *--device* before a planned reload of the bitstream or the driver.
It has the device open only within a poll, but a reload at that moment can make
the application panic, or crash the kernel.

The stream takes the name that a capture holds, or else the first input's name
without its extension (stdin for *-*). Parameters given here override a
capture's own. A stream holds one kind of record: HPU events, spans in time, or
spans in cycles.

A long read shows a progress bar when standard error is a terminal, even with
*--quiet*.

# OPTIONS

; options of hputrace-feed

# SIGNALS

SIGINT or SIGTERM ends the stream in good order. A second signal kills the feed.

# ENVIRONMENT

*TMPDIR*
	Where a large profile is sorted, and where a dump's events wait while the feed
	looks for the place at which its ring wrapped.

# EXIT STATUS

0 once the daemon has acknowledged everything, 1 if an input could not be read
or delivered, 2 on wrong usage. An input that cannot be read is reported, and
the others are still fed.

# SEE ALSO

*hputraced*(8), *hputrace-query*(1), and _feed.md_, _profiles.md_ and _board.md_ in
_/usr/share/doc/hputrace/docs_
