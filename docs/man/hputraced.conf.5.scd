hputraced.conf(5) "hputrace"

# NAME

hputraced.conf - settings of the hputrace daemon

# SYNOPSIS

_/etc/hputrace/hputraced.conf_

# DESCRIPTION

*hputraced*(8) reads the file that its *--config* option names, once, as it
starts; without that option it reads none.
Each line is _setting_ *=* _value_. A comment starts with *#* or *;*. A
value may be in quotes, and the settings may follow a line *[hputraced]*. The
file is UTF-8, of at most 64 KiB, and a setting's line has at most 199 bytes.

An unknown setting or a bad value keeps the daemon from starting, with a message
that gives the line.

A size is written as 4096, 2MiB or 1.5GB, and a time as 500ms, 10m or 30d.

# SETTINGS

Each is also an option of *hputraced*(8), and the option wins.

; settings of hputraced

# UNDER SYSTEMD

*socket* is not used, since *hputraced.socket* sets it.

*data-dir* defaults to _/var/lib/hputrace_. For another place, let the user
hputrace own it, and add *ReadWritePaths=* for it with *systemctl edit
hputraced*. The service cannot see _/home_.

# EXAMPLE

```
retain-size = 200GiB
retain-time = 90d
```

# SEE ALSO

*hputraced*(8)
