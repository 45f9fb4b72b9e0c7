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
