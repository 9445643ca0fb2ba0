# These are the alerts for Prometheus. docs/operate/monitoring.md describes the metrics.
groups:
  - name: tactful
    rules:
      - alert: TactfulDown
        expr: up{job=~"tactful.*"} == 0
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.job }} at {{ $labels.instance }} does not answer."}

      - alert: TactfulFailing
        expr: >
          sum(rate(tactful_requests_total{status=~"5.."}[5m]))
          / sum(rate(tactful_requests_total[5m])) > 0.01
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "Over 1% of requests fail. Check the database and the log."}

      - alert: TactfulOverloaded
        expr: sum(rate(tactful_errors_total{kind="overload"}[5m])) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "Callers get 429: a queue is full, or a key is over its limit."}

      - alert: TactfulSlow
        expr: >
          histogram_quantile(0.99,
            sum by (le) (rate(tactful_request_seconds_bucket{route="/decide"}[5m]))) > 0.5
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "One decision in a hundred takes over half a second."}

      - alert: TactfulNoTrainer
        expr: absent(tactful_feedback_backlog)
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "No trainer runs: nothing is learned, delivered or expired."}

      - alert: TactfulNotLearning
        expr: >
          max(min_over_time(tactful_feedback_backlog[10m])) > 0
          unless sum(increase(tactful_update_seconds_count{kind="batch"}[10m])) > 0
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "Feedback waits, and no update has been made for ten minutes."}

      - alert: TactfulBackgroundErrors
        expr: sum by (kind) (increase(tactful_errors_total{kind=~"keys|redis|swap|train"}[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "Errors of the kind {{ $labels.kind }} go on. See the log."}

      - alert: TactfulWithholdsNearlyAll
        expr: >
          sum(increase(tactful_decisions_total{action="withhold"}[30m]))
          / sum(increase(tactful_decisions_total[30m])) > 0.9
          and sum(increase(tactful_decisions_total[30m])) > 100
        for: 10m
        labels: {severity: critical}
        annotations: {summary: "Over 90% of comments are withheld."}

      - alert: TactfulLabelFlood
        expr: max(tactful_label_floods) > 0
        labels: {severity: critical}
        annotations: {summary: "A key's labels go against the model. The console names the key."}

      - alert: TactfulWithheldShare
        expr: max(tactful_guard_alerts) > 0
        labels: {severity: critical}
        annotations: {summary: "A community withholds most comments, or its share moved sharply."}

      - alert: TactfulWebhookStuck
        expr: max(min_over_time(tactful_webhook_backlog[15m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "Reversals do not reach a site. The console's settings say why."}
