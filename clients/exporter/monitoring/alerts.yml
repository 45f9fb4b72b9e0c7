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

      # Once raised, it stays while nobody watches the board: only progress clears it.
      - alert: HputraceStalled
        expr: |
          hputrace_stream_state{state="stalled"} == 1
          or (
            last_over_time(hputrace_stream_state{state="stalled"}[10m])
            and on (job, instance, stream) ALERTS{alertname="HputraceStalled"}
            and on (job, instance, stream) (
              (hputrace_stream_state{state=~"closed|feed-lost"} == 1
                and ignoring (state) hputrace_stream_is_board == 1)
              or (last_over_time(hputrace_stream_is_board[10m]) == 1
                and on (job, instance) hputrace_up == 0)
            )
          )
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

      - alert: HputraceFeedStopped
        expr: hputrace_stream_state{state="closed"} == 1 and ignoring (state) hputrace_stream_is_board == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "The feed of the board {{ $labels.stream }} on {{ $labels.instance }} is stopped"
          description: Start the feed again, or delete the stream.

      # By own time, since a span grows with the queue that the IOp waited in.
      - alert: HputraceSlowerThanFleet
        expr: |
          (
            sum by (job, instance, stream, label) (increase(hputrace_iop_own_seconds_total{label!~"|[(]other[)]"}[15m]))
            / (sum by (job, instance, stream, label) (increase(hputrace_iop_span_seconds_count[15m])) >= 10)
          )
          / on (job, label) group_left
          quantile by (job, label) (0.5,
            sum by (job, instance, stream, label) (increase(hputrace_iop_own_seconds_total[15m]))
            / (sum by (job, instance, stream, label) (increase(hputrace_iop_span_seconds_count[15m])) >= 10)
          )
          > 1.25
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.stream }} on {{ $labels.instance }} takes {{ $value | printf \"%.2f\" }} times the fleet's median for {{ $labels.label }}"
          description: Export a capture there and on another host, and run hputrace-query compare.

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
