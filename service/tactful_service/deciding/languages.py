"""Warns when much of a community's traffic is in a language that the English profile misreads."""

import logging
import threading
from collections import OrderedDict, deque
from collections.abc import Sequence

from tactful.bandit.policy import Policy
from tactful.cleaning import clean
from tactful.policies import on_encoder
from tactful_service.metrics import ServiceMetrics

log = logging.getLogger(__name__)

RECENT, LEAST = 200, 30  # comments
WARN, CALM = 0.3, 0.15  # shares; two, so that one near the limit does not fill the log
COMMUNITIES = 2000  # the most recently active
ADVICE = "many recent comments do not seem to be in English: set TACTFUL_PROFILE=multilingual"


class Languages:
    def __init__(self, policy: Policy, metrics: ServiceMetrics) -> None:
        default = on_encoder(policy)
        self._english = default.english if default else None
        self._metrics = metrics
        self._recent: OrderedDict[str, deque[bool]] = OrderedDict()
        self._warned: set[str] = set()
        self._lock = threading.Lock()

    def observe(self, community: str, cleaned: Sequence[str]) -> None:
        if self._english is None:
            return
        judged = [self._english.is_foreign(text[:500]) for text in cleaned]
        with self._lock:
            self._note(community, [foreign for foreign in judged if foreign is not None])

    def _note(self, community: str, judged: Sequence[bool]) -> None:
        recent = self._recent.setdefault(community, deque(maxlen=RECENT))
        self._recent.move_to_end(community)
        if len(self._recent) > COMMUNITIES:
            self._warned.discard(self._recent.popitem(last=False)[0])
        recent += judged
        self._metrics.languages.labels("other").inc(sum(judged))
        self._metrics.languages.labels("english").inc(len(judged) - sum(judged))
        share = sum(recent) / len(recent) if len(recent) >= LEAST else 0
        if share < CALM:
            self._warned.discard(community)
        elif share >= WARN and community not in self._warned:
            self._warned.add(community)
            log.warning(ADVICE, extra={"community": community, "share": round(share, 2)})

    def guess(self, text: str) -> str:
        """English, or undetermined."""
        return "en" if self._english and not self._english.is_foreign(clean(text[:500])) else "und"

    def reads(self, codes: Sequence[str]) -> bool:
        """Whether the encoder is for any of these languages."""
        known = (
            code.lower().replace("_", "-").partition("-")[0] in ("en", "und") for code in codes
        )
        return self._english is None or not codes or any(known)

    def warnings(self, community: str) -> list[str]:
        return [ADVICE] if community in self._warned else []
