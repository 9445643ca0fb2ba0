"""Learn a community's rules from examples, against its own recent comments.

What it learns stays in memory, so nothing stored has to follow a change of model. After an erasure
it is learned again.
"""

import functools
import threading
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from tactful import policies
from tactful.bandit import gists
from tactful.bandit.policy import Array, Policy
from tactful.bandit.worth import DAY_S
from tactful.encoder.gist_reader import GistReader
from tactful.moderation.rules import examples
from tactful.moderation.rules.definitions import Rule
from tactful.moderation.rules.examples import Resemblance
from tactful.moderation.rules.readings import ScoredText, TextModel
from tactful.policies.laplace import LaplacePolicy, shipped_gist_reader
from tactful.settings import Settings
from tactful.store.db import traces
from tactful.store.db.database import AnyRow, Database
from tactful.store.queries import communities, decisions, rule_hits, tallies, traffic

LONGEST = 2000  # characters of a stored comment that are read again
STALE_S = 600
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

    @property
    def _reader(self) -> GistReader:
        return getattr(self.model().policy, "gist_reader", None) or shipped_gist_reader()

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
        known = {row.id: self._gist(row) for row in [*judged, *recent] if row.text}
        usual = [known[row.id] for row in recent if row.text and not row.verdict]
        learned = {}
        for rule in rules:
            if rule.when.like:
                like, unlike = (
                    list(map(self._reader.read, texts or ()))
                    for texts in (rule.when.like, rule.when.unlike)
                )
                for id, toxic in evidence.verdicts[rule.name].items():
                    rightly = toxic == (rule.then in ("withhold", "review"))
                    (like if rightly else unlike).extend([known[id]] if id in known else [])
                learned[rule.name] = examples.learn(like, unlike, usual, self._reader)
        return learned

    def _gist(self, row: AnyRow) -> Array:
        trace = self._trace(row)
        if trace is not None and gists.has_words(trace):
            return gists.within(trace)
        return self._reader.read((row.read_as or row.text)[:LONGEST])

    def reading(self, row: AnyRow) -> ScoredText:
        """Return the reading of a stored decision. One of another model is encoded again."""
        text, trace = row.read_as or row.text, self._trace(row)
        if row.scores and trace is not None:
            return self.model().of_trace(text, row.scores, trace)
        return self.model().read([text[:LONGEST]])[0]

    def _trace(self, row: AnyRow) -> Array | None:
        is_ours = row.fingerprint == self.model().policy.fingerprint
        return traces.unpack(row.trace) if is_ours else None
