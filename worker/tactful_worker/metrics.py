"""What a trainer reports to Prometheus, in a worker or inside the service."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

_SECONDS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300, 1800)


class ProcessMetrics:
    """The registry of one process, and what every part of it counts alike."""

    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        self.errors = Counter(
            "tactful_errors", "Failures, by where they arose.", ["kind"], registry=self.registry
        )


class TrainerMetrics:
    def __init__(self, process: ProcessMetrics) -> None:
        registry = process.registry
        self.errors = process.errors.labels("train")
        self.update = Histogram(
            "tactful_update_seconds",
            "Time to make and commit a version, by batch or rebuild.",
            ["kind"],
            buckets=_SECONDS,
            registry=registry,
        )
        self.lag = Histogram(
            "tactful_feedback_lag_seconds",
            "Time from accepting feedback to committing the version that holds it.",
            buckets=_SECONDS,
            registry=registry,
        )
        self.backlog = Gauge(
            "tactful_feedback_backlog", "Feedback rows not trained on yet.", registry=registry
        )
        self.webhook_errors = process.errors.labels("webhook")
        self.undelivered = Gauge(
            "tactful_webhook_backlog", "Reversals not delivered yet.", registry=registry
        )
        self.floods = Gauge(
            "tactful_label_floods", "Alerts that nobody has dismissed.", registry=registry
        )
        self.guard_alerts = Gauge(
            "tactful_guard_alerts", "Open alerts on a withheld share.", registry=registry
        )
