"""What a replica reports to Prometheus. No label takes its values from a request."""

import time
from collections.abc import Callable, Iterator, Sequence

from prometheus_client import Counter, Gauge, Histogram
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from tactful.store.communities import Community
from tactful_worker.metrics import ProcessMetrics


class ServiceMetrics(ProcessMetrics):
    def __init__(self) -> None:
        super().__init__()

        def counter(name: str, meaning: str, *labels: str) -> Counter:
            return Counter(f"tactful_{name}", meaning, labels, registry=self.registry)

        def histogram(name: str, meaning: str, buckets: Sequence[float], *labels: str) -> Histogram:
            return Histogram(
                f"tactful_{name}", meaning, labels, buckets=buckets, registry=self.registry
            )

        self.decisions = counter("decisions", "Decisions made.", "action")
        self.explored = counter("explored", "Decisions that went against the best guess.", "action")
        self.feedback = counter("feedback", "Feedback received, by what became of it.", "status")
        self.languages = counter("languages", "Comments long enough to tell.", "language")
        self.swaps = counter("model_swaps", "New versions that this replica took up.")
        self.requests = counter("requests", "HTTP answers.", "route", "status")
        self.latency = histogram(
            "request_seconds", "Time to answer.", Histogram.DEFAULT_BUCKETS, "route"
        )
        self.batch_size = histogram(
            "batch_size", "Comments decided together.", [2**i for i in range(9)]
        )
        self.queue_depth = Gauge(
            "tactful_queue_depth", "Comments waiting or being decided.", registry=self.registry
        )
        # Gauges, since a reward can be negative.
        self.reward_sum, self.reward_count = (
            Gauge(f"tactful_reward_{part}", meaning, ["action"], registry=self.registry)
            for part, meaning in [
                ("earned", "Sum of the rewards in each decision's first feedback."),
                ("decisions", "Decisions in that sum."),
            ]
        )
        for metric in (self.decisions, self.explored, self.reward_sum, self.reward_count):
            for action in ("publish", "withhold"):
                metric.labels(action)


class ModelGauges(Collector):
    def __init__(self, served: Callable[[], list[Community]]) -> None:
        self._served = served

    def collect(self) -> Iterator[GaugeMetricFamily]:
        labels = ["community"]
        version = GaugeMetricFamily("tactful_model_version", "The version served.", labels=labels)
        age = GaugeMetricFamily("tactful_model_age_seconds", "Since it was made.", labels=labels)
        for head in self._served():
            version.add_metric([head.name], head.version)
            age.add_metric([head.name], max(0, time.time() - head.trained_at))
        yield from (version, age)
