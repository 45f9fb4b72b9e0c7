# promtool test rules clients/exporter/monitoring/alerts_test.yml
rule_files:
  - alerts.yml

tests:
  - name: a daemon that stays down alerts, and a restart does not
    interval: 1m
    input_series:
      - series: hputrace_up{instance="a"}
        values: 1 0 1 0 0 1
    alert_rule_test:
      - {eval_time: 1m, alertname: HputraceDown, exp_alerts: []}
      - eval_time: 4m
        alertname: HputraceDown
        exp_alerts:
          - exp_labels: {severity: critical, instance: a}
            exp_annotations:
              summary: hputraced on a does not answer
              description: See journalctl -u hputraced.
      - {eval_time: 5m, alertname: HputraceDown, exp_alerts: []}

  - name: only our own exporters are watched
    interval: 1m
    input_series:
      - series: up{job="hputrace", instance="a"}
        values: 1 0 0 0
      - series: up{job="node", instance="b"}
        values: 0 0 0 0
    alert_rule_test:
      - {eval_time: 2m, alertname: HputraceExporterDown, exp_alerts: []}
      - eval_time: 3m
        alertname: HputraceExporterDown
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, job: hputrace}
            exp_annotations:
              summary: hputrace-exporter on a cannot be scraped
              description: No other alert can fire for this host.

  - name: a stall alerts and clears, and idleness is none
    interval: 1m
    input_series:
      - series: hputrace_stream_state{instance="a", stream="fpga0", state="stalled"}
        values: 0 0 1 1 0
      - series: hputrace_stream_state{instance="a", stream="fpga0", state="idle"}
        values: 1 1 0 0 1
    alert_rule_test:
      - {eval_time: 1m, alertname: HputraceStalled, exp_alerts: []}
      - eval_time: 3m
        alertname: HputraceStalled
        exp_alerts:
          - exp_labels: {severity: critical, instance: a, stream: fpga0, state: stalled}
            exp_annotations:
              summary: fpga0 on a has work and makes no progress
              description: hputrace-query inflight shows what it waits for.
      - {eval_time: 4m, alertname: HputraceStalled, exp_alerts: []}

  - name: a lost feed alerts, and a closed stream does not
    interval: 1m
    input_series:
      - series: hputrace_stream_state{instance="a", stream="fpga0", state="feed-lost"}
        values: 0 1 1 1
      - series: hputrace_stream_state{instance="a", stream="run", state="closed"}
        values: 1 1 1 1
    alert_rule_test:
      - {eval_time: 2m, alertname: HputraceFeedLost, exp_alerts: []}
      - eval_time: 3m
        alertname: HputraceFeedLost
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, stream: fpga0, state: feed-lost}
            exp_annotations:
              summary: fpga0 on a has lost its producer
              description: Start the feed again, or delete the stream.

  - name: new loss alerts, and old loss does not
    interval: 1m
    input_series:
      - series: hputrace_lost_events_total{instance="a", stream="fpga0"}
        values: 5 5 5 9+0x15
    alert_rule_test:
      - {eval_time: 2m, alertname: HputraceEventsLost, exp_alerts: []}
      - eval_time: 3m
        alertname: HputraceEventsLost
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, stream: fpga0}
            exp_annotations:
              summary: fpga0 on a is losing events
              description: The producer reports gaps, as when a trace ring is overrun.
      - {eval_time: 15m, alertname: HputraceEventsLost, exp_alerts: []}

  - name: a failing disk alerts, and --no-record does not
    interval: 1m
    input_series:
      - series: hputrace_stream_recording{instance="a", stream="fpga0"}
        values: 1 0 0 0 1
      - series: hputrace_recording_enabled{instance="a"}
        values: 1+0x4
      - series: hputrace_stream_recording{instance="b", stream="fpga0"}
        values: 0+0x4
      - series: hputrace_recording_enabled{instance="b"}
        values: 0+0x4
    alert_rule_test:
      - {eval_time: 2m, alertname: HputraceNotRecording, exp_alerts: []}
      - eval_time: 3m
        alertname: HputraceNotRecording
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, stream: fpga0}
            exp_annotations:
              summary: fpga0 on a is not being recorded
              description: hputrace-query status gives the cause.
      - {eval_time: 4m, alertname: HputraceNotRecording, exp_alerts: []}

  - name: a stall outlasts a restart of the feed and of the daemon, but not the end of a file
    interval: 1m
    input_series:
      - series: hputrace_up{instance="a"}
        values: 1 1 1 1 1 0 0 1 1 1
      - series: hputrace_stream_is_board{instance="a", stream="fpga0"}
        values: 1 1 1 1 1 stale _ 1 1 1
      - series: hputrace_stream_state{instance="a", stream="fpga0", state="stalled"}
        values: 1 1 0 0 1 stale _ 1 0 0
      - series: hputrace_stream_state{instance="a", stream="fpga0", state="closed"}
        values: 0 0 1 1 0 stale _ 0 0 1
      - series: hputrace_stream_is_board{instance="a", stream="file"}
        values: 0 0 0 0 0 stale
      - series: hputrace_stream_state{instance="a", stream="file", state="stalled"}
        values: 1 1 0 0 0 stale
      - series: hputrace_stream_state{instance="a", stream="file", state="closed"}
        values: 0 0 1 1 1 stale
    alert_rule_test:
      - eval_time: 3m
        alertname: HputraceStalled
        exp_alerts: &stalled
          - exp_labels: {severity: critical, instance: a, stream: fpga0, state: stalled}
            exp_annotations:
              summary: fpga0 on a has work and makes no progress
              description: hputrace-query inflight shows what it waits for.
      - {eval_time: 4m, alertname: HputraceStalled, exp_alerts: *stalled}
      - {eval_time: 6m, alertname: HputraceStalled, exp_alerts: *stalled}
      - {eval_time: 7m, alertname: HputraceStalled, exp_alerts: *stalled}
      - {eval_time: 8m, alertname: HputraceStalled, exp_alerts: []}
      - {eval_time: 10m, alertname: HputraceStalled, exp_alerts: []}

  - name: a board's stopped feed alerts, and neither a restart nor a loaded file does
    interval: 1m
    input_series:
      - series: hputrace_stream_state{instance="a", stream="fpga0", state="closed"}
        values: 1 0 1 1 1 1 1 1 0
      - series: hputrace_stream_is_board{instance="a", stream="fpga0"}
        values: 1+0x8
      - series: hputrace_stream_state{instance="a", stream="file", state="closed"}
        values: 1+0x8
      - series: hputrace_stream_is_board{instance="a", stream="file"}
        values: 0+0x8
    alert_rule_test:
      - {eval_time: 6m, alertname: HputraceFeedStopped, exp_alerts: []}
      - eval_time: 7m
        alertname: HputraceFeedStopped
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, stream: fpga0, state: closed}
            exp_annotations:
              summary: The feed of the board fpga0 on a is stopped
              description: Start the feed again, or delete the stream.
      - {eval_time: 8m, alertname: HputraceFeedStopped, exp_alerts: []}

  - name: a host that is slower at one operation alerts, and one with other work or few runs does not
    interval: 1m
    input_series:
      - series: hputrace_iop_own_seconds_total{instance="a", stream="fpga0", label="ADD"}
        values: 0+1x30
      - series: hputrace_iop_span_seconds_count{instance="a", stream="fpga0", label="ADD"}
        values: 0+100x30
      - series: hputrace_iop_own_seconds_total{instance="b", stream="fpga0", label="ADD"}
        values: 0+2x30
      - series: hputrace_iop_span_seconds_count{instance="b", stream="fpga0", label="ADD"}
        values: 0+200x30
      - series: hputrace_iop_own_seconds_total{instance="c", stream="fpga0", label="ADD"}
        values: 0+1.5x30
      - series: hputrace_iop_span_seconds_count{instance="c", stream="fpga0", label="ADD"}
        values: 0+100x30
      - series: hputrace_iop_own_seconds_total{instance="d", stream="fpga0", label="ADD"}
        values: 0+0.05x30
      - series: hputrace_iop_span_seconds_count{instance="d", stream="fpga0", label="ADD"}
        values: 0+0.5x30
      - series: hputrace_iop_own_seconds_total{instance="b", stream="fpga0", label="MUL"}
        values: 0+10x30
      - series: hputrace_iop_span_seconds_count{instance="b", stream="fpga0", label="MUL"}
        values: 0+100x30
      - series: hputrace_iop_own_seconds_total{instance="a", stream="fpga0", label="(other)"}
        values: 0+1x30
      - series: hputrace_iop_span_seconds_count{instance="a", stream="fpga0", label="(other)"}
        values: 0+100x30
      - series: hputrace_iop_own_seconds_total{instance="b", stream="fpga0", label="(other)"}
        values: 0+9x30
      - series: hputrace_iop_span_seconds_count{instance="b", stream="fpga0", label="(other)"}
        values: 0+100x30
    alert_rule_test:
      - {eval_time: 10m, alertname: HputraceSlowerThanFleet, exp_alerts: []}
      - eval_time: 20m
        alertname: HputraceSlowerThanFleet
        exp_alerts:
          - exp_labels: {severity: warning, instance: c, stream: fpga0, label: ADD}
            exp_annotations:
              summary: fpga0 on c takes 1.50 times the fleet's median for ADD
              description: Export a capture there and on another host, and run hputrace-query compare.
