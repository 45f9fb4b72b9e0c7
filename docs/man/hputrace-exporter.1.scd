hputrace-exporter(1) "hputrace"

# NAME

hputrace-exporter - serve hputraced's figures to Prometheus

# SYNOPSIS

*hputrace-exporter* [_option_]...

# DESCRIPTION

*hputrace-exporter* serves one daemon's live statistics over HTTP, at
_/metrics_. The unit *hputrace-exporter.service* runs it.

# OPTIONS

; options of hputrace-exporter

# FILES

_/usr/share/hputrace/monitoring_
	Alert rules for Prometheus and a dashboard for Grafana.

# SEE ALSO

*hputraced*(8), _/usr/share/doc/hputrace/docs/monitoring.md_
