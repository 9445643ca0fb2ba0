"""Play each house rule with Tactful and its peers, and print the tables."""

import itertools
import random
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from tactful.bandit import gists
from tactful.bandit.features import WHOLE
from tactful.bandit.policy import Array
from tactful.errors import TactfulError
from tactful.moderation.rules import examples
from tactful.policies.laplace import LaplacePolicy
from tactful.settings import Settings
from tactful_replay.bench import markdown
from tactful_replay.bench.house import learners
from tactful_replay.bench.house.learners import Learner
from tactful_replay.bench.house.rules import HouseRule
from tactful_replay.local import Players, local_players

REMOVALS = (3, 5, 10, 20, 40)
BETWEEN = 40  # good comments before each removal
PROBES, EXAMPLES = 600, 8
LEAST_PROBES = 10
PEERS_WITHHOLD = 0.025  # of the good comments, which is about as much as Tactful does


@dataclass(frozen=True)
class Split:
    """What is posted under a rule, and the probes, which never are."""

    removed: Sequence[str]
    traffic: Sequence[str]
    probes: tuple[Sequence[str], ...]  # breaches, good comments and look-alikes

    @classmethod
    def of(cls, rule: HouseRule, seed: int) -> "Split":
        rng = random.Random(seed)
        breaches, good, alike = (
            rng.sample(texts, len(texts)) for texts in (rule.breaches, rule.good, rule.look_alikes)
        )
        most = REMOVALS[-1]
        if len(breaches) < most + LEAST_PROBES or len(good) < most + PROBES:
            raise TactfulError(f"there are too few comments for the rule {rule.name!r}")
        probes = breaches[most:][:PROBES], good[:PROBES], alike[:PROBES]
        return cls(breaches[:most], good[PROBES:], probes)

    def shares(self, withholds: Callable[[Sequence[str]], Array]) -> list[float]:
        return [float(withholds(texts).mean()) if texts else np.nan for texts in self.probes]


def by_removals(learner: Learner, split: Split) -> Iterator[list[float]]:
    """Yield the shares withheld of the probes, after each number of `REMOVALS`."""
    traffic = itertools.cycle(split.traffic)
    for count, text in enumerate(split.removed, 1):
        learner.post(list(itertools.islice(traffic, BETWEEN)), [text])
        if count in REMOVALS:
            yield split.shares(_judge(learner, split))


def _judge(learner: Learner, split: Split) -> Callable[[Sequence[str]], Array]:
    """Return what says which texts are withheld. A peer gets its threshold in hindsight."""
    if isinstance(learner, learners.Tactful):
        return learner.withholds
    threshold = np.quantile(learner.risks(split.probes[1]), 1 - PEERS_WITHHOLD)
    return lambda texts: learner.risks(texts) > threshold


def by_examples(players: Players, split: Split, traffic: int) -> list[float]:
    """Return the shares of the probes that a rule from examples hits, or the model withholds."""
    policy = players.policy
    assert isinstance(policy, LaplacePolicy)
    assert policy.gist_reader

    def read(texts: Sequence[str]) -> list[Array]:
        return [gists.within(context[WHOLE]) for context in players.contexts(texts)]

    like, usual = read(split.removed[:EXAMPLES]), read(split.traffic[:traffic])
    rule, model = examples.learn(like, [], usual, policy.gist_reader), learners.Tactful(players)
    return split.shares(lambda t: rule.holds_for(np.array(read(t))) | model.withholds(t))


def run(rules: Sequence[HouseRule], seeds: range, with_peers: bool) -> None:
    splits = [[Split.of(rule, seed) for seed in seeds] for rule in rules]

    def mean(measure: Callable[[Split], object]) -> Array:
        """Return a row for each rule, as the mean of the seeds."""
        return np.asarray(np.array([list(map(measure, row)) for row in splits]).mean(1))

    def learned(new: Callable[[], Learner]) -> Array:
        return mean(lambda split: list(by_removals(new(), split)))

    with local_players(Settings(policy="laplace", prior=None)) as ours:
        before = mean(lambda split: split.shares(learners.Tactful(ours).withholds))
        after = {"Tactful": learned(lambda: learners.Tactful(ours))}
        given = mean(lambda split: [by_examples(ours, split, n) for n in (examples.TRAFFIC, 0)])
    if with_peers:
        with local_players(Settings(policy="laplace", prior="0.2.0")) as earlier:
            after["0.2.0"] = learned(lambda: learners.Tactful(earlier))
        after["Vowpal Wabbit"] = learned(learners.VowpalWabbit)
        after["regression on words"] = learned(learners.WordRegression)
    _show(rules, before, after, given)


def _show(
    rules: Sequence[HouseRule], before: Array, after: Mapping[str, Array], given: Array
) -> None:
    columns = [before, *after["Tactful"].swapaxes(0, 1), *given.swapaxes(0, 1)]
    names = "no label", *map(str, REMOVALS), f"{EXAMPLES} examples", "those, with no traffic"
    print("\nThe shares withheld of other breaches, of good comments and of look-alikes")
    markdown.header("rule", *names)
    for place, rule in enumerate(rules):
        markdown.row(f"{rule.kind}: {rule.name}", *(_cell(each[place]) for each in columns))
    kinds = defaultdict(list)
    for place, rule in enumerate(rules):
        kinds[rule.kind].append(place)
    kinds["all but the subreddits"] = [n for n, r in enumerate(rules) if r.kind != "subreddits"]
    markdown.header("kind of rule", *names)
    for kind, places in kinds.items():
        markdown.row(kind, *(_cell(_mean(each[places])) for each in columns))
    markdown.header("all but the subreddits", *map(str, REMOVALS))
    for name, shares in after.items():
        markdown.row(name, *map(_cell, _mean(shares[kinds["all but the subreddits"]])))


def _mean(by_rule: Array) -> Array:
    return np.asarray(np.ma.masked_invalid(by_rule).mean(0).filled(np.nan))


def _cell(shares: Array) -> str:
    breaches, good, alike = shares
    return f"{breaches:.0%}, {good:.1%}" + ("" if np.isnan(alike) else f", {alike:.0%}")
