hputraced(8) "hputrace"

# NAME

hputraced - analyse and record HPU traces and span profiles

# SYNOPSIS

*hputraced* [_option_]...

# DESCRIPTION

*hputraced* takes in streams of HPU events or of spans on a Unix socket, keeps
statistics of each, records them to disk, and answers *hputrace-query*(1). It
runs in the foreground and logs to standard error.

It acknowledges a record once that is on disk. After a crash it recovers all
that it acknowledged, and producers resume with no gap and no repeat. On a full
or failing disk the statistics go on, *hputrace-query status* says what is not
being recorded, and recording resumes by itself.

Under systemd it takes its socket from *hputraced.socket*, says when it is
ready, and feeds the watchdog.

# OPTIONS

Those before *--config* are also settings of *hputraced.conf*(5). The command
line wins.

*--socket* _path_
	Where to listen. The default is *$HPUTRACE_SOCKET*, then
	_$XDG_RUNTIME_DIR/hputrace.sock_, then _/run/hputrace/hputrace.sock_. A stale
	socket is replaced, and a live one is refused.

*--data-dir* _dir_
	Where captures are kept. The default is *$STATE_DIRECTORY*, then
	_$XDG_STATE_HOME/hputrace_, then _~/.local/state/hputrace_.

*--no-record*
	Keep statistics only, in memory.

*--retain-size* _size_
	The most to keep on disk, or 0 for no limit. The default is 10GiB.

*--retain-time* _time_
	Remove records older than this. The default is 0, for no limit.

*--stall-after* _time_
	The silence, with work outstanding and a live feed, that counts as a stall.
	The default is 5s.

*--max-connections* _n_
	The default is 512.

*--max-streams* _n_
	The default is 1024.

*--config* _file_
	Read settings from a file. None is read without this option.

*--private*
	Serve one *hputrace-query --file*, and end when standard input closes.

*-h*, *--help*
	Print a summary of the options.

*--version*
	Print the version.

# ACCESS

The socket has mode 0660. Whoever can open it may ask about every stream and
create new ones. Only a stream's creator, the daemon's user and root may write
to it, prune it or delete it.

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
*hputrace-mockup*(1), *hputrace-exporter*(1), *libhputrace*(3),
_/usr/share/doc/hputrace/docs/service.md_
