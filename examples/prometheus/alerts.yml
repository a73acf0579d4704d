# Alert rules for ringtap's /metrics. List this file under `rule_files` in prometheus.yml.
groups:
  - name: ringtap
    rules:
      # By the time of the last one, so that an anomaly from before the first scrape fires it too.
      - alert: RingtapAnomaly
        expr: time() - ringtap_last_anomaly_timestamp_seconds{severity=~"high|critical"} < 600
        annotations:
          summary: "{{ $labels.severity }} {{ $labels.kind }} in {{ $labels.series }} on {{ $labels.instance }}"

      - alert: RingtapRepeatedAnomalies
        expr: sum without (kind, severity) (increase(ringtap_anomalies_total[30m])) >= 5
        labels:
          severity: medium
        annotations:
          summary: "{{ $labels.instance }} keeps raising anomalies"

      - alert: RingtapLosesEvents
        expr: increase(ringtap_events_dropped_total[10m]) + increase(ringtap_events_unrecorded_total[10m]) > 0
        labels:
          severity: medium
        annotations:
          summary: "{{ $labels.instance }} loses events: its rings are too small, or its disk is too slow"

      - alert: RingtapConsumerStuck
        expr: ringtap_consumer_stuck > 0
        for: 2m
        labels:
          severity: high
        annotations:
          summary: "A handler holds ringtap's thread on {{ $labels.instance }}, so nothing is being watched"

      # Across all processes of a job. Put your own objective in place of 0.5 seconds.
      # Prometheus has either the classic buckets or the native histogram, so the rule asks for both.
      - alert: InferenceTailLatency
        expr: >
          (
            histogram_quantile(0.99, sum by (job, model) (rate(ringtap_inference_stop_duration_seconds[5m])))
            or
            histogram_quantile(0.99, sum by (job, model, le) (rate(ringtap_inference_stop_duration_seconds_bucket[5m])))
          ) > 0.5
        for: 5m
        labels:
          severity: high
        annotations:
          summary: "The p99 of {{ $labels.model }} is {{ $value | humanizeDuration }}"

      # Put your own objective in place of 5%.
      - alert: InferenceFailures
        expr: >
          sum by (job, model) (rate(ringtap_inference_failures_total[5m]))
          / sum by (job, model) (rate(ringtap_inference_requests_total[5m])) > 0.05
        for: 5m
        labels:
          severity: high
        annotations:
          summary: "{{ $value | humanizePercentage }} of the requests to {{ $labels.model }} fail"
