hputrace-exporter(1) "hputrace"

# NAME

hputrace-exporter - serve hputraced's figures to Prometheus

# SYNOPSIS

*hputrace-exporter* [_option_]...

# DESCRIPTION

*hputrace-exporter* serves one daemon's live statistics over HTTP, at
_/metrics_. Each scrape asks the daemon afresh. If it does not answer, the page
holds *hputrace_up 0* and nothing else. There is no TLS and no authentication.

The unit *hputrace-exporter.service* runs it.

# OPTIONS

*--listen* _host_:_port_
	Where to serve. The default is 127.0.0.1:9747. Without a host, on every IPv4
	interface.

*--socket* _path_
	The daemon's socket. The default is *$HPUTRACE_SOCKET*, then
	_$XDG_RUNTIME_DIR/hputrace.sock_ if it exists, then
	_/run/hputrace/hputrace.sock_.

*--timeout* _time_
	A daemon that is silent for this long is down. The default is 3s.

*--max-streams* _n_
	Export at most this many streams. The default is 100.

*-h*, *--help*
	Print a summary of the options.

*--version*
	Print the version.

# FILES

_/usr/share/hputrace/monitoring_
	Alert rules for Prometheus and a dashboard for Grafana.

# SEE ALSO

*hputraced*(8), _/usr/share/doc/hputrace/docs/monitoring.md_
