# Prometheus alert rules. HputraceExporterDown expects the scrape job to be named hputrace.
groups:
  - name: hputrace
    rules:
      - alert: HputraceDown
        expr: hputrace_up == 0
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: "hputraced on {{ $labels.instance }} does not answer"
          description: See journalctl -u hputraced.

      - alert: HputraceExporterDown
        expr: up{job="hputrace"} == 0
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: "hputrace-exporter on {{ $labels.instance }} cannot be scraped"
          description: No other alert can fire for this host.

      - alert: HputraceStalled
        expr: hputrace_stream_state{state="stalled"} == 1
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.stream }} on {{ $labels.instance }} has work and makes no progress"
          description: hputrace-query inflight shows what it waits for.

      - alert: HputraceFeedLost
        expr: hputrace_stream_state{state="feed-lost"} == 1
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.stream }} on {{ $labels.instance }} has lost its producer"
          description: Start the feed again, or delete the stream.

      - alert: HputraceEventsLost
        expr: increase(hputrace_lost_events_total[10m]) > 0
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.stream }} on {{ $labels.instance }} is losing events"
          description: The producer reports gaps, as when a trace ring is overrun.

      - alert: HputraceNotRecording
        expr: hputrace_stream_recording == 0 and on (job, instance) hputrace_recording_enabled == 1
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.stream }} on {{ $labels.instance }} is not being recorded"
          description: hputrace-query status gives the cause.
