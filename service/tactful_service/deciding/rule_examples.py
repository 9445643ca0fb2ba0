"""Learn a community's rules from examples, against its own recent comments.

What it learns stays in memory, so nothing stored has to follow a change of model. After an erasure
it is learned again.
"""

import functools
import threading
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from cachetools import LRUCache

from tactful import policies
from tactful.bandit.policy import Policy
from tactful.bandit.worth import DAY_S
from tactful.moderation.rules import examples
from tactful.moderation.rules.definitions import Rule
from tactful.moderation.rules.examples import Resemblance
from tactful.moderation.rules.readings import ScoredText, TextModel
from tactful.policies.laplace import LaplacePolicy
from tactful.prior import background
from tactful.settings import Settings
from tactful.store.db import traces
from tactful.store.db.database import AnyRow, Database
from tactful.store.queries import communities, decisions, rule_hits, tallies, traffic

READ_AGAIN = 150_000  # the most characters of traffic to encode, where its features do not fit
LONGEST = 2000  # characters of a stored comment that are encoded
STALE_S = 600
REMEMBERED = 10_000  # readings of comments that were encoded again, without their texts
COLUMNS = "id", "text", "read_as", "trace", "fingerprint", "scores", "verdict"


@dataclass(frozen=True)
class RuleEvidence:
    """What rules from examples learn from, besides their examples."""

    verdicts: Mapping[str, Mapping[str, bool]]  # whether each hit is toxic, by rule and decision
    decided: int  # the community's comments in the last days
    at: float
    edits: int  # the community's, which an erasure raises

    def outdates(self, earlier: "RuleEvidence") -> bool:
        new_comments = abs(self.decided - earlier.decided)
        grown = new_comments >= min(max(20, earlier.decided / 4), examples.TRAFFIC / 4)
        has_changed = (self.verdicts, self.edits) != (earlier.verdicts, earlier.edits)
        return has_changed or grown or self.at > earlier.at + STALE_S


class ExampleLearner:
    def __init__(self, database: Database, policy: Policy, settings: Settings) -> None:
        self._database, self._policy, self._settings = database, policy, settings
        self._loading = threading.Lock()
        self._encoded, self._remembering = LRUCache[str, ScoredText](REMEMBERED), threading.Lock()

    def model(self) -> TextModel:
        """Return the served policy's model if it has scores, and otherwise the shipped one."""
        with self._loading:
            return self._model

    @functools.cached_property
    def _model(self) -> TextModel:
        policy = policies.on_encoder(self._policy)
        if not (policy and policy.scorer):
            shipped = {"policy": "laplace", "prior": None, "encoder": None}
            policy = LaplacePolicy(self._settings.model_copy(update=shipped))
        assert policy.scorer
        return TextModel(policy, policy.scorer)

    @functools.cached_property
    def _ordinary(self) -> list[ScoredText]:
        return self.model().read(background.assorted())

    def evidence(self, community: str, rules: Sequence[Rule]) -> RuleEvidence | None:
        """Return None if no rule has examples."""
        names = [rule.name for rule in rules if rule.when.like]
        if not names:
            return None
        with self._database.read() as connection:
            verdicts = {name: rule_hits.judged(connection, community, name) for name in names}
            days = tallies.since(connection, community, int(time.time() // DAY_S) - 7)
            edits = sum(each.edits for each in communities.find(connection, [community]))
        decided = sum(day.decided for day in days.values())
        return RuleEvidence(verdicts, decided, time.monotonic(), edits)

    def learn(
        self, community: str, rules: Sequence[Rule], evidence: RuleEvidence
    ) -> dict[str, Resemblance]:
        judged_ids = [id for verdicts in evidence.verdicts.values() for id in verdicts]
        with self._database.read() as connection:
            recent = traffic.newest(connection, community, examples.TRAFFIC, *COLUMNS, ruled=True)
            judged = decisions.columns(connection, judged_ids, *COLUMNS)
        read = self.readings([*judged, *recent], READ_AGAIN)
        own = [read[row.id] for row in recent if row.id in read]
        usual = examples.Usual(own, lambda: self._ordinary)
        learned = {}
        for rule in rules:
            if rule.when.like:
                like, unlike = map(self.model().read, (rule.when.like, rule.when.unlike or []))
                for id, toxic in evidence.verdicts[rule.name].items():
                    rightly = toxic == (rule.then in ("withhold", "review"))
                    (like if rightly else unlike).extend([read[id]] if id in read else [])
                learned[rule.name] = examples.learn(like, unlike, usual)
        return learned

    def readings(self, rows: Sequence[AnyRow], characters: float) -> dict[str, ScoredText]:
        """Return the readings of stored decisions, by id.

        Those of another model are encoded again, in order, up to so many characters in all.
        """
        model, found, unread = self.model(), {}, {}
        for row in rows:
            if not (text := row.read_as or row.text) or row.id in found or row.id in unread:
                continue
            fits = row.scores and row.fingerprint == model.policy.fingerprint
            if fits and (trace := traces.unpack(row.trace)) is not None:
                found[row.id] = model.of_trace(text, row.scores, trace)
            elif known := self._remembered(row.id):
                found[row.id] = replace(known, text=text)
            elif characters > 0:
                unread[row.id] = text[:LONGEST]
                characters -= len(unread[row.id])
        encoded = dict(zip(unread, model.read(list(unread.values())), strict=True))
        with self._remembering:
            self._encoded.update({id: replace(each, text="") for id, each in encoded.items()})
        return found | encoded

    def forget_erased(self) -> None:
        """Drop the readings of the comments that have been erased."""
        with self._remembering:
            ids = list(self._encoded)
        if not ids:
            return
        with self._database.read() as connection:
            kept = {row.id for row in decisions.columns(connection, ids, "id")}
        with self._remembering:
            for id in set(ids) - kept:
                self._encoded.pop(id, None)

    def _remembered(self, id: str) -> ScoredText | None:
        with self._remembering:
            return self._encoded.get(id)
