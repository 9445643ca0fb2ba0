"""A trainer reports these metrics to Prometheus, in a worker or inside the service."""

from functools import partial

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

_SECONDS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300, 1800)


class ProcessMetrics:
    """The registry of one process, and the error counter that all its parts share."""

    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        self.errors = Counter(
            "tactful_errors", "Failures, by where they arose.", ["kind"], registry=self.registry
        )

    def count_error(self, kind: str) -> None:
        self.errors.labels(kind).inc()


class TrainerMetrics:
    def __init__(self, process: ProcessMetrics) -> None:
        gauge = partial(Gauge, registry=process.registry)
        seconds = partial(Histogram, buckets=_SECONDS, registry=process.registry)
        self.errors = process.errors.labels("train")
        self.update = seconds(
            "tactful_update_seconds",
            "Time to make and commit a version, by batch or rebuild.",
            ["kind"],
        )
        self.lag = seconds(
            "tactful_feedback_lag_seconds",
            "Time from accepting feedback to committing the version that holds it.",
        )
        self.backlog = gauge("tactful_feedback_backlog", "Feedback rows not trained on yet.")
        self.webhook_errors = process.errors.labels("webhook")
        self.undelivered = gauge("tactful_webhook_backlog", "Reversals not delivered yet.")
        self.warnings = gauge("tactful_warnings", "Open warnings.", ["kind"])
        self.floods = gauge("tactful_label_floods", "Alerts that nobody has dismissed.")
        self.guard_alerts = gauge("tactful_guard_alerts", "Open alerts on a withheld share.")
