hputraced(8) "hputrace"

# NAME

hputraced - analyse and record HPU traces and span profiles

# SYNOPSIS

*hputraced* [_option_]...

# DESCRIPTION

*hputraced* takes in streams of HPU events or of spans on a Unix socket, keeps
statistics of each, records them to disk, and answers *hputrace-query*(1). It
runs in the foreground and logs to standard error.

It replaces a stale socket, and refuses a socket or data directory that another
daemon is using. _daemon.md_ says what it keeps and what survives a crash, and
_service.md_ who may do what.

Under systemd it takes its socket from *hputraced.socket*, says when it is
ready, and feeds the watchdog.

# OPTIONS

Those before *--config* are also settings of *hputraced.conf*(5). The command
line wins.

; options of hputraced

# ENVIRONMENT

*HPUTRACE_SOCKET*, *XDG_RUNTIME_DIR*
	Without *--socket*, every hputrace program uses *$HPUTRACE_SOCKET*, then
	_$XDG_RUNTIME_DIR/hputrace.sock_, then _/run/hputrace/hputrace.sock_. A client
	takes the second only if it exists.

*HPUTRACE_VECTORS*
	With *no*, no hputrace program uses AVX2. Results are the same, and slower.

*STATE_DIRECTORY*, *XDG_STATE_HOME*
	Without *--data-dir*, captures go to *$STATE_DIRECTORY*, then
	_$XDG_STATE_HOME/hputrace_, then _~/.local/state/hputrace_.

# SIGNALS

SIGTERM, SIGINT and SIGHUP stop the daemon, once what it has taken in is on
disk.

# EXIT STATUS

0 after such a stop, 1 if it cannot start or a setting is bad, 2 on wrong usage.

# FILES

_/etc/hputrace/hputraced.conf_
	The service's settings.

_/var/lib/hputrace_
	The service's captures and statistics.

# SEE ALSO

*hputraced.conf*(5), *hputrace-query*(1), *hputrace-feed*(1),
*hputrace-mockup*(1), *hputrace-tune*(1), *hputrace-exporter*(1), *libhputrace*(3),
and the pages in _/usr/share/doc/hputrace/docs_
