hputraced.conf(5) "hputrace"

# NAME

hputraced.conf - settings of the hputrace daemon

# SYNOPSIS

_/etc/hputrace/hputraced.conf_

# DESCRIPTION

*hputraced*(8) reads the file that its *--config* option names, once, as it
starts. Each line is _setting_ *=* _value_. A comment starts with *#* or *;*. A
value may be in quotes, and the settings may follow a line *[hputraced]*. The
file is UTF-8, of at most 64 KiB, and a setting's line has at most 199 bytes.

An unknown setting or a bad value keeps the daemon from starting, with a message
that gives the line.

A size is written as 4096, 2MiB or 1.5GB, and a time as 500ms, 10m or 30d.

# SETTINGS

*retain-size* = _size_
	The most to keep on disk, over all streams, or 0 for no limit. The oldest
	records go first, and lifetime statistics stay. The default is 10GiB.

*retain-time* = _time_
	Also remove records older than this. The default is 0, for no limit.

*no-record* = *yes*|*no*
	Keep statistics only, in memory. They end with the daemon, and listings and
	time ranges have nothing to read. The default is no.

*data-dir* = _dir_
	Where captures are kept. The service's default is _/var/lib/hputrace_; it can
	write elsewhere only if its unit has *ReadWritePaths=* for that place.

*stall-after* = _time_
	A stream with work outstanding, a live feed and no event for this long is
	stalled. The default is 5s.

*max-connections* = _n_
	Past it, the longest silent client that is not at work is closed, or else the
	newcomer is refused. The default is 512. The daemon lowers it to what
	its limit of descriptors allows.

*max-streams* = _n_
	Further streams are refused. The default is 1024.

*socket* = _path_
	Where to listen. Not used under systemd, where *hputraced.socket* sets it.

# EXAMPLE

```
retain-size = 200GiB
retain-time = 90d
```

# SEE ALSO

*hputraced*(8)
